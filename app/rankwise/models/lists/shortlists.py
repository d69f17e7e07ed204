"""The first step of a personal list: its shortlist, with what the ranker reads of each item.

A shortlist holds the items that the log's tail speaks for, and then those of highest affinity in the fit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Box, Matrix, OutCube, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.topk import top_k
from rankwise.models.lists.affinity import Affinity, HistoryItems, Query, affinities_at, query_of, strongest
from rankwise.models.lists.audiences import Audiences
from rankwise.models.lists.cold_items import ColdItems, blended_affinities, history_items
from rankwise.models.lists.features import (
    LINKED_BACK,
    LINKED_ON,
    LINKED_ON_FROM_LAST,
    SPARE,
    describe,
    spare_slots,
    write_compressed,
)
from rankwise.models.lists.live_terms import (
    UserLinks,
    counts_at,
    link_terms,
    live_candidates,
    own_terms,
    paced_present,
    trend_terms,
    user_links,
    write_trend_features,
)
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.penalties import led_to_penalties, off_taste_penalties, penalties_at
from rankwise.models.lists.profile import CART_SIZE, Profile, profile_of
from rankwise.models.lists.tail_arrays import TailArrays

SHORTLIST = 100
# A link's share of an item's users is small beside the fitted terms, which are about 1.
LINK_FEATURE_GAIN = 30.0


class ListArrays(NamedTuple):
    """A list model over a catalogue, in the form that kernels take."""

    affinity: Affinity
    audiences: Audiences
    cold: ColdItems
    normalizer: Normalizer
    age_times: Vector[np.int64]
    traits: Matrix[np.float32]
    step: int
    """What live counts are rounded down to a multiple of, or 0."""


class Shortlists(NamedTuple):
    """The items of n users: a shortlist of SHORTLIST each, and then any more in order of their fitted
    affinity."""

    items: OutMatrix[np.int32]
    """(n, depth): positions, and ABSENT where they run out."""
    affinities: OutMatrix[np.float32]
    """(n, depth). On the shortlist, they have the live terms, and nothing from a cold item's content."""
    by_content: OutMatrix[np.float32]
    """(n, SHORTLIST): the affinity of each item's blend, if it has one."""
    features: OutCube[np.float32]
    """(n, f, SHORTLIST)."""
    penalties: OutMatrix[np.float32]
    """(n, SHORTLIST): what each log score loses for a likeness to what the user hates."""

    @staticmethod
    def empty(users: int, depth: int, feature_count: int) -> "Shortlists":
        """Shortlists with no item on them yet."""
        return Shortlists(
            np.full((users, depth), ABSENT, np.int32),
            np.zeros((users, depth), np.float32),
            np.zeros((users, SHORTLIST), np.float32),
            np.zeros((users, feature_count, SHORTLIST), np.float32),
            np.zeros((users, SHORTLIST), np.float32),
        )


@kernel
def boxed(arrays: ListArrays) -> Box[ListArrays]:
    """The arrays as `fill_shortlists` takes them."""
    return Box(arrays)


