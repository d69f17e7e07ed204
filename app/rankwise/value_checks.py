"""Holds a request's ratings and weights to its dataset's settings."""

from collections.abc import Sequence

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid


def checked_ratings(settings: DatasetSettings, given: Sequence[float | None]) -> list[float]:
    """The values to store, if they suit the dataset's feedback and scale. Raises Invalid."""
    if settings.feedback == "events":
        return checked_weights(settings, given)
    ratings = [rating for rating in given if rating is not None]
    if len(ratings) < len(given):
        problem = "has no `rating`, which only events may leave out"
        raise _refusal("Rating", given, None, "rating_missing", problem)
    return _within_scale("Rating", settings, ratings)


def checked_weights(settings: DatasetSettings, given: Sequence[float | None]) -> list[float]:
    """The weights to store. Only a dataset of events holds them to its scale. Raises Invalid."""
    weights = [1.0 if weight is None else weight for weight in given]
    for weight in weights:
        if weight <= 0:
            raise _refusal("Event", weights, weight, "weight_not_positive", "must have a positive weight")
    return _within_scale("Event", settings, weights) if settings.feedback == "events" else weights


def _within_scale(noun: str, settings: DatasetSettings, values: list[float]) -> list[float]:
    if scale := settings.scale:
        for value in values:
            if not scale[0] <= value <= scale[1]:
                problem = f"is outside the dataset's scale of {scale[0]:g} to {scale[1]:g}"
                raise _refusal(noun, values, value, "rating_out_of_scale", problem)
    return values


def _refusal(noun: str, given: Sequence[float | None], bad: float | None, code: str, problem: str) -> Invalid:
    return Invalid(code, f"{noun} {given.index(bad) + 1} of {len(given)} {problem}. Nothing was stored.")
