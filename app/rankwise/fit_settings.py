"""Turns a dataset's settings into the options of its fits."""

from rankwise.dataset_settings import DatasetSettings
from rankwise.models.neighbors.svd import AXES
from rankwise.training.imputation import ImputerOptions
from rankwise.training.options import FitOptions


def fit_options(settings: DatasetSettings) -> FitOptions:
    """What of a dataset's settings a fit follows."""
    return FitOptions(
        events=settings.feedback == "events",
        scale=settings.scale,
        like_threshold=settings.like_threshold,
        max_rank=settings.max_rank,
        imputer=ImputerOptions(settings.method, settings.rank, settings.fill),
        target_precision=settings.target_precision,
        neighbor_rank=max(settings.fixed_rank(axis) or 0 for axis in AXES),
    )
