import sqlite3

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.filters.conditions import parse
from app.serving.attributes import Attributes

NUMBERS = st.sampled_from([None, 0, 1, 2.5, -3, 7, "7", " 2.5", True])
MIXED = st.one_of(NUMBERS, st.sampled_from(["", "a", "B", "it's", "é"]))
ITEMS = st.lists(
    st.fixed_dictionaries(
        {"n": NUMBERS, "m": NUMBERS, "x": MIXED, "y": MIXED, "tags": st.sets(st.sampled_from("abc"))}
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
        ("'7'", "7"),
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
VALUES = st.one_of(
    SUMS, words("x", "y", '"x"', "'a'", "'it''s'", "''", ("source.x", "(SELECT x FROM items WHERE key = 0)"))
)
NOT = words("", "NOT", "not")
CONDITIONS = st.recursive(
    st.one_of(
        spelled("{} {} {}", VALUES, words("=", "==", "!=", "<>", "<", "<=", ">", ">="), VALUES),
        spelled("{} IS {} NULL", VALUES, NOT),
        spelled("{} {} BETWEEN {} AND {}", VALUES, NOT, VALUES, VALUES),
        spelled("{} {} IN ({}, {})", VALUES, NOT, VALUES, VALUES),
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
    database.execute("CREATE TABLE items (key, n NUMERIC, m NUMERIC, x NUMERIC, y NUMERIC, tags)")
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
        ("id + 1 IS NULL", [0, 1, 2, 3]),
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
