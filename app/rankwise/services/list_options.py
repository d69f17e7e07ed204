"""The options that every list of items takes, and the query that they make."""

from collections.abc import Sequence
from typing import Annotated, Any

import orjson
from pydantic import Field, field_validator

from rankwise.errors import Forbidden, Invalid
from rankwise.filters.conditions import parse, parse_saved, unknown_name
from rankwise.limits import MAX_BOOSTS, MAX_DIVERSE_PAGE, MAX_FIELDS_RETURNED, MAX_QUOTAS
from rankwise.schemas import Id, Ids, Schema, Tags
from rankwise.services.paging import DEFAULT_LIMIT, Paged
from rankwise.serving.attributes import Attributes
from rankwise.serving.catalogue import ItemFilter
from rankwise.serving.cursors import split_cursor
from rankwise.serving.recommend import ListQuery
from rankwise.serving.rules import Rules


def _from_json(value: Any, example: str) -> Any:
    """In a URL, an object comes as JSON text."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise ValueError(f"send it as JSON, such as {example}") from None


class Boost(Schema):
    """A multiplier of the scores of some items."""

    when: str = Field(examples=["'christmas' IN tags"])
    """A condition, spelled as a `filter` is."""
    by: float = Field(strict=True, ge=1e-6, le=1e6, examples=[2])
    """Above 1 lifts the items, and below 1 sinks them."""


class Filters(Schema):
    """Which items a list may hold."""

    tag: Tags = Field(default_factory=list, description="Only items with all of these tags.")
    without_tag: Tags = Field(default_factory=list, description="Only items with none of these tags.")
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    candidates: Ids | None = Field(
        default=None, description="Only these items; all of them, unless `limit` is set."
    )
    filter: str | None = Field(
        default=None,
        description="A condition on metadata, `title` and `tags`, such as `price < 20 AND 'sale' IN tags`.",
    )

    @property
    def item_filter(self) -> ItemFilter | None:
        """None if every item that may be shown passes. Raises Invalid."""
        if self.tag or self.without_tag or self.exclude or self.candidates is not None or self.filter:
            conditions = [parse_saved(self.filter)] if self.filter else []
            return ItemFilter(self.tag, self.without_tag, self.exclude, self.candidates, conditions)
        return None

    @property
    def named(self) -> int:
        """About how many items and values the filters name."""
        return len(self.exclude) + len(self.candidates or ()) + len(self.filter or "") // 4

    def check(self, attributes: Attributes, *, has_source: bool) -> None:
        """Refuse a name that no item has, or whose values cannot be compared. This may read every item."""
        if self.filter:
            parse(self.filter).check(attributes, has_source=has_source)

    def refuse_private(self) -> None:
        """Refuse what a browser token may not send."""
        private = [name for name in ("filter", "boost", "max_per", "fields") if getattr(self, name, None)]
        if private:
            detail = (
                f"`{private[0]}` could reveal private metadata. Save it in a public scenario, and name that."
            )
            raise Forbidden("option_not_allowed", detail)


class RuleOptions(Filters):
    """Which items a list may hold, and the rules of its order."""

    boost: list[Boost] = Field(
        default_factory=list,
        max_length=MAX_BOOSTS,
        description='Such as `[{"when": "stock > 3", "by": 2}]`. In a URL, as JSON.',
    )
    max_per: dict[str, Annotated[int, Field(strict=True, ge=1)]] = Field(
        default_factory=dict,
        max_length=MAX_QUOTAS,
        description='At most so many of a kind, across pages too: `{"brand": 2}`. In a URL, as JSON.',
    )
    diversity: float | None = Field(
        default=None, ge=0, le=1, description="Gives up relevance to avoid near-duplicates."
    )
    fields: list[str] = Field(
        default_factory=list,
        max_length=MAX_FIELDS_RETURNED,
        description="Metadata keys to return, such as `price,brand`.",
    )
    keep: bool | None = Field(
        default=None,
        description="Return all `candidates` that pass the rules: taken ones too, and unknown ones last.",
    )

    @field_validator("boost", mode="before")
    @classmethod
    def _parse_boosts(cls, boosts: Any) -> Any:
        if not isinstance(boosts, list):
            return boosts
        parts = [_from_json(part, '[{"when": "stock > 3", "by": 2}]') for part in boosts]
        return [boost for part in parts for boost in (part if isinstance(part, list) else [part])]

    @field_validator("max_per", mode="before")
    @classmethod
    def _parse_quotas(cls, quotas: Any) -> Any:
        return _from_json(quotas, '{"brand": 2}')

    @field_validator("fields")
    @classmethod
    def _split_commas(cls, fields: list[str]) -> list[str]:
        return [name.strip() for names in fields for name in names.split(",") if name.strip()]

    def check(self, attributes: Attributes, *, has_source: bool) -> None:
        """Refuse a name that no item has, or whose values cannot be compared. This may read every item."""
        super().check(attributes, has_source=has_source)
        for boost in self.boost:
            parse(boost.when).check(attributes, has_source=has_source)
        for name in self.max_per:
            if problem := unknown_name(name, attributes):
                raise Invalid("invalid_max_per", f"In `max_per`, {problem}")


class Filtered(Paged, Filters):
    """The options of a filtered page of items."""

    @property
    def page_size(self) -> int:
        """The most items on a page."""
        return self.limit or len(self.candidates or ()) or DEFAULT_LIMIT

    @property
    def work(self) -> int:
        """About how many items a request names, lists or has been shown."""
        return self.page_size + self.named + len(self.cursor or "") // 4


class RankedOptions(Filtered, RuleOptions):
    """The options of every ranked list."""


class ScenarioListOptions(RankedOptions):
    """The options of a ranked list that may name a scenario."""

    scenario: Id | None = Field(default=None, description="A saved set of options. The list is then logged.")


def list_query(options: RankedOptions, saved: Sequence[RuleOptions] = ()) -> ListQuery:
    """The query of a request's options, on top of some `saved` ones.

    All their filters, boosts and quotas hold. The last `diversity` and `keep` given win.
    """
    filters = []
    fields = []
    boosts = []
    diversity = 0.0
    keep = False
    quotas: list[tuple[str, int]] = []
    for layer in (*saved, options):
        if only := layer.item_filter:
            filters.append(only)
        fields += layer.fields
        boosts += [(parse_saved(boost.when), boost.by) for boost in layer.boost]
        quotas += layer.max_per.items()
        if layer.diversity is not None:
            diversity = layer.diversity
        if layer.keep is not None:
            keep = layer.keep

    query = ListQuery(options.page_size, options.cursor, filters, fields=fields)
    if keep and any(only.candidates is not None for only in filters):
        query.keep = True
        query.cursor, query.unranked_shown = split_cursor(options.cursor)
    elif options.keep:
        raise Invalid("invalid_request", "`keep` needs `candidates`, which are the items to keep.")
    if len(boosts) > MAX_BOOSTS or (diversity and query.limit > MAX_DIVERSE_PAGE):
        detail = (
            f"A list may have {MAX_BOOSTS} boosts, and with `diversity` {MAX_DIVERSE_PAGE:,} items a page."
        )
        raise Invalid("too_many_rules", detail)
    if boosts or quotas or diversity:
        # Of two quotas on one name, the smaller comes last and so wins.
        query.rules = Rules(boosts, dict(sorted(quotas, reverse=True)), diversity)
    return query
