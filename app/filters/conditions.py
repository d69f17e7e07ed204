"""Conditions on items, in SQL's spelling: what a `filter`, and the `when` of a boost, are written in.

The grammar is the allow-list. A condition is evaluated on columns in memory, and never reaches the database.
As in SQL, a missing value is NULL, a comparison with NULL is neither true nor false, and any number is less
than any text.
"""

import difflib
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid
from app.filters.columns import NESTED, NO_TEXT, Column, Rows, Scalar, members, typed
from app.limits import MAX_CONDITION_DEPTH, MAX_CONDITION_LENGTH

if TYPE_CHECKING:  # Lark is slow to import, and most commands have no condition.
    from lark import Lark, Token, Tree

Mask = NDArray[np.bool_]
_Value = Column | NDArray[np.float64] | Scalar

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
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_SPELLINGS = {"==": "=", "<>": "!="}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: np.where(right == 0, np.nan, np.divide(left, right)),
    "%": lambda left, right: np.fmod(np.trunc(left), np.trunc(right)),
}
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
        """Refuse a name that no item has, and a `source` where there is none."""
        for name, of_source, place in self.names:
            if of_source and not has_source:
                raise _refusal(self.text, place, "`source` is for lists beside an item")
            if problem := unknown_name(name, rows):
                quoted = " Put text in single quotes." * (
                    self.text[place:].removeprefix("source.")[:1] == '"'
                )
                raise _refusal(self.text, place, problem.removesuffix(".") + ("." + quoted).rstrip("."))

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
    from lark import Tree, UnexpectedInput, UnexpectedToken

    if len(text) > MAX_CONDITION_LENGTH:
        raise Invalid("invalid_filter", f"A condition may have up to {MAX_CONDITION_LENGTH:,} characters.")
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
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


@dataclass
class _Evaluator:
    """Asks where a test is true, or where it is false. Where it is NULL, it is neither."""

    rows: Rows
    source: dict[str, Any]

    def test(self, node: Any, *, wanted: bool) -> Any:
        kind, parts = node.data, node.children
        if kind in ("either", "both"):
            return _joined(
                (self.test(part, wanted=wanted) for part in parts), needs_all=(kind == "both") == wanted
            )
        if kind == "negated":
            return self.test(parts[0], wanted=not wanted)
        if kind == "compare":
            sign = _SPELLINGS.get(parts[1], str(parts[1]))
            return _compare(self.value(parts[0]), sign if wanted else _OPPOSITES[sign], self.value(parts[2]))
        if kind not in _TESTS:
            return _compare(_numbers(self.value(node)), "!=" if wanted else "=", 0.0)
        left, wanted = self.value(parts[0]), wanted == (parts[1] is None)
        if kind == "is_null":
            return _is_null(left) == wanted
        if kind == "between":
            low, high = (">=", "<=") if wanted else ("<", ">")
            ends = _compare(left, low, self.value(parts[2])), _compare(left, high, self.value(parts[3]))
            return _joined(ends, needs_all=wanted)
        if kind == "in_list" and _is_column(parts[2]):
            column = self.rows.column(_name(parts[2]))
            if not isinstance(left, float | str):
                return np.False_
            return column.holding([left]) if wanted else ~(column.holding([left]) | _is_null(column))
        values = map(self.value, parts[2:]) if kind == "in_values" else self._list_of_source(parts[2])
        return _joined(
            (_compare(left, "=" if wanted else "!=", value) for value in values), needs_all=not wanted
        )

    def value(self, node: Any) -> _Value:
        kind, parts = node.data, node.children
        if kind == "name":
            return self.rows.column(_name(node)) if _is_column(node) else typed(self.source.get(_name(node)))
        if kind in ("number", "text"):
            return typed(parts[0].value if kind == "number" else parts[0][1:-1].replace("''", "'"))
        if kind in ("boolean", "null"):
            return float(parts[0].lower() == "true") if parts else None
        if kind == "negative":
            result = -_numbers(self.value(parts[1]))
        elif kind == "arithmetic":
            result = _ARITHMETIC[parts[1]](_numbers(self.value(parts[0])), _numbers(self.value(parts[2])))
        else:
            result = np.where(
                self.test(node, wanted=True), 1.0, np.where(self.test(node, wanted=False), 0.0, np.nan)
            )
        return np.asarray(result) if np.ndim(result) else None if np.isnan(result) else float(result)

    def _list_of_source(self, node: Any) -> Iterable[Scalar]:
        value = self.source.get(_name(node))
        return [None] if value is None else members(value)


def _joined(masks: Iterable[Any], *, needs_all: bool) -> Any:
    first = next(masks := iter(masks), np.bool_(needs_all))
    return reduce(operator.and_ if needs_all else operator.or_, masks, first)


def _numbers(value: _Value) -> Any:
    """NaN for all that is no number."""
    if isinstance(value, Column):
        return value.numbers
    return np.float64(np.nan) if value is None or isinstance(value, str) else np.asarray(value)[()]


def _is_text(value: _Value) -> Any:
    return value.codes >= 0 if isinstance(value, Column) and value.texts else np.bool_(isinstance(value, str))


def _is_null(value: _Value) -> Any:
    if isinstance(value, Column):
        return (value.codes == NO_TEXT) & np.isnan(value.numbers)
    return np.isnan(_numbers(value)) & ~_is_text(value)


def _compare(left: _Value, sign: str, right: _Value) -> Any:
    if isinstance(right, Column) and not isinstance(left, Column):
        left, sign, right = right, _MIRRORED[sign], left
    if sign in ("=", "!=") and isinstance(left, Column) and isinstance(right, float | str):
        equal = left.equal_to(right)
        return equal if sign == "=" else (_is_text(left) | ~np.isnan(left.numbers)) & ~equal
    holds, first, second = _COMPARISONS[sign], _numbers(left), _numbers(right)
    found = (first < second) | (first > second) if sign == "!=" else holds(first, second)
    texts = _is_text(left), _is_text(right)
    if holds(0, 1) and texts[1].any():
        found = found | (~np.isnan(first) & texts[1])
    if holds(1, 0) and texts[0].any():
        found = found | (texts[0] & ~np.isnan(second))
    if texts[0].any() and texts[1].any():
        found = found | (texts[0] & texts[1] & _compare_texts(left, holds, right))
    return found


def _compare_texts(left: _Value, holds: Callable[[Any, Any], Any], right: _Value) -> Any:
    """Meaningful only where both are text."""
    if not isinstance(left, Column):
        return holds(left, right)
    codes, texts = left.codes.copy(), np.array([*left.texts, *[""] * -NESTED], object)
    if isinstance(right, Column):
        others = right.codes.copy()
        return holds(texts[codes], np.array([*right.texts, *[""] * -NESTED], object)[others])
    return holds(texts, right)[codes]
