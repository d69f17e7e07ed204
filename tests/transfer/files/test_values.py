from datetime import datetime

import pytest

from rankwise.transfer.files.report import Spread, ValueCount


def column(name, *cells):
    header, start = ("rating", "") if name == "rating" else (f"rating\t{name}", "1\t")
    return f"user\titem\t{header}\n" + "".join(f"a\tx\t{start}{cell}\n" for cell in cells)


def micros(moment):
    return round(datetime.fromisoformat(moment + "Z").timestamp() * 10**6)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["4,5", "1,125", "−2", "３"], {}, [4.5, 1.125, -2, 3]),
        (["1.125", "1e2", "+.5"], {}, [1.125, 100, 0.5]),
        (["1,234.5", "1 000"], {}, [1234.5, 1000]),
        (["1,234"], {"decimal": "point"}, [1234]),
        (["1,234", "1.234"], {"decimal": "comma"}, [1.234, 1234]),
        (["99.00", "0", "", "N/A", "skip"], {"missing_values": ["99", "skip"]}, [0]),
    ],
)
def test_numbers(read, cells, options, values):
    outcome = read(column("rating", *cells), **options)
    assert outcome.frame["rating"].to_list() == values
    assert (outcome.report.skipped, outcome.report.rejected) == (len(cells) - len(values), 0)


@pytest.mark.parametrize("content", [column("rating", "2", "1,234"), "a;x;1\nb;y;2\nc;z;1.234"])
def test_decimals_or_thousands_are_not_guessed(refusal, content):
    assert refusal(content).startswith("ambiguous_number: On line 3")


SPELLINGS = {
    "2021-03-14T15:09:00": [
        *("1615734540", "1615734540000", "1615734540000000", "1615734540000000000", "20210314150900"),
        *("2021-03-14T15:09:00Z", "2021-03-14T17:09:00+02:00", "2021-03-14 15:09", "2021/3/14 15:09:00 UTC"),
        *("3/14/21 3:09 PM", "14.03.2021 15:09", "Sun, 14 Mar 2021 10:09:00 -0500", "44269.63125"),
        *("2021/03/15 12:09:00 AM GMT+9", "2021/03/14 8:39:00 PM GMT+5:30", "2021/03/14 5:09:00 AM GMT-10"),
        *("2021/03/14 11:09:00 AM EDT", "2021-03-14 19:09:00 +0400"),
    ],
    "2021-03-14T00:00:00": ["2021-03-14", "20210314", "14/03/2021", "14-Mar-21", "March 14th, 2021"],
    "2021-03-04T00:00:00": ["4.3.2021"],
}


@pytest.mark.parametrize(("moment", "cell"), [(key, cell) for key in SPELLINGS for cell in SPELLINGS[key]])
def test_timestamps(read, moment, cell):
    assert read(column("date", cell, "")).frame["timestamp"].to_list() == [micros(moment), None]


def test_day_and_month_are_settled_by_the_file_or_the_option(read, refusal):
    assert read(column("date", "01/02/2020", "13/02/2020")).frame[0, "timestamp"] == micros(
        "2020-02-01T00:00"
    )
    assert read(column("date", "01/02/2020"), date_order="mdy").frame[0, 3] == micros("2020-01-02T00:00")
    assert "line 2, '01/02/2020'" in refusal(column("date", "01/02/2020"))
    assert "`date_order`" in refusal(column("date", "13/02/2020", "02/13/2020"))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (",x,1,", "user id is empty"),
        ("a,..,1,", "item id may not be '..'"),
        ("a" * 257 + ",x,1,", "over 256"),
        ("a,x\x00,1,", "control character"),
        ("a,x,NaN,", "not a finite number"),
        ("a,x,1e13,", "beyond"),
        ("a,x,0,", "not positive"),
        ("a,x,6,", "outside the scale 0 to 5"),
        ("a,x,1,2020-02-30", "not a date"),
        ("a,x,1,2999-01-01", "in the future"),
        ("a,x,4,5,2020-01-01", "has 5 cells"),
        ("a,x", "has 2 cells"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(read, row, reason):
    outcome = read(f"user,item,rating,date\nb,y,2,\n\n{row}\n", events=True, scale=(0, 5))
    assert (outcome.ratings, outcome.bad_lines) == ([("b", "y", 2)], [4])
    assert reason in outcome.report.errors[0].reason


def test_the_report_counts_every_bad_row_and_shows_the_spread(read):
    outcome = read(column("rating", "1", "4", "4", *["bad"] * 150), rating_column="rating")
    assert (outcome.report.rejected, outcome.bad_lines) == (150, list(range(5, 105)))
    assert outcome.report.values == Spread(3, 1, 4, 3, [ValueCount(4, 2), ValueCount(1, 1)])
