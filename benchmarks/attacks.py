"""The standard profile-injection attacks on a table of ratings."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.sparse import SparseRows
from rankwise.models.suspects.report import Direction

Model = Literal["random", "average", "bandwagon"]

MODELS, DIRECTIONS = get_args(Model), get_args(Direction)
BANDWAGON_ITEMS = 5
MIN_TARGET_SUPPORT = 5


@dataclass(frozen=True)
class Attack:
    """Each profile gives the target an extreme rating, and hides it among filler items.

    `random` rates fillers about the overall mean, and `average` about each item's own. `bandwagon` is
    `random` that also gives the top rating to a few of the most rated items.
    """

    model: Model
    direction: Direction
    size: float = 0.05
    """Fakes, as a share of the genuine users."""
    filler: float = 0.05
    """Fillers in a profile, as a share of the items."""
    pool: float = 1.0
    """Fillers are drawn evenly from this share of the items, the most rated."""


def inject(ratings: SparseRows, attack: Attack, seed: int) -> tuple[SparseRows, int]:
    """The table with the fakes as its last rows, and their target."""
    random = np.random.default_rng(seed)
    support = ratings.column_counts()
    means, deviations = _item_moments(ratings)
    levels, mean = np.unique(ratings.values), ratings.values.mean(dtype=np.float64)
    # Nobody pushes what is already loved, or sinks what is already disliked.
    has_room = means < mean if attack.direction == "push" else means > mean
    target = int(random.choice(np.flatnonzero(has_room & (support >= MIN_TARGET_SUPPORT))))
    if attack.model != "average":
        means[:], deviations[:] = mean, ratings.values.std()

    by_support = np.argsort(-support, kind="stable")
    by_support = by_support[by_support != target]
    decoys = BANDWAGON_ITEMS if attack.model == "bandwagon" else 0
    pool = by_support[decoys : round(attack.pool * ratings.width)]
    fakes, fillers = round(attack.size * ratings.height), round(attack.filler * ratings.width)
    items = np.array(
        [[target, *by_support[:decoys], *random.choice(pool, fillers, replace=False)] for _ in range(fakes)]
    )
    drawn = random.normal(means[items], deviations[items])
    values = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, drawn)]
    values[:, 0] = levels[-1] if attack.direction == "push" else levels[0]
    values[:, 1 : 1 + decoys] = levels[-1]

    counts = np.append(ratings.counts, np.full(fakes, items.shape[1]))
    attacked = SparseRows.from_entries(
        np.repeat(np.arange(len(counts)), counts),
        np.append(ratings.columns, items),
        np.append(ratings.values, values),
        (len(counts), ratings.width),
    )
    return attacked, target


def _item_moments(ratings: SparseRows) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    by_item = ratings.transposed()
    counts = np.maximum(by_item.counts, 1)
    means = by_item.row_sums() / counts
    return means, np.sqrt(np.maximum(by_item.row_norms() ** 2 / counts - means**2, 0))
