"""What a table gives the affinity before anything is tuned, and how hyperparameters blend it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.linalg.jit import read_only
from app.linalg.quantized import quantize_rows
from app.linalg.sparse import SparseRows
from app.models.affinity import KNOTS, Affinity, Hyperparameters, Normalizer, fit_normalizer
from app.models.interaction_svd import InteractionSvd
from app.models.item_weights import ItemWeights, fit_item_weights

# The direction whose gain is halved. Earlier in small tables, which would otherwise only echo the user.
KNEE = 11
BASELINE_UNIT = 0.2
TRAIT_LIMIT = 4.0
HITS = 512


@dataclass(frozen=True)
class Components:
    """What the affinity is blended from. `band_gains` is (knots, r). `popularity` and `leverage`
    (n_items,) are centred logarithms. The units make a hyperparameters's weights mean about the same on
    any table."""

    vectors: NDArray[np.int8]
    scales: NDArray[np.float32]
    lengths: NDArray[np.float32]
    band_gains: NDArray[np.float32]
    item_weights: ItemWeights
    item_weight_unit: float
    baseline_unit: NDArray[np.float32]
    item_scales: NDArray[np.float32]
    popularity: NDArray[np.float32]
    leverage: NDArray[np.float32]
    normalizer: Normalizer

    def blend(self, hyperparameters: Hyperparameters) -> Affinity:
        """The affinity under these hyperparameters."""
        tilt = (
            hyperparameters.target_popularity * self.popularity
            + hyperparameters.target_leverage * self.leverage
        )
        target_scales = np.exp(tilt) / self.item_scales
        vectors = {
            "scales": self.scales,
            "lengths": self.lengths,
            "gains": np.array(hyperparameters.bands) @ self.band_gains,
            "baseline": hyperparameters.baseline * self.baseline_unit,
            "target_scales": target_scales,
            "weights": self.item_scales * (1 + hyperparameters.source_popularity * self.popularity),
            "slopes": self.item_scales * hyperparameters.centred_rating,
        }
        hits = np.argsort(-target_scales * self.lengths)[:HITS]
        return Affinity(
            vectors=read_only(self.vectors),
            hits=read_only(hits.astype(np.int32)),
            item_weights=self.item_weights,
            item_weight_gain=hyperparameters.item_weights * self.item_weight_unit,
            normalizer=self.normalizer,
            chance_power=hyperparameters.chance_power,
            **{name: read_only(array.astype(np.float32)) for name, array in vectors.items()},
        )


def fit_components(ratings: SparseRows, svd: InteractionSvd, *, events: bool) -> Components:
    """Derive the components from a table and its SVD."""
    right, counts = svd.item_vectors, ratings.column_counts()
    squares = svd.values**2
    rank = int(np.count_nonzero(squares))
    knee = float(squares[min(KNEE, rank // 3)]) if rank else 1.0
    gains = (squares / (squares + knee)).astype(np.float32)
    bands = np.array([np.interp(np.arange(len(gains)), KNOTS, peak) for peak in np.eye(len(KNOTS))])
    vectors, scales = quantize_rows(right)
    return Components(
        vectors=vectors,
        scales=scales.astype(np.float32),
        lengths=(np.sqrt(np.einsum("ik,ik->i", vectors, vectors, dtype=np.int32)) * scales).astype(
            np.float32
        ),
        band_gains=(bands * gains).astype(np.float32),
        item_weights=fit_item_weights(ratings, svd),
        item_weight_unit=1 / (knee + float(squares[-1:].sum()) / 2),
        baseline_unit=(BASELINE_UNIT * counts / max(ratings.height, 1) * svd.item_scales).astype(np.float32),
        item_scales=svd.item_scales,
        popularity=_centred_log(counts, counts),
        leverage=_centred_log(np.einsum("ik,ik,k->i", right, right, gains), counts),
        normalizer=fit_normalizer(ratings, events=events),
    )


def _centred_log(values: NDArray[np.number], counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """0 for the item of the average rating."""
    logs = np.log(np.maximum(values, 1e-12))
    centred: NDArray[np.float64] = logs - logs @ counts / max(counts.sum(), 1)
    return np.clip(centred, -TRAIT_LIMIT, TRAIT_LIMIT).astype(np.float32)
