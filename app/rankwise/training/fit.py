"""One whole fit: from interactions to everything that requests read."""

import logging
from collections.abc import Callable
from dataclasses import replace

from rankwise.data.events import without_lone_views
from rankwise.data.interactions import InteractionLog, TrainingData
from rankwise.linalg.partitions import ClusterLost
from rankwise.linalg.shards import single_threaded_blas
from rankwise.linalg.sparse import Table
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.lists.type_weights import default_type_weights, types_in
from rankwise.models.model import Model, RatingModel
from rankwise.models.neighbors.svd import design_of
from rankwise.models.popularity import Popularity, measure_popularity
from rankwise.models.suspects.ranking import rank_suspects
from rankwise.models.suspects.report import Suspects
from rankwise.training.imputation import fit_imputer, fold_in
from rankwise.training.lists import fit_chart_beside, fit_list_svd, fit_lists
from rankwise.training.options import FitOptions
from rankwise.training.space import fit_measured_space
from rankwise.training.validate import Tuning, Validation, validate


@single_threaded_blas()
def fit(
    data: TrainingData[InteractionLog],
    options: FitOptions,
    begin_stage: Callable[[str], None] = lambda _: None,
) -> tuple[Model, Validation | None]:
    """Tune on held-out interactions, then fit on all. A table too small to hold any out gets the defaults."""
    data = without_lone_views(data)
    validation = validate(data.interactions, options, begin_stage)
    tuning = validation.tuning if validation else Tuning()
    return _fit_tuned(data, options, tuning, begin_stage), validation


def _fit_tuned(
    data: TrainingData[InteractionLog],
    options: FitOptions,
    tuning: Tuning,
    begin_stage: Callable[[str], None],
) -> Model:
    """Fit every model on all the interactions, with what validation chose."""
    usable = options.usable(data.interactions)
    feedback = options.feedback(usable)
    table = feedback.matrix()
    threshold = options.threshold_for(feedback)

    begin_stage("interaction_svd")
    svd = fit_interaction_svd(table)
    imputer = None
    if not options.events:
        begin_stage("ratings")
        imputer = fit_imputer(table, svd, options.imputer, tuning.ratings)

    begin_stage("lists")
    type_weights = tuning.type_weights or default_type_weights(usable)
    if feedback is not usable or len(types_in(usable)) > 1:
        svd = fit_list_svd(usable, type_weights)
    lists = replace(
        fit_lists(usable, svd, threshold, type_weights, ordered=tuning.ordered), ranker=tuning.ranker
    )
    chart = fit_chart_beside(lists, usable)
    del svd, usable  # They are as large as the space that comes next.

    design = table.map(design_of, options.events)
    space, precision = fit_measured_space(design, options, begin_stage)

    popularity = measure_popularity(table, threshold)
    rating_model = None
    suspects = None
    if imputer:
        begin_stage("suspects")
        suspects = _suspects_if_possible(table, popularity)
        begin_stage("ratings")
        rating_model = RatingModel(imputer, feedback.stack(fold_in, imputer))

    begin_stage("publish")
    kept = TrainingData(data.users, data.items, data.interactions.for_model(), data.rounded, data.guests)
    return Model(kept, popularity, space, precision, lists, chart, rating_model, suspects)


def _suspects_if_possible(table: Table, popularity: Popularity) -> Suspects | None:
    """No list or prediction needs the report on fake raters, so a model is published without it."""
    try:
        return rank_suspects(table, popularity)
    except ClusterLost:
        raise
    except Exception:
        logging.getLogger(__name__).exception("The search for fake raters failed")
        return None
