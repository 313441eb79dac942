"""Which of a file's metrics are out of reach, and what would reach them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hushtally.shared.budget import MAX_BUDGET
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR, average_cost
from hushtally.simulations.definition import Definition
from hushtally.simulations.planning.accuracy import Accuracy, ErrorModel
from hushtally.simulations.planning.crowds import smallest_group
from hushtally.simulations.planning.rounding import round_up
from hushtally.simulations.planning.whole_file import FileGoal
from hushtally.simulations.population_spec import MAX_DEVICES

DEFAULT_DETECT = 0.1
DEFAULT_MEAN_ERROR = 0.025

# A new plan shares the budget out again, in whole answers, so advice on it has a margin.
_MARGIN = 1.2
_LARGEST_SHARE_OF_BUDGET = 0.8
_LEAST_STEP = 1.02


class FileTarget(NamedTuple):
    detect: float | None = None
    error: float | None = None
    """Of a share, or of a mean as a part of its range."""

    def shortfall(self, accuracy: Accuracy, model: ErrorModel) -> float:
        """How many times too large the error is."""
        if accuracy.detectable_share is not None and (self.detect or not self.error):
            return accuracy.detectable_share / (self.detect or DEFAULT_DETECT)
        return accuracy.std_error / model.full_range / (self.error or DEFAULT_MEAN_ERROR)


class MetricOutlook(NamedTuple):
    metric: Metric
    mechanism: str
    accuracy: Accuracy
    fills_crowd: bool
    reached: bool
    remedies: dict[str, float | str]
    """Any one would do: devices, weight, budget, sample_rate or period."""


def outlook(
    metric: Metric, definition: Definition, model: ErrorModel, goal: FileGoal, target: FileTarget
) -> MetricOutlook:
    accuracy = model.accuracy(definition, goal.devices)
    reporting = metric.sample_rate * smallest_group(metric, goal.smallest_group)
    filling = math.ceil((metric.crowd or 0) / reporting)
    devices, shortfall = goal.devices, target.shortfall(accuracy, model)
    while shortfall > 1 and devices <= MAX_DEVICES:
        growth = min(max(shortfall**2, _LEAST_STEP), MAX_DEVICES)
        devices = math.ceil(round_up(devices * growth))
        shortfall = target.shortfall(model.accuracy(definition, devices), model)
    devices = max(devices, filling)
    reached = devices == goal.devices
    remedies = {} if reached else dict(_remedies(metric, goal, devices))
    fills_crowd = filling <= goal.devices
    return MetricOutlook(metric, definition.mechanism, accuracy, fills_crowd, reached, remedies)


def _remedies(metric: Metric, goal: FileGoal, devices: int) -> Iterator[tuple[str, float | str]]:
    if devices > MAX_DEVICES:
        return
    yield "devices", devices
    factor = devices / goal.devices
    if metric.sample_rate * factor > 1:
        return
    if goal.budget is None or goal.shuffled or metric.name in goal.fixed:
        yield "sample_rate", round_up(metric.sample_rate * factor)
        return
    factor *= _MARGIN
    share = average_cost(metric) / goal.budget
    if share * factor <= _LARGEST_SHARE_OF_BUDGET:
        ratio = factor * (1 - share) / (1 - share * factor)
        yield "weight", round_up(goal.weights.get(metric.name, 1) * ratio, 2)
    if goal.budget * factor <= MAX_BUDGET:
        yield "budget", round_up(goal.budget * factor, 2)
    for period in () if metric.memoize else ("week", "month"):
        if MOST_IN_A_YEAR[metric.period] >= factor * MOST_IN_A_YEAR[period]:
            yield "period", period
            return
