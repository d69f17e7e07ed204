"""Files as other programs write them are read right, or refused with advice that reads them right."""

import pytest
from pydantic import ValidationError

DAY = 86_400_000_000
ORDERS = (
    "Name,Email,Paid at,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku,Id,Tags\n"
    "#1001,a@shop.test,1970-01-03,1970-01-02 01:00:00 +0100,2,Jam,3.50,J-1,5000001,\n"
)
EVENTS = {"events": True}
NAMED = {"user_column": "s", "item_column": "d", "rating_column": "y"}
ME = {"user": "me"}


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        (ORDERS, EVENTS, ("a@shop.test", "J-1", 2, DAY)),
        (
            "InvoiceNo,StockCode,Quantity,InvoiceDate,CustomerID\n9,K1,6,1970-01-02,5",
            EVENTS,
            ("5", "K1", 6, DAY),
        ),
        ("item_id:token\tuser_id:token\trating:float\n7\t1\t4", {}, ("1", "7", 4, None)),
        (",who,what\n0,ann,7\n1,ann,8", EVENTS, ("ann", "7", 1, None)),
        ("ann,tea,view,1970-01-02", EVENTS, ("ann", "tea", 1, DAY)),
        ("1970-01-02,ann,7\n1970-01-03,bob,8", EVENTS, ("ann", "7", 1, DAY)),
        ("user,item,rating,phone\na,x,1,1234567890", {}, ("a", "x", 1, None)),
        ("Timestamp,Email Address,Tea,Jam,Oil\n1970-01-02,a@b.test,1,2,3", {}, ("a@b.test", "Tea", 1, DAY)),
    ],
)
def test_familiar_files_need_no_advice(read, content, options, first):
    outcome = read(content, **options)
    assert (outcome.frame.row(0)[:4], outcome.bad_lines) == (first, [])


