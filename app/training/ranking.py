"""Trains the ranker on shortlists, and grades the lists that it gives.

Users are taken to pick from their shortlist in proportion to a power of the score.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.data.splits import Split
from app.linalg.shards import map_shards
from app.models.ranker import Ranker
from app.training.list_quality import LENGTH, ListQuality, grade, hits
from app.training.shortlists import Ask, Shortlists

SHARPNESS = 1.8
UNITS = 16
BATCH, EPOCHS, MIN_STEPS, MAX_STEPS = 96, 16, 100, 600
LEARNING_RATE = 0.012
# The weights' normal prior. It keeps a ranker with few examples near to changing nothing.
PRIOR_PRECISION = 10.0
MIN_EXAMPLES = 40


@dataclass(frozen=True)
class ListGrades:
    """The grades of lists and of their baselines. There is no trend in a random split."""

    lists: ListQuality | None = None
    popularity: ListQuality | None = None
    trending: ListQuality | None = None


def tune_ranker(shortlists: Shortlists) -> tuple[Ranker | None, NDArray[np.int32]]:
    """The ranker, if there are examples enough, and a list (n, LENGTH) from each shortlist.

    Each half of the users trains a ranker, which lists for the other half. The mean of the two is kept.
    """
    found = hits(shortlists.relevant, shortlists.items)
    # Between a vote for each item and one for each list, as NDCG is.
    credits = (found / np.sqrt(shortlists.relevant.counts)[:, None]).astype(np.float32)
    users = np.unique(shortlists.users, return_inverse=True)[1]
    half = np.random.default_rng(0).permutation(users.max() + 1)[users] % 2
    examples = [np.flatnonzero((half == side) & found.any(axis=1)) for side in (0, 1)]
    if min(map(len, examples)) < MIN_EXAMPLES:
        return None, top_lists(shortlists, None)
    first, second = map_shards(lambda side, _: _train(shortlists, credits, examples[side], side), [0, 1, 2])
    return first.averaged_with(second), _top(shortlists, [(second, first)[side] for side in half])


def top_lists(shortlists: Shortlists, ranker: Ranker | None) -> NDArray[np.int32]:
    """The best LENGTH items of each shortlist, best first."""
    return _top(shortlists, [ranker] * len(shortlists.items) if ranker else [])


def _top(shortlists: Shortlists, rankers: list[Ranker]) -> NDArray[np.int32]:
    logs = shortlists.priors.copy()
    for own, ranker, features in zip(logs, rankers, shortlists.features, strict=False):
        own += ranker.corrections(features)
    return np.take_along_axis(shortlists.items, np.argsort(-logs, kind="stable")[:, :LENGTH], axis=1)


def grade_lists(split: Split, shortlists: Shortlists, lists: NDArray[np.int32]) -> ListGrades:
    """The grades of those `lists` that were asked for as by default."""
    if not len(asked := np.flatnonzero(shortlists.asks == Ask.NEW)):
        return ListGrades()
    relevant = shortlists.relevant.take(asked)
    rated_items = int(np.count_nonzero(split.train.matrix().column_counts()))
    graded = [lists, shortlists.popular, *([shortlists.trending] if split.kind == "time" else [])]
    return ListGrades(*(grade(relevant, each[asked], rated_items) for each in graded))


def _train(
    shortlists: Shortlists, credits: NDArray[np.float32], examples: NDArray[np.intp], seed: int
) -> Ranker:
    """Minimise the softmax loss by Adam, on standardised features."""
    random = np.random.default_rng(seed)
    sample = examples[:: len(examples) // 2000 + 1]
    seen = np.hstack(
        [shortlists.features[at][:, : np.count_nonzero(shortlists.items[at] >= 0)] for at in sample]
    )
    deviations = seen.std(axis=1)
    used = np.flatnonzero(deviations > 1e-5)
    centres, spreads = seen.mean(axis=1)[used], np.maximum(deviations[used], 0.1)
    features = np.empty((len(used), len(examples), shortlists.items.shape[1]), np.float32)
    for column, at in enumerate(examples.tolist()):
        features[:, column] = shortlists.features[at][used]
    features -= centres[:, None, None]
    features /= spreads[:, None, None]
    priors, credits = shortlists.priors[examples], credits[examples]

    weights = random.normal(0, len(used) ** -0.5, (1 + UNITS, len(used))).astype(np.float32)
    weights[0] = 0
    outputs = np.append(1, random.normal(0, 0.05, UNITS)).astype(np.float32)
    ranker = Ranker(weights, np.zeros((1 + UNITS, 1), np.float32), outputs)
    parameters = weights, ranker.biases, outputs[1:]
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    steps = int(np.clip(EPOCHS * len(examples) / BATCH, MIN_STEPS, MAX_STEPS))
    for step in range(1, steps + 1):
        batch = random.integers(len(examples), size=BATCH)
        inputs = features.take(batch, axis=1).reshape(len(used), -1)
        gradients = _gradients(ranker, inputs, priors[batch], credits[batch])
        rate = LEARNING_RATE * (1 - (step - 1) / steps) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            gradient += parameter * (PRIOR_PRECISION / len(examples))
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= np.float32(rate) * mean / (np.sqrt(square) + 1e-8)

    unscaled = np.zeros((1 + UNITS, len(seen)), np.float32)
    unscaled[:, used] = weights / spreads
    return Ranker(unscaled, ranker.biases - (unscaled[:, used] @ centres)[:, None], outputs)


def _gradients(
    ranker: Ranker, features: NDArray[np.float32], priors: NDArray[np.float32], credits: NDArray[np.float32]
) -> tuple[NDArray[np.float32], ...]:
    """Of the mean loss over a batch, by the weights, the biases and the units' outputs."""
    activations = ranker.activations(features)
    logits = np.float32(SHARPNESS) * (priors + (ranker.outputs @ activations).reshape(priors.shape))
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50))
    picks = odds / odds.sum(axis=1, keepdims=True)
    errors = (picks * credits.sum(axis=1, keepdims=True) - credits).ravel() * (SHARPNESS / credits.sum())
    active = activations > 0
    active[0] = True
    passed, outputs = active * errors, ranker.outputs[:, None]
    return (
        outputs * (passed @ features.T),
        outputs * passed.sum(axis=1, keepdims=True),
        activations[1:] @ errors,
    )
