"""A task as it travels to a Dask worker.

It is pickled here, so that the scheduler neither loads the numeric code nor shows any argument in its logs.
"""

import pickle
from typing import Any

import numpy as np

ALIGNMENT = 64


class Parcel:
    """A pickled value, whose arrays are not copied until it is opened."""

    def __init__(self, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        self._head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        self._buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]

    def __sizeof__(self) -> int:
        return len(self._head) + sum(map(len, self._buffers))

    def open(self) -> Any:
        """A copy of the value, which a task may change. Its arrays start on a cache line, as kernels like."""
        copies = []
        for buffer in self._buffers:
            room = np.empty(len(buffer) + ALIGNMENT, np.uint8)
            copies.append(room[-room.ctypes.data % ALIGNMENT :][: len(buffer)])
            copies[-1][:] = buffer
        return pickle.loads(self._head, buffers=copies)


def keep(parcel: Parcel) -> Parcel:
    """The task that puts a large argument on the cluster once, for its workers to pass on."""
    return parcel


def run(shared: Parcel, own: Parcel, *inputs: Any) -> Any:
    """Run a task on its inputs. `own` has the arguments that differ between partitions, by position."""
    (task, arguments), particular = shared.open(), own.open()
    return task(*inputs, *(particular.get(at, argument) for at, argument in enumerate(arguments)))
