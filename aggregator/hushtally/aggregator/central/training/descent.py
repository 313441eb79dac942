"""The training loop: Poisson samples, clipped gradients, Gaussian noise, and Adam."""

from collections.abc import Iterator, Sequence

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.central.accounting.steps import Steps
from hushtally.aggregator.central.randomness import normals, poisson_sample
from hushtally.aggregator.central.training.features import Floats32
from hushtally.aggregator.central.training.network import clipped_gradient_sum

_MOMENTUM_DECAY = 0.9
_SQUARE_DECAY = 0.999
# The average of the weights mostly reflects the last 1/9 of the steps so far.
_AVERAGE_RECENCY = 9
# Small enough to stay in the processor's cache, and to keep single-precision sums accurate.
_ROWS_AT_ONCE = 256


def noisy_gradients(
    layers: Sequence[Floats32], inputs: Floats32, labels: Integers, steps: Steps, clip: float
) -> Iterator[list[Floats]]:
    """Exactly the releases that `steps` accounts for, at the layers as they then stand.

    An empty sample gives noise like any other.
    """
    sigma = steps.noise_multiplier * clip
    for _ in range(steps.count):
        sample = poisson_sample(len(labels), steps.sampling_rate)
        totals = [sigma * normals(layer.size).reshape(layer.shape) for layer in layers]
        for start in range(0, len(sample), _ROWS_AT_ONCE):
            rows = sample[start : start + _ROWS_AT_ONCE]
            sums = clipped_gradient_sum(layers, inputs[rows], labels[rows], clip)
            for total, part in zip(totals, sums, strict=True):
                total += part
        yield totals


class Adam:
    """Moves one layer in place, and keeps a running average of it, which has less noise.

    Its steps ignore the scale of the gradients. So they need no dividing by a batch size or by the
    number of rows, which are private too.
    """

    def __init__(self, layer: Floats32, learning_rate: float) -> None:
        self.average = layer.copy()
        self._layer = layer
        self._learning_rate = learning_rate
        self._momentum = np.zeros_like(layer)
        self._square = np.zeros_like(layer)
        self._steps = 0

    def step(self, noisy_gradient: Floats) -> None:
        gradient = noisy_gradient.astype(np.float32)
        self._steps += 1
        self._momentum += _weight(_MOMENTUM_DECAY, self._steps) * (gradient - self._momentum)
        self._square += _weight(_SQUARE_DECAY, self._steps) * (gradient**2 - self._square)
        spread = np.sqrt(self._square) + np.finfo(np.float32).tiny
        self._layer -= self._learning_rate * self._momentum / spread
        weight = _AVERAGE_RECENCY / (self._steps + _AVERAGE_RECENCY - 1)
        self.average += weight * (self._layer - self.average)


def _weight(decay: float, steps: int) -> float:
    """The newest value's weight in an exponential average that is not biased toward zero."""
    return (1 - decay) / (1 - decay**steps)
