"""The ranker: a small network that corrects the order of a shortlist."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.models.lists.features import FIRST_TERM


def is_newcomer(features: NDArray[np.float32]) -> NDArray[np.bool_]:
    """For each shortlist's `features` (…, f, n): whether its user has no item that the model can place."""
    return np.asarray(~features[..., FIRST_TERM, :].any(axis=-1))


@dataclass(frozen=True)
class Ranker:
    """A linear term plus one layer of ReLU units. Row 0 of `weights` (1 + h, f) is the linear term, and the
    others are the units, with their `biases` (1 + h, 1). `outputs` (1 + h,) sums them all."""

    weights: NDArray[np.float32]
    biases: NDArray[np.float32]
    outputs: NDArray[np.float32]
    cold_trust: float | None = None
    """From 0 to 1: how much it has learnt of items that the fit never saw."""
    newcomer_trust: float | None = None
    """From 0 to 1: how much it has learnt of users with no history. Their corrections count by this."""

    def activations(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """The linear term and the units (…, 1 + h, n), given `features` (…, f, n), of which it reads
        as many as there were when it was trained."""
        values = self.weights @ features[..., : self.weights.shape[1], :]
        values += self.biases
        units = values[..., 1:, :]
        np.maximum(units, 0, out=units)
        return values

    def corrections(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """What to add to the log score of each of n items."""
        corrections = self.outputs @ self.activations(features)
        if self.newcomer_trust is not None and self.newcomer_trust < 1:
            corrections[is_newcomer(features)] *= self.newcomer_trust
        return corrections

    def averaged_with(self, other: "Ranker") -> "Ranker":
        """The one ranker whose corrections are the mean of these two's."""

        def joined(own: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float32]:
            linear = self.outputs[0] * own[:1] + other.outputs[0] * others[:1]
            return np.concatenate([linear, own[1:], others[1:]])

        outputs = np.concatenate([np.ones(1, np.float32), self.outputs[1:], other.outputs[1:]]) / 2
        return Ranker(joined(self.weights, other.weights), joined(self.biases, other.biases), outputs)
