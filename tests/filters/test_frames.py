import polars as pl
import pytest

from rankwise.filters.conditions import parse
from rankwise.filters.frames import FrameRows

ORDERS = pl.DataFrame(
    {"Order Status": ["paid", "cancelled", None, "paid"], "total": ["5", "20", "7.5", "12"]}
)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("\"Order Status\" != 'cancelled'", [0, 3]),
        ('"Order Status" IS NULL OR total > 10', [1, 2, 3]),
    ],
)
def test_a_condition_chooses_among_the_rows_of_a_frame(text, kept):
    assert parse(text).holds(FrameRows(ORDERS)).nonzero()[0].tolist() == kept
    assert parse(text).holds(FrameRows(ORDERS.clear())).tolist() == []
