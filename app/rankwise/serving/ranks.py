"""What each rank costs, and which rank a request gets."""

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid
from rankwise.limits import MAX_RANK
from rankwise.models.model import Model
from rankwise.models.neighbors.precision.cost import search_ms, vector_bytes
from rankwise.models.neighbors.precision.report import AxisPrecision, johnson_lindenstrauss_dimension
from rankwise.models.neighbors.svd import Axis
from rankwise.schemas import Answer
from rankwise.serving.served import ServedModel

MOSTLY_TIED = 0.5


class RankRow(Answer):
    """What one rank keeps, is worth and costs. Above `max_rank`, the measured figures are null."""

    rank: int
    estimated_precision: float | None
    """`precision` where that was measured, and otherwise an estimate of it."""
    estimated_margin: float | None
    bytes: int
    """The memory that the users' and the items' vectors take, if `max_rank` is this rank."""
    search_ms: float | None
    """The time of one search for neighbours, from a few timings on the machine that made the model."""
    neighbor_ndcg: float | None = None
    """How well neighbours at this rank foretell held-out ratings. Measured at a few ranks."""
    singular_value: float | None = None
    """The strength of the last pattern that this rank keeps."""
    precision: float | None = None
    """The share of triplets whose cosine order survives at this rank."""
    margin: float | None = None
    """The 95% margin of `precision`; 0 where every triplet was counted."""
    precision_loss: float | None = None
    """1 minus `precision`."""
    neighbor_recall: float | None = None
    """The share of the true ten nearest neighbours that survive, for up to 128 users or items."""
    frobenius_error: float | None = None
    """The part of the table of ratings that this rank drops: ‖A − A_r‖ / ‖A‖."""
    spectral_precision: float | None = None
    """The paper's estimate from the singular values alone. Choose by `estimated_precision`."""


class PrecisionReport(Answer):
    """What each rank costs on one axis, and which to choose."""

    advice: str
    """Which rank to use, given the one in use. It is for people, so its wording may change."""
    model_version: int
    carried_from: int | None
    """Null, unless release 0.2.0 or earlier fitted the model and kept the figures of the version named."""
    axis: Axis
    target: float
    recommended_rank: int
    """The smallest rank that meets the target, or else the largest there is."""
    target_met: bool
    needed_rank: int | None
    """The smallest rank that meets the target, estimated if it is above those kept."""
    suggested_max_rank: int | None
    """If the kept ranks miss the target, the `max_rank` that should reach it. Null if none can."""
    better_rank: int | None
    """A rank below `recommended_rank` whose neighbours foretell ratings clearly better, if there is one."""
    cheaper_rank: int | None
    """A rank of at most half `recommended_rank` whose neighbours foretell ratings as well, if any."""
    tied_share: float | None
    """The share of triplets left out because they had no order to lose."""
    triplets: int
    johnson_lindenstrauss_dimension: int | None
    """The dimensions that a random projection would need to keep distances within `epsilon`."""
    ranks: list[RankRow]


def precision_report(
    served: ServedModel,
    settings: DatasetSettings,
    axis: Axis,
    ranks: list[int],
    target: float | None,
    epsilon: float | None,
) -> PrecisionReport:
    """The report for some `ranks`, or with none for all that are kept. With no `target`, the dataset's."""
    target = target or settings.target_precision
    model, sampled = served.model, served.model.precision.among(axis)
    smallest, kept = sampled.smallest_rank(target), len(model.space.values)
    rows = len(model.space.user_vectors if axis == "users" else model.space.item_vectors)
    asked = sorted({min(rank, _full_rank(model)) for rank in ranks}) or range(1, kept + 1)
    return PrecisionReport(
        advice=advice(served, settings, axis, target),
        model_version=served.version,
        carried_from=served.summary["carried_from"],
        axis=axis,
        target=target,
        recommended_rank=smallest or kept,
        target_met=smallest is not None,
        needed_rank=model.precision.needed_rank(axis, target),
        suggested_max_rank=_suggested_max_rank(model, axis, target),
        better_rank=_better_rank(sampled, smallest or kept),
        cheaper_rank=_cheaper_rank(sampled, smallest or kept),
        tied_share=sampled.tied_share,
        triplets=sampled.triplets,
        johnson_lindenstrauss_dimension=johnson_lindenstrauss_dimension(rows, epsilon) if epsilon else None,
        ranks=[rank_row(served, axis, rank) for rank in asked],
    )


