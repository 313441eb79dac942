"""Tallies of simulated devices, and their estimates.

A drawn tally comes straight from the distribution of the sums, so any number of devices costs the
same.
"""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
from numpy.random import Generator

from hushtally.aggregator import Estimates, Tally, decode
from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.mechanisms import add_reports, empty_tally, estimator_for
from hushtally.shared.periods import period_end, period_start
from hushtally.simulations.mechanisms import Simulator
from hushtally.simulations.sampling import draw_sample

_FIRST_DAY = date(2026, 1, 1)


def draw_tally(
    simulator: Simulator[Any], counts: Integers, rng: Generator, periods: int = 1
) -> Tally:
    """counts[i] devices hold the simulator's value i, and report it in each of the periods."""
    metric = simulator.metric
    period_reports = Counter(dict.fromkeys(period_names(metric.period, periods), int(counts.sum())))
    return Tally(metric, *simulator.draw_sums(counts, periods, rng), period_reports)


def draw_sampled_tally(
    simulator: Simulator[Any], counts: Integers, rng: Generator, periods: int = 1
) -> Tally:
    """As `draw_tally`, but the devices answer at the metric's `sample_rate`."""
    metric = simulator.metric
    if metric.memoize or metric.sample_rate == 1:
        return draw_tally(simulator, draw_sample(metric, counts, rng), rng, periods)
    sample = draw_sample(metric, counts * periods, rng)
    return draw_changing_tally(simulator, {1: sample}, periods, rng)


def draw_changing_tally(
    simulator: Simulator[Any],
    counts_by_repeats: Mapping[int, Integers],
    periods: int,
    rng: Generator,
) -> Tally:
    """counts_by_repeats[r][i] devices report value i in r of the periods, from one response.

    A device's cohort is drawn anew for each of its values, which only evens out cohorts' sizes.
    """
    tally = empty_tally(simulator.metric)
    for repeats, counts in counts_by_repeats.items():
        cohort_reports, sums = simulator.draw_sums(counts, repeats, rng)
        tally.cohort_reports += cohort_reports
        tally.sums += sums
    names = period_names(simulator.metric.period, periods)
    each, extra = divmod(tally.reports, periods)
    tally.period_reports += Counter({name: each + (n < extra) for n, name in enumerate(names)})
    return tally


def period_names(period: str, count: int) -> list[str]:
    starts = [period_start(period, _FIRST_DAY)]
    while len(starts) < count:
        starts.append(period_end(period, starts[-1]))
    return [start.isoformat() for start in starts]


def encoded_tally(simulator: Simulator[Any], counts: Integers, rng: Generator) -> Tally:
    """From a report of each device, so that the sums also have their true correlation."""
    tally, held = empty_tally(simulator.metric), np.repeat(np.arange(len(counts)), counts)
    cohorts = simulator.draw_cohorts(len(held), rng)
    add_reports(tally, str(_FIRST_DAY), cohorts, simulator.encode(held, cohorts, rng))
    return tally


def decode_simulated(simulator: Simulator[Any], tally: Tally) -> Estimates:
    """With the simulator's values as the candidates, if the mechanism needs any."""
    needs_candidates = estimator_for(simulator.mechanism).needs_candidates
    return decode(tally, simulator.candidates() if needs_candidates else None)
