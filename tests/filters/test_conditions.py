import sqlite3

import orjson
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankwise.errors import Invalid
from rankwise.filters.conditions import parse
from rankwise.serving.attributes import Attributes
from tests.databases import empty_database

NUMBERS = st.sampled_from([None, 0, 1, 2.5, -3, 7, "7", " 2.5", True])
TEXTS = st.sampled_from([None, "", "a", "B", "it's", "é", "2026-05-01"])
CODES = st.one_of(TEXTS, st.sampled_from(["7", "007", "7.0", "2027", "true", "TRUE", "$7"]))
ITEMS = st.lists(
    st.fixed_dictionaries(
        {"n": NUMBERS, "m": NUMBERS, "x": TEXTS, "y": CODES, "tags": st.sets(st.sampled_from("abc"))}
    ),
    min_size=1,
    max_size=8,
)


def spelled(template, *parts):
    """Pairs of our spelling and SQLite's, from such pairs."""
    ours, theirs = (template, template) if isinstance(template, str) else template
    return st.tuples(*parts).map(
        lambda each: (ours.format(*(p[0] for p in each)), theirs.format(*(p[1] for p in each)))
    )


def words(*texts):
    return st.sampled_from([(text, text) if isinstance(text, str) else text for text in texts])


SUMS = st.recursive(
    words(
        "n",
        "m",
        "0",
        "2",
        "2.5",
        "NULL",
        "TRUE",
        ("source.n", "(SELECT n FROM items WHERE key = 0)"),
    ),
    lambda inner: st.one_of(
        spelled("{} {} {}", inner, words("+", "-", "*"), inner),
        spelled("({} % {})", inner, inner),
        spelled(("(({}) / ({}))", "(1.0 * ({}) / ({}))"), inner, inner),
        spelled("- ({})", inner),
    ),
    max_leaves=4,
)
QUOTED = words("'a'", "'it''s'", "''", "'7'", "'007'", "'2027'", "'true'")
WORDS = st.one_of(QUOTED, words("x", '"x"', ("source.x", "(SELECT x FROM items WHERE key = 0)")))
NOT = words("", "NOT", "not")


def comparisons(left, right):
    """SQL has typed columns, so it is the oracle for numbers with numbers, and for text with text."""
    return st.one_of(
        spelled("{} {} {}", left, words("=", "==", "!=", "<>", "<", "<=", ">", ">="), right),
        spelled("{} IS {} NULL", left, NOT),
        spelled("{} {} BETWEEN {} AND {}", left, NOT, right, right),
        spelled("{} {} IN ({}, {})", left, NOT, right, right),
    )


CONDITIONS = st.recursive(
    st.one_of(
        comparisons(SUMS, SUMS),
        comparisons(WORDS, WORDS),
        comparisons(words("y"), QUOTED),
        comparisons(QUOTED, words("y")),
        spelled(("{} {} IN tags", "{} {} IN (SELECT value FROM json_each(tags))"), words("'a'", "'z'"), NOT),
        spelled(
            (
                "x {} IN source.tags",
                "x {} IN (SELECT value FROM items AS s, json_each(s.tags) WHERE s.key = 0)",
            ),
            NOT,
        ),
        SUMS,
    ),
    lambda inner: st.one_of(
        spelled("{} {} {}", inner, words("AND", "or"), inner),
        spelled("NOT {}", inner),
        spelled("({})", inner),
    ),
    max_leaves=5,
)


def put(attributes, key, item):
    metadata = {name: value for name, value in item.items() if name != "tags" and value is not None}
    attributes.put(key, None, tuple(item.get("tags", ())), orjson.dumps(metadata).decode())


