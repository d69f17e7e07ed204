"""A request for a list, with the scenario that it names applied to it and its answer logged."""

import random
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from rankwise import timestamps
from rankwise.errors import Forbidden
from rankwise.services import rotation
from rankwise.services.call import Call
from rankwise.services.list_options import Listed, list_query
from rankwise.services.scenario_options import Scenario, Variant
from rankwise.serving.context import Context
from rankwise.serving.recommend import ItemList, ListQuery
from rankwise.serving.rules import Rules
from rankwise.store import scenarios
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ListId, LoggedList, viewer_of

Options = TypeVar("Options", bound=Listed)

SCENARIOS_CACHED = 1000


class ScenarioList(ItemList):
    """A page of a list that was asked for with a `scenario`."""

    recommendation_id: str
    """Send it back with an event or a rating, to credit this list."""
    variant: str


@dataclass(slots=True)
class Showing:
    """Which variant of which scenario a viewer is shown."""

    dataset: Dataset
    scenario: Scenario
    variant: Variant
    viewer: int

    def log(self, call: Call, context: Context, answer: ItemList) -> ScenarioList:
        """Note that a list was shown, and give it its id. This does no I/O."""
        list_id = ListId(self.scenario.id, timestamps.now(), random.getrandbits(31))
        item_keys = b""
        if self.variant.rotate:
            item_keys = rotation.packed(context.items.catalogue.keys(entry["item"] for entry in answer.items))
        shown = LoggedList(list_id, self.viewer, self.variant.name, item_keys, self.dataset.viewer_revision)
        call.caches.shown.add(self.dataset.id, shown)
        return ScenarioList(**vars(answer), recommendation_id=str(list_id), variant=shown.variant)


@dataclass(slots=True)
class Asked(Generic[Options]):
    """What a request asks for, once its scenario has had its say."""

    options: Options
    """The request's own, with the scenario's defaults."""
    query: ListQuery
    work: int
    """As `Listed.work`, with the scenario's."""
    showing: Showing | None = None


async def resolve(call: Call, name: str, options: Options, user: str | None) -> Asked[Options]:
    """Apply the scenario that a request names, if any, for the user who will see the list."""
    if options.scenario is None:
        return Asked(options, list_query(options), options.work)
    dataset = await call.dataset(name, user)
    scenario = await find_scenario(call, dataset, options.scenario)
    user = user or (call.visitor.user if call.visitor else None)
    variant, viewer = scenario.variant_for(user), viewer_of(dataset, user)
    demoted: dict[int, float] = {}
    if variant.rotate and user:
        unwritten = call.caches.shown.shown_to(dataset.id, viewer)
        demoted = await call.read(
            lambda connection: rotation.demoted_items(
                connection, dataset, scenario.id, user, variant.rotate, unwritten
            ),
            short=True,
        )
    options = variant.fill(options, events=dataset.events)
    query = with_variety(list_query(options, variant.layers), variant, demoted)
    work = options.work + variant.named + len(demoted)
    return Asked(options, query, work, Showing(dataset, scenario, variant, viewer))


def with_variety(query: ListQuery, variant: Variant, demoted: dict[int, float]) -> ListQuery:
    """A query that also explores as a variant says, and sinks some items."""
    if not (demoted or variant.explore):
        return query
    return replace(query, rules=replace(query.rules or Rules(), demoted=demoted, explore=variant.explore))


async def find_scenario(call: Call, dataset: Dataset, name: str) -> Scenario:
    """A scenario that the caller may use. It is read again only after one of the dataset's has changed."""
    cached, key = call.caches.scenarios, (dataset.id, dataset.scenario_revision, name)
    if not (scenario := cached.get(key)):
        scenario = await call.read(lambda connection: Scenario(scenarios.get(connection, dataset, name)))
        cached[key] = scenario
        if len(cached) > SCENARIOS_CACHED:
            del cached[next(iter(cached))]
    if call.visitor and not scenario.public:
        raise Forbidden("scenario_not_public", "A token may name only a scenario saved with `public: true`.")
    return scenario
