"""Each panel user's likeliest items, and all that learning needs to know about them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.leaders import leaders
from app.model.lists.choice import DEFAULT
from app.model.lists.ingredients import Ingredients
from app.model.lists.panel import Panel
from app.model.lists.terms import affinity_terms

SIZE = 50
UNIT_ITEMS = 10
MIN_CHANCE = 1e-4


@dataclass(frozen=True)
class Shortlists:
    """Affinity before its tilt is bilinear in `terms` (users, WEIGHTINGS × PARTS, size), in units of the
    user's own top affinities. `tilts` (users, 3, size) holds popularity, leverage and log chance.
    `allowed` and `credits` are (users, size); only wanted items have credit."""

    terms: NDArray[np.float32]
    tilts: NDArray[np.float32]
    allowed: NDArray[np.bool_]
    credits: NDArray[np.float32]


def draw_shortlists(panel: Panel, ingredients: Ingredients) -> Shortlists | None:
    """The top of the default affinity, for the users who want some of it; None if nobody does."""
    scorer = ingredients.blend(DEFAULT).of_user
    tops = [leaders(batch.scores(scorer), min(SIZE, panel.seen.width)) for batch in panel.batches()]
    if not tops:
        return None
    items, affinities = map(np.concatenate, zip(*tops, strict=True))
    hits, units = panel.hits(items), np.maximum(affinities[:, :UNIT_ITEMS], 0).mean(axis=1)
    useful = np.flatnonzero(hits.any(axis=1) & (units > 1e-9))
    if not len(useful):
        return None
    panel, allowed, items = panel.take(useful), items[useful] >= 0, np.maximum(items[useful], 0)
    terms = affinity_terms(panel.seen, ingredients, items)
    terms /= units[useful, None, None]
    log_chances = np.log(np.maximum(panel.chances(np.arange(len(items))[:, None], items), MIN_CHANCE))
    tilts = np.stack([ingredients.popularity[items], ingredients.leverage[items], log_chances], axis=1)
    # Between a vote for each rating and one for each user, as NDCG is.
    credits = hits[useful] / np.sqrt(panel.wanted.row_sums())[:, None]
    credits *= len(credits) / credits.sum()
    return Shortlists(terms, tilts.astype(np.float32), allowed, credits.astype(np.float32))