@inner_kernel
def _best_items(
    affinity: Affinity,
    cold: ColdItems,
    query: Query,
    blended: Vector[np.float32],
    eligible: Vector[np.bool_],
    contenders: Vector[np.bool_],
    count: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The `count` eligible items of highest fitted affinity. A cold one has that of its blend, or 0."""
    fitted = cold.fitted
    rows, row_affinities = strongest(affinity, query, contenders & fitted, count)
    least = row_affinities[-1] if len(rows) == count else -np.inf

    rivals = np.flatnonzero((blended > least) & eligible[cold.positions])
    if fitted[cold.positions[rivals]].any():
        # An item with both a row and a blend comes once, by the higher of the two.
        outdone = np.zeros(len(rows), np.bool_)
        by_blend = np.ones(len(blended), np.bool_)
        for at, blend in enumerate(cold.blend_of[rows]):
            if blend != ABSENT:
                outdone[at] = by_blend[blend] = blended[blend] > row_affinities[at]
        rivals = rivals[by_blend[rivals]]
        rows = rows[~outdone]
        row_affinities = row_affinities[~outdone]
    unplaced = np.empty(0, np.int64)
    if least < 0:
        unplaced = np.flatnonzero(eligible & ~fitted & (cold.blend_of == ABSENT))[:count]
    if not (len(rivals) or len(unplaced)):
        return rows, row_affinities

    items = np.concatenate((rows, cold.positions[rivals], unplaced.astype(np.int32)))
    affinities = np.concatenate((row_affinities, blended[rivals], np.zeros(len(unplaced), np.float32)))
    best = top_k(affinities, count)
    return items[best], affinities[best]


@inner_kernel
def _write_penalties(
    audiences: Audiences,
    cold: ColdItems,
    hated: Vector[np.int32],
    others: Vector[np.int32],
    items: Vector[np.int32],
    out: OutVector[np.float32],
) -> None:
    """A cold item gets the blend of its neighbours' penalties."""
    columns = np.flatnonzero(cold.fitted[items])
    for at, penalty in enumerate(penalties_at(audiences, hated, others, items[columns])):
        out[columns[at]] = penalty
    for column, item in enumerate(items):
        blend = cold.blend_of[item]
        if blend != ABSENT:
            out[column] = np.sum(
                penalties_at(audiences, hated, others, cold.rows[blend]) * cold.weights[blend]
            )


@inner_kernel
def _shortlist(
    live: Vector[np.int32], best: Vector[np.int32], slots: OutVector[np.uint16], out: OutVector[np.int32]
) -> int:
    """Write the shortlist to `out`, give its items their `slots`, and return its length."""
    length = 0
    for item in np.concatenate((live, best[:SHORTLIST])):
        if slots[item] < SPARE and length < SHORTLIST:
            slots[item] = SPARE + length
            out[length] = item
            length += 1
    return length


@kernel
def read_history(
    box: Box[ListArrays],
    tail: Box[TailArrays],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
) -> tuple[Profile, HistoryItems, UserLinks]:
    """For the user with this History: their profile, the same in terms of the model's rows, and the live
    links of their latest items."""
    arrays = box.value
    width = len(arrays.cold.fitted)
    if len(items) and not 0 <= items.min() <= items.max() < width:
        raise IndexError("no such item")
    present = paced_present(tail, arrays.age_times)
    profile = profile_of(items, values, times, types, arrays.normalizer, arrays.age_times, present)
    history = history_items(profile, arrays.cold, arrays.affinity.repeat_gain)
    return profile, history, user_links(tail, profile, width, arrays.step)


@inner_kernel
def _add_personal_terms(
    profile: Profile,
    links: UserLinks,
    fitted: Vector[np.bool_],
    slots: Vector[np.uint16],
    affinities: OutVector[np.float32],
    features: OutMatrix[np.float32],
) -> None:
    """Add the user's own cold items and their live links to a shortlist's `affinities` and `features`."""
    for at, term in enumerate(own_terms(profile, fitted)):
        if slots[profile.items[at]] >= SPARE:
            affinities[slots[profile.items[at]] - SPARE] += term
    if not len(links.items):
        return

    sums = np.zeros((3, len(affinities)), np.float32)
    for at, term in enumerate(link_terms(links)):
        if slots[links.items[at]] >= SPARE:
            column = slots[links.items[at]] - SPARE
            affinities[column] += term
            sums[0, column] += links.onward[at] * (links.steps[at] == 0)
            sums[1, column] += links.onward[at]
            sums[2, column] += links.backward[at]
    gains = np.full(len(affinities), LINK_FEATURE_GAIN, np.float32)
    for at, place in enumerate((LINKED_ON_FROM_LAST, LINKED_ON, LINKED_BACK)):
        write_compressed(sums[at], gains, features[place])


@kernel
def fill_shortlists(
    box: Box[ListArrays],
    tail: Box[TailArrays],
    starts: Vector[np.int64],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    eligible: Matrix[np.bool_],
    contenders: Matrix[np.bool_],
    out: Shortlists,
    first: int,
    stop: int,
) -> None:
    """Fill in the shortlists of the users from `first` to `stop`, given their histories end to end and a row
    of `eligible` (n, positions) for each. Of the eligible rows, the best must be among the `contenders`."""
    affinity, audiences, cold, normalizer, age_times, traits, step = box.value
    fitted = cold.fitted
    depth = out.items.shape[1]
    if not eligible.shape[1] == contenders.shape[1] == len(fitted):
        raise ValueError("expected an entry of eligible for each item")
    for user in range(first, stop):
        own = slice(starts[user], starts[user + 1])
        profile, history, links = read_history(box, tail, items[own], values[own], times[own], types[own])

        # Find the items.
        query = query_of(affinity, history)
        blended = blended_affinities(affinity, history, query, cold)
        best, best_affinities = _best_items(
            affinity, cold, query, blended, eligible[user], contenders[user], depth
        )
        slots = spare_slots(len(fitted))
        live = live_candidates(tail, profile, links, eligible[user], step)
        length = _shortlist(live, best, slots, out.items[user])
        shortlist = out.items[user, :length]
        for at, item in enumerate(best):
            if slots[item] < SPARE and length < depth:
                out.items[user, length] = item
                out.affinities[user, length] = best_affinities[at]
                length += 1

        # Sum the terms of the shortlist's affinities.
        affinities = out.affinities[user, : len(shortlist)]
        features = out.features[user]
        rows = shortlist * fitted[shortlist]
        of_rows = affinities_at(affinity, query, rows)
        counts = counts_at(tail, shortlist, step)
        trends = trend_terms(tail, counts, step)  # With an order, these replace the fit's own baseline.
        for column, item in enumerate(shortlist):
            if fitted[item]:
                baseline = query.baseline * affinity.target_scales[item] * affinity.baseline[item]
                affinities[column] = of_rows[column] - baseline
                trends[column] += 0 if len(age_times) else baseline
            if cold.blend_of[item] != ABSENT:
                out.by_content[user, column] = blended[cold.blend_of[item]]
        _add_personal_terms(profile, links, fitted, slots, affinities, features)
        personal = affinities.copy()
        affinities += trends

        # Describe it to the ranker.
        describe(affinity, traits, fitted, profile, history, shortlist, slots, affinities, features)
        if len(age_times):
            write_trend_features(tail, shortlist, counts, step, features)

        # Lower what goes against the user's own word.
        penalties = out.penalties[user, : len(shortlist)]
        hated = profile.hated[fitted[profile.hated]]
        if len(hated):
            _write_penalties(audiences, cold, hated, history.rows, shortlist, penalties)
            penalties += (
                led_to_penalties(affinity, hated, len(profile.items), rows, personal) * fitted[shortlist]
            )
        if profile.user[CART_SIZE] and len(history.rows) and not normalizer.event_unit:
            penalties += off_taste_penalties(affinities, personal)
