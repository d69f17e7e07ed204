"""One whole fit: from interactions to everything that requests read."""

from collections.abc import Callable
from dataclasses import replace

from app.data.interactions import Log, TrainingData
from app.linalg.shards import single_threaded_blas
from app.models.charts import fit_chart
from app.models.interaction_svd import fit_interaction_svd
from app.models.model import Model, RatingModel
from app.models.neighbors import design_of, fit_space
from app.models.popularity import measure_popularity
from app.models.suspects.ranking import rank_suspects
from app.models.worth import default_worth, types_in
from app.training.imputation import fit_imputer, fold_in
from app.training.lists import fit_list_svd, fit_lists
from app.training.options import FitOptions
from app.training.space import fit_measured_space
from app.training.validate import Tuning, Validation, validate


@single_threaded_blas()
def fit(
    data: TrainingData[Log], options: FitOptions, begin_stage: Callable[[str], None] = lambda _: None
) -> tuple[Model, Validation | None]:
    """Tune on held-out interactions, then fit on all. A table too small to hold any out gets the defaults."""
    validation = validate(data.interactions, options, begin_stage)
    return fit_tuned(data, options, validation.tuning if validation else Tuning(), begin_stage), validation


@single_threaded_blas()
def fit_tuned(
    data: TrainingData[Log],
    options: FitOptions,
    tuning: Tuning,
    begin_stage: Callable[[str], None] = lambda _: None,
) -> Model:
    """Fit every model on all the interactions, with what validation chose."""
    feedback = options.feedback(data.interactions)
    ratings = feedback.matrix()
    threshold = options.threshold_for(ratings)
    begin_stage("interaction_svd")
    svd, imputer = fit_interaction_svd(ratings), None
    if not options.events:
        begin_stage("ratings")
        imputer = fit_imputer(ratings, svd, options.imputer, tuning.ratings)
    begin_stage("lists")
    log = options.usable(data.interactions) if options.is_mixed(data.interactions) else feedback
    worth = tuning.worth or default_worth(log)
    svd = fit_list_svd(log, worth) if len(types_in(log)) > 1 else svd
    lists = replace(fit_lists(log, svd, threshold, worth, ordered=tuning.ordered), ranker=tuning.ranker)
    chart = fit_chart(log)
    del svd, log  # They are as large as the space that comes next.
    design = ratings.map(design_of, options.events)
    if precision := tuning.precision:
        begin_stage("svd")
        space = fit_space(design, len(precision.frobenius_error))
    else:
        space, precision = fit_measured_space(design, options, begin_stage)
    popularity, rating_model, suspects = measure_popularity(ratings, threshold), None, None
    if imputer:
        begin_stage("suspects")
        suspects = rank_suspects(ratings, popularity)
        begin_stage("ratings")
        rating_model = RatingModel(imputer, feedback.stack(fold_in, imputer))
    begin_stage("publish")
    kept = TrainingData(data.users, data.items, data.interactions.for_model(), data.rounded, data.guests)
    return Model(kept, popularity, space, precision, lists, chart, rating_model, suspects)
