"""Learns the affinity's hyperparameters by maximum likelihood.

Users are taken to pick from a shortlist of their likeliest items, in proportion to a power of relevance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.linalg import simd
from app.linalg.jit import Matrix, OutMatrix, Vector, kernel
from app.linalg.shards import even_shards, map_shards
from app.linalg.sparse import SparseRows, checked_indices
from app.linalg.topk import top_k
from app.models.affinity import DEFAULT, KNOTS, Hyperparameters, add_vectors, centred_rating
from app.models.item_weights import add_item_weights
from app.training.components import Components
from app.training.list_quality import ValidationUsers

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
        *(train.starts, train.columns, train.values, normalizer.event_unit, normalizer.spread),
        *(components.item_scales, components.popularity, components.vectors, components.scales, gains),
        *(item_weights.targets, item_weights.strengths, items, terms.reshape(-1, items.shape[1])),
    )
    map_shards(task, even_shards(len(items), gains.size * items.shape[1]))
    terms[:, ITEM_WEIGHTS::PARTS] *= components.item_weight_unit
    terms[:, BASELINE] = components.baseline_unit[items]
    terms /= components.item_scales[items][:, None]
    return terms


@kernel
def _fill(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    ratings: Vector[np.float32],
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
    tops = [top_k(batch.scores(scorer), min(SIZE, sample.train.width)) for batch in sample.batches()]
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
