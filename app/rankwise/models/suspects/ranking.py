"""Ranks users by how likely they are to be pushing or sinking items."""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rankwise.linalg.sparse import Table
from rankwise.models.popularity import Popularity
from rankwise.models.suspects.campaigns import (
    NO_CAMPAIGN,
    Campaigns,
    find_extremes,
    measure_campaigns,
    strongest_joined,
)
from rankwise.models.suspects.coherence import measure_coherence, sample_users
from rankwise.models.suspects.report import Figure, Suspects
from rankwise.models.suspects.signs import Signs, measure_habits, read_signs, weighted_median

MAX_SUSPECTS = 10_000
MAX_AFFECTED = 10
# The chance that a profile is scripted, before looking at it. It is high, so that faint signs add up.
PRIOR_CHANCE = 0.25
# A weaker campaign still counts toward the score, but its item is not named.
NOTABLE_STRENGTH = 5.0
# Scores that differ only by the order of a sum are ties.
_SCORE_DECIMALS = 6


def rank_suspects(ratings: Table, popularity: Popularity) -> Suspects:
    """The most suspicious users, with their evidence. `ratings` has at least one entry, and `popularity`
    was measured on it."""
    sample = sample_users(ratings)
    habits = measure_habits(ratings, popularity)
    coherence = measure_coherence(ratings, sample, popularity.support)
    signs = read_signs(habits, coherence)
    evidence = signs.evidence()
    chances = expit(evidence + logit(PRIOR_CHANCE)) * (ratings.counts > 0)

    extremes = find_extremes(sample.values)
    campaigns = measure_campaigns(ratings, extremes, chances)
    strongest = ratings.stack(strongest_joined, extremes, campaigns, 1)[:, 0]
    scores = np.round(chances + _part_in(strongest, campaigns, evidence), _SCORE_DECIMALS)

    users = np.argsort(-scores, kind="stable")[:MAX_SUSPECTS].astype(np.int32)
    joined = strongest_joined(ratings.take(users), extremes, campaigns, MAX_AFFECTED)
    joined[campaigns.strength[joined] < NOTABLE_STRENGTH] = NO_CAMPAIGN

    def figure(values: NDArray[np.float64]) -> Figure:
        return Figure(values[users], weighted_median(values, np.sqrt(habits.counts - 1)))

    return Suspects(
        users,
        scores[users],
        Signs(*(getattr(signs, sign.name)[users] for sign in fields(signs))),
        counts=habits.counts[users],
        obscurity=figure(habits.obscurity),
        coherence=figure(coherence),
        agreement=figure(habits.agreement),
        bias=figure(np.abs(habits.generosity) * popularity.deviation),
        campaigns=joined,
        raters=campaigns.raters[joined].astype(np.int32),
        suspicious_raters=campaigns.scripted[joined].round().astype(np.int32),
    )


def _part_in(
    joined: NDArray[np.int32], campaigns: Campaigns, evidence: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The strength of each user's campaign, times the chance that they are one of its scripted raters."""
    scripted_share = (campaigns.scripted[joined] + 1) / (campaigns.raters[joined] + 2)
    membership = expit(evidence + logit(scripted_share))
    return np.where(joined == NO_CAMPAIGN, 0, membership * campaigns.strength[joined])
