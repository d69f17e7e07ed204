"""Which of a campaign's raters belong to it, since honest users give extreme ratings to its item too.

One script usually aims at the same few items in all its accounts. So besides how scripted a rater looks,
it counts whether they joined the other campaigns that this one's members did.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rankwise.models.suspects.campaigns import NO_CAMPAIGN, NOTABLE_STRENGTH, Campaigns

# Each round learns what members have in common from the chances of the round before.
ROUNDS = 3
MAX_SHARED = 10
# Honest users share favourites too, so sharing campaigns adds no more than this to the log odds.
MAX_IN_FAVOUR = 3.0


def chances_by_profile(
    joined: NDArray[np.int32], campaigns: Campaigns, evidence: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The chance that users are members of the campaigns that they `joined` (users, k), from the `evidence`
    (users,) that they are scripted. It is 0 for NO_CAMPAIGN."""
    scripted_share = (campaigns.scripted[joined] + 1) / (campaigns.raters[joined] + 2)
    return np.where(joined == NO_CAMPAIGN, 0, expit(evidence[:, None] + logit(scripted_share)))


def member_chances(
    joined: NDArray[np.int32], campaigns: Campaigns, evidence: NDArray[np.float64]
) -> NDArray[np.float64]:
    """As `chances_by_profile`, and in notable campaigns also from what else their raters joined."""
    chances = chances_by_profile(joined, campaigns, evidence)
    notable = np.where(campaigns.strength[joined] >= NOTABLE_STRENGTH, joined, NO_CAMPAIGN)
    for campaign in np.setdiff1d(notable, NO_CAMPAIGN):
        raters, slots = np.nonzero(notable == campaign)
        shared = _shared_campaigns(notable[raters], campaign)
        chances[raters, slots] = _refined(chances[raters, slots], shared)
    return chances


def _shared_campaigns(joined: NDArray[np.int32], campaign: int) -> NDArray[np.bool_]:
    """Which of one campaign's raters joined each of the others that are commonest among them."""
    others, counts = np.unique(joined[(joined != campaign) & (joined != NO_CAMPAIGN)], return_counts=True)
    commonest = others[np.argsort(-counts, kind="stable")[:MAX_SHARED]]
    return np.asarray((joined[:, :, None] == commonest).any(axis=1))


def _refined(by_profile: NDArray[np.float64], shared: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Expectation-maximisation of a mixture of members and honest raters, over `shared` (raters, others)."""
    chances = by_profile
    for _ in range(ROUNDS):
        evidence = _log_likelihoods(shared, chances) - _log_likelihoods(shared, 1 - chances)
        chances = expit(logit(by_profile) + np.minimum(evidence, MAX_IN_FAVOUR))
    return chances


def _log_likelihoods(shared: NDArray[np.bool_], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """How well each rater's row fits the weighted rows of the others. Nobody vouches for themselves."""
    weighted = weights[:, None] * shared
    rates = (weighted.sum(axis=0) - weighted + 0.5) / (weights.sum() - weights + 1)[:, None]
    return np.asarray(np.log(np.where(shared, rates, 1 - rates)).sum(axis=1))
