"""Learns a choice by maximum likelihood: users pick from a shortlist in proportion to relevance^sharpness."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.lists.choice import DEFAULT, ListChoice
from app.model.lists.shortlists import Shortlists
from app.model.lists.terms import PARTS, WEIGHTINGS

# The parameters are a choice's vector, then the sharpness. Their prior is normal, about the defaults.
PRIOR_MEANS = np.append(DEFAULT.to_vector(), 1.8)
PRIOR_SPREADS = np.append(
    ListChoice((0.4,) * len(DEFAULT.bands), 0.3, 0.7, 0.2, 0.2, 0.2, 0.2, 0.4).to_vector(), 1.0
)
SOURCES, TILTS = slice(PARTS, PARTS + 2), slice(PARTS + 2, -1)
# asinh(affinity / SOFTNESS) is the logarithm of a good affinity, and stays finite through 0.
SOFTNESS = 0.1
MAX_STEPS, MAX_HALVINGS = 8, 5
# In nats, over all the users.
SETTLED = 0.05


@dataclass(frozen=True)
class _Point:
    parameters: NDArray[np.float64]
    loss: float
    affinities: NDArray[np.float32]
    log_relevances: NDArray[np.float32]
    picks: NDArray[np.float32]


def learn_choice(shortlists: Shortlists | None) -> ListChoice:
    """The posterior mode, by Fisher scoring."""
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
    return ListChoice.from_vector(vector)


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
