"""What each type of event is worth: how much it says about what its user takes up later."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog, Interactions, Type
from rankwise.data.splits import Split
from rankwise.data.timeline import MAX_USER_SHARE
from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.products import times
from rankwise.linalg.sparse import SparseRows
from rankwise.models.interaction_svd import InteractionSvd
from rankwise.models.ratings.bayesian.model import item_embeddings

MIN_TYPE_WEIGHT = 0.03
# In standard errors. If no type foretells this clearly, the defaults stand.
CLEAR = 3
MIN_USERS = 5
# A type is measured only if this many users with a case have it.
MIN_MEASURED_USERS = 20
MIN_PAIRS, MAX_CASES = 200, 20_000


class TypeWeights(NamedTuple):
    """The weight of each type as evidence of taste, from MIN_WORTH to 1."""

    rating: float = 1.0
    purchase: float = 1.0
    view: float = 0.3
    cart: float = 0.8


@kernel
def by_type(type_weights: TypeWeights) -> NDArray[np.float32]:
    """The worth of each Type. Dislikes and returns have none."""
    rating, purchase, view, cart = type_weights
    return np.array([rating, purchase, view, cart, 0.0, 0.0], np.float32)


def types_in(log: InteractionLog) -> list[Type]:
    """The types that a log has."""
    return sorted(set().union(*log.gather(_types_in))) if "types" in log.optional_columns else [Type.RATING]


def _types_in(log: Interactions) -> set[Type]:
    types = log.all_types()
    return {kind for kind in Type if (types == kind.value).any()}


def _users_by_type(log: Interactions) -> NDArray[np.int64]:
    types = log.all_types()
    return np.array(
        [np.count_nonzero(log.count_by_user(types == kind)) for kind in range(len(TypeWeights()))]
    )


def default_type_weights(log: InteractionLog) -> TypeWeights:
    """The weights of types where nothing was learnt. The best type that several users have counts in full."""
    best = 1.0
    if "types" in log.optional_columns:
        users = log.sum(_users_by_type)
        common = np.flatnonzero(users >= min(MIN_USERS, users.max()))
        best = max(TypeWeights()[kind] for kind in common.tolist())
    return TypeWeights(*(min(weight / best, 1.0) for weight in TypeWeights()))


def strengths(log: Interactions, type_weights: TypeWeights) -> SparseRows:
    """Users × items: the worth of the best entry of each pair."""
    table = log.matrix()
    if log.types is None:
        return table.with_values(np.full(len(table.values), type_weights.rating, np.float32))
    return table.with_values(_best_of_pairs(log.last_of_pairs(), by_type(type_weights)[log.types]))


def learn_type_weights(split: Split, svd: InteractionSvd) -> TypeWeights:
    """Measure each type by how much closer its items lie to their user's held-out items than to other users'.

    `svd` is that of the training part, with all types alike.
    """
    wanted = split.wanted().matrix()
    cases = np.flatnonzero(wanted.counts)[:MAX_CASES]
    wanted, known, vectors = wanted.take(cases), split.known.take(cases), item_embeddings(svd)[:-1]
    aims = times(wanted.with_values(1 / np.repeat(wanted.counts, wanted.counts)), vectors)
    aims -= aims.sum(axis=0) / max(len(aims), 1)
    # That an item comes again says nothing about other items.
    again = np.flatnonzero(wanted.find(known.entry_users(), known.items) >= 0)
    types, lifts = known.all_types().copy(), {}
    types[again] = Type.RETURN
    for kind in types_in(split.train):
        own = known.where(types == kind).matrix()
        users = split.users[cases]
        if len(own.values) >= MIN_PAIRS and len(np.unique(users[own.counts > 0])) >= MIN_MEASURED_USERS:
            closeness = np.einsum("uk,uk->u", times(own.with_values(np.ones_like(own.values)), vectors), aims)
            votes = _votes_per_item(own.counts, users)
            total = np.sum(own.counts * votes)
            lifts[kind] = np.sum(closeness * votes) / total, np.linalg.norm(closeness * votes) / total
    default = default_type_weights(split.train)
    best, error = max(lifts.values(), default=(0, 0))
    if best <= CLEAR * error:
        return default
    learnt = {
        kind.name.lower(): float(max(lift / best, MIN_TYPE_WEIGHT)) for kind, (lift, _) in lifts.items()
    }
    return default._replace(**learnt)


def _votes_per_item(counts: NDArray[np.int64], users: NDArray[np.int32]) -> NDArray[np.float64]:
    """For cases with these `counts` of items. A case counts by the root of its items, and all of one user's
    cases for a small share of the whole, so that a few heavy users do not decide."""
    roots = np.sqrt(counts)
    of_user = np.bincount(users, roots)[users]
    heard = np.minimum(MAX_USER_SHARE * roots.sum() / np.maximum(of_user, 1), 1)
    return np.asarray(heard / np.maximum(roots, 1))


@kernel
def _best_of_pairs(last: Vector[np.bool_], entry_weights: Vector[np.float32]) -> NDArray[np.float32]:
    best, pair = np.zeros(last.sum(), np.float32), 0
    for entry, weight in enumerate(entry_weights):
        best[pair] = max(best[pair], weight)
        pair += last[entry]
    return best
