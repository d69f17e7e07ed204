"""The route that solves a homogeneous system."""

from fastapi import APIRouter

from rankwise.api.access import ReadKey
from rankwise.api.routing import AdmittedRoute, in_thread
from rankwise.services import linalg
from rankwise.services.linalg import HomogeneousSolution, HomogeneousSystem

router = APIRouter(tags=["Linear algebra"], route_class=AdmittedRoute)


@router.post("/v1/linalg/homogeneous")
async def solve_homogeneous_system(call: ReadKey, body: HomogeneousSystem) -> HomogeneousSolution:
    """The unit vector x that minimises ‖Ax‖."""
    return await in_thread(linalg.solve_homogeneous_system, call, body)
