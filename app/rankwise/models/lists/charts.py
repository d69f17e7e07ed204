"""What everyone is taking up lately, for the trending list."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_bought_or_rated
from rankwise.data.interactions import InteractionLog, Interactions, Type
from rankwise.data.timeline import before, between, dated_count, sample_of_users, start_of_newest
from rankwise.linalg.partitions import joined
from rankwise.models.lists.trend import HALF_LIVES, MEAN_FADES, fit_trend
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.timestamps import DAY, SENT_AT, UNDATED

# This much of the long trend is added to the medium one. It keeps a small log, whose newest few rows are all
# that the other sees, from being noise.
LONG_SHARE = 1 / 20
MEAN_FADE = MEAN_FADES[1] + LONG_SHARE * MEAN_FADES[2]
# Views and carts are left out if the best-seller has as many buyers as this, by the most users of any item.
NEEDED_BUYERS = {1: 1, 2: 2, 10: 2, 30: 6}
# On a large site, it needs this share of those users.
MIN_BUYER_SHARE = 0.01
# The items bought must also fill a page, or be this share of all that have users.
PAGE = 10
MIN_BOUGHT_SHARE = 0.25
# The log's own now is its newest time, unless that is this far ahead of one that WITNESSES users have
# reached.
AHEAD_GAP = 30 * DAY
WITNESSES = 3


@dataclass(frozen=True)
class Chart:
    """The start of the trending list, which the log's tail carries on."""

    scores: NDArray[np.float32]
    """Each item's users, fading with age, from the rows before the list model's recent ones."""
    clock: int
    """The log's own now."""
    purchases_only: bool
    """Whether views and carts are left out."""

    @staticmethod
    def of_undated(support: NDArray[np.int64]) -> "Chart":
        """That of a log with no dates, whose rows are taken to be of all ages alike."""
        return Chart((support * MEAN_FADE).astype(np.float32), UNDATED, purchases_only=False)

    def type_weights(self) -> NDArray[np.float32]:
        """What a row of each Type counts for."""
        types = np.arange(len(Type))
        counted = is_bought_or_rated(types) if self.purchases_only else types <= Type.CART
        return np.asarray(counted, np.float32)


def fit_chart(log: InteractionLog, until: int = SENT_AT) -> Chart | None:
    """The chart of a log with no returns or dislikes, counted up to a time. None if nothing is dated."""
    dated = dated_count(log)
    if not dated:
        return None
    newest_fifth = between(log, start_of_newest(sample_of_users(log), min(max(0.2, 100 / dated), 1)), SENT_AT)
    buyers = newest_fifth.map(only_bought_or_rated).matrix().column_counts()
    purchases_only = buyers_suffice(buyers, newest_fifth.matrix().column_counts())

    counted = log.map(only_bought_or_rated) if purchases_only else log
    counts = fit_trend(counted, TypeWeights(1.0, 1.0, 1.0, 1.0), until).counts
    scores = counts[1] + np.float32(LONG_SHARE) * counts[2]
    if dated < log.size:
        scores += _undated_scores(counted)
    return Chart(scores, _clock(log), purchases_only)


def _undated_scores(log: InteractionLog) -> NDArray[np.float32]:
    """What a log's undated rows count for. They are its oldest, and within that of all ages alike, so a few
    dated rows do not replace them."""
    undated = before(log, UNDATED + 1)
    share = max(undated.size, 1) / max(log.size, 1)
    lives = np.array(HALF_LIVES)
    fades = lives / np.log(2) * (0.5 ** ((1 - share) / lives) - 0.5 ** (1 / lives)) / share
    return np.asarray(undated.matrix().column_counts() * (fades[1] + LONG_SHARE * fades[2]), np.float32)


def buyers_suffice(buyers: NDArray[np.integer], users: NDArray[np.integer]) -> bool:
    """Whether a chart should count only those who bought or rated each item, and not all its users. A site of
    views keeps its chart when a handful of purchases arrive."""
    most_users = users.max(initial=0)
    needed = np.interp(most_users, list(NEEDED_BUYERS), list(NEEDED_BUYERS.values()))
    enough_buyers = buyers.max(initial=0) >= max(needed, MIN_BUYER_SHARE * most_users)
    enough_items = np.count_nonzero(buyers) >= min(PAGE, MIN_BOUGHT_SHARE * np.count_nonzero(users))
    return bool(enough_buyers and enough_items)


def only_bought_or_rated(log: Interactions) -> Interactions:
    """A log without its views and carts."""
    return log if log.types is None else log.where(is_bought_or_rated(log.types))


def _clock(log: InteractionLog) -> int:
    latest = np.sort(joined(log.gather(_latest_of_users)))[-WITNESSES:]
    return max(log.gather(_latest_before, int(latest[0]) + AHEAD_GAP))


def _latest_of_users(log: Interactions) -> NDArray[np.int64]:
    """The latest few of the users' latest times."""
    firsts = log.starts[:-1][log.counts > 0]
    latest = np.maximum.reduceat(log.all_times(), firsts) if len(firsts) else np.empty(0, np.int64)
    return np.sort(latest[latest != UNDATED])[-WITNESSES:]


def _latest_before(log: Interactions, limit: int) -> int:
    times = log.all_times()
    return int(times.max(initial=UNDATED, where=times < limit))
