"""An item's text as a set of numbered terms: words, character n-grams, tags and metadata values."""

import re
import unicodedata
from array import array
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

GRAM_LENGTH = 4
# Chinese, Japanese and Korean words are short, and the first two put no spaces between them.
WIDE_GRAM_LENGTH, FIRST_WIDE = 2, "\u2e80"
MAX_TITLE_CHARACTERS, MAX_VALUES, MAX_VALUE_LENGTH = 200, 32, 64
_WORD, _LETTER = re.compile(r"[^\W_]+"), re.compile(r"[^\W\d_eE]")


class Kind(IntEnum):
    """Where a term comes from."""

    WORD = 0
    GRAM = 1
    TAG = 2
    VALUE = 3


def folded(text: str) -> str:
    """Text without case or accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


class Vocabulary:
    """Numbers terms as it meets them. It only grows, so a number keeps its meaning. Not for two threads."""

    def __init__(self) -> None:
        self._numbers: list[dict[str, int]] = [{} for _ in Kind]
        self._kinds = array("B")
        self._of_word: dict[str, tuple[int, ...]] = {}

    def kinds(self) -> NDArray[np.uint8]:
        """The kind of each term so far."""
        return np.array(self._kinds, np.uint8)

    def terms(self, title: str | None, tags: Iterable[str], metadata: Mapping[str, Any]) -> list[int]:
        """One item's distinct terms, in ascending order."""
        found = {self._number(Kind.TAG, tag) for tag in tags}
        for word in _WORD.findall(folded(title[:MAX_TITLE_CHARACTERS])) if title else ():
            found.update(self._of_word.get(word) or self._learn(word))
        if metadata:
            found.update(self._number(Kind.VALUE, value) for value in metadata_terms(metadata))
        return sorted(found)

    def _learn(self, word: str) -> tuple[int, ...]:
        padded, length = f" {word} ", WIDE_GRAM_LENGTH if max(word) >= FIRST_WIDE else GRAM_LENGTH
        grams = (self._number(Kind.GRAM, padded[at : at + length]) for at in range(len(padded) - length + 1))
        terms = self._of_word[word] = (self._number(Kind.WORD, word), *grams)
        return terms

    def _number(self, kind: Kind, text: str) -> int:
        number = self._numbers[kind].setdefault(text, len(self._kinds))
        if number == len(self._kinds):
            self._kinds.append(kind)
        return number


def metadata_terms(metadata: Mapping[str, Any]) -> list[str]:
    """All that counts as content in an item's metadata."""
    return list(islice(_labels(metadata), MAX_VALUES))


def _labels(metadata: Mapping[str, Any]) -> Iterable[str]:
    """Short texts, such as a brand. Two items with the same price or stock are not alike for that."""
    for name, value in metadata.items():
        for each in value if isinstance(value, list) else (value,):
            if isinstance(each, str) and len(each) <= MAX_VALUE_LENGTH and _LETTER.search(each):
                yield f"{name}={folded(each)}"
