"""The most that a device is charged in one calendar year, however often it runs."""

from collections.abc import Iterable
from functools import reduce

from hushtally.shared.arithmetic import CERTAIN, exact
from hushtally.shared.budget import Cost
from hushtally.shared.costs import cost_of_report, frame_entry, frame_for
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import ONCE, SamplingFrame

MOST_IN_A_YEAR = {"day": 366, "week": 54, "month": 12, "year": 1, "lifetime": 1, ONCE: 1}
"""A leap year that begins on a Sunday overlaps 54 weeks."""


def yearly_cost(metrics: Iterable[Metric]) -> Cost:
    """In a device's first year, which pays for permanent noise too, and within any [budget]."""
    declared = list(metrics)
    demand = yearly_demand(declared)
    if not (declared and (budget := declared[0].budget)):
        return demand
    allowed = Cost(exact(budget.epsilon), exact(budget.delta))
    return _least(demand, allowed.times(MOST_IN_A_YEAR[budget.window]))


def yearly_demand(metrics: Iterable[Metric]) -> Cost:
    """The same, if no [budget] refused anything."""
    live = [metric for metric in metrics if not metric.retired]
    # An app may use only some of the metrics that are drawn together.
    frames = {frame_for(metric) for metric in live if metric.sample_rate < 1}
    unsampled = (metric_cost(metric) for metric in live if metric.sample_rate == 1)
    together = _total([*unsampled, *map(_sampled_cost, frames)])
    return _least(together, _total(map(metric_cost, live)))


def metric_cost(metric: Metric) -> Cost:
    """The most for one metric. With sampling, no device need pay the most for all of them."""
    return cost_of_report(metric).times(most_charges(metric))


def average_cost(metric: Metric) -> float:
    """The epsilon of one metric, averaged over devices that run every day."""
    charges = metric.sample_rate * MOST_IN_A_YEAR[frame_entry(metric).period]
    return charges * float(cost_of_report(metric).epsilon)


def most_charges(metric: Metric) -> int:
    """One for permanent noise, and otherwise the most reports that a device sends."""
    entry = frame_entry(metric)
    periods = MOST_IN_A_YEAR[entry.period]
    if entry.threshold == CERTAIN or entry.period == ONCE:
        return periods
    frame = frame_for(metric)
    return frame.most_draws(entry) if frame.window == "year" else periods


def _sampled_cost(frame: SamplingFrame) -> Cost:
    sampled = (entry for entry in frame.entries if entry.threshold < CERTAIN)
    worst = SamplingFrame(sampled, frame.window).worst_case()
    return worst.once.plus(worst.recurring.times(MOST_IN_A_YEAR[frame.window]))


def _total(costs: Iterable[Cost]) -> Cost:
    return reduce(Cost.plus, costs, Cost())


def _least(one: Cost, other: Cost) -> Cost:
    return Cost(min(one.epsilon, other.epsilon), min(one.delta, other.delta))
