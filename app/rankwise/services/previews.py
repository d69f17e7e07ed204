"""Previews: the list that a request would get, made as a served one is, and never logged."""

from functools import partial
from math import prod
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from rankwise.errors import Invalid
from rankwise.loading.context import StoredContext
from rankwise.schemas import Answer, Id, Schema
from rankwise.services import lists
from rankwise.services.call import Call
from rankwise.services.list_requests import Asked, Showing, apply_showing, find_scenario, resolve
from rankwise.services.list_schemas import GuestRatings, as_sent
from rankwise.services.lists import Plan
from rankwise.services.pages import RouteRow, plan_row
from rankwise.services.scenario_options import Scenario, ScenarioOptions, Variant
from rankwise.services.scenarios import check_each_rule, checked_json
from rankwise.serving.context import Basis
from rankwise.serving.recommend import ListedItem
from rankwise.serving.rules import Rules
from rankwise.store import keys, scenarios
from rankwise.store.list_log import viewer_of
from rankwise.store.scenarios import StoredScenario

# No stored scenario has this id, so a draft of a new one has shown nobody anything.
_UNSAVED_ID = -1


class PreviewRequest(Schema):
    """A list, whom it is for, and the scenario to try on it."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"user": "E", "row": {"list": "recommendations", "scenario": "home"}, "draft": {"limit": 1}}
            ]
        }
    )

    row: Annotated[RouteRow, Field(discriminator="list")]
    """The list and its options, spelled as a page's row. The defaults are those of the list's own route."""
    user: Id | None = None
    """Leave it out for a guest."""
    ratings: GuestRatings = Field(
        default_factory=list, description="A guest's ratings or a cart, for `recommendations`."
    )
    draft: ScenarioOptions | None = None
    """Options that stand in for those of the row's `scenario`, which then need not exist."""
    variant: Id | None = None
    """The default is the one that the user would get."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if (self.draft or self.variant) and self.row.scenario is None:
            raise ValueError("`draft` and `variant` need a `scenario` in the row")
        if self.ratings and self.row.list != "recommendations":
            raise ValueError("only the list `recommendations` takes `ratings`")
        return self


class PreviewedItem(ListedItem):
    """One entry of a list, with what the rules did to its score."""

    boost: float
    """The product of the boosts that it meets, so 1 with none."""
    rotation: float
    """The share of its score that `rotate` has left it."""


class Preview(Answer):
    """A list that nobody was shown."""

    # An answer's usual setting would describe an item's optional fields as required.
    __pydantic_config__ = ConfigDict(use_attribute_docstrings=True)

    items: list[PreviewedItem]
    basis: Basis
    model_version: int | None
    variant: str | None
    """Null with no scenario."""


async def preview_list(call: Call, dataset: str, body: PreviewRequest) -> Preview:
    """The list that a request would get, under any variant of a saved or unsaved scenario."""
    row = body.row
    await call.dataset(dataset, body.user)
    catalogue_context = await call.context(dataset, live=False)
    attributes = catalogue_context.items.catalogue.attributes
    await call.run(partial(check_each_rule, row, attributes, "body.row", has_source=row.list == "related"))

    asked = await _ask(call, dataset, body, catalogue_context)
    sent = as_sent(body.ratings)
    context = await call.context(dataset, [body.user], sent, with_removed=lists.reads_other_users(asked))
    plan = plan_row(context, row, asked)
    found = await lists.make(call, plan)

    items = await call.run(partial(_with_multipliers, plan, found.items))
    variant = asked.showing.variant.name if asked.showing else None
    return Preview(items, found.basis, found.model_version, variant)


async def _ask(call: Call, name: str, body: PreviewRequest, context: StoredContext) -> Asked[Any]:
    """What the row asks for, with the draft and the variant in place of those that would be looked up."""
    scenario_name = body.row.scenario
    if scenario_name is None:
        return await resolve(call, name, body.row, body.user)

    dataset = context.dataset
    if body.draft:
        scenario = await call.run(partial(_as_if_saved, call, context, scenario_name, body.draft))
    else:
        scenario = await find_scenario(call, dataset, scenario_name)
    variant = _named_variant(scenario, body.variant) if body.variant else scenario.variant_for(body.user)
    showing = Showing(dataset, scenario, variant, viewer_of(dataset, body.user))
    return await apply_showing(call, body.row, showing, body.user)


def _as_if_saved(call: Call, context: StoredContext, name: str, draft: ScenarioOptions) -> Scenario:
    """A draft under the saved scenario's id, so that rotation remembers what that one has shown."""
    options = checked_json(draft, context, "body.draft")
    with call.database.read() as connection:
        saved = scenarios.find(connection, context.dataset, name)
    scenario_id = saved.id if saved else _UNSAVED_ID
    return Scenario(StoredScenario(scenario_id, name, options, comparison=0, compared_since=0))


def _named_variant(scenario: Scenario, name: str) -> Variant:
    variants = {variant.name: variant for variant in scenario.variants}
    if name not in variants:
        names = ", ".join(map(repr, variants))
        raise Invalid("unknown_variant", f"The scenario has no variant {name!r}. It has {names}.")
    return variants[name]


def _with_multipliers(plan: Plan, entries: list[ListedItem]) -> list[PreviewedItem]:
    items = plan.context.items
    query = plan.asked.query
    rules = query.rules or Rules()
    source = None if query.beside is None else items.positions.keys.item(query.beside)
    boosts = [(items.holding(when, source), by) for when, by in rules.boosts]

    previewed: list[PreviewedItem] = []
    item_keys = plan.context.item_keys(entry["item"] for entry in entries)
    for entry, key in zip(entries, item_keys.tolist(), strict=True):
        boost = 1.0
        if key != keys.UNKNOWN:  # `keep` lists unknown candidates too
            position = items.positions.rows_by_key[key]
            boost = prod(by for holds, by in boosts if holds[position])
        previewed.append({**entry, "boost": boost, "rotation": rules.demoted.get(key, 1.0)})
    return previewed
