"""Linear algebra that needs no dataset."""

from typing import Annotated

import numpy as np
from pydantic import Field

from rankwise.errors import Invalid
from rankwise.limits import MAX_MATRIX_SIDE
from rankwise.linalg.svd import solve_homogeneous
from rankwise.schemas import Answer, Number, Schema
from rankwise.services.call import Call

_SIDE = Field(min_length=1, max_length=MAX_MATRIX_SIDE, fail_fast=True)


class HomogeneousSystem(Schema):
    """The A of A x = 0."""

    matrix: Annotated[list[Annotated[list[Number], _SIDE]], _SIDE] = Field(examples=[[[1, 2], [2, 4]]])


class HomogeneousSolution(Answer):
    """The x of A x = 0."""

    solution: list[float]
    residual: float
    """‖Ax‖, which is 0 when the system has an exact solution."""


def solve_homogeneous_system(call: Call, body: HomogeneousSystem) -> HomogeneousSolution:
    """The unit vector x that minimises ‖Ax‖."""
    if len({len(row) for row in body.matrix}) > 1:
        raise Invalid("ragged_matrix", "Every row of the matrix must have the same length.")
    solution, residual = solve_homogeneous(np.array(body.matrix))
    return HomogeneousSolution(solution.tolist(), residual)
