import csv
import io

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rankwise.limits import MAX_MAGNITUDE, RESERVED_IDS
from rankwise.transfer.files.writer import write_table

SCHEMA = pl.Schema(
    {"user": pl.String, "item": pl.String, "rating": pl.Float64, "timestamp": pl.Datetime("us", "UTC")}
)
AWKWARD = [" a ", " ", '"', 'a","b', "a;=1", "a::b", "NA", "007", "=1+1", "'=x", "''-5", " @a", "'t", "김치"]

ids = (
    st.sampled_from(AWKWARD)
    | st.text("'\"=-,;|: a1\\\u00a0\u2028\ufeff", max_size=6)
    | st.text(st.characters(exclude_categories=["Cc", "Cs"]), max_size=8)
).filter(lambda text: text not in RESERVED_IDS)
timestamps = st.none() | st.integers(-(6 * 10**16), 17 * 10**14)
rows = st.tuples(ids, ids, st.floats(-MAX_MAGNITUDE, MAX_MAGNITUDE), timestamps)


def written(rows, format):
    frame = pl.DataFrame(rows, {**SCHEMA, "timestamp": pl.Int64}, orient="row").cast(SCHEMA)
    return b"".join(write_table(frame.iter_slices(3), SCHEMA, format))


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(rows, min_size=1, max_size=8))
@example(rows=[(text, text, 1.234, None) for text in AWKWARD])
@example(rows=[("user", "item", 5e-324, 0)])
def test_reading_gives_back_what_was_written(read, format, rows):
    assert read(written(rows, format)).frame.rows() == rows


def test_no_csv_text_starts_a_formula():
    content = written([(text, "x", -5, None) for text in ("=1", "+1", "-1", "@a", " =1", "\t1")], "csv")
    cells = list(csv.DictReader(io.StringIO(content.decode())))
    assert [row["user"] for row in cells] == ["'=1", "'+1", "'-1", "'@a", "' =1", "'\t1"]
    assert {float(row["rating"]) for row in cells} == {-5}


def test_no_frames_make_a_valid_file():
    assert written([], "csv") == b"user,item,rating,timestamp\n"
    assert written([], "jsonl") == b""
    assert pl.read_parquet(written([], "parquet")).schema == SCHEMA