# A file, how it is first sent, words of the refusal, the advice as options, and all the rows then read.
ADVICE = {
    "dates of an unfamiliar name": (
        "user,item,Bought\na,x,1970-01-02",
        EVENTS,
        "'Bought' would be left unread. Set `timestamp_column`",
        {"timestamp_column": "Bought"},
        [("a", "x", 1, DAY)],
    ),
    "dates that are not wanted": (
        "user,item,rating,born\na,x,4,14 Mar 1990",
        {},
        "or to 0",
        {"timestamp_column": 0},
        [("a", "x", 4, None)],
    ),
    "dates in a wide table": (
        "Zeitstempel,Name,Tea,Jam,Oil\n02.01.1970,a,1,,",
        {},
        "`timestamp_column`",
        {"timestamp_column": 1},
        [("a", "Tea", 1, DAY)],
    ),
    "row numbers": (
        '"","s","d","age","y"\n"3","1","70","2",5\n"8","1","71","2",2',
        {},
        "`user_column`, `item_column` and `rating_column`",
        NAMED,
        [("1", "70", 5, None), ("1", "71", 2, None)],
    ),
    "numbered users": (
        ",Tea,Jam,Oil\n1,5,4,3",
        {},
        "`layout` to wide",
        {"layout": "wide"},
        [("1", "Tea", 5, None), ("1", "Jam", 4, None), ("1", "Oil", 3, None)],
    ),
    "event types first": (
        "view,3,70,1970-01-02",
        EVENTS,
        "column 1 holds event types, not users. Set `user_column` and `item_column`",
        {"user_column": 2, "item_column": 3},
        [("3", "70", 1, DAY)],
    ),
    "a category before the event type": (
        "3,70,999,pv,1970-01-02",
        EVENTS,
        "`rating_column`",
        {"user_column": 1, "item_column": 2, "rating_column": 0, "type_column": 0},
        [("3", "70", 1, DAY)],
    ),
    "a log with no types as ratings": (
        "USER_ID,ITEM_ID,TIMESTAMP,PRICE\n3,70,1970-01-02,9.5",
        {},
        "set `feedback` to events",
        EVENTS,
        [("3", "70", 1, DAY)],
    ),
    "orders as ratings": (ORDERS, {}, "set `feedback` to events", EVENTS, [("a@shop.test", "J-1", 2, DAY)]),
    "Letterboxd": (
        "Date,Name,Year,Letterboxd URI,Rating\n1970-01-02,Noon,2001,https://films.test/a,3.5",
        {},
        "set `user`",
        ME,
        [("me", "Noon", 3.5, DAY)],
    ),
    "IMDb": (
        "Const,Your Rating,Date Rated,Title,Title Type,IMDb Rating,Year,Genres,Release Date\n"
        'tt01,8,1970-01-02,Noon,Movie,6.5,2001,"Drama, War",2001-05-06',
        {},
        "set `user`",
        ME,
        [("me", "tt01", 8, DAY)],
    ),
    "Goodreads": (
        "Book Id,Title,Author,ISBN,My Rating,Average Rating,Date Added\n"
        '11,Noon,A Roe,"=""01""",4,3.9,1970/01/02\n12,Dusk,B Doe,"=""02""",0,4.1,1970/01/03',
        {"timestamp_column": "Date Added"},
        "set `user`",
        ME,
        [("me", "11", 4, DAY)],
    ),
    "a list of titles": ("Title,Year,Rating\nNoon,2001,4", {}, "set `user`", ME, [("me", "Noon", 4, None)]),
    "a list of reviews": ("Name,Rating,Review\nNoon,4,fine", {}, "set `user`", ME, [("me", "Noon", 4, None)]),
    "a short form with comments": (
        "Timestamp,Your name,Tea,Jam,Comments\n1970-01-02,a,1,2,fine",
        {},
        "set `layout` to wide",
        {"layout": "wide"},
        [("a", "Tea", 1, DAY), ("a", "Jam", 2, DAY)],
    ),
    "times that are durations": (
        "user,item,rating,time\na,x,1,long\nb,y,2,short\nc,z,3,",
        {},
        "`timestamp_column` to the right one, or to 0",
        {"timestamp_column": 0},
        [("a", "x", 1, None), ("b", "y", 2, None), ("c", "z", 3, None)],
    ),
    "mostly guests": (
        "customer,product\n,x\n,y\na,z",
        EVENTS,
        "Most rows are bad (2 of 3). On line 2, the user id is empty. Mend the rows, or set `user_column`",
        {"user_column": "customer"},
        [("a", "z", 1, None)],
    ),
}


@pytest.mark.parametrize("case", ADVICE)
def test_following_the_advice_gives_the_right_rows(read, refusal, case):
    content, options, words, advice, rows = ADVICE[case]
    assert words in refusal(content, **options)
    assert read(content, **options | advice).frame[:, :4].rows() == rows


@pytest.mark.parametrize("options", [{}, {"layout": "wide"}])
@pytest.mark.parametrize("items", [3, 4])
def test_a_survey_must_name_the_person(refusal, options, items):
    rows = [["Timestamp", "Tea", "Jam", "Oil", "Ham"], ["2020-01-01", *"5214"], ["2020-01-02", "10", *"342"]]
    content = "\n".join(",".join(row[: items + 1]) for row in rows)
    assert "o column names the person" in refusal(content, **options)


def test_a_bare_matrix_needs_both_names_and_users(read, refusal):
    advice = refusal("3,1.5,2\n4,99,1", layout="wide")
    assert "both a header row of item names and a first column of user ids" in advice
    mended = read("user,x,y,z\na,3,1.5,2\nb,4,99,1", layout="wide", missing_values=["99"])
    assert mended.ratings[2:] == [("a", "z", 2), ("b", "x", 4), ("b", "z", 1)]


def test_several_peoples_ratings_are_not_given_to_one(refusal):
    assert "Leave out `user`" in refusal("user,item,rating\na,x,1\nb,x,2", user="me")
    assert refusal("1,70,4\n2,70,5", user="me").startswith("ambiguous_columns")


@pytest.mark.parametrize("options", [{"user": ".."}, {"user": "a\n"}, {"user": "a", "user_column": 1}])
def test_the_one_user_is_a_valid_id_and_has_no_column(read, options):
    with pytest.raises(ValidationError):
        read("item,rating\nx,1", **options)
