"""Trains the ranker on examples, and grades the lists that it gives.

Users are taken to pick from their shortlist in proportion to a power of the score.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.data.splits import Split
from rankwise.linalg.shards import map_shards
from rankwise.models.lists.features import IS_COLD, LOWERING, RAISING
from rankwise.models.lists.ranker import Ranker, is_newcomer
from rankwise.training.examples import Examples, Way
from rankwise.training.list_quality import LENGTH, ListQuality, grade, hits

SHARPNESS = 1.8
UNITS = 16
BATCH = 96
EPOCHS = 16
MIN_STEPS = 100
MAX_STEPS = 600
LEARNING_RATE = 0.012
# The weights' normal prior. It keeps a ranker with few examples near to changing nothing.
PRIOR_PRECISION = 25.0
MIN_PER_HALF = 40
# The ranker is half trusted with cold items once it has seen this many users take one.
COLD_USERS = 15
# It is trusted in full with newcomers once it has learnt from this many lists of theirs.
NEWCOMER_LISTS = 100
# Toward either, so many count for one item. Otherwise a tracking bug's item would earn the ranker its trust.
MAX_PER_ITEM = 10
# Features are standardised by their mean and deviation over this many examples.
STANDARD_SAMPLE = 2000


@dataclass(frozen=True)
class ListGrades:
    """The grades of lists and of their baselines. There is no trend in a random split."""

    lists: ListQuality | None = None
    popularity: ListQuality | None = None
    trending: ListQuality | None = None


def tune_ranker(examples: Examples) -> tuple[Ranker | None, NDArray[np.int32]]:
    """The ranker, if there are examples enough, and a list (n, LENGTH) from each example.

    Each half of the users trains a ranker, which lists for the other half. The mean of the two is kept.
    """
    found = hits(examples.relevant, examples.items)
    # Between a vote for each item and one for each list, as NDCG is.
    credits = (found / np.sqrt(examples.relevant.counts)[:, None]).astype(np.float32)
    users = np.unique(examples.users, return_inverse=True)[1]
    half_of = np.random.default_rng(0).permutation(users.max() + 1)[users] % 2
    halves = [np.flatnonzero((half_of == half) & found.any(axis=1)) for half in (0, 1)]
    if min(map(len, halves)) < MIN_PER_HALF:
        return None, top_lists(examples, None)

    newcomer_trust = _newcomer_trust(examples, found)

    trained = map_shards(lambda half, _: _train(examples, credits, halves[half], half), [0, 1, 2])
    first, second = (replace(ranker, newcomer_trust=newcomer_trust) for ranker in trained)
    of_other_half = [first if half else second for half in half_of]
    ranker = replace(
        first.averaged_with(second), cold_trust=_cold_trust(examples, found), newcomer_trust=newcomer_trust
    )
    return ranker, _top(examples, of_other_half)


def _newcomer_trust(examples: Examples, found: NDArray[np.bool_]) -> float:
    """It grows with the newcomers who went on to take an item of their shortlist."""
    taken = [
        examples.items[at, found[at].argmax()]
        for at in np.flatnonzero(found.any(axis=1))
        if is_newcomer(examples.features[at])
    ]
    return min(_evidence(taken) / NEWCOMER_LISTS, 1.0)


def _cold_trust(examples: Examples, found: NDArray[np.bool_]) -> float:
    """It grows with the users who went on to take a cold item of their shortlist."""
    if len(examples.features[0]) <= IS_COLD:
        return 0.0
    taken_by_user = {}
    for at in np.flatnonzero(found.any(axis=1)):
        cold = examples.items[at, found[at] & (examples.features[at][IS_COLD] > 0)]
        if len(cold):
            taken_by_user[examples.users[at]] = cold[0]
    users = _evidence(taken_by_user.values())
    return users / (users + COLD_USERS)


def _evidence(taken: Iterable[int]) -> int:
    """How many of some items that were taken count toward trust."""
    return sum(min(count, MAX_PER_ITEM) for count in Counter(taken).values())


def top_lists(examples: Examples, ranker: Ranker | None) -> NDArray[np.int32]:
    """The best LENGTH items of each example, best first."""
    return _top(examples, [ranker] * len(examples.items) if ranker else [])


def _top(examples: Examples, rankers: list[Ranker]) -> NDArray[np.int32]:
    logs = examples.priors.copy()
    for own, ranker, features in zip(logs, rankers, examples.features, strict=False):
        own += ranker.corrections(features)
    return np.take_along_axis(examples.items, np.argsort(-logs, kind="stable")[:, :LENGTH], axis=1)


def grade_lists(split: Split, examples: Examples, lists: NDArray[np.int32]) -> ListGrades:
    """The grades of those `lists` that were asked for as by default."""
    asked = np.flatnonzero(examples.ways == Way.NEW)
    if not len(asked):
        return ListGrades()
    relevant = examples.relevant.take(asked)
    rated_items = int(np.count_nonzero(split.train.matrix().column_counts()))
    return ListGrades(
        lists=grade(relevant, lists[asked], rated_items),
        popularity=grade(relevant, examples.popular[asked], rated_items),
        trending=grade(relevant, examples.trending[asked], rated_items) if split.kind == "time" else None,
    )


@dataclass(frozen=True)
class _Standard:
    """What takes the features that vary to a mean of 0 and a deviation of 1."""

    varying: NDArray[np.intp]
    means: NDArray[np.float32]
    deviations: NDArray[np.float32]
    feature_count: int

    @staticmethod
    def of(examples: Examples, chosen: NDArray[np.intp]) -> "_Standard":
        sample = chosen[:: len(chosen) // STANDARD_SAMPLE + 1]
        seen = np.hstack([examples.features[at][:, examples.items[at] != ABSENT] for at in sample])
        deviations = seen.std(axis=1)
        varying = np.flatnonzero(deviations > 1e-5)
        return _Standard(varying, seen.mean(axis=1)[varying], np.maximum(deviations[varying], 0.1), len(seen))

    def features(self, examples: Examples, chosen: NDArray[np.intp]) -> NDArray[np.float32]:
        """(varying, chosen, k)."""
        features = np.empty((len(self.varying), len(chosen), examples.items.shape[1]), np.float32)
        for column, at in enumerate(chosen.tolist()):
            features[:, column] = examples.features[at][self.varying]
        features -= self.means[:, None, None]
        features /= self.deviations[:, None, None]
        return features

    def undone(self, ranker: Ranker) -> Ranker:
        """The ranker that gives from plain features what this one gives from standardised ones."""
        weights = np.zeros((len(ranker.weights), self.feature_count), np.float32)
        weights[:, self.varying] = ranker.weights / self.deviations
        biases = ranker.biases - (weights[:, self.varying] @ self.means)[:, None]
        return Ranker(weights, biases, ranker.outputs)


def _train(examples: Examples, credits: NDArray[np.float32], chosen: NDArray[np.intp], seed: int) -> Ranker:
    """Minimise the softmax loss over the `chosen` examples, by Adam."""
    random = np.random.default_rng(seed)
    standard = _Standard.of(examples, chosen)
    features = standard.features(examples, chosen)
    priors = examples.priors[chosen]
    credits = credits[chosen]

    ranker = _untrained(len(features), random)
    directions = np.isin(standard.varying, RAISING) * 1 - np.isin(standard.varying, LOWERING)
    parameters = ranker.weights, ranker.biases, ranker.outputs[1:]
    means = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    steps = int(np.clip(EPOCHS * len(chosen) / BATCH, MIN_STEPS, MAX_STEPS))
    for step in range(1, steps + 1):
        batch = random.integers(len(chosen), size=BATCH)
        inputs = features.take(batch, axis=1).reshape(len(features), -1)
        gradients = _gradients(ranker, inputs, priors[batch], credits[batch])
        rate = LEARNING_RATE * (1 - (step - 1) / steps) * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            gradient += parameter * (PRIOR_PRECISION / len(chosen))
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= np.float32(rate) * mean / (np.sqrt(square) + 1e-8)
        # With no path through the network against a feature's direction, the whole is monotonic in it.
        ranker.weights[ranker.weights * ranker.outputs[:, None] * directions < 0] = 0
    return standard.undone(ranker)


def _untrained(feature_count: int, random: np.random.Generator) -> Ranker:
    weights = random.normal(0, feature_count**-0.5, (1 + UNITS, feature_count)).astype(np.float32)
    weights[0] = 0
    outputs = np.append(1, random.normal(0, 0.05, UNITS)).astype(np.float32)
    return Ranker(weights, np.zeros((1 + UNITS, 1), np.float32), outputs)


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
    passed = active * errors
    outputs = ranker.outputs[:, None]
    return (
        outputs * (passed @ features.T),
        outputs * passed.sum(axis=1, keepdims=True),
        activations[1:] @ errors,
    )
