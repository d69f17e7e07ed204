"""The general tools for an awkward file: `where`, dotted paths, JSON arrays and times in parts."""

import io
import json

import polars as pl
import pytest

HOUR = 3_600_000_000
SALES = "user,item,qty,Sales Channel\na,x,1,web\nb,y,20,shop\nc,z,3,\n"
NESTED = [
    {"who": {"id": 2**62 + 1}, "props": {"cart": [{"sku": "x"}], "labels": ["new"]}},
    {"who": {"id": 7}, "props": {"cart": [{"sku": "y"}], "labels": ["sale"]}},
]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("qty < 10", ["x", "z"]),
        ("\"sales channel\" = 'web'", ["x"]),
        ('"4" IS NULL OR qty > 10', ["y", "z"]),
    ],
)
def test_where_keeps_some_rows_and_counts_the_others(read, where, items):
    outcome = read(SALES, events=True, where=where)
    assert outcome.frame["item"].to_list() == items
    assert outcome.report.skipped == 3 - len(items)
    assert outcome.report.unread == ["Sales Channel"]


@pytest.mark.parametrize(
    ("where", "words"),
    [("price > 1", "no column 'price'"), ("qty >", "ends too soon"), ("qty > 99", "No row meets `where`")],
)
def test_a_mistaken_where_is_refused(refusal, where, words):
    assert words in refusal(SALES, events=True, where=where)


def test_where_hides_no_misshapen_row(read):
    assert read(SALES + "d,w,1,2,web\n", events=True, where="\"Sales Channel\" = 'web'").bad_lines == [5]


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_csv(rows):
    return pl.DataFrame([{key: json.dumps(value) for key, value in row.items()} for row in rows]).write_csv()


@pytest.mark.parametrize(
    "write", [json.dumps, as_parquet, as_csv, lambda rows: pl.DataFrame(rows).write_ndjson()]
)
def test_a_dotted_path_reaches_into_json(read, write):
    options = {"events": True, "user_column": "who.id", "item_column": "props.cart.0.sku"}
    assert read(write(NESTED), **options).ratings == [(str(2**62 + 1), "x", 1), ("7", "y", 1)]
    assert read(write(NESTED), where="'sale' IN \"props.labels\"", **options).ratings == [("7", "y", 1)]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("block", [7, 2**21])
def test_a_json_array_is_read_wherever_blocks_end(read, monkeypatch, indent, block):
    monkeypatch.setattr("rankwise.transfer.files.json_text.BLOCK_CHARACTERS", block)
    rows = [{"user": "a", "item": "x], {", "rating": 1}, 12345, {"user": "b", "item": "y", "rating": 2.5}]
    outcome = read(json.dumps(rows, indent=indent))
    assert outcome.ratings == [("a", "x], {", 1), ("b", "y", 2.5)]
    assert (outcome.bad_lines, outcome.report.read_as.format) == ([2], "json")


@pytest.mark.parametrize(
    "content", ['"user,item,rating"\n"a,""x, y"",3"\n', 'user;item;rating\n"a;x, y;3"\n"a;x, y;3"']
)
def test_lines_quoted_whole_are_read(read, content):
    assert read(content).ratings[0] == ("a", "x, y", 3)


@pytest.mark.parametrize(
    "content",
    [
        "user,item,date,time\na,x,1970-01-02,14:00",
        "user,item,Order Time,Order Date\na,x,2:00:00 PM,2 Jan 1970",
        "user,item,date,hour\na,x,19700102,14",
        "user,item,date,time\na,x,1970-01-02,140000",
        "user,item,date,time\na,x,1970-01-02 00:00:00,1899-12-31 14:00:00",
        "a,x,1970-01-02,15:00+01:00",
        "user,item,time\na,x,1970-01-02 14",
        "user,item,time\na,x,1970-01-02T14Z",
        "user,item,time\na,x,2 Jan 1970 2pm",
        "user,item,time\na,x,197001021400",
    ],
)
def test_the_time_of_day_is_kept(read, content):
    assert read(content, events=True).frame["timestamp"].to_list() == [38 * HOUR]


def test_a_duration_is_no_time_of_day_and_two_times_need_a_choice(read, refusal):
    assert read("user,item,date,length\na,x,1970-01-02,3:45", events=True).frame["timestamp"][0] == 24 * HOUR
    content = "date,user,item,began,ended\n1970-01-02,a,x,01:00,02:00"
    assert "`time_column`" in refusal(content, events=True)
    assert read(content, events=True, time_column="ended").frame["timestamp"][0] == 26 * HOUR


def test_the_names_and_types_of_web_analytics_are_familiar(read):
    rows = "".join(
        f"19700102,{38 * HOUR // 10**6},{kind},1.2,x\n" for kind in ("view_item", "addtocart", "transaction")
    )
    outcome = read("event_date,event_timestamp,event_name,user_pseudo_id,item_id\n" + rows, events=True)
    assert outcome.frame.row(0)[:4] == ("1.2", "x", 1, 38 * HOUR)
    assert {count.role for count in outcome.report.types} == {"view", "cart", "purchase"}


@pytest.mark.parametrize("mark", [" ", ".", ",", "\u00a0"])
def test_an_epoch_time_may_have_its_thousands_marked(read, mark):
    outcome = read(f"a;x;4;1{mark}700{mark}000{mark}000\nb;x;3;")
    assert outcome.frame["timestamp"].to_list() == [1_700_000_000 * 10**6, None]


def test_a_numbered_category_is_no_weight(read):
    outcome = read("session_id,item_id,category\n1,5,12", events=True)
    assert (outcome.ratings, outcome.report.unread) == ([("1", "5", 1)], ["category"])
