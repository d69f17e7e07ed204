"""Conditions on items, in SQL's spelling: what a `filter`, and the `when` of a boost, are written in.

The grammar is the allow-list. A condition is evaluated on columns in memory, and never reaches the database.
As in SQL, a missing value is NULL, and a comparison with NULL is neither true nor false.
"""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from rankwise.errors import Invalid
from rankwise.filters.columns import Column, Mask, Rows
from rankwise.filters.operators import (
    Operand,
    both,
    calculate,
    compare,
    compared_as,
    computed,
    either,
    is_kind,
    kinds_of,
)
from rankwise.filters.values import NULL, Kind, Scalar, members, quoted, scalar, spelled_number
from rankwise.limits import MAX_CONDITION_DEPTH, MAX_CONDITION_LENGTH

if TYPE_CHECKING:  # Lark is slow to import, and most commands have no condition.
    from lark import Lark, Token, Tree

_GRAMMAR = r"""
?either: both (_OR both)*
?both: negation (_AND negation)*
?negation: _NOT negation -> negated | test
?test: sum COMPARISON sum -> compare
    | sum _IS [NOT] _NULL -> is_null
    | sum [NOT] _BETWEEN sum _AND sum -> between
    | sum [NOT] _IN "(" sum ("," sum)* ")" -> in_values
    | sum [NOT] _IN name -> in_list
    | sum
?sum: sum (PLUS | MINUS) product -> arithmetic | product
?product: product TIMES signed -> arithmetic | signed
?signed: MINUS signed -> negative | atom
?atom: NUMBER -> number | TEXT -> text | BOOLEAN -> boolean | _NULL -> null | name | "(" either ")"
name: [SOURCE] (WORD | QUOTED)

_OR.2: /or\b/i
_AND.2: /and\b/i
_NOT.2: /not\b/i
NOT.2: /not\b(?=\s*(in|between|null)\b)/i
_IS.2: /is\b/i
_IN.2: /in\b/i
_BETWEEN.2: /between\b/i
_NULL.2: /null\b/i
BOOLEAN.2: /(true|false)\b/i
SOURCE.2: /source\./i
COMPARISON: "<=" | ">=" | "<>" | "!=" | "==" | "=" | "<" | ">"
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/" | "%"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?/i
TEXT: /'([^']|'')*'/
QUOTED: /"([^"]|"")+"/
WORD: /[^\W\d]\w*/
%ignore /\s+/
"""
_SPELLINGS = {"==": "=", "<>": "!="}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
_QUOTE_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|(--|/\*)""")
_ZERO = scalar(0)
_LITERALS = ("number", "text", "boolean", "null")
_TESTS = ("either", "both", "negated", "compare", "is_null", "between", "in_values", "in_list")


@dataclass(frozen=True)
class Condition:
    """A parsed condition. `names` has each name that it uses, whether it is the source's, and its place."""

    text: str
    tree: "Tree[Token]"
    names: tuple[tuple[str, bool, int], ...]

    @property
    def columns(self) -> set[str]:
        """The names that are read of every item."""
        return {name for name, of_source, _ in self.names if not of_source}

    @property
    def reads_source(self) -> bool:
        """Whether it depends on the item that a list is about."""
        return any(of_source for _, of_source, _ in self.names)

    def check(self, rows: Rows, *, has_source: bool) -> None:
        """Refuse a name that no row has, a `source` where there is none, and incomparable values."""
        for name, of_source, place in self.names:
            if of_source and not has_source:
                raise _refusal(self.text, place, "`source` is for lists beside an item")
            if problem := unknown_name(name, rows):
                advice = " Put text in single quotes." * (
                    self.text[place:].removeprefix("source.")[:1] == '"'
                )
                raise _refusal(self.text, place, problem.removesuffix(".") + ("." + advice).rstrip("."))
        self._check_comparable(rows)

    def _check_comparable(self, rows: Rows) -> None:
        """Refuse a comparison that would be NULL for every value of a column, as `size > 5` is over words."""
        for left, sign, others in self._column_comparisons:
            kinds = _possible_kinds(left, rows)
            other_kinds = [_possible_kinds(other, rows) for other in others]
            if not (kinds and all(other_kinds)):
                continue
            if not any(compared_as(own, sign, other) for own in kinds for other in set().union(*other_kinds)):
                node = next(side for side in (left, *others) if _is_column(side))
                raise _refusal(self.text, _place(node), _incomparable(_name(node), rows.column(_name(node))))

    @cached_property
    def _column_comparisons(self) -> list[tuple[Any, str, list[Any]]]:
        return [
            (left, sign, others)
            for left, sign, others in _comparisons(self.tree)
            if any(side is not None and _is_column(side) for side in (left, *others))
        ]

    def holds(self, rows: Rows, source: dict[str, Any] | None = None) -> Mask:
        """A new mask of the rows for which it is true. `source` has the values of the item that a list is
        about."""
        evaluator = _Evaluator(rows, source or {})
        with np.errstate(all="ignore"):
            found = evaluator.test(self.tree, wanted=True)
        return found if np.ndim(found) else np.full(len(rows), found)


