"""Dense layers with tanh between them and softmax at the end. One alone is logistic regression.

A layer is a matrix with a row for each input and a last row of biases.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.randomness import normals
from hushtally.aggregator.central.training.features import Floats32

# Clipping aims this far inside the bound, to cover single-precision rounding in the norms.
_CLIP_MARGIN = 1 - 1e-3


def initial_layers(sizes: Sequence[int]) -> list[Floats32]:
    layers = [
        (normals((inputs + 1) * outputs).reshape(-1, outputs) / inputs**0.5).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]
    layers[-1][:] = 0
    return layers


def probabilities(layers: Sequence[Floats32], inputs: Floats32) -> Floats32:
    return _forward(layers, inputs)[-1]


def clipped_gradient_sum(
    layers: Sequence[Floats32], inputs: Floats32, labels: Integers, clip: float
) -> list[Floats32]:
    """The sum of the examples' cross-entropy gradients, each first scaled to a norm within `clip`.

    An example's gradient in a layer is the outer product of its input and its error there, so the
    norm is the product of their norms, and the gradient itself is never built.
    """
    *layer_inputs, error = _forward(layers, inputs)
    error[np.arange(len(labels)), labels] -= 1
    errors = [error]
    for layer, activation in zip(layers[:0:-1], layer_inputs[:0:-1], strict=True):
        errors.insert(0, errors[0] @ layer[:-1].T * (1 - activation**2))
    pairs = list(zip(layer_inputs, errors, strict=True))
    norms = np.sqrt(sum((np.vecdot(x, x) + 1) * np.vecdot(e, e) for x, e in pairs))
    bound = clip * _CLIP_MARGIN
    scales = (bound / np.maximum(norms, bound))[:, None]
    sums = []
    for layer_input, error in pairs:
        clipped = error * scales
        total = np.empty((layer_input.shape[1] + 1, error.shape[1]), clipped.dtype)
        np.matmul(layer_input.T, clipped, out=total[:-1])
        total[-1] = clipped.sum(axis=0)
        sums.append(total)
    return sums


def _forward(layers: Sequence[Floats32], inputs: Floats32) -> list[Floats32]:
    """Each layer's input, and then the probabilities."""
    values = [inputs]
    for layer in layers[:-1]:
        values.append(np.tanh(values[-1] @ layer[:-1] + layer[-1]))
    # With a row for each class, sums over the classes run along memory, which is much faster.
    scores = np.ascontiguousarray((values[-1] @ layers[-1][:-1] + layers[-1][-1]).T)
    unscaled = np.exp(scores - scores.max(axis=0))
    return [*values, (unscaled / unscaled.sum(axis=0)).T]
