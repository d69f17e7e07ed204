"""Comparisons and arithmetic, on whole columns or single values.

Each answers with an array that has an entry for each row, or with one value if no operand is a column.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from rankwise.filters.columns import NO_TEXT, Column
from rankwise.filters.values import MAX_DIGITS, NULL, Kind, Number, Scalar, exact

Operand = Column | Scalar

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: np.where(right == 0, np.nan, np.divide(left, right)),
    "%": lambda left, right: np.fmod(np.trunc(left), np.trunc(right)),
}
_NUMERIC = {Kind.NUMBER, Kind.NUMERAL, Kind.PADDED, Kind.QUOTED_NUMERAL}
_QUOTED = {Kind.QUOTED_NUMERAL, Kind.QUOTED_TEXT}


def compared_as(left: Kind, sign: str, right: Kind) -> Literal["numbers", "text"] | None:
    """How two kinds of value compare. None if they do not, which makes the comparison NULL."""
    kinds = {left, right}
    if kinds & {Kind.NULL, Kind.NESTED}:
        return None
    if Kind.NUMBER in kinds:
        return "numbers" if kinds <= _NUMERIC else None
    if kinds & _QUOTED or kinds == {Kind.TEXT}:
        return "text"
    # Both are stored text, as all of a CSV file is. "N/A" is not "5", but it is neither more nor less.
    if sign in ("=", "!="):
        return "numbers" if kinds == {Kind.NUMERAL} else "text"
    return "numbers" if kinds <= _NUMERIC else None


def kinds_of(operand: Operand) -> list[Kind]:
    """The kinds of value in an operand, other than NULL."""
    if isinstance(operand, Column):
        return operand.kinds_held
    return [] if operand.kind == Kind.NULL else [operand.kind]


def is_kind(operand: Operand, kind: Kind) -> Any:
    """Where an operand is of this kind."""
    return operand.kinds == kind.value if isinstance(operand, Column) else np.bool_(operand.kind == kind)


def compare(left: Operand, sign: str, right: Operand) -> Any:
    """Where a comparison is true."""
    found: Any = np.False_
    outcomes = {}
    for left_kind in kinds_of(left):
        for right_kind in kinds_of(right):
            method = compared_as(left_kind, sign, right_kind)
            if method is None:
                continue
            if method not in outcomes:
                compare_all = _compare_texts if method == "text" else _compare_numbers
                outcomes[method] = compare_all(left, sign, right)
            applies = both(is_kind(left, left_kind), is_kind(right, right_kind))
            found = either(found, both(applies, outcomes[method]))
    return found


def both(left: Any, right: Any) -> Any:
    """Where two tests are true. Numpy is many times slower with one flag than with two masks."""
    if not np.ndim(left):
        return right if left else np.False_
    return left & right if np.ndim(right) else both(right, left)


def either(left: Any, right: Any) -> Any:
    """Where at least one of two tests is true."""
    if not np.ndim(left):
        return np.True_ if left else right
    return left | right if np.ndim(right) else either(right, left)


def calculate(left: Operand, sign: str, right: Operand) -> Operand:
    """The result of arithmetic, which is NULL where an operand spells no number."""
    first = _numbers(left)
    second = _numbers(right)
    if object in (first.dtype, second.dtype):
        return computed(np.frompyfunc(_calculate_exactly, 3, 1)(first, sign, second))
    return computed(_ARITHMETIC[sign](first, second))


def computed(numbers: Any) -> Operand:
    """An array of numbers, or one, as an operand. NaN is NULL."""
    if np.ndim(numbers):
        return Column.of_numbers(numbers)
    return NULL if math.isnan(numbers) else Scalar(Kind.NUMBER, exact(np.asarray(numbers).item()))


def _calculate_exactly(left: Number, sign: str, right: Number) -> Number:
    """Whole numbers keep every digit, so that `id % 2` is right for a long id."""
    are_whole = all(number % 1 == 0 and abs(number) < 10**MAX_DIGITS for number in (left, right))
    if sign == "/" or not are_whole:
        return float(_ARITHMETIC[sign](np.float64(left), np.float64(right)))
    if sign != "%":
        return exact(_ARITHMETIC[sign](int(left), int(right)))
    return exact(abs(int(left)) % abs(int(right)) * (-1 if left < 0 else 1)) if right else math.nan


def _numbers(operand: Operand) -> Any:
    if isinstance(operand, Column):
        return operand.numbers
    if operand.number is None:
        return np.array(np.nan)
    return np.array(operand.number, object if isinstance(operand.number, int) else float)


def _compare_numbers(left: Operand, sign: str, right: Operand) -> Any:
    return _COMPARISONS[sign](_numbers(left), _numbers(right))


def _compare_texts(left: Operand, sign: str, right: Operand) -> Any:
    """Meaningful only where both are text. Beside one value, each distinct text is compared once."""
    holds = _COMPARISONS[sign]
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return np.bool_(holds(left.text, right.text))
    if isinstance(left, Column) and isinstance(right, Column):
        return holds(_by_text(left, np.asarray), _by_text(right, np.asarray))
    if isinstance(left, Column) and isinstance(right, Scalar):
        if sign in ("=", "!="):
            return holds(left.codes, left.code_of.get(right.text or "", NO_TEXT))
        return _by_text(left, lambda texts: holds(texts, np.array(right.text, object)))
    return _compare_texts(right, sign.translate(str.maketrans("<>", "><")), left)


def _by_text(column: Column, function: Callable[[Any], Any]) -> Any:
    """Apply a function to a column's distinct texts, and give each row its own result."""
    codes = column.codes.copy()  # first, since a write meanwhile may add a text
    return function(np.array([*column.texts, ""], object))[codes]
