"""What a table gives the affinity before anything is chosen, and how a choice blends it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.codes import encode_rows
from app.model.compute.kernels import read_only
from app.model.lists.affinity import Affinity
from app.model.lists.choice import KNOTS, ListChoice
from app.model.lists.enthusiasm import Yardstick, fit_yardstick
from app.model.lists.links import Links, fit_links
from app.model.matrices.sparse import SparseRows
from app.model.pattern import Pattern

# The direction whose gain is halved. Earlier in small tables, which would otherwise only echo the user.
KNEE = 11
BASELINE_UNIT = 0.2
TRAIT_LIMIT = 4.0
HITS = 512


@dataclass(frozen=True)
class Ingredients:
    """`band_gains` is (knots, r). `popularity` and `leverage` (n_items,) are centred logarithms.
    The units make a choice's weights mean about the same on any table."""

    directions: NDArray[np.int8]
    steps: NDArray[np.float32]
    lengths: NDArray[np.float32]
    band_gains: NDArray[np.float32]
    links: Links
    link_unit: float
    baseline_unit: NDArray[np.float32]
    item_scales: NDArray[np.float32]
    popularity: NDArray[np.float32]
    leverage: NDArray[np.float32]
    yardstick: Yardstick

    def blend(self, choice: ListChoice) -> Affinity:
        tilt = choice.target_popularity * self.popularity + choice.target_leverage * self.leverage
        target_scales = np.exp(tilt) / self.item_scales
        vectors = {
            "steps": self.steps,
            "lengths": self.lengths,
            "gains": np.array(choice.bands) @ self.band_gains,
            "baseline": choice.baseline * self.baseline_unit,
            "target_scales": target_scales,
            "weights": self.item_scales * (1 + choice.source_popularity * self.popularity),
            "slopes": self.item_scales * choice.enthusiasm,
        }
        hits = np.argsort(-target_scales * self.lengths)[:HITS]
        return Affinity(
            directions=read_only(self.directions),
            hits=read_only(hits.astype(np.int32)),
            links=self.links,
            link_gain=choice.links * self.link_unit,
            yardstick=self.yardstick,
            chance_power=choice.chance_power,
            **{name: read_only(array.astype(np.float32)) for name, array in vectors.items()},
        )


def gather_ingredients(ratings: SparseRows, pattern: Pattern, *, events: bool) -> Ingredients:
    right, counts = pattern.directions, ratings.column_counts()
    squares = pattern.values**2
    rank = int(np.count_nonzero(squares))
    knee = float(squares[min(KNEE, rank // 3)]) if rank else 1.0
    gains = (squares / (squares + knee)).astype(np.float32)
    bands = np.array([np.interp(np.arange(len(gains)), KNOTS, peak) for peak in np.eye(len(KNOTS))])
    directions, steps = encode_rows(right)
    return Ingredients(
        directions=directions,
        steps=steps.astype(np.float32),
        lengths=(np.sqrt(np.einsum("ik,ik->i", directions, directions, dtype=np.int32)) * steps).astype(
            np.float32
        ),
        band_gains=(bands * gains).astype(np.float32),
        links=fit_links(ratings, pattern),
        link_unit=1 / (knee + float(squares[-1:].sum()) / 2),
        baseline_unit=(BASELINE_UNIT * counts / max(ratings.height, 1) * pattern.item_scales).astype(
            np.float32
        ),
        item_scales=pattern.item_scales,
        popularity=_centred_log(counts, counts),
        leverage=_centred_log(np.einsum("ik,ik,k->i", right, right, gains), counts),
        yardstick=fit_yardstick(ratings, events=events),
    )


def _centred_log(values: NDArray[np.number], counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """0 for the item of the average rating."""
    logs = np.log(np.maximum(values, 1e-12))
    centred: NDArray[np.float64] = logs - logs @ counts / max(counts.sum(), 1)
    return np.clip(centred, -TRAIT_LIMIT, TRAIT_LIMIT).astype(np.float32)
