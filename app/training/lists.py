"""Fits the affinity: its components from a table, and the hyperparameters that blend them from held-out
ratings.

Users are taken to pick from a shortlist of their likeliest items, in proportion to a power of relevance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.data.splits import Split
from app.linalg import simd
from app.linalg.jit import Matrix, OutMatrix, Vector, kernel, read_only
from app.linalg.quantized import quantize_rows
from app.linalg.shards import even_shards, map_shards, single_threaded_blas
from app.linalg.sparse import Csr, SparseRows, checked_indices
from app.linalg.topk import top_k_by_row
from app.models.affinity import (
    DEFAULT,
    KNOTS,
    Affinity,
    Hyperparameters,
    Normalizer,
    add_vectors,
    centred_rating,
    fit_normalizer,
)
from app.models.interaction_svd import InteractionSvd
from app.models.item_weights import ItemWeights, add_item_weights, fit_item_weights
from app.training.list_quality import (
    Chance,
    ListQuality,
    ValidationUsers,
    draw_users,
    grade,
    grade_popularity,
    top_lists,
)

# The direction whose gain is halved. Earlier in small tables, which would otherwise only echo the user.
KNEE = 11
BASELINE_UNIT = 0.2
TRAIT_LIMIT = 4.0
HITS = 512
# The parts of a rated item's weight: a constant, centred_rating and popularity.
WEIGHTINGS = 3
BANDS = len(KNOTS)
ITEM_WEIGHTS, BASELINE, PARTS = BANDS, BANDS + 1, BANDS + 2
SIZE = 50
UNIT_ITEMS = 10
MIN_CHANCE = 1e-4
# The parameters are a hyperparameters's vector, then the sharpness. Their prior is normal, about the
# defaults.
PRIOR_MEANS = np.append(DEFAULT.to_vector(), 1.8)
PRIOR_SPREADS = np.append(
    Hyperparameters((0.4,) * len(DEFAULT.bands), 0.3, 0.7, 0.2, 0.2, 0.2, 0.2, 0.4).to_vector(), 1.0
)
SOURCES, TILTS = slice(PARTS, PARTS + 2), slice(PARTS + 2, -1)
# asinh(affinity / SOFTNESS) is the logarithm of a good affinity, and stays finite through 0.
SOFTNESS = 0.1
MAX_STEPS, MAX_HALVINGS = 8, 5
# In nats, over all the users.
SETTLED = 0.05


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


def affinity_terms(
    train: SparseRows, components: Components, items: NDArray[np.int32]
) -> NDArray[np.float32]:
    """The affinity of a few items for each user, taken apart so that any hyperparameters are cheap to try:
    (users, WEIGHTINGS × PARTS, size) for `items` (users, size), before the tilt of the targets."""
    items, item_weights, normalizer = (
        checked_indices(items, train.width),
        components.item_weights,
        components.normalizer,
    )
    # One band to a lane, so that a single pass over the vectors gives them all.
    gains = simd.aligned(components.band_gains.shape[1], simd.LANES)
    gains[:, :BANDS] = components.band_gains.T
    terms = np.zeros((len(items), WEIGHTINGS * PARTS, items.shape[1]), np.float32)
    task = partial(
        _fill,
        train.csr,
        normalizer.event_unit,
        normalizer.spread,
        components.item_scales,
        components.popularity,
        components.vectors,
        components.scales,
        gains,
        item_weights.targets,
        item_weights.strengths,
        items,
        terms.reshape(-1, items.shape[1]),
    )
    map_shards(task, even_shards(len(items), gains.size * items.shape[1]))
    terms[:, ITEM_WEIGHTS::PARTS] *= components.item_weight_unit
    terms[:, BASELINE] = components.baseline_unit[items]
    terms /= components.item_scales[items][:, None]
    return terms


@kernel
def _fill(
    csr: Csr,
    event_unit: float,
    spread: float,
    item_scales: Vector[np.float32],
    popularity: Vector[np.float32],
    vectors: Matrix[np.int8],
    scales: Vector[np.float32],
    gains: Matrix[np.float32],
    weight_targets: Matrix[np.int32],
    weight_strengths: Matrix[np.float32],
    items: Matrix[np.int32],
    terms: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    starts, columns, ratings = csr
    linked, bands = np.zeros(len(scales), np.float32), np.zeros((1, simd.LANES), np.float32)
    for user in range(first, stop):
        own, targets = columns[starts[user] : starts[user + 1]], items[user]
        centred = centred_rating(ratings[starts[user] : starts[user + 1]], event_unit, spread)
        for weighting in range(WEIGHTINGS):
            weights, vector = np.zeros(len(own), np.float32), np.zeros(len(gains), np.float32)
            for position, item in enumerate(own):
                part = 1.0 if weighting == 0 else centred[position] if weighting == 1 else popularity[item]
                weights[position] = item_scales[item] * part
            add_vectors(vectors, scales, own, weights, vector)
            for target in targets:  # No other total is read, so no other needs clearing.
                linked[target] = 0
            add_item_weights(weight_targets, weight_strengths, own, weights, linked)

            row = (user * WEIGHTINGS + weighting) * PARTS
            for position, target in enumerate(targets):
                total = simd.zeros()
                for k in range(len(vector)):
                    product = vector[k] * np.float32(vectors[target, k])
                    total = simd.add_scaled(total, product, simd.load(gains, k))
                simd.store(bands, 0, total)
                for band in range(BANDS):
                    terms[row + band, position] = bands[0, band] * scales[target]
                terms[row + ITEM_WEIGHTS, position] = linked[target]


@dataclass(frozen=True)
class Shortlists:
    """Each user's likeliest items, and all that learning needs to know about them. Affinity before its
    tilt is bilinear in `terms` (users, WEIGHTINGS × PARTS, size), in units of the user's own top
    affinities. `tilts` (users, 3, size) holds popularity, leverage and log chance. `allowed` and `credits`
    are (users, size); only relevant items have credit."""

    terms: NDArray[np.float32]
    tilts: NDArray[np.float32]
    allowed: NDArray[np.bool_]
    credits: NDArray[np.float32]


def draw_shortlists(sample: ValidationUsers, components: Components) -> Shortlists | None:
    """The top of the default affinity, for the users who want some of it; None if nobody does."""
    scorer = components.blend(DEFAULT).of_user
    tops = [top_k_by_row(batch.scores(scorer), min(SIZE, sample.train.width)) for batch in sample.batches()]
    if not tops:
        return None
    items, affinities = map(np.concatenate, zip(*tops, strict=True))
    hits, units = sample.hits(items), np.maximum(affinities[:, :UNIT_ITEMS], 0).mean(axis=1)
    useful = np.flatnonzero(hits.any(axis=1) & (units > 1e-9))
    if not len(useful):
        return None
    sample, allowed, items = sample.take(useful), items[useful] >= 0, np.maximum(items[useful], 0)
    terms = affinity_terms(sample.train, components, items)
    terms /= units[useful, None, None]
    log_chances = np.log(np.maximum(sample.chances(np.arange(len(items))[:, None], items), MIN_CHANCE))
    tilts = np.stack([components.popularity[items], components.leverage[items], log_chances], axis=1)
    # Between a vote for each rating and one for each user, as NDCG is.
    credits = hits[useful] / np.sqrt(sample.relevant.row_sums())[:, None]
    credits *= len(credits) / credits.sum()
    return Shortlists(terms, tilts.astype(np.float32), allowed, credits.astype(np.float32))


@dataclass(frozen=True)
class _Point:
    parameters: NDArray[np.float64]
    loss: float
    affinities: NDArray[np.float32]
    log_relevances: NDArray[np.float32]
    picks: NDArray[np.float32]


def learn_hyperparameters(shortlists: Shortlists | None) -> Hyperparameters:
    """The likeliest hyperparameters under their prior, by Fisher scoring."""
    if shortlists is None:
        return DEFAULT
    point = _evaluate(shortlists, PRIOR_MEANS)
    for _ in range(MAX_STEPS):
        step, before = _step(shortlists, point), point.loss
        trials = (_evaluate(shortlists, point.parameters - step / 2**n) for n in range(MAX_HALVINGS))
        point = next((trial for trial in trials if trial.loss < before), point)
        if before - point.loss < SETTLED:
            break
    vector = point.parameters[:-1].copy()
    vector[-1] = max(vector[-1], 0)  # A negative power would lift relevance above affinity.
    return Hyperparameters.from_vector(vector)


def _evaluate(shortlists: Shortlists, parameters: NDArray[np.float64]) -> _Point:
    single = parameters.astype(np.float32)
    affinities = np.outer(_weightings(single), single[:PARTS]).ravel() @ shortlists.terms
    log_relevances = np.arcsinh(affinities / SOFTNESS) + single[TILTS] @ shortlists.tilts
    logits = single[-1] * log_relevances
    logits -= np.max(logits, axis=1, keepdims=True, where=shortlists.allowed, initial=-np.inf)
    odds = np.exp(np.minimum(logits, 0)) * shortlists.allowed
    totals = odds.sum(axis=1, keepdims=True)
    surprise = np.sum(shortlists.credits * (np.log(totals) - logits), dtype=np.float64)
    penalty = np.sum(((parameters - PRIOR_MEANS) / PRIOR_SPREADS) ** 2) / 2
    return _Point(parameters, float(surprise + penalty), affinities, log_relevances, odds / totals)


def _step(shortlists: Shortlists, point: _Point) -> NDArray[np.float64]:
    """The gradient of the loss, divided by the Fisher information."""
    single = point.parameters.astype(np.float32)
    of_affinity = np.vstack(
        [
            np.kron(_weightings(single), np.eye(PARTS, dtype=np.float32)),
            np.kron(np.eye(WEIGHTINGS, dtype=np.float32)[1:], single[:PARTS]),
        ]
    )
    through_affinity = of_affinity @ shortlists.terms
    through_affinity *= (single[-1] / np.sqrt(point.affinities**2 + SOFTNESS**2))[:, None]
    # Of the logits: (users, parameters, size).
    slopes = np.hstack([through_affinity, single[-1] * shortlists.tilts, point.log_relevances[:, None]])
    slopes -= slopes @ point.picks[..., None]
    gradient = -np.sum(slopes @ shortlists.credits[..., None], axis=(0, 2), dtype=np.float64)
    expected = point.picks * shortlists.credits.sum(axis=1, keepdims=True)
    information = np.sum((slopes * expected[:, None]) @ slopes.mT, axis=0, dtype=np.float64)
    precisions = PRIOR_SPREADS**-2
    step: NDArray[np.float64] = np.linalg.solve(
        information + np.diag(precisions), gradient + precisions * (point.parameters - PRIOR_MEANS)
    )
    return step


def _weightings(parameters: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.append(np.float32(1), parameters[SOURCES])


@dataclass(frozen=True)
class TunedLists:
    """The hyperparameters learnt, and their grades, which are None if no held-out user liked anything."""

    hyperparameters: Hyperparameters
    quality: ListQuality | None
    popularity: ListQuality | None


def tune_affinity(
    split: Split, svd: InteractionSvd, like_threshold: float | None, chance: Chance | None
) -> TunedLists:
    """Learn the hyperparameters. `svd` and `chance` come from the training part alone. Each half of the
    users is graded under what the other half taught, and the mean of the two is kept."""
    sample = draw_users(split, like_threshold, chance)
    if not len(sample.users):
        return TunedLists(DEFAULT, None, None)
    with single_threaded_blas():
        components = fit_components(split.train, svd, events=like_threshold is None)
        halves = [sample.take(rows) for rows in np.array_split(np.arange(len(sample.users)), 2)]
        learnt = [learn_hyperparameters(draw_shortlists(half, components)) for half in halves]
        lists = [
            top_lists(half, components.blend(hyperparameters).of_user, hyperparameters.chance_power)
            for half, hyperparameters in zip(halves, reversed(learnt), strict=True)
        ]
    return TunedLists(
        Hyperparameters.from_vector(
            np.mean([hyperparameters.to_vector() for hyperparameters in learnt], axis=0)
        ),
        grade(sample, np.concatenate(lists)),
        grade_popularity(sample, split.train.column_counts()),
    )


def fit_affinity(
    ratings: SparseRows,
    svd: InteractionSvd,
    like_threshold: float | None,
    hyperparameters: Hyperparameters | None,
) -> Affinity:
    """Fit the affinity on all the `ratings`, whose `svd` this is. With no hyperparameters, the defaults."""
    return fit_components(ratings, svd, events=like_threshold is None).blend(hyperparameters or DEFAULT)
