"""A tree of dataclasses and named tuples as array bytes and a JSON layout, which can be memory-mapped."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from math import prod
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

Root = TypeVar("Root")

FORMAT = 1
ALIGNMENT = 64
CHUNK_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Packed:
    layout: dict[str, Any]
    pieces: list[memoryview]

    def chunks(self) -> Iterator[bytes]:
        pending = bytearray()
        for piece in self.pieces:
            for start in range(0, len(piece), CHUNK_BYTES):
                pending += piece[start : start + CHUNK_BYTES]
                if len(pending) >= CHUNK_BYTES:
                    yield bytes(pending)
                    pending.clear()
        yield bytes(pending)


def pack(root: object) -> Packed:
    """Raises ValueError on NaN or infinity, so that no such model is ever stored."""
    pieces: list[memoryview] = []
    tree, checksum = _describe(root, "model", pieces), 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    return Packed({"format": FORMAT, "crc32": checksum, "bytes": sum(map(len, pieces)), "tree": tree}, pieces)


def intact(layout: dict[str, Any], data: NDArray[np.uint8]) -> bool:
    return bool(
        (FORMAT, len(data)) == (layout["format"], layout["bytes"])
        and zlib.crc32(data.data) == layout["crc32"]
    )


def unpack(root: type[Root], layout: dict[str, Any], data: NDArray[np.uint8]) -> Root:
    """Arrays are read-only views of `data`. Only classes that the type hints name are ever built."""
    restored: Root = _restore(layout["tree"], root, data.data.toreadonly())
    return restored


# Neither of these is a closure: a recursive one is a reference cycle, and would keep a model in memory.
def _describe(value: Any, name: str, pieces: list[memoryview]) -> Any:
    if names := [f.name for f in fields(value)] if is_dataclass(value) else getattr(value, "_fields", ()):
        described = {field: _describe(getattr(value, field), f"{name}.{field}", pieces) for field in names}
        return {"class": type(value).__name__, "fields": described}
    if isinstance(value, np.ndarray | np.floating | float) and not np.isfinite(value).all():
        raise ValueError(f"{name} is not finite")
    if isinstance(value, np.ndarray):
        offset = sum(map(len, pieces))
        pieces.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        pieces.append(memoryview(bytes(-value.nbytes % ALIGNMENT)))
        return {"dtype": value.dtype.str, "shape": value.shape, "offset": offset}
    return value.item() if isinstance(value, np.generic) else value


def _restore(node: Any, hint: Any, data: memoryview) -> Any:
    if not isinstance(node, dict):
        return node
    if "dtype" in node:
        return np.frombuffer(data, node["dtype"], prod(node["shape"]), node["offset"]).reshape(node["shape"])
    kind = next(option for option in get_args(hint) or [hint] if option.__name__ == node["class"])
    hints = get_type_hints(kind)
    return kind(**{name: _restore(child, hints[name], data) for name, child in node["fields"].items()})
