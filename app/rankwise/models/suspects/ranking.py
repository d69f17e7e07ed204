"""Ranks users by how likely they are to be pushing or sinking items."""

from dataclasses import fields

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rankwise.linalg.sparse import Table
from rankwise.models.popularity import Popularity
from rankwise.models.suspects.campaigns import (
    NO_CAMPAIGN,
    NOTABLE_STRENGTH,
    find_extremes,
    measure_campaigns,
    strongest_joined,
)
from rankwise.models.suspects.coherence import measure_coherence, sample_users
from rankwise.models.suspects.membership import chances_by_profile, member_chances
from rankwise.models.suspects.report import Figure, Suspects
from rankwise.models.suspects.signs import Signs, measure_habits, read_signs, weighted_median

MAX_SUSPECTS = 10_000
MAX_AFFECTED = 10
# The chance that a profile is scripted, before looking at it. It is high, so that faint signs add up.
PRIOR_CHANCE = 0.25
# An item is named only for a user who is at least this likely to be a member of its campaign.
LIKELY_MEMBER = 0.5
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

    extremes = find_extremes(ratings, sample.values)
    campaigns = measure_campaigns(ratings, extremes, chances)

    def scores_of(
        scripted: NDArray[np.float64], joined: NDArray[np.int32], membership: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        part: NDArray[np.float64] = (membership * campaigns.strength[joined]).max(axis=1)
        return np.round(scripted + part, _SCORE_DECIMALS)

    # A rough score picks the users who are worth a closer look.
    strongest = ratings.stack(strongest_joined, extremes, campaigns, 1)
    rough = scores_of(chances, strongest, chances_by_profile(strongest, campaigns, evidence))
    users = np.argsort(-rough, kind="stable")[:MAX_SUSPECTS].astype(np.int32)

    joined = strongest_joined(ratings.take(users), extremes, campaigns, MAX_AFFECTED)
    membership = member_chances(joined, campaigns, evidence[users])
    scores = scores_of(chances[users], joined, membership)
    joined[(campaigns.strength[joined] < NOTABLE_STRENGTH) | (membership < LIKELY_MEMBER)] = NO_CAMPAIGN

    order = np.lexsort((users, -scores))
    users = users[order]
    joined = joined[order]

    def figure(values: NDArray[np.float64]) -> Figure:
        return Figure(values[users], weighted_median(values, np.sqrt(habits.counts - 1)))

    return Suspects(
        users,
        scores[order],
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
