"""A request for a list, with the scenario that it names applied to it and its answer logged."""

import random
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from rankwise import timestamps
from rankwise.caches import drop_oldest
from rankwise.errors import Forbidden
from rankwise.services import rotation
from rankwise.services.call import Call
from rankwise.services.list_options import ScenarioListOptions, list_query
from rankwise.services.rotation import Rotation
from rankwise.services.scenario_options import Scenario, Variant
from rankwise.serving.context import Context
from rankwise.serving.recommend import ItemList, ListQuery
from rankwise.serving.rules import Rules
from rankwise.store import scenarios
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ListId, LoggedList, viewer_of

Options = TypeVar("Options", bound=ScenarioListOptions)

SCENARIOS_CACHED = 1000
ITEMS_LOGGED = 1000
"""Of one list. It bounds the memory of the lists that wait to be written."""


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
        shown = LoggedList(
            list_id,
            self.viewer,
            self.variant.name,
            self.scenario.comparison,
            *self._packed_items(context, answer),
            self.dataset.viewer_revision,
        )
        call.caches.shown.add(self.dataset.id, shown)
        return ScenarioList(**vars(answer), recommendation_id=str(list_id), variant=shown.variant)

    def _packed_items(self, context: Context, answer: ItemList) -> tuple[bytes, bytes | None]:
        """The keys of the items that rotation remembers, and of the rest unless they are too many."""
        keys = context.items.catalogue.keys(entry["item"] for entry in answer.items).astype("<i4")
        remembered = rotation.ITEMS_REMEMBERED if self.variant.rotate else 0
        others = keys[remembered:].tobytes() if len(keys) <= ITEMS_LOGGED else None
        return keys[:remembered].tobytes(), others


@dataclass(slots=True)
class Asked(Generic[Options]):
    """What a request asks for, once its scenario has had its say."""

    options: Options
    """The request's own, with the scenario's defaults."""
    query: ListQuery
    work: int
    """Estimated items touched. Decides whether scoring runs on the event loop."""
    showing: Showing | None = None

    def demoting(self, demoted: dict[int, float]) -> Self:
        """The same request with some items' scores lowered, by key, as `rotate` lowers them."""
        if not demoted:
            return self
        rules = replace(self.query.rules or Rules(), demoted=demoted)
        return replace(self, query=replace(self.query, rules=rules), work=self.work + len(demoted))


async def resolve(call: Call, name: str, options: Options, user: str | None) -> Asked[Options]:
    """Apply the scenario that a request names, if any, for the user who will see the list."""
    if options.scenario is None:
        return Asked(options, list_query(options), options.work)
    dataset = await call.dataset(name, user)
    scenario = await find_scenario(call, dataset, options.scenario)
    user = user or (call.visitor.user if call.visitor else None)
    showing = Showing(dataset, scenario, scenario.variant_for(user), viewer_of(dataset, user))
    return await apply_showing(call, options, showing, user)


async def apply_showing(call: Call, options: Options, showing: Showing, user: str | None) -> Asked[Options]:
    """A request under the variant that a user is shown, with what they have ignored rotated down."""
    dataset = showing.dataset
    demoted: dict[int, float] = {}
    if showing.variant.rotate and user:
        unwritten = call.caches.shown.shown_to(dataset.id, showing.viewer)
        wanted = Rotation(showing.scenario.id, user, showing.variant.rotate, unwritten)
        demoted = await call.runtime.rotations.submit(dataset.id, (dataset, wanted))
    asked = apply_variant(options, showing.variant, events=dataset.events).demoting(demoted)
    asked.showing = showing
    return asked


def apply_variant(options: Options, variant: Variant, *, events: bool) -> Asked[Options]:
    """A request under one variant of a scenario, whose rules add to its own, and whose other options are
    defaults."""
    options = variant.fill(options, events=events)
    query = list_query(options, variant.layers)
    if variant.explore:
        query.rules = replace(query.rules or Rules(), explore=variant.explore)
    return Asked(options, query, options.work + variant.named)


async def find_scenario(call: Call, dataset: Dataset, name: str) -> Scenario:
    """A scenario that the caller may use. It is read again only after one of the dataset's has changed."""
    cached = call.caches.scenarios
    key = dataset.id, dataset.scenario_revision, name
    scenario = cached.get(key)
    if scenario is None:
        scenario = await call.read(lambda connection: Scenario(scenarios.get(connection, dataset, name)))
        cached[key] = scenario
        drop_oldest(cached, SCENARIOS_CACHED)
    if call.visitor and not scenario.public:
        raise Forbidden("scenario_not_public", "A token may name only a scenario saved with `public: true`.")
    return scenario
