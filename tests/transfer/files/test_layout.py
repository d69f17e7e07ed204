import pytest

LONG = [("1", "10", 4), ("1", "20", 2)]
WIDE = [("A", "Tea", 9), ("A", "Rice", 2), ("A", "Soup", 1), ("B", "Rice", 0)]


@pytest.mark.parametrize(
    "content",
    [
        "1,10,4\n1,20,2",
        "# user item rating, by day\n1 10 4 881250949\n1 20 2 881250950",
        "# item user rating\n10 1 4\n20 1 2",
        "who,what,liked\n1,10,4\n1,20,2",
        "who,what,liked,on\n1,10,4,2020-01-01\n1,20,2,2020-01-02",
        "Stars,Title,Movie ID,customer_id\n4,Up,10,1\n2,Us,20,1",
        ",userId,thing,Rating (1-5)\n0,1,10,4\n1,1,20,2",
    ],
)
def test_long_tables(read, content):
    outcome = read(content)
    assert (outcome.ratings, outcome.bad_lines) == (LONG, [])


@pytest.mark.parametrize(
    "content",
    [
        ",Tea,Rice,Soup\nA,9,2,1\nB,?,0,",
        "Lunch\n\nGuest;Tea;Rice;Soup;\nA;9;2;1;\nB;;0;;",
        "Who,Dishes,,\n,Tea,Rice,Soup\nA,9,2,1\nB,?,0,",
        "Who,Dishes,Dishes,Dishes\nName,Tea,Rice,Soup\nA,9,2,1\nB,?,0,",
        "  Tea Rice Soup\nA 9 2 1\nB ? 0 ?",
        ",user,Tea,Rice,Soup\n0,A,9,2,1\n1,B,NA,0,NA",
        "Timestamp,Name,Tea,Rice,Soup\n2020-01-01,A,9,2,1\n2020-01-02,B,,0,",
    ],
)
def test_wide_tables(read, content):
    outcome = read(content)
    assert (outcome.ratings, outcome.bad_lines) == (WIDE, [])
    assert (outcome.report.read_as.layout, outcome.report.skipped) == ("wide", 2)


def test_an_item_may_be_named_like_a_role(read):
    outcome = read(",Time,Tea,Player,Rice\nA,1,2,3,\n", layout="wide")
    assert outcome.frame.rows() == [("A", "Time", 1, None), ("A", "Tea", 2, None), ("A", "Player", 3, None)]


def test_a_wide_table_may_number_its_items(read):
    assert read("user,7,8,9\n1,5,,\n2,,,3").ratings == [("1", "7", 5), ("2", "9", 3)]


@pytest.mark.parametrize(
    ("content", "option"),
    [
        ("who,Tea,Rice\nA,1,2\nB,3,4", "`layout`"),
        ("movie,Ann,Bob,Cy\nUp,1,2,3\nUs,3,4,5", "Transpose"),
        (",Tea,Rice,Total\nA,1,2,3\nB,3,4,7", "'total'"),
        (",who,what,liked\n0,1,10,4\n1,1,20,2", "`layout`"),
        (",Tea,Rice,Tea\nA,1,2,3\nB,3,4,7", "named 'Tea'"),
        ("A,1,2,3\nB,3,4,5", "`rating_column`"),
        ("user,item,rating,Score\na,x,1,2", "`rating_column`"),
        ("user,item,taste,price\na,x,1,2", "`rating_column`"),
        ("user,item\na,x", "`feedback`"),
    ],
)
def test_an_ambiguous_table_names_what_settles_it(refusal, content, option):
    assert option in refusal(content)


def test_options_settle_the_reading(read, refusal):
    content = "who,Tea,Rice\nA,1,2"
    assert read(content, layout="long").ratings == [("A", "1", 2)]
    assert read(content, layout="wide").ratings == [("A", "Tea", 1), ("A", "Rice", 2)]
    assert read(content, user_column="rice", item_column=1, rating_column="Tea").ratings == [("2", "A", 1)]
    assert read("0,1,2\na,x,3", header=True).ratings == [("a", "x", 3)]
    assert read("a,x,3,4", rating_column=4, user_column=1, item_column=2).ratings == [("a", "x", 4)]
    assert refusal(content, user_column="guest").startswith("unknown_column")


@pytest.mark.parametrize("content", ["user,item\na,x", "a,x", "a,x,1700000000", "user,item,plays\na,x,"])
def test_an_event_weighs_one_by_default(read, content):
    assert read(content, events=True).ratings == [("a", "x", 1)]
