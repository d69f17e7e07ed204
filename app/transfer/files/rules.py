"""What makes an entry bad."""

import polars as pl

from app import timestamps
from app.limits import (
    CONTROL_CHARACTERS,
    MAX_CLOCK_SKEW_SECONDS,
    MAX_ID_LENGTH,
    MAX_MAGNITUDE,
    RESERVED_IDS,
)

# A test that is true of a bad entry, and the reason, in which the entry's columns may be named.
Rule = tuple[pl.Expr, str]


def rating_rules(*, events: bool, scale: tuple[float, float] | None) -> list[Rule]:
    """Over entries whose text has been read into `value` and `micros`."""
    value, micros = pl.col("value"), pl.col("micros")
    rules = [
        (pl.col("fault").is_not_null(), "{fault}"),
        *id_rules("user"),
        *id_rules("item"),
        (value.is_null() | ~value.is_finite(), "the rating {rating!r:.60} is not a finite number"),
        (value.abs() > MAX_MAGNITUDE, f"the rating {{rating:.60}} is beyond ±{MAX_MAGNITUDE:g}"),
    ]
    if events:
        rules.append((value <= 0, "the weight {rating:.60} is not positive"))
    if scale:
        reason = f"the rating {{rating:.60}} is outside the scale {scale[0]:g} to {scale[1]:g}"
        rules.append((~value.is_between(*scale), reason))
    unread = pl.col("timestamp").is_not_null() & (
        micros.is_null() | (micros < timestamps.YEARS_1_TO_9999.start)
    )
    latest = timestamps.now() + MAX_CLOCK_SKEW_SECONDS * timestamps.SECOND
    return [
        *rules,
        (unread, "the timestamp {timestamp!r:.60} is not a date or an epoch time"),
        (micros > latest, "the timestamp {timestamp!r:.60} is in the future"),
    ]


def id_rules(column: str) -> list[Rule]:
    text = pl.col(column)
    return [
        (text == "", f"the {column} id is empty"),
        (text.is_in(RESERVED_IDS), f"the {column} id may not be {{{column}!r}}"),
        (text.str.len_chars() > MAX_ID_LENGTH, f"the {column} id is over {MAX_ID_LENGTH} characters long"),
        (
            text.str.contains(CONTROL_CHARACTERS),
            f"the {column} id {{{column}!r:.60}} has a control character",
        ),
    ]


def first_broken(rules: list[Rule]) -> pl.Expr:
    """The position of the first rule that an entry breaks, or null."""
    return pl.coalesce(pl.when(test).then(position) for position, (test, _) in enumerate(rules))
