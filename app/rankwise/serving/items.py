"""The item index: the catalogue laid over a model's items, so that lists can treat all items alike."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise import timestamps
from rankwise.caches import drop_oldest
from rankwise.data.interactions import ABSENT, Index
from rankwise.filters.conditions import Condition
from rankwise.linalg.jit import read_only
from rankwise.linalg.topk import gathered
from rankwise.models.lists.cold_items import Placement
from rankwise.models.lists.content.blends import Blends, fit_blends
from rankwise.models.lists.content.similarity import Similarity
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.scorer import Liking, ListScorer
from rankwise.models.lists.tail_links import MIN_USERS
from rankwise.models.popularity import TRUSTED_SUPPORT, Popularity, rows_with_users, stepped, trust
from rankwise.serving.catalogue import Catalogue, ItemFilter
from rankwise.serving.served import ServedModel, fitted_first
from rankwise.serving.token_counts import STEP, in_steps, popularity_in_steps

Positions = NDArray[np.int32]

MASKS_KEPT = 16
# So many of a catalogue's items may have very few users because they are new.
USUAL_NEW_SHARE = 0.05
USUAL_NEW_ITEMS = 20
MIN_NOVELTY = 0.25
# A long tail has at most so many thin items for each that two people took. One visitor can add any number.
THIN_PER_WITNESSED = 4


class ItemIndex:
    """Gives every item a position: first the model's items, in the order of its rows, then the newer ones.

    An item that a model lacks is *cold* to it. It stands for a blend of the fitted items nearest to it in
    content, or else for zero. In a dataset of ratings, an item that has only events is known to the list
    model and cold to the others, whose tables the methods below call `rated`.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        fitted: Index,
        popularity: Popularity,
        served: ServedModel | None = None,
        *,
        for_tokens: bool = False,
        earlier: dict[bool, Blends] | None = None,
    ) -> None:
        """With no `served` model, only `popularity` is known of the `fitted` items. The indexes of one model
        share their latest blends in `earlier`."""
        self.catalogue = catalogue
        self.fitted = fitted
        self.for_tokens = for_tokens
        self.step = STEP if for_tokens else 0
        """What counts of users are rounded down to a multiple of, or 0."""
        self.popularity = popularity_in_steps(popularity) if for_tokens else popularity
        support = served.model.lists.support if served else popularity.support
        self.support = in_steps(support) if for_tokens else support
        """By row: each item's users, of any rating or event."""
        self._served = served
        self._earlier = {} if earlier is None else earlier
        self._available: tuple[NDArray[np.bool_], float] = (np.empty(0, bool), -np.inf)
        self._masks: dict[str, tuple[list[int], NDArray[np.bool_]]] = {}
        self._public: tuple[ItemIndex, int] | None = None

        self.positions = fitted_first(fitted, len(catalogue))
        self.rows = rows_with_users(self.support, len(self.positions))
        """The list model's row at each position, or ABSENT."""
        self.rated_rows = rows_with_users(self.popularity.support, len(self.positions))
        """The same for the other models."""
        thinness = _thinness(served.model.lists) if served and not for_tokens else np.zeros(0, np.float32)
        self._thinness = self.padded(thinness)
        self.cold = np.flatnonzero((self.rated_rows == ABSENT) | (self._thinness > 0)).astype(np.int32)
        """The positions that are cold to any model, or nearly so."""
        self.blends = self._fit_blends() if len(self.cold) else None
        """What each of `cold` stands for. None if none stands for anything."""
        self.content_shares = self._content_shares(self.rows)
        """By position: how far the item stands for its blend in the list model, from 0 to 1."""
        self._rated_content_shares = self._content_shares(self.rated_rows)
        self.scorer = self._list_scorer(served) if served else None

    @property
    def has_public(self) -> bool:
        """Whether `public` is at hand. It is made at its first use, and again after an item's launch."""
        return self._public is not None and timestamps.now() < self._public[1]

    @property
    def public(self) -> "ItemIndex":
        """The index for browser tokens. To it, an item with few users is cold, since that would point
        straight at their other items. Its content leaves out metadata, and the items that may not be
        shown."""
        if not (self._public and self.has_public):
            until = self.catalogue.next_launch()
            self._public = self._rebuilt(self.catalogue, for_tokens=True), until
        return self._public[0]

    def with_catalogue(self, catalogue: Catalogue) -> "ItemIndex":
        """The same model's index over a later catalogue."""
        return self._rebuilt(catalogue, for_tokens=False)

    def eligible(
        self, filters: Sequence[ItemFilter] = (), source: int | None = None, *, catalogue_only: bool
    ) -> NDArray[np.bool_]:
        """A new mask of the positions that a list may hold, beside the item with the key `source`."""
        available, until = self._available
        if time.time_ns() // 1000 >= until:
            until = self.catalogue.next_expiry()
            available = self.by_position(self.catalogue.available())
            self._available = available, until
        return self.passing(available & self._described if catalogue_only else available, filters, source)

    def passing(
        self, offered: NDArray[np.bool_], filters: Sequence[ItemFilter], source: int | None = None
    ) -> NDArray[np.bool_]:
        """A new mask of the `offered` positions that every filter lets pass."""
        passing = offered.copy()
        for only in filters:
            if only.names_items:
                passing &= self.by_position(only.passing(self.catalogue))
            for condition in only.conditions:
                passing &= self.holding(condition, source)
        return passing

    def holding(self, condition: Condition, source: int | None) -> NDArray[np.bool_]:
        """The positions for which a condition is true. A few masks are kept until their columns change."""
        attributes = self.catalogue.attributes
        if condition.reads_source:
            return self.by_position(
                condition.holds(attributes, None if source is None else attributes.of(source))
            )
        versions = [attributes.column(name).version for name, _, _ in condition.names]
        if not (kept := self._masks.get(condition.text)) or kept[0] != versions:
            kept = self._masks[condition.text] = (
                versions,
                read_only(self.by_position(condition.holds(attributes))),
            )
            drop_oldest(self._masks, MASKS_KEPT)
        return kept[1]

    def by_position(self, by_key: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A mask of item keys as one of positions."""
        if len(by_key) != len(self.rows):
            raise ValueError("expected an entry for each item")
        return gathered(by_key, self.positions.keys)

    def rated_rows_of(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The rating model's row of each key, or ABSENT for a cold or unknown item."""
        return self._rated_by_key.rows(keys)

    def are_placed(self, positions: Positions, *, rated: bool = False) -> NDArray[np.bool_]:
        """Which items have a vector: the fitted ones, and the cold ones that stand for a blend."""
        placed: NDArray[np.bool_] = self._rows(rated).take(positions) != ABSENT
        placed |= self._shares(rated).take(positions) > 0
        return placed

    def padded(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Per-item values, extended with zeros to the items added since the fit."""
        missing = len(self.rows) - len(by_row)
        return np.append(by_row, np.zeros(missing, by_row.dtype)) if missing else by_row

    def users(self, *, rated: bool = False) -> NDArray[np.int64]:
        """By position: each item's users up to this moment, as far as the caller may see them."""
        if not self._served:
            return self.padded(self.support)
        model = self._served.model
        fitted = self.padded(model.popularity.support if rated else model.lists.support)
        users: NDArray[np.int64] = stepped(fitted + self._served.tail.new_users(len(fitted)), self.step)
        return users

    def blended(self, by_row: NDArray[np.float32], *, rated: bool = False) -> NDArray[np.float32]:
        """A model's scores by position, in which each cold item has that of its blend."""
        if not len(self.cold):
            return by_row
        scores: NDArray[np.float32] = self.padded(by_row) * (self._rows(rated) != ABSENT)
        if self.blends:
            of_blends = self.blends.matrix @ scores[: self.blends.width]
            scores[self.cold] += (of_blends - scores[self.cold]) * self._shares(rated)[self.cold]
        return scores

    def vectors(
        self,
        positions: Positions,
        of_rows: Callable[[NDArray[np.int32]], NDArray[Any]],
        *,
        rated: bool = False,
    ) -> NDArray[np.float64]:
        """A vector for each of a few positions, given those of a model's rows. Cold items get a blend."""
        rows = self._rows(rated)
        has_row = rows.take(positions) != ABSENT
        shares = self._shares(rated).take(positions)
        if has_row.all() and not shares.any():
            return of_rows(positions).astype(np.float64)
        known = of_rows(positions[has_row])
        vectors = np.zeros((len(positions), known.shape[1]))
        vectors[has_row] = known
        if self.blends:
            blended = shares > 0
            weights = self.blends.matrix[self.cold.searchsorted(positions[blended])]
            needed = np.unique(weights.indices).astype(np.int32)
            needed = needed[rows[needed] != ABSENT]
            of_blends = weights[:, needed] @ of_rows(needed)
            vectors[blended] += (of_blends - vectors[blended]) * shares[blended, None]
        return vectors

    def vector(
        self, position: int, of_rows: Callable[[NDArray[np.int32]], NDArray[Any]], *, rated: bool = False
    ) -> NDArray[np.floating]:
        """The same for one position."""
        positions = np.array([position], np.int32)
        is_own = self._rows(rated).item(position) != ABSENT and not self._shares(rated).item(position)
        vectors = of_rows(positions) if is_own else self.vectors(positions, of_rows, rated=rated)
        vector: NDArray[np.floating] = vectors[0]
        return vector

    def content_cosines(self, position: int) -> NDArray[np.float32]:
        """Each item's cosine to one item by their content."""
        keys, similarity = self.positions.keys, self._similarity
        if not similarity.described[key := keys.item(position)]:
            return np.zeros(len(keys), np.float32)
        return similarity.cosines(key).take(keys)

    @property
    def has_similarity(self) -> bool:
        """Whether `content_cosines` is ready. Its first call reads every item's terms."""
        return "_similarity" in vars(self) and self._similarity.is_ready

    @cached_property
    def trust(self) -> NDArray[np.float32]:
        """By row of the list model: how far the item's direction can be trusted."""
        return trust(self.support)

    @cached_property
    def rated_trust(self) -> NDArray[np.float32]:
        """The same for the other models."""
        return trust(self.popularity.support)

    @cached_property
    def barely_known(self) -> NDArray[np.bool_]:
        """By position: whether all that the models know of the item comes from one or two users."""
        few: NDArray[np.bool_] = (self.padded(self.support) < MIN_USERS) & (self.content_shares < 0.5)
        return few

    @cached_property
    def relative_support(self) -> NDArray[np.float32]:
        """By position: each item's users, as a share of the most that any has."""
        return np.asarray(self.padded(self.support) / self.support.max(initial=1), np.float32)

    @cached_property
    def _described(self) -> NDArray[np.bool_]:
        return self.by_position(self.catalogue.described)

    @cached_property
    def _similarity(self) -> Similarity:
        return Similarity(self.catalogue.content, self.catalogue.available() if self.for_tokens else None)

    @cached_property
    def _rated_by_key(self) -> Index:
        rows_by_position = np.append(self.rated_rows, np.int32(ABSENT))
        return Index(self.fitted.keys, rows_by_position[self.fitted.rows_by_key])

    def _rows(self, rated: bool) -> NDArray[np.int32]:
        return self.rated_rows if rated else self.rows

    def _shares(self, rated: bool) -> NDArray[np.float32]:
        return self._rated_content_shares if rated else self.content_shares

    def _content_shares(self, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        shares = np.zeros(len(rows), np.float32)
        if self.blends:
            placed = self.cold[self.blends.weights.any(axis=1)]
            shares[placed] = np.where(rows[placed] == ABSENT, 1, self._thinness[placed])
        return shares

    def _rebuilt(self, catalogue: Catalogue, *, for_tokens: bool) -> "ItemIndex":
        return ItemIndex(
            catalogue,
            self.fitted,
            self.popularity,
            self._served,
            for_tokens=for_tokens,
            earlier=self._earlier,
        )

    def _fit_blends(self) -> Blends | None:
        keys = self.fitted.keys[: len(self.support)]
        support = self.support * self.catalogue.available()[keys] if self.for_tokens else self.support
        support = support * (self._thinness[: len(support)] == 0)
        earlier = self._earlier.get(self.for_tokens)
        blends = fit_blends(self._similarity, self.positions.keys[self.cold], keys, support, earlier)
        self._earlier[self.for_tokens] = blends
        # The matrix is made here, so that no request on the event loop has to.
        return blends if blends.weights.any() and blends.matrix.nnz else None

    def _list_scorer(self, served: ServedModel) -> ListScorer:
        model = served.model
        liking = None
        threshold = self.popularity.like_threshold
        if model.ratings and threshold is not None:
            liking = Liking(model.ratings.imputer, threshold, self.rated_rows)
        placement = Placement(self.blends, self.cold, self.content_shares) if self.blends else None
        return ListScorer(model.lists, liking, served.tail, self.rows != ABSENT, placement, self.step)


def _thinness(lists: ListModel) -> NDArray[np.float32]:
    """From 0 to 1 for each fitted item: how far it is still a new one, which its content says more of than
    its few users do. Where a long tail of items has as few, that marks them as obscure instead, unless
    they have only just appeared."""
    support = lists.support
    thin = (support > 0) & (support < TRUSTED_SUPPORT)
    witnessed = int(np.count_nonzero(thin & (support > 1)))
    count = min(int(np.count_nonzero(thin)), THIN_PER_WITNESSED * witnessed)
    trusted = int(np.count_nonzero(support >= TRUSTED_SUPPORT))
    novelty = min(max(USUAL_NEW_SHARE * (trusted + count), USUAL_NEW_ITEMS) / max(count, 1), 1)
    if novelty < MIN_NOVELTY or count >= trusted:
        novelty = 0
    return np.asarray(
        thin * np.maximum(novelty, lists.just_appeared) * (1 - support / TRUSTED_SUPPORT), np.float32
    )
