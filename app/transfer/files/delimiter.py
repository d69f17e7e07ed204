"""Which delimiter a text file uses. Library sniffers know neither `::` nor titles above the table."""

import csv
import re
from collections import Counter
from itertools import islice

# Rarest in ordinary text first, which breaks ties.
_CANDIDATES = ("::", "\t", ";", "|", ",")
_SPACED_DECIMAL_COMMA = re.compile(r"^([^\s,]+ +[^\s,]+ +-?\d+),(\d+(?: |$))")
_SAMPLE_LINES = 200


def find_delimiter(lines: list[str]) -> str:
    """The candidate that gives most lines the same width; a space if none of them is common."""
    filled = islice(filter(str.strip, lines), _SAMPLE_LINES)
    sample = [_SPACED_DECIMAL_COMMA.sub(r"\1.\2", line[: csv.field_size_limit()]) for line in filled]
    scores = {candidate: _score(sample, candidate) for candidate in _CANDIDATES}
    best = max(_CANDIDATES, key=scores.__getitem__)
    return best if scores[best] else " "


def _score(sample: list[str], delimiter: str) -> tuple[int, ...]:
    widths = Counter(width for line in sample if (width := _width(line, delimiter)) > 1)
    if 3 * widths.total() <= len(sample):
        return ()
    usual_width, agreeing = widths.most_common(1)[0]
    # Even lines outweigh width, or the separator in a column of tags could beat the table's own.
    return (
        agreeing == len(sample),
        2 * widths.total() > len(sample),
        min(usual_width, 3),
        widths.total(),
        agreeing,
    )


def _width(line: str, delimiter: str) -> int:
    if delimiter == "::":
        return line.count(delimiter) + 1
    return len(next(csv.reader([line.replace("\r", "")], delimiter=delimiter, skipinitialspace=True)))
