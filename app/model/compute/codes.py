"""Vectors rounded to a byte an entry. A scan of them reads a quarter of the memory, and multiplies
whole numbers, sixteen to an instruction."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic
from numpy.typing import NDArray

from app.model.compute.kernels import Matrix, Vector, kernel
from app.model.compute.prefetch import prefetch

# Rows and queries are padded with zeros to whole tiles.
TILE = 64
LOOK_AHEAD = 24
MAX_CODE, MAX_QUERY_CODE = 127, 32_767


@kernel
def step_of(vector: Vector[np.float32], max_code: int) -> float:
    """What a code of 1 stands for."""
    largest = np.float32(0)
    for value in vector:
        largest = max(largest, abs(value))
    return float(np.float64(largest) / max_code)


@kernel
def encode_rows(vectors: Matrix[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Codes (n, padded r), and each row's step (n,)."""
    codes = np.zeros((len(vectors), -(-vectors.shape[1] // TILE) * TILE), np.int8)
    steps = np.zeros(len(vectors))
    for row in range(len(vectors)):
        steps[row] = step = step_of(vectors[row], MAX_CODE)
        for k in range(vectors.shape[1] if step else 0):
            codes[row, k] = np.rint(vectors[row, k] / step)
    return codes, steps


@kernel
def encode_query(query: Vector[np.float32]) -> tuple[NDArray[np.int16], float]:
    """Codes of 16 bits, and their step."""
    codes, step = np.zeros(-(-len(query) // TILE) * TILE, np.int16), step_of(query, MAX_QUERY_CODE)
    for k in range(len(query) if step else 0):
        codes[k] = np.rint(query[k] / step)
    return codes, step


def _tile_dot(typing_context: Any, codes: Any, code_offset: Any, query: Any, query_offset: Any) -> Any:
    """Spelled as LLVM recognises a multiply-and-add of pairs. Left to itself, it uses half the lanes."""
    whole = ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def widened(position: int) -> Any:
            data = context.make_array(signature.args[position])(context, builder, arguments[position]).data
            tile = ir.VectorType(ir.IntType(signature.args[position].dtype.bitwidth), TILE)
            pointer = builder.bitcast(builder.gep(data, [arguments[position + 1]]), tile.as_pointer())
            return builder.sext(builder.load(pointer, align=1), ir.VectorType(whole, TILE))

        products, half = builder.mul(widened(0), widened(2)), ir.VectorType(whole, TILE // 2)
        even, odd = (
            builder.shuffle_vector(products, products, ir.Constant(half, list(range(first, TILE, 2))))
            for first in (0, 1)
        )
        name = f"llvm.vector.reduce.add.v{TILE // 2}i32"
        total = get_or_insert_function(builder.module, ir.FunctionType(whole, [half]), name)
        return builder.call(total, [builder.add(even, odd)])

    return types.int32(codes, types.intp, query, types.intp), emit


tile_dot = cast(Callable[[NDArray[np.int8], int, NDArray[np.int16], int], int], intrinsic(_tile_dot))


@kernel
def dots(codes: Matrix[np.int8], rows: Vector[np.int32], query: Vector[np.int16]) -> NDArray[np.float32]:
    """The products of some rows with `query`, which may be shorter than they are."""
    out, width = np.empty(len(rows), np.float32), codes.shape[1]
    if len(query) == 2 * TILE:  # The usual rank gets a loop with no other inside it.
        for place in range(len(rows)):
            at, later = rows[place] * width, rows[min(place + LOOK_AHEAD, len(rows) - 1)]
            prefetch(codes, later, 0)
            prefetch(codes, later, 1)
            out[place] = np.int32(tile_dot(codes, at, query, 0) + tile_dot(codes, at + TILE, query, TILE))
        return out
    for place in range(len(rows)):
        total = 0
        for k in range(0, len(query), TILE):
            total += tile_dot(codes, rows[place] * width + k, query, k)
        out[place] = total
    return out
