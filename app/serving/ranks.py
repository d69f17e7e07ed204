"""What each rank costs, and which rank a request gets."""

from dataclasses import dataclass

from app.dataset_settings import DatasetSettings
from app.errors import Invalid
from app.model.fit import Model
from app.model.neighbors.precision import AxisPrecision, johnson_lindenstrauss_dimension
from app.serving.served import Axis
from app.serving.snapshot import Snapshot


@dataclass(frozen=True)
class RankRow:
    """Above `max_rank`, only `spectral_precision` is known."""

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


@dataclass(frozen=True)
class PrecisionReport:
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
    snapshot: Snapshot, axis: Axis, ranks: list[int], target: float | None, epsilon: float | None
) -> PrecisionReport:
    served = snapshot.require_model()
    model, sampled = served.model, _sampled(served.model, axis)
    target = target or snapshot.dataset.settings.target_precision
    smallest, kept = sampled.smallest_rank(target), len(model.space.values)
    rows = len(model.table.users if axis == "users" else model.table.items)
    asked = sorted({min(rank, _full_rank(model)) for rank in ranks}) or range(1, kept + 1)
    return PrecisionReport(
        model_version=served.version,
        carried_from=served.carried_from,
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
    precision = _sampled(model, axis).precision
    return None if precision is None else 1 - float(precision[rank - 1])


def rank_row(model: Model, axis: Axis, rank: int) -> RankRow:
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
    """A rank past the table's own is capped, since it would change nothing."""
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
    return min(len(model.table.users), len(model.table.items))