def attributes_of(*items):
    attributes = Attributes().grown(len(items))
    for key, item in enumerate(items):
        put(attributes, key, item)
    return attributes


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(ITEMS, CONDITIONS)
def test_a_condition_selects_what_sqlite_does_also_after_items_change(items, spellings):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE items (key, n NUMERIC, m NUMERIC, x TEXT, y TEXT, tags)")
    rows = [
        (key, *map(item.get, "nmxy"), orjson.dumps([*item["tags"]]).decode())
        for key, item in enumerate(items)
    ]
    database.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?)", rows)
    expected = [
        key for (key,) in database.execute(f"SELECT key FROM items WHERE {spellings[1]} ORDER BY key")
    ]
    database.close()

    condition, changed = parse(spellings[0]), attributes_of(*items[:0:-1])
    condition.holds(changed)
    changed = changed.grown(1)
    for key, item in enumerate(items):
        put(changed, key, item)
    for attributes in (attributes_of(*items), changed):
        assert condition.holds(attributes, attributes.of(0)).nonzero()[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("'red' IN colours", [0, 1]),
        ("'red' NOT IN colours", [2]),
        ("colours IS NULL", [3]),
        ("id = '12345678901234567891'", [0]),
        ("id = 12345678901234567892", [1]),
        ('"sold out" AND notes IS NULL AND android IS NULL', [2]),
        ("id % 2 = 0", [1]),
    ],
)
def test_lists_long_ids_and_awkward_names(text, found):
    attributes = attributes_of(
        {"colours": ["red", "blue"], "id": "12345678901234567891"},
        {"colours": "red", "id": 12345678901234567892},
        {"colours": [], "sold out": True},
        {},
    )
    assert parse(text).holds(attributes).nonzero()[0].tolist() == found


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("price < 20 AND prise > 1", "character 16 .*Did you mean 'price'"),
        ('price = "cheap"', "character 9 .*single quotes"),
        ("price <", "character 8 .*ends too soon"),
        ("price = 'a", "character 9 .*quote"),
        ("price < 1; DROP TABLE items", "character 10 .*not expected"),
        ("abs(price) > 1", "character 4 .*not expected"),
        ("source.price > 1", "character 1 .*beside an item"),
        ("price = 5 -- 1", "character 11 .*comment"),
        ("price = 5 /* cheap */", "character 11 .*comment"),
        ("price = 'cheap'", "character 1 .*numbers or flags, such as 1"),
        ("price IN tags", "character 10 .*fixed value"),
        ("NOT " * 40 + "price", "32 levels"),
        ("price" + "+1" * 1900, "32 levels"),
        ("1 OR " * 1000 + "1", "4,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes_are_named_with_their_place(text, said):
    with pytest.raises(Invalid, match=said):
        parse(text).check(attributes_of({"price": 1}), has_source=False)


def test_long_ids_compare_and_add_as_in_postgresql(tmp_path):
    ids = [5, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1, 2**63 + 1, None]
    texts = [f"id {sign} {value}" for sign in ("=", "!=", "<", ">=") for value in ids[1:-1]]
    texts += ["id % 2 = 0", f"id + 1 = {2**53 + 2}", f"id IN (5, {2**53 + 1})", f"id = '{2**53 + 1}'"]
    as_numbers = attributes_of(*({"id": value} for value in ids))
    as_text = attributes_of(*({"id": value and str(value)} for value in ids))
    with empty_database("postgresql", tmp_path) as url, psycopg.connect(url) as database:
        database.execute("CREATE TABLE items (key int, id numeric)")
        database.cursor().executemany("INSERT INTO items VALUES (%s, %s)", enumerate(ids))
        for text in texts:
            expected = [
                key for (key,) in database.execute(f"SELECT key FROM items WHERE {text} ORDER BY key")
            ]
            for attributes in (as_numbers, as_text):
                assert parse(text).holds(attributes).nonzero()[0].tolist() == expected, text


@pytest.mark.parametrize(
    ("text", "values", "found"),
    [
        ("v != true", ["true", "FALSE", True, False, "no", None], [1, 3]),
        ("v", ["True", "false", "yes"], [0]),
        ("NOT v > 0", ["3", 0, "out of stock", ""], [1]),
        ("v > 100", ["N/A", "", "16.00 EUR", "$500", 101], [3, 4]),
        ("v = '007'", ["7", "007", 7], [1, 2]),
        ("v = 7", ["7", "007", 7, "seven"], [0, 1, 2]),
        ("v != 'a'", ["b", 5, "5"], [0, 2]),
        ("v = '--'", ["--", "-"], [0]),
        ("v > source.v", ["9.50", "10", "N/A", 11, "$9"], [1, 3]),
        ("v = source.v", ["9.50", "9.5", 9.5, "N/A"], [0, 1, 2]),
        ("v != source.v", ["007", "7", "Nike", "007"], [1, 2]),
        ("'007' IN v", [["7"], ["007"], [7], "7"], [1, 2]),
        ("7 NOT IN v", [["7"], [8], [], "8", "none"], [1, 2, 3]),
    ],
)
def test_values_of_mixed_kinds(text, values, found):
    attributes = attributes_of(*({"v": value} for value in values))
    parse(text).check(attributes, has_source=True)
    assert parse(text).holds(attributes, attributes.of(0)).nonzero()[0].tolist() == found


@pytest.mark.parametrize(
    "text",
    ["v > 0", "0 < v", "v", "NOT v", "v * 2 > 1", "v IN (1, 2)", "v BETWEEN 'a' AND 2", "v = n", "v = TRUE"],
)
def test_a_comparison_that_no_value_allows_is_refused_with_an_example(text):
    with pytest.raises(Invalid, match=r"no value of 'v' .*such as 'yes'"):
        parse(text).check(attributes_of({"n": 1}, {"v": "yes"}, {"v": "no"}), has_source=False)
    parse(text).check(attributes_of({"n": 1}, {"v": "yes"}, {"v": "1"}), has_source=False)
