"""What a scenario saves, and which of its variants a user gets."""

import random
from bisect import bisect_right
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from typing import Any, Self, TypeVar

from pydantic import ConfigDict, Field, model_validator

from rankwise.limits import MAX_SAVED_PAGE, MAX_VARIANTS
from rankwise.schemas import Id, Schema
from rankwise.services.list_options import RuleOptions
from rankwise.serving.scorers.personal import RankBy
from rankwise.serving.scorers.related import Kind
from rankwise.store.scenarios import StoredScenario
from rankwise.store.schema import NO_COMPARISON

Options = TypeVar("Options", bound=Schema)

SOLE_VARIANT = "default"
# Lets three equal shares be written as 0.33.
SHARE_TOLERANCE = 0.011
_DEFAULTS = ("limit", "rank_by", "include_rated", "explain", "kind", "days")


class SavedOptions(RuleOptions):
    """The options of a scenario or a variant. Those of some routes only are passed over on the others."""

    limit: int | None = Field(default=None, ge=1, le=MAX_SAVED_PAGE)
    """10 by default, even with saved `candidates`."""
    rank_by: RankBy | None = None
    include_rated: bool | None = None
    explain: bool | None = None
    kind: Kind | None = None
    days: float | None = Field(default=None, gt=0, le=36_500)
    rotate: float | None = Field(default=None, ge=0, le=1)
    """The share of its score that an item loses each time that this user is shown it and ignores it. At 1
    it keeps a millionth. A rating restores it, and so does an event of any role but `ignore`."""
    explore: float | None = Field(default=None, ge=0, le=1)
    """The share of places that go to items with under five users. Better ones are likelier to be drawn."""


class VariantOptions(SavedOptions):
    """One arm of an A/B test. Its options come on top of the scenario's."""

    share: float = Field(ge=0, le=1)
    """Of the users."""


class ScenarioOptions(SavedOptions):
    """A scenario as it is saved."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"rotate": 0.2, "variants": {"a": {"share": 0.5}, "b": {"share": 0.5, "diversity": 0.3}}}
            ]
        }
    )

    variants: dict[Id, VariantOptions] = Field(default_factory=dict, max_length=MAX_VARIANTS)
    public: bool = False
    """Whether a browser token may name it."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        variants = self.variants.values()
        if variants and abs((total := sum(variant.share for variant in variants)) - 1) > SHARE_TOLERANCE:
            raise ValueError(f"the variants' shares must add up to 1, not {total:g}")
        if self.public and "similar_users" in (self.rank_by, *(variant.rank_by for variant in variants)):
            raise ValueError("`similar_users` tells of other users, so a public scenario cannot rank by it")
        return self

    def shows_the_same(self, other: Self) -> bool:
        """Whether both have the same rules and shares."""
        return self.model_dump(exclude={"public"}) == other.model_dump(exclude={"public"})

    def concluded(self, name: str) -> Self:
        """A scenario without variants, which shows everyone what this variant shows. Raises ValidationError
        if their options together pass a limit."""
        shared = self.model_dump(exclude_defaults=True, exclude={"variants"})
        own = self.variants[name].model_dump(exclude_defaults=True, exclude={"share"})
        joined = {
            option: _joined(option, shared[option], own[option]) for option in shared.keys() & own.keys()
        }
        return self.model_validate(shared | own | joined)


def _joined(option: str, shared: Any, own: Any) -> Any:
    """The one value that does what a scenario's and a variant's do together."""
    match option:
        case "filter":
            return f"({shared}) AND ({own})" if shared and own else shared or own
        case "tag" | "without_tag" | "exclude" | "fields":
            return list(dict.fromkeys(shared + own))
        case "candidates":
            allowed = set(own)
            return [item for item in shared if item in allowed]
        case "boost":
            return shared + own
        case "max_per":
            return shared | {name: min(most, shared.get(name, most)) for name, most in own.items()}
        case _:
            return own


@dataclass(frozen=True)
class Variant:
    """A scenario's options with those of one variant on top."""

    name: str
    share: float
    layers: list[SavedOptions]
    """Those that have any filter or rule."""
    named: int
    """About how many items and values their filters name."""
    defaults: dict[str, Any]
    rotate: float
    explore: float

    @classmethod
    def of(cls, name: str, share: float, layers: list[SavedOptions]) -> Self:
        """Of the options that have one value, the last layer's wins."""
        last = {option: value for layer in layers for option, value in layer if value is not None}
        defaults = {option: last[option] for option in _DEFAULTS if option in last}
        ruling = [layer for layer in layers if layer.model_fields_set & RuleOptions.model_fields.keys()]
        named = sum(layer.named for layer in ruling)
        return cls(name, share, ruling, named, defaults, last.get("rotate", 0.0), last.get("explore", 0.0))

    def fill(self, options: Options, *, events: bool = False) -> Options:
        """A request's options, with the saved ones where it gave none. A dataset that has since become one
        of `events` has no ratings to rank by."""
        given = vars(options)
        missing = {
            name: value
            for name, value in self.defaults.items()
            if name in given and (given[name] is None or name not in options.model_fields_set)
        }
        if events and missing.get("rank_by") == "rating":
            del missing["rank_by"]
        return options.model_copy(update=missing) if missing else options


def variants_of(options: ScenarioOptions) -> list[Variant]:
    """A scenario's variants in name order. One that names none has one."""
    named = sorted(options.variants.items())
    variants = [Variant.of(name, own.share, [options, own]) for name, own in named]
    return variants or [Variant.of(SOLE_VARIANT, 1.0, [options])]


class Scenario:
    """A saved scenario, ready to serve."""

    def __init__(self, stored: StoredScenario) -> None:
        options = ScenarioOptions.model_validate_json(stored.options)
        self.id, self.name, self.public = stored.id, stored.name, options.public
        self.variants = variants_of(options)
        self.comparison = stored.comparison if len(self.variants) > 1 else NO_COMPARISON
        self._ends = list(accumulate(variant.share for variant in self.variants))

    def variant_for(self, user: str | None) -> Variant:
        """A user's variant, which depends on their name and the scenario's alone. A guest's is random."""
        if user is None:
            point = random.random()
        else:
            point = int.from_bytes(blake2b(f"{self.name}\0{user}".encode(), digest_size=6).digest()) / 2**48
        return self.variants[bisect_right(self._ends, point * self._ends[-1])]
