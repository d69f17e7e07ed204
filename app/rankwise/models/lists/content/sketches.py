"""Sketches of embeddings: the side of each of some random hyperplanes that a vector lies on (SimHash).

The share of bits in which two sketches differ estimates the angle between the vectors, so a process need
not hold the vectors themselves.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, kernel

BITS = 1024
WORDS = 1 + BITS // 64
"""A sketch is the embedding's length, and then the bits. With no embedding, all are 0."""
NO_SKETCH = bytes(8 * WORDS)
# The mean angle is shrunk toward a right angle, as if by this many unrelated items.
PRIOR_ITEMS = 4


def sketch(embeddings: Sequence[NDArray[np.float32]]) -> list[bytes]:
    """The sketch of each embedding. One of all zeros points nowhere, and counts as none."""
    by_length, sketches = defaultdict(list), [NO_SKETCH] * len(embeddings)
    for at, embedding in enumerate(embeddings):
        if embedding.any():
            by_length[len(embedding)].append(at)
    for length, members in by_length.items():
        sides = np.packbits(np.array([embeddings[at] for at in members]) @ _hyperplanes(length) > 0, axis=1)
        for at, bits in zip(members, sides, strict=True):
            sketches[at] = np.uint64(length).tobytes() + bits.tobytes()
    return sketches


@lru_cache(maxsize=4)
def _hyperplanes(length: int) -> NDArray[np.float32]:
    return np.random.default_rng(length).standard_normal((length, BITS), np.float32)


@kernel
def sketch_cosines(sketches: Matrix[np.uint64], own: Vector[np.uint64]) -> NDArray[np.float32]:
    """How alike each of `sketches` is to `own`: 1 for the same direction, and 0 from the mean angle on,
    since some models put all their vectors close together. Embeddings of another length get 0."""
    distances, total, count = np.full(len(sketches), BITS, np.float32), PRIOR_ITEMS * BITS / 2, PRIOR_ITEMS
    for row in range(len(sketches) if own[0] else 0):
        if sketches[row, 0] == own[0]:
            distance = np.uint64(0)
            for word in range(1, WORDS):
                # The compiler knows this for a count of bits, and emits the one instruction.
                x = sketches[row, word] ^ own[word]
                x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
                x = (x & np.uint64(0x3333333333333333)) + (x >> np.uint64(2) & np.uint64(0x3333333333333333))
                x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
                distance += (x * np.uint64(0x0101010101010101)) >> np.uint64(56)
            distances[row], total, count = distance, total + distance, count + 1
    scale = np.float32(count / total)
    for row in range(len(distances)):
        near = max(np.float32(1) - distances[row] * scale, np.float32(0))
        distances[row] = near * (np.float32(1.5) - np.float32(0.5) * near * near)  # about sin(near π / 2)
    return distances
