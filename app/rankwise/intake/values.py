"""Holds ratings and weights to their dataset's settings."""

from collections.abc import Sequence

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid


def may_become_events(settings: DatasetSettings) -> bool:
    """Whether an empty dataset whose first rows are events becomes one of events. It does unless `feedback`
    or a `scale` says what it is for."""
    return not (settings.names_feedback or settings.scale)


def scale_for(settings: DatasetSettings, *, events: bool) -> tuple[float, float] | None:
    """The scale that rows are held to. That of a dataset of ratings does not apply to its `events`."""
    return None if events and settings.feedback != "events" else settings.scale


def checked_ratings(settings: DatasetSettings, given: Sequence[float | None]) -> list[float]:
    """The values to store, if they suit the dataset's feedback and scale. Raises Invalid."""
    if settings.feedback == "events":
        return checked_weights(settings, given)
    ratings = [rating for rating in given if rating is not None]
    if len(ratings) < len(given):
        problem = "has no `rating`, which only events may leave out"
        raise _refusal("Rating", given, None, "rating_missing", problem)
    return _within_scale("Rating", settings.scale, ratings)


def checked_weights(settings: DatasetSettings, given: Sequence[float | None]) -> list[float]:
    """The weights to store. Raises Invalid."""
    weights = [1.0 if weight is None else weight for weight in given]
    for weight in weights:
        if weight <= 0:
            raise _refusal("Event", weights, weight, "weight_not_positive", "must have a positive weight")
    return _within_scale("Event", scale_for(settings, events=True), weights)


def _within_scale(noun: str, scale: tuple[float, float] | None, values: list[float]) -> list[float]:
    if scale:
        for value in values:
            if not scale[0] <= value <= scale[1]:
                problem = f"is outside the dataset's scale of {scale[0]:g} to {scale[1]:g}"
                raise _refusal(noun, values, value, "rating_out_of_scale", problem)
    return values


def _refusal(noun: str, given: Sequence[float | None], bad: float | None, code: str, problem: str) -> Invalid:
    return Invalid(code, f"{noun} {given.index(bad) + 1} of {len(given)} {problem}. Nothing was stored.")
