"""Saving, listing, concluding and deleting scenarios."""

from pydantic import ConfigDict, Field, ValidationError

from rankwise.errors import Invalid, NotFound, TooLarge, naming
from rankwise.filters.conditions import parse_saved
from rankwise.limits import MAX_SCENARIO_BYTES
from rankwise.schemas import Answer, Id, Schema
from rankwise.services.call import Call
from rankwise.services.list_options import RuleOptions, ScenarioListOptions, list_query
from rankwise.services.paging import Paged
from rankwise.services.scenario_options import ScenarioOptions, variants_of
from rankwise.serving.attributes import Attributes
from rankwise.serving.context import Context
from rankwise.store import datasets, scenarios
from rankwise.store.scenarios import StoredScenario


class SavedScenario(ScenarioOptions):
    """A scenario's name and options."""

    model_config = ConfigDict(json_schema_extra=None)

    name: str


class Scenarios(Answer):
    """A page of scenarios."""

    scenarios: list[SavedScenario]
    next_cursor: str | None


class Conclusion(Schema):
    """The end of an A/B test."""

    variant: Id = Field(examples=["b"])
    """The one that everyone is to get."""


async def save_scenario(call: Call, dataset: str, name: str, body: ScenarioOptions) -> SavedScenario:
    """Create a scenario, or replace all its options. Its counts carry on, and new rules or shares start the
    verdict again."""
    try:
        context = await call.context(dataset, live=False)
    except NotFound:
        context = None

    def save() -> None:
        options = checked_json(body, context, "body")
        with call.database.write() as connection:
            locked, _ = datasets.lock_or_create(connection, dataset)
            before = scenarios.find(connection, locked, name)
            scenarios.save(connection, locked, name, options)
            if before and not body.shows_the_same(ScenarioOptions.model_validate_json(before.options)):
                scenarios.restart_comparison(connection, locked, before)

    await call.run(save)
    return SavedScenario(name=name, **dict(body))


def conclude_scenario(call: Call, dataset: str, name: str, body: Conclusion) -> SavedScenario:
    """End a scenario's test, and make one variant's options its own. The statistics and the verdict stay."""
    with call.database.write() as connection:
        locked = datasets.get(connection, dataset, lock=True)
        tested = ScenarioOptions.model_validate_json(scenarios.get(connection, locked, name).options)
        if body.variant not in tested.variants:
            names = ", ".join(map(repr, tested.variants)) or "none"
            raise Invalid("unknown_variant", f"The scenario has no variant {body.variant!r}. It has {names}.")
        try:
            options = tested.concluded(body.variant)
        except ValidationError as error:
            option = error.errors()[0]["loc"][0]
            detail = f"The scenario's `{option}` and the variant's are too long together. Save it with PUT."
            raise Invalid("too_many_rules", detail) from error
        if options.filter:
            parse_saved(options.filter)  # Two filters that are joined may pass a limit.
        scenarios.save(connection, locked, name, options.model_dump_json(exclude_defaults=True))
    return SavedScenario(name=name, **dict(options))


def get_scenario(call: Call, dataset: str, name: str) -> SavedScenario:
    """One scenario."""
    with call.database.read() as connection:
        return _saved(scenarios.get(connection, datasets.get(connection, dataset), name))


def list_scenarios(call: Call, dataset: str, query: Paged) -> Scenarios:
    """The scenarios, oldest first."""
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        rows = scenarios.page(connection, found, query.after(0)[0], query.page_size + 1)
    page, next_cursor = query.page(rows, lambda row: [row.id])
    return Scenarios(list(map(_saved, page)), next_cursor)


def delete_scenario(call: Call, dataset: str, name: str) -> None:
    """Delete a scenario with its log and statistics."""
    with call.database.write() as connection:
        scenarios.delete(connection, datasets.get(connection, dataset, lock=True), name)


def checked_json(options: ScenarioOptions, context: Context | None, place: str) -> str:
    """A scenario as it is stored. What would fail a list is refused now, since saved options are not checked
    again. `place` is where the request holds them."""
    stored = options.model_dump_json(exclude_defaults=True)
    if len(stored.encode()) > MAX_SCENARIO_BYTES:
        raise TooLarge("scenario_too_large", f"A scenario may be up to {MAX_SCENARIO_BYTES:,} bytes.")

    attributes = context.items.catalogue.attributes if context else Attributes()
    variants = {f"{place}.variants.{name}": own for name, own in options.variants.items()}
    for layer_place, layer in {place: options, **variants}.items():
        check_each_rule(layer, attributes, layer_place, has_source=True)
        if context and layer.rank_by == "rating":
            with naming(f"{layer_place}.rank_by"):
                context.require_ratings()
    for variant in variants_of(options):
        list_query(variant.fill(ScenarioListOptions()), variant.layers)
    return stored


def check_each_rule(options: RuleOptions, attributes: Attributes, place: str, *, has_source: bool) -> None:
    """Check one rule at a time, so that a refusal can name the one at fault."""
    rules = {"filter": RuleOptions(filter=options.filter), "max_per": RuleOptions(max_per=options.max_per)}
    for number, boost in enumerate(options.boost):
        rules[f"boost[{number}].when"] = RuleOptions(boost=[boost])
    for name, rule in rules.items():
        with naming(f"{place}.{name}"):
            rule.check(attributes, has_source=has_source)


def _saved(stored: StoredScenario) -> SavedScenario:
    return SavedScenario(name=stored.name, **dict(ScenarioOptions.model_validate_json(stored.options)))
