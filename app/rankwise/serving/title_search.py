"""Finds items by words of their titles, whatever the case, accents or punctuation."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum

from rankwise.models.lists.content.terms import folded

_NOT_A_WORD = re.compile(r"[^\w\s]")
_JOINERS = re.compile(r"[-–—/]")
# People leave out the article and the year of "Godfather, The (1972)".
_TRIMMINGS = re.compile(r"^(the|an?) |( (the|an?))?( (18|19|20)\d\d)?$")
_LONGEST_TRIMMINGS = len("the  1972")


class Match(IntEnum):
    """How well an item matches a search, best first."""

    ID = 0
    TITLE = 1
    FIRST_WORDS = 2
    WORDS = 3
    PARTS_OF_WORDS = 4


def label(title: str) -> str:
    """The form in which titles and searches are compared."""
    return " ".join(_NOT_A_WORD.sub(_unless_punctuation, folded(title)).split())


def _unless_punctuation(found: re.Match[str]) -> str:
    return "" if unicodedata.category(found[0]).startswith("P") else found[0]


def matches(search: str, labels: Sequence[str], keys: list[int]) -> dict[int, Match]:
    """Those of `keys` whose label holds every word of the search, and how well each matches."""
    phrase, words = label(search), label(_JOINERS.sub(" ", search)).split()
    for word in set(words):
        keys = [key for key in keys if word in labels[key]]
    return {key: _match(phrase, words, labels[key]) for key in keys}


def _match(phrase: str, words: list[str], title: str) -> Match:
    if len(title) <= len(phrase) + _LONGEST_TRIMMINGS and (
        _TRIMMINGS.sub("", title) in (phrase, _TRIMMINGS.sub("", phrase))
    ):
        return Match.TITLE
    if f"{title} ".startswith(f"{phrase} "):
        return Match.FIRST_WORDS
    return Match.WORDS if set(words) <= set(title.split()) else Match.PARTS_OF_WORDS
