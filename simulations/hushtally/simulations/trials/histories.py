"""Devices whose values change, and what the client makes of that under `max_values`."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.shared.domain import NONE, Value
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Numbers
from hushtally.simulations.mechanisms import totals_by
from hushtally.simulations.population_spec import ValueDistribution
from hushtally.simulations.sampling import draw_sample

# Past this many device-periods, devices are resampled from the histories that were drawn.
_MOST_DRAWN = 1_000_000


class Histories(NamedTuple):
    values: list[Value]
    """Those that were held, and then any others that may be sent."""
    held: Integers
    """The device-periods in which each value was held."""
    sent_by_repeats: dict[int, Integers]
    """For each number of reports: how many permanent responses to each value sent that many."""
    capped: float
    """The share of reports that were sent as None because of `max_values`."""


def draw_histories(
    metric: Metric,
    distribution: ValueDistribution,
    devices: int,
    periods: int,
    change: float,
    rng: Generator,
) -> Histories:
    """In each period, a device draws its value anew with probability `change`."""
    domain = metric.mechanism.domain
    values = list(dict.fromkeys([*distribution.values, NONE]))
    none = values.index(NONE)
    drawn = min(devices, _MOST_DRAWN // periods)
    copies = np.ones(drawn, np.int64)
    if drawn < devices:
        copies = rng.multinomial(devices, np.full(drawn, 1 / drawn))
    held = _draw_values(distribution.shares, drawn, periods, change, rng)
    weights = np.repeat(copies, periods)
    if not metric.memoize:
        totals = totals_by(held, weights, len(values))
        return Histories(values, totals, {1: draw_sample(metric, totals, rng)}, 0.0)

    points = held
    if isinstance(domain, Numbers):
        points = np.where(held == none, none, len(values) + _levels(domain, values, held, rng))
        values += np.linspace(domain.low, domain.high, domain.steps + 1).tolist()
    sent = cap_values(points, none, metric.max_values)
    responses, repeats = np.unique(_device_and_value(sent, len(values)), return_counts=True)
    device, value = np.divmod(responses, len(values))
    panel = draw_sample(metric, copies, rng)
    by_repeats = {
        count: totals_by(value[repeats == count], panel[device[repeats == count]], len(values))
        for count in np.unique(repeats).tolist()
    }
    capped = weights[(sent != points).ravel()].sum() / weights.sum()
    return Histories(values, totals_by(held, weights, len(values)), by_repeats, float(capped))


def _levels(domain: Numbers, values: list[Value], held: Integers, rng: Generator) -> Integers:
    """Each device rounds by an offset of its own, so its nearby numbers share a response."""
    numbers = np.array([domain.low if value == NONE else value for value in values])
    places: Floats = domain.fraction(numbers)[held] * domain.steps + rng.random((len(held), 1))
    return np.minimum(places, domain.steps).astype(np.int64)


def cap_values(values: Integers, none: int, max_values: int) -> Integers:
    """[device, period]: a device's first distinct values, and None in place of any later one."""
    keys = _device_and_value(values, max(int(values.max()), none) + 1)
    _, first_seen, response = np.unique(keys, return_index=True, return_inverse=True)
    is_new = np.zeros(values.size, np.bool_)
    is_new[first_seen] = True
    distinct_so_far = np.cumsum(is_new.reshape(values.shape) & (values != none), axis=1)
    # One of the places is always kept for None.
    allowed = distinct_so_far.ravel()[first_seen] < max_values
    return np.where(allowed[response].reshape(values.shape), values, none)


def _draw_values(
    shares: Floats, devices: int, periods: int, change: float, rng: Generator
) -> Integers:
    draws = rng.choice(len(shares), size=(devices, periods), p=shares)
    changed_in = np.where(rng.random(draws.shape) < change, np.arange(periods), 0)
    return np.take_along_axis(draws, np.maximum.accumulate(changed_in, axis=1), axis=1)


def _device_and_value(values: Integers, count: int) -> Integers:
    return (np.arange(len(values))[:, None] * count + values).ravel()