def unknown_name(name: str, rows: Rows) -> str | None:
    """What to say of a name that no item has, with the nearest that some do. None if the name is in use."""
    if rows.names()[name] > 0:
        return None
    known = {other.casefold(): other for other in sorted(+rows.names().copy())[:10_000]}
    nearest = difflib.get_close_matches(name.casefold(), known, n=1)
    advice = (
        f"Did you mean {known[nearest[0]]!r}?"
        if nearest
        else f"Items have {', '.join([*known.values()][:20])}."
    )
    return f"no item has {name!r}. {advice}"


@lru_cache(maxsize=1024)
def parse(text: str) -> Condition:
    """Raises Invalid, with the place of the mistake."""
    _refuse_comment(text)
    return parse_saved(text)


@lru_cache(maxsize=1024)
def parse_saved(text: str) -> Condition:
    """As `parse`, for a condition that may be a stored scenario's, where `5--1` may stand and means 6."""
    from lark import Tree, UnexpectedInput, UnexpectedToken

    if len(text) > MAX_CONDITION_LENGTH:
        raise Invalid("invalid_filter", f"A condition may have up to {MAX_CONDITION_LENGTH:,} characters.")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        _refuse_comment(text)
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise _refusal(text, len(text), "it ends too soon") from None
        place = error.pos_in_stream or 0
        problem = "this quote is not closed" if text[place] in "'\"" else "this was not expected"
        raise _refusal(text, place, problem) from None
    level, names = [tree], []
    for _ in range(MAX_CONDITION_DEPTH):
        names += [
            (_name(node), bool(node.children[0]), _place(node)) for node in level if node.data == "name"
        ]
        for node in level:
            if node.data == "in_list" and _is_column(node.children[2]) and _reads_columns(node.children[0]):
                raise _refusal(
                    text, _place(node.children[2]), "only a fixed value can be looked for in an item's list"
                )
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise Invalid("invalid_filter", f"A condition may be nested up to {MAX_CONDITION_DEPTH} levels deep.")
    return Condition(text, tree, tuple(sorted(names, key=lambda name: name[2])))


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, start="either", parser="lalr")


def _refusal(text: str, place: int, problem: str) -> Invalid:
    near = f" ({text[place : place + 24]!r})" if place < len(text) else ""
    stop = "" if problem.endswith((".", "?")) else "."
    return Invalid("invalid_filter", f"At character {place + 1} of the condition{near}, {problem}{stop}")


def _name(node: Any) -> str:
    word: str = node.children[1].value
    return word[1:-1].replace('""', '"') if word.startswith('"') else word


def _place(node: Any) -> int:
    return int((node.children[0] or node.children[1]).start_pos)


def _is_column(node: Any) -> bool:
    return bool(node.data == "name" and not node.children[0])


def _reads_columns(node: Any) -> bool:
    return any(map(_is_column, node.iter_subtrees()))


def _refuse_comment(text: str) -> None:
    """SQL ignores what follows `--`, whereas the grammar would read two minus signs."""
    for found in _QUOTE_OR_COMMENT.finditer(text):
        if found[1]:
            raise _refusal(text, found.start(), "a comment begins, and a condition may have none")


def _comparisons(node: Any) -> Iterator[tuple[Any, str, list[Any]]]:
    """Each comparison within a test: one side, the sign, and the others, of which one must be comparable.
    None stands for any number, which arithmetic needs, and so does a value that is a test by itself."""
    if node.data not in _TESTS:
        yield node, "=", [None]
    for part in node.iter_subtrees():
        operands = [child for child in part.children if hasattr(child, "data")]
        if part.data == "compare":
            yield operands[0], _sign(part), operands[1:]
        elif part.data == "in_values":
            yield operands[0], "=", operands[1:]
        elif part.data == "between":
            yield from ((operands[0], "<", [end]) for end in operands[1:])
        elif part.data in ("either", "both", "negated", "arithmetic", "negative"):
            yield from ((operand, "=", [None]) for operand in operands)


