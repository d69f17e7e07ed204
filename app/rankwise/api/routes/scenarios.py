"""Routes that save scenarios and report on them."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import AdminKey, ReadKey
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import previews, scenario_stats, scenarios
from rankwise.services.paging import Paged
from rankwise.services.previews import Preview, PreviewRequest
from rankwise.services.scenario_options import ScenarioOptions
from rankwise.services.scenario_stats import ScenarioStats, StatsOptions
from rankwise.services.scenarios import Conclusion, SavedScenario, Scenarios

router = APIRouter(prefix=DATASET, tags=["Scenarios"], route_class=AdmittedRoute)


@router.get("/scenarios")
async def list_scenarios(call: ReadKey, dataset: Id, query: Annotated[Paged, Query()]) -> Scenarios:
    """The scenarios, oldest first."""
    return await in_thread(scenarios.list_scenarios, call, dataset, query)


@router.put("/scenarios/{name}")
async def save_scenario(call: AdminKey, dataset: Id, name: Id, body: ScenarioOptions) -> SavedScenario:
    """Create a scenario, or replace all its options. Its counts carry on, and new rules or shares start the
    verdict again."""
    return await scenarios.save_scenario(call, dataset, name, body)


@router.get("/scenarios/{name}")
async def get_scenario(call: ReadKey, dataset: Id, name: Id) -> SavedScenario:
    """One scenario."""
    return await in_thread(scenarios.get_scenario, call, dataset, name)


@router.delete("/scenarios/{name}", status_code=204)
async def delete_scenario(call: AdminKey, dataset: Id, name: Id) -> None:
    """Delete a scenario with its log and statistics."""
    await in_thread(scenarios.delete_scenario, call, dataset, name)


@router.post("/scenarios/{name}/conclude")
async def conclude_scenario(call: AdminKey, dataset: Id, name: Id, body: Conclusion) -> SavedScenario:
    """End a scenario's test, and make one variant's options its own. The statistics and the verdict stay."""
    return await in_thread(scenarios.conclude_scenario, call, dataset, name, body)


@router.get("/scenarios/{name}/stats")
async def report_scenario_stats(
    call: ReadKey, dataset: Id, name: Id, query: Annotated[StatsOptions, Query()]
) -> ScenarioStats:
    """Each variant's clicks, purchases and revenue, and the winner if there is one."""
    return await in_thread(scenario_stats.report_scenario_stats, call, dataset, name, query)


@router.post("/preview")
async def preview_list(call: ReadKey, dataset: Id, body: PreviewRequest) -> Preview:
    """The list that a request would get, under any variant of a saved or unsaved scenario. Nothing is
    logged."""
    return await previews.preview_list(call, dataset, body)