def rank_row(served: ServedModel, axis: Axis, rank: int) -> RankRow:
    """One row of the report."""
    model, sampled = served.model, served.model.precision.among(axis)
    estimate, timings = model.precision.estimates.get(axis), served.summary.get("search_ms")
    row = RankRow(
        rank=rank,
        estimated_precision=estimate.precision.item(rank - 1) if estimate else None,
        estimated_margin=estimate.margin.item(rank - 1) if estimate else None,
        bytes=vector_bytes(model.space, rank),
        search_ms=search_ms(timings[axis], rank) if timings else None,
        spectral_precision=model.precision.spectral_precision(rank),
    )
    if rank <= len(model.space.values):
        row.precision, row.margin = row.estimated_precision, row.estimated_margin
        row.precision_loss = precision_loss(model, axis, rank)
        row.neighbor_ndcg = sampled.quality.at(rank) if sampled.quality else None
        row.neighbor_recall = None if (recall := sampled.neighbor_recall) is None else recall.item(rank - 1)
        row.singular_value = model.space.values.item(rank - 1)
        row.frobenius_error = model.precision.frobenius_error.item(rank - 1)
    return row


def advice(served: ServedModel, settings: DatasetSettings, axis: Axis, target: float) -> str:
    """Plain sentences on which rank to use. They ask for no change that has already been made."""
    model = served.model
    sampled = model.precision.among(axis)
    if not sampled.triplets:
        return f"There are too few distinct {axis} to compare, so any rank will do."

    kept = len(model.space.values)
    needed = model.precision.needed_rank(axis, target)
    recommended = min(needed or kept, kept)
    better = _better_rank(sampled, recommended)
    cheaper = _cheaper_rank(sampled, recommended)
    in_use = neighbor_rank(model, settings, axis, None)

    sentences = [_finding(served, axis, target)]
    if needed != recommended and not better:
        sentences.append(_way_to_target(model, settings, axis, target))
    # The cheaper rank is within noise of the best, so whoever uses it has no reason to switch.
    other = cheaper if cheaper == in_use else better or cheaper
    if other:
        merit = "better neighbours" if other == better else "as good neighbours for less work"
        step = "and is in use" if other == in_use else f"so switch to it from rank {in_use}"
        sentences.append(f"Rank {other} finds {merit}, {step}.")
    elif needed == recommended:
        sentences.append("It is in use." if needed == in_use else f"Switch to it from rank {in_use}.")

    tied = sampled.tied_share or 0
    if tied > MOSTLY_TIED:
        sentences.append(f"{tied:.0%} of comparisons are ties, and precision speaks only for the rest.")
    return " ".join(sentences)


def _finding(served: ServedModel, axis: Axis, target: float) -> str:
    needed = served.model.precision.needed_rank(axis, target)
    goal = f"{target * 100:g}% precision among {axis}"
    if needed is None:
        return f"No rank keeps {goal}."
    if needed <= len(served.model.space.values):
        return f"Rank {needed} is the smallest that keeps {goal}."
    return f"Keeping {goal} would take about rank {needed:,} ({_cost(served, axis, needed)})."


def _way_to_target(model: Model, settings: DatasetSettings, axis: Axis, target: float) -> str:
    """What to do when no kept rank meets the target."""
    suggested = _suggested_max_rank(model, axis, target)
    if suggested is None:
        return "That is out of reach, so lower the target."
    if settings.max_rank and settings.max_rank >= suggested:
        return "The next fit will keep enough ranks."
    return f"Raise the highest rank kept from {len(model.space.values)} to {suggested}."


def _better_rank(sampled: AxisPrecision, recommended: int) -> int | None:
    return sampled.quality.better_below(recommended) if sampled.quality else None


def _cheaper_rank(sampled: AxisPrecision, recommended: int) -> int | None:
    quality = sampled.quality
    return quality.enough if quality and 2 * quality.enough <= recommended else None


def _suggested_max_rank(model: Model, axis: Axis, target: float) -> int | None:
    """It allows for the estimate's margin, so that one refit is enough."""
    needed = model.precision.needed_rank(axis, target)
    if needed is None or not len(model.space.values) < needed <= MAX_RANK:
        return None
    return min(model.precision.needed_rank(axis, target, surely=True) or needed, MAX_RANK)


def _cost(served: ServedModel, axis: Axis, rank: int) -> str:
    row = rank_row(served, axis, rank)
    memory = f"{max(row.bytes / 1e6, 0.1):,.1f} MB of vectors"
    return memory if row.search_ms is None else f"{memory} and {row.search_ms:.2f} ms a search"


def precision_loss(model: Model, axis: Axis, rank: int) -> float | None:
    """The share of cosine comparisons that a kept rank gets wrong, if it could be measured."""
    precision = model.precision.among(axis).precision
    return None if precision is None else 1 - precision.item(rank - 1)


def neighbor_rank(model: Model, settings: DatasetSettings, axis: Axis, asked: int | None) -> int:
    """The rank that a request's neighbours use. A rank past the table's own is capped, since it would
    change nothing."""
    kept = len(model.space.values)
    if asked and min(asked, _full_rank(model)) > kept:
        raise Invalid(
            "rank_not_kept", f"The model keeps ranks up to {kept}. Ask for less, or raise max_rank."
        )
    rank = asked or settings.fixed_rank(axis)
    return min(rank or model.precision.among(axis).smallest_rank(settings.target_precision) or kept, kept)


def _full_rank(model: Model) -> int:
    return min(len(model.space.user_vectors), len(model.space.item_vectors))