def _sign(comparison: Any) -> str:
    sign = str(comparison.children[1])
    return _SPELLINGS.get(sign, sign)


def _literal(node: Any) -> Scalar:
    if node.data == "null":
        return NULL
    spelling = node.children[0].value
    if node.data == "text":
        return quoted(spelling[1:-1].replace("''", "'"))
    number = spelled_number(spelling)
    return scalar(float(spelling) if number is None else number)


def _possible_kinds(node: Any, rows: Rows) -> list[Kind]:
    """The kinds of value that one side of a comparison has. None are known of the source."""
    if node is None:
        return [Kind.NUMBER]
    if node.data == "name":
        return rows.column(_name(node)).kinds_held if _is_column(node) else []
    return kinds_of(_literal(node)) if node.data in _LITERALS else [Kind.NUMBER]


def _incomparable(name: str, column: Column) -> str:
    """What to say of a column that a condition can compare in no row."""
    example = column.at(int(np.argmax(column.kinds != Kind.NULL)))
    if example.kind == Kind.NESTED:
        advice = f"It holds lists or objects. To look in a list, write 'value' IN {name}"
    elif example.text is None:
        advice = f"It holds numbers or flags, such as {example.number:.15g}"
    else:
        advice = f"It holds text, such as {example.text[:100]!r}"
    return f"no value of {name!r} can be compared in this way. {advice}"


@dataclass
class _Evaluator:
    """Asks where a test is true, or where it is false. Where it is NULL, it is neither."""

    rows: Rows
    source: dict[str, Any]

    def test(self, node: Any, *, wanted: bool) -> Any:
        kind = node.data
        parts = node.children
        if kind in ("either", "both"):
            tests = (self.test(part, wanted=wanted) for part in parts)
            return _joined(tests, needs_all=(kind == "both") == wanted)
        if kind == "negated":
            return self.test(parts[0], wanted=not wanted)
        if kind == "compare":
            sign = _sign(node) if wanted else _OPPOSITES[_sign(node)]
            return compare(self.value(parts[0]), sign, self.value(parts[2]))
        if kind not in _TESTS:
            return compare(self.value(node), "!=" if wanted else "=", _ZERO)

        left = self.value(parts[0])
        if parts[1] is not None:  # as in NOT IN
            wanted = not wanted
        if kind == "is_null":
            return is_kind(left, Kind.NULL) if wanted else ~is_kind(left, Kind.NULL)
        if kind == "between":
            low = compare(left, ">=" if wanted else "<", self.value(parts[2]))
            high = compare(left, "<=" if wanted else ">", self.value(parts[3]))
            return _joined((low, high), needs_all=wanted)
        if kind == "in_list" and _is_column(parts[2]):
            assert isinstance(left, Scalar)
            return _in_lists(left, self.rows.column(_name(parts[2])), wanted=wanted)
        values = map(self.value, parts[2:]) if kind == "in_values" else self._list_of_source(parts[2])
        tests = (compare(left, "=" if wanted else "!=", value) for value in values)
        return _joined(tests, needs_all=not wanted)

    def value(self, node: Any) -> Operand:
        kind = node.data
        parts = node.children
        if kind == "name":
            return self.rows.column(_name(node)) if _is_column(node) else scalar(self.source.get(_name(node)))
        if kind in _LITERALS:
            return _literal(node)
        if kind == "negative":
            return calculate(_ZERO, "-", self.value(parts[1]))
        if kind == "arithmetic":
            return calculate(self.value(parts[0]), str(parts[1]), self.value(parts[2]))
        false_or_null = np.where(self.test(node, wanted=False), 0.0, np.nan)
        return computed(np.where(self.test(node, wanted=True), 1.0, false_or_null))

    def _list_of_source(self, node: Any) -> Iterable[Scalar]:
        value = self.source.get(_name(node))
        return [NULL] if value is None else members(value)


def _in_lists(value: Scalar, column: Column, *, wanted: bool) -> Any:
    """Where a column's lists hold a value, or where they lack it. A plain value is a list of one."""
    if value.meaning is None:
        return np.False_
    listing = column.listing(value, lambda member: bool(compare(member, "=", value)))
    if wanted:
        return either(listing, compare(column, "=", value))
    return either(is_kind(column, Kind.NESTED) & ~listing, compare(column, "!=", value))


def _joined(tests: Iterable[Any], *, needs_all: bool) -> Any:
    return reduce(both if needs_all else either, tests, np.bool_(needs_all))
