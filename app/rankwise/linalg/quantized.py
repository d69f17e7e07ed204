"""Vectors quantised to a byte an entry, each with its own scale.

A scan of them reads a quarter of the memory, and multiplies whole numbers, sixteen to an instruction.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, inner_kernel, kernel
from rankwise.linalg.simd import prefetch

# Rows and queries are padded with zeros to whole tiles.
TILE = 64
LOOK_AHEAD = 24
WORK_PER_ROW = 3
"""About how many nanoseconds a scan takes for each row."""
MAX_LEVEL, MAX_QUERY_LEVEL = 127, 32_767


@inner_kernel
def scale_of(vector: Vector[np.float32], max_code: int) -> float:
    """What a level of 1 stands for."""
    # Without their signs, floats are in the order of their bits, and a maximum of integers vectorises.
    bits, largest = vector.view(np.int32), np.int32(0)
    for k in range(len(bits)):
        largest = max(largest, np.int32(bits[k] & 0x7FFFFFFF))
    return float(np.float64(np.int32(largest).view(np.float32)) / max_code)


@kernel
def quantize_rows(vectors: Matrix[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """Vectors as whole numbers of 8 bits (n, padded r), and each row's scale (n,)."""
    quantized = np.zeros((len(vectors), -(-vectors.shape[1] // TILE) * TILE), np.int8)
    scales = np.zeros(len(vectors))
    for row in range(len(vectors)):
        scales[row] = scale = scale_of(vectors[row], MAX_LEVEL)
        for k in range(vectors.shape[1] if scale else 0):
            quantized[row, k] = np.rint(vectors[row, k] / scale)
    return quantized, scales


@kernel
def quantize_query(query: Vector[np.float32]) -> tuple[NDArray[np.int16], float]:
    """A vector as whole numbers of 16 bits, and their scale."""
    quantized, scale = np.zeros(-(-len(query) // TILE) * TILE, np.int16), scale_of(query, MAX_QUERY_LEVEL)
    levels = 1 / scale
    for k in range(len(query) if scale else 0):
        quantized[k] = np.int32(np.rint(query[k] * levels))
    return quantized, scale


def _tile_dot(typing_context: Any, quantized: Any, offset: Any, query: Any, query_offset: Any) -> Any:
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

    return types.int32(quantized, types.intp, query, types.intp), emit


tile_dot = cast(Callable[[NDArray[np.int8], int, NDArray[np.int16], int], int], intrinsic(_tile_dot))


@kernel
def dots(quantized: Matrix[np.int8], rows: Vector[np.int32], query: Vector[np.int16]) -> NDArray[np.float32]:
    """The products of some rows with `query`, which may be shorter than they are."""
    out, width = np.empty(len(rows), np.float32), quantized.shape[1]
    if len(query) == 2 * TILE:  # The usual rank gets a loop with no other inside it.
        for position in range(len(rows)):
            at, later = rows[position] * width, rows[min(position + LOOK_AHEAD, len(rows) - 1)]
            prefetch(quantized, later, 0)
            prefetch(quantized, later, 1)
            out[position] = np.int32(
                tile_dot(quantized, at, query, 0) + tile_dot(quantized, at + TILE, query, TILE)
            )
        return out
    for position in range(len(rows)):
        total = 0
        for k in range(0, len(query), TILE):
            total += tile_dot(quantized, rows[position] * width + k, query, k)
        out[position] = total
    return out
