"""Which of a file's metrics are out of reach, and what would reach them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hushtally.shared.budget import MAX_BUDGET
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR, average_cost
from hushtally.simulations.definition import Definition
from hushtally.simulations.planning.accuracy import Accuracy, ErrorModel
from hushtally.simulations.planning.crowds import smallest_group
from hushtally.simulations.planning.max_items import ItemLimit
from hushtally.simulations.planning.rounding import round_up
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner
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


class MetricForecast(NamedTuple):
    metric: Metric
    mechanism: str
    accuracy: Accuracy
    fills_crowd: bool
    reached: bool
    remedies: dict[str, float | str]
    """Any one would do: devices, weight, budget, sample_rate or period."""
    item_limits: list[ItemLimit]
    has_population: bool


def forecast(
    planner: FilePlanner, metric: Metric, definition: Definition, target: FileTarget
) -> MetricForecast:
    model, goal = planner.models[metric.name], planner.goal
    accuracy = model.accuracy(definition, goal.devices)
    reporting = metric.sample_rate * smallest_group(metric, goal.smallest_group)
    filling = math.ceil((metric.crowd or 0) / reporting)
    devices = goal.devices
    if target.shortfall(accuracy, model) > 1:
        devices = _least_devices(
            lambda count: target.shortfall(model.accuracy(definition, count), model), devices
        )
    devices = max(devices, filling)
    reached = devices == goal.devices
    remedies: dict[str, float | str] = {}
    if not reached and devices <= MAX_DEVICES:
        remedies["devices"] = devices
        # The other remedies assume that the budget is shared out by weight, from scratch.
        if not planner.revision:
            remedies.update(_other_remedies(metric, goal, devices / goal.devices))
    return MetricForecast(
        metric,
        definition.mechanism,
        accuracy,
        filling <= goal.devices,
        reached,
        remedies,
        model.item_limits(definition, goal.devices),
        model.has_population,
    )


def _least_devices(shortfall_at: Callable[[int], float], devices: int) -> int:
    """About the fewest that suffice, from a number that does not."""
    low, high = devices, math.inf
    while low <= MAX_DEVICES and high > max(low + 1, low * _LEAST_STEP**2):
        shortfall = shortfall_at(devices)
        low, high = (devices, high) if shortfall > 1 else (low, devices)
        if 1 / _LEAST_STEP < shortfall <= 1:
            break
        # Errors mostly fall with the square root of the devices. Where they do not, bisect.
        guess = devices * min(shortfall**2, MAX_DEVICES) * _LEAST_STEP
        if not low * _LEAST_STEP <= guess <= high / _LEAST_STEP:
            guess = math.sqrt(low * high)
        devices = math.ceil(guess)
    return math.ceil(round_up(min(high, 2 * MAX_DEVICES)))


def _other_remedies(
    metric: Metric, goal: FileGoal, factor: float
) -> Iterator[tuple[str, float | str]]:
    """Ways to get this many times the reports from the same devices."""
    if metric.sample_rate * factor > 1:
        return
    if goal.budget is None or goal.shuffled or metric.name in goal.pinned:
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
