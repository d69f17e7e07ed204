from typing import Annotated

import numpy as np
from pydantic import Field

from app.api import routing
from app.dataset_settings import Number
from app.errors import Invalid
from app.limits import MAX_MATRIX_SIDE
from app.model.matrices.homogeneous import solve_homogeneous
from app.strict import Schema

router = routing.router("Linear algebra", prefix="/v1/linalg")

_SIDE = Field(min_length=1, max_length=MAX_MATRIX_SIDE, fail_fast=True)


class HomogeneousSystem(Schema):
    matrix: Annotated[list[Annotated[list[Number], _SIDE]], _SIDE] = Field(examples=[[[1, 2], [2, 4]]])


class HomogeneousSolution(Schema):
    solution: list[float] = Field(examples=[[0.8944, -0.4472]])
    residual: float
    """‖Ax‖, which is 0 when the system has an exact solution."""


@router.post("/homogeneous")
def solve_homogeneous_system(system: HomogeneousSystem) -> HomogeneousSolution:
    """The unit vector x that minimises ‖Ax‖."""
    if len({len(row) for row in system.matrix}) > 1:
        raise Invalid("ragged_matrix", "Every row of the matrix must have the same length.")
    solution, residual = solve_homogeneous(np.array(system.matrix))
    return HomogeneousSolution(solution=solution.tolist(), residual=residual)
