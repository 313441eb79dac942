"""From a table and a target epsilon to a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.accounting.accountant import account, noise_for
from hushtally.aggregator.central.accounting.steps import MIN_SAMPLING_RATE, Steps
from hushtally.aggregator.central.ledger import Ledger, paying
from hushtally.aggregator.central.parameters import distinct, interval, number, whole
from hushtally.aggregator.central.privacy import Charge, Privacy, declare, round_up
from hushtally.aggregator.central.queries.groups import Groups, Keys
from hushtally.aggregator.central.tables.cells import NO_KEY, public_keys
from hushtally.aggregator.central.tables.reading import Source, read_cells
from hushtally.aggregator.central.training.centring import noisy_centre
from hushtally.aggregator.central.training.descent import Adam, noisy_gradients
from hushtally.aggregator.central.training.features import (
    Category,
    Feature,
    Floats32,
    Number,
    encode,
)
from hushtally.aggregator.central.training.model import Model
from hushtally.aggregator.central.training.network import initial_layers
from hushtally.aggregator.io.progress import progress_bar
from hushtally.shared.arithmetic import exact
from hushtally.shared.errors import InputError

DEFAULT_EPOCHS = 30.0
DEFAULT_SAMPLING_RATE = 0.05
DEFAULT_CLIP = 1.0
DEFAULT_LEARNING_RATE = 0.01
MAX_STEPS = 10**6
MAX_HIDDEN_LAYERS = 4
MAX_HIDDEN_WIDTH = 1024
MAX_INPUTS = 10**4
_STEPS_PER_CENTRING_STEP = 20


def train(
    table: Source,
    label: str,
    classes: Iterable[object],
    *,
    ledger: Ledger | None,
    epsilon: float,
    delta: float,
    numbers: Mapping[str, tuple[float, float]] | None = None,
    categories: Keys | None = None,
    bounds: tuple[float, float] | None = None,
    hidden: Sequence[int] = (),
    epochs: float = DEFAULT_EPOCHS,
    sampling_rate: float = DEFAULT_SAMPLING_RATE,
    clip: float = DEFAULT_CLIP,
    learning_rate: float = DEFAULT_LEARNING_RATE,
    progress: bool = False,
) -> Model:
    """Train a classifier by DP-SGD. Each row is one person.

    Args:
        table: As for `query`.
        label: The column to predict.
        classes: Its public values. A row with any other is left out.
        ledger: Pays the cost. None charges nothing, for trials on public data.
        epsilon: The target. The noise is set to meet it.
        delta: Well under one over the number of rows.
        numbers: Maps input columns to their bounds. A cell without a number is the midpoint.
        categories: Maps input columns to their values. Any other cell sets none of them.
        bounds: Take every other column as a number within these.
        hidden: The widths of the hidden layers. Without any, it is logistic regression.
        epochs: The steps are this over `sampling_rate`, rounded up.
        sampling_rate: Each person's probability of being in each step.
        clip: The bound on the norm of one row's gradient.
        learning_rate: Adam's step size.
        progress: Show a progress bar on standard error.
    """
    classes = public_keys("the classes", classes)
    whole("the number of classes", len(classes), 2, MAX_HIDDEN_WIDTH)
    features = _declared_features(label, numbers, categories)
    shared_bounds = None if bounds is None else interval("the bounds", bounds)
    whole("the number of hidden layers", len(hidden), 0, MAX_HIDDEN_LAYERS)
    widths = [whole("a hidden layer's width", width, 1, MAX_HIDDEN_WIDTH) for width in hidden]
    clip = number("the clipping norm", clip, 1e-6, 1e6)
    learning_rate = number("the learning rate", learning_rate, 1e-9, 10)
    steps, cost = _steps_and_cost(epsilon, delta, epochs, sampling_rate)
    with paying(ledger, Charge(f"train a model of {label}", cost)) as caveats:
        named = [label, *(feature.column for feature in features)]
        cells = read_cells(table, named, and_others=shared_bounds is not None, progress=progress)
        if shared_bounds:
            features += [
                Number(name, *shared_bounds) for name in cells.columns if name not in named
            ]
        if not features:
            raise InputError(
                "the model has no inputs: declare numbers, categories, or bounds for all columns"
            )
        whole("the number of inputs", sum(feature.width for feature in features), 1, MAX_INPUTS)
        labels = cells.positions(label, classes)
        inputs, labels = _sorted_examples(encode(features, cells), labels)
        layers = initial_layers([inputs.shape[1], *widths, len(classes)])
    centre, descent = _centre(inputs, len(features), steps)
    inputs -= centre
    optimisers = [Adam(layer, learning_rate) for layer in layers]
    with progress_bar("Training", descent.count, "steps", show=progress) as bar:
        for gradients in noisy_gradients(layers, inputs, labels, descent, clip):
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient)
            bar.update()
    averages = tuple(optimiser.average for optimiser in optimisers)
    # The centring is folded into the first layer's biases, so the model takes uncentred inputs.
    averages[0][-1] -= centre @ averages[0][:-1]
    spent = account(steps, delta=delta)
    return Model(classes, spent, float(delta), steps, tuple(features), averages, tuple(caveats))


def _sorted_examples(inputs: Floats32, labels: Integers) -> tuple[Floats32, Integers]:
    """The rows of a declared class. A floating-point sum would otherwise depend on their order."""
    order = np.argsort(inputs.view(f"V{inputs.shape[1] * inputs.itemsize}")[:, 0])
    order = order[np.argsort(labels[order], kind="stable")]
    order = order[labels[order] != NO_KEY]
    return inputs[order], labels[order]


def _centre(inputs: Floats32, features: int, steps: Steps) -> tuple[Floats32, Steps]:
    """With the steps that are left for descent."""
    count = steps.count // _STEPS_PER_CENTRING_STEP
    if not count:
        return np.zeros(inputs.shape[1], np.float32), steps
    centre = noisy_centre(inputs, features, replace(steps, count=count))
    return centre, replace(steps, count=steps.count - count)


def _declared_features(
    label: str, numbers: Mapping[str, tuple[float, float]] | None, categories: Keys | None
) -> list[Feature]:
    features: list[Feature] = [
        Number(column, *interval(f"the bounds of {column}", ends))
        for column, ends in (numbers or {}).items()
    ]
    features += [Category(column, values) for column, values in Groups(categories).keys.items()]
    distinct("the label and the inputs", [label, *(feature.column for feature in features)])
    return features


def _steps_and_cost(
    epsilon: float, delta: float, epochs: float, rate: float
) -> tuple[Steps, Privacy]:
    allowance = declare(epsilon, delta, None)
    rate = number("the sampling rate", rate, MIN_SAMPLING_RATE, 1)
    count = math.ceil(exact(number("epochs", epochs, 1e-6, MAX_STEPS)) / exact(rate))
    whole("the number of steps, which is epochs over the sampling rate,", count, 1, MAX_STEPS)
    steps = noise_for("gaussian", epsilon=epsilon, delta=delta, count=count, sampling_rate=rate)
    # zCDP gains nothing from sampling, so in a ledger of rho each step costs as much as without it.
    rho = count / (2 * Fraction(steps.noise_multiplier) ** 2)
    return steps, replace(allowance, rho=round_up(rho))
