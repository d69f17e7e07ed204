"""What each rank costs, and which rank a request gets."""

from app.dataset_settings import DatasetSettings
from app.errors import Invalid
from app.models.model import Model
from app.models.precision.report import AxisPrecision, johnson_lindenstrauss_dimension
from app.schemas import Answer
from app.serving.served import Axis, ServedModel


class RankRow(Answer):
    """What one rank keeps. Above `max_rank`, only `spectral_precision` is known."""

    rank: int
    spectral_precision: float | None
    """`precision`, estimated from the singular values alone."""
    singular_value: float | None = None
    precision: float | None = None
    """The share of triplets whose cosine order survives at this rank."""
    margin: float | None = None
    """The 95% margin of `precision`; 0 where every triplet was counted."""
    precision_loss: float | None = None
    neighbor_recall: float | None = None
    """The share of the true ten nearest neighbours that survive."""
    frobenius_error: float | None = None


class PrecisionReport(Answer):
    """What each rank costs on one axis, and which to choose."""

    model_version: int
    carried_from: int | None
    """The earlier version, of nearly the same ratings, that these figures were measured on, if any."""
    axis: Axis
    target: float
    recommended_rank: int
    """The smallest rank that meets the target, or else the largest there is."""
    target_met: bool
    tied_share: float | None
    """The share of triplets left out because they had no order to lose."""
    triplets: int
    johnson_lindenstrauss_dimension: int | None
    """The dimensions that a random projection would need to keep distances within `epsilon`."""
    ranks: list[RankRow]


def precision_report(
    served: ServedModel, axis: Axis, ranks: list[int], target: float, epsilon: float | None
) -> PrecisionReport:
    """The report for some `ranks`, or with none for all that are kept."""
    model, sampled = served.model, _sampled(served.model, axis)
    smallest, kept = sampled.smallest_rank(target), len(model.space.values)
    rows = len(model.space.user_vectors if axis == "users" else model.space.item_vectors)
    asked = sorted({min(rank, _full_rank(model)) for rank in ranks}) or range(1, kept + 1)
    return PrecisionReport(
        model_version=served.record.version,
        carried_from=served.record.summary["carried_from"],
        axis=axis,
        target=target,
        recommended_rank=smallest or kept,
        target_met=smallest is not None,
        tied_share=sampled.tied_share,
        triplets=sampled.triplets,
        johnson_lindenstrauss_dimension=johnson_lindenstrauss_dimension(rows, epsilon) if epsilon else None,
        ranks=[rank_row(model, axis, rank) for rank in asked],
    )


def precision_loss(model: Model, axis: Axis, rank: int) -> float | None:
    """The share of cosine comparisons that a kept rank gets wrong, if it could be measured."""
    precision = _sampled(model, axis).precision
    return None if precision is None else 1 - float(precision[rank - 1])


def rank_row(model: Model, axis: Axis, rank: int) -> RankRow:
    """One row of the report."""
    spectral, sampled = model.precision.spectral_precision(rank), _sampled(model, axis)
    if rank > len(model.space.values):
        return RankRow(rank, spectral)
    precision, margin, recall = (
        None if column is None else float(column[rank - 1])
        for column in (sampled.precision, sampled.margin, sampled.neighbor_recall)
    )
    return RankRow(
        rank=rank,
        spectral_precision=spectral,
        singular_value=float(model.space.values[rank - 1]),
        precision=precision,
        margin=margin,
        precision_loss=precision_loss(model, axis, rank),
        neighbor_recall=recall,
        frobenius_error=float(model.precision.frobenius_error[rank - 1]),
    )


def neighbor_rank(model: Model, settings: DatasetSettings, axis: Axis, asked: int | None) -> int:
    """The rank that a request's neighbours use. A rank past the table's own is capped, since it would
    change nothing."""
    kept = len(model.space.values)
    if asked and min(asked, _full_rank(model)) > kept:
        raise Invalid(
            "rank_not_kept", f"The model keeps ranks up to {kept}. Ask for less, or raise max_rank."
        )
    automatic = _sampled(model, axis).smallest_rank(settings.target_precision)
    return min(asked or settings.neighbor_rank or automatic or kept, kept)


def _sampled(model: Model, axis: Axis) -> AxisPrecision:
    return model.precision.users if axis == "users" else model.precision.items


def _full_rank(model: Model) -> int:
    return min(len(model.space.user_vectors), len(model.space.item_vectors))
