"""Honest and dishonest reports, for trials of the checks on tallies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from hushtally.aggregator import Tally
from hushtally.aggregator.analysis.diagnostics import failed_checks
from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.shared.metric import Metric
from hushtally.simulations.mechanisms import Simulator, simulator_class, simulator_for
from hushtally.simulations.mechanisms.common.bit_vector import BitVectorSimulator
from hushtally.simulations.tallies import period_names

JUNK = ("without noise", "all ones", "uniformly random", "copies of one")
PERIOD = "2026-01-01"

_VALUES = 200


def example_simulator(metric: Metric) -> Simulator[Any]:
    mechanism = metric.mechanism
    return simulator_for(metric, simulator_class(mechanism).examples(mechanism, _VALUES))


def draw_held(simulator: Simulator[Any], devices: int, skew: float, rng: Generator) -> Integers:
    """By Zipf's law with this exponent."""
    weights = np.arange(1.0, len(simulator.values) + 1) ** -skew
    return rng.permutation(
        np.repeat(np.arange(len(weights)), rng.multinomial(devices, weights / weights.sum()))
    )


def honest_tally(
    simulator: Simulator[Any], held: Integers, rng: Generator, periods: int = 1
) -> Tally:
    """Every device keeps its cohort, its value and its permanent noise through the periods."""
    metric, tally = simulator.metric, empty_tally(simulator.metric)
    cohorts = np.sort(simulator.draw_cohorts(len(held), rng))
    kept = simulator.permanent(held, cohorts, rng) if metric.memoize and periods > 1 else None
    for period in period_names(metric.period, periods):
        if kept is None:
            add_reports(tally, period, cohorts, simulator.encode(held, cohorts, rng))
        else:
            add_reports(tally, period, cohorts, simulator.fresh(kept, cohorts, rng))
    return tally


def junk_reports(
    simulator: BitVectorSimulator[Any], kind: str, held: Integers, rng: Generator
) -> tuple[Integers, ByteRows]:
    """One of JUNK from each of these devices."""
    cohorts, shape = simulator.draw_cohorts(len(held), rng), (len(held), simulator.mechanism.bits)
    if kind == "copies of one":
        one = simulator.encode(held[:1], cohorts[:1], rng)
        return np.repeat(cohorts[:1], len(held)), np.repeat(one, len(held), axis=0)
    bits = np.full(shape, kind == "all ones")
    if kind == "uniformly random":
        bits = rng.integers(2, size=shape, dtype=np.bool_)
    elif kind == "without noise":
        bits[np.arange(len(held)), simulator.positions(held, cohorts)] = True
    return cohorts, np.packbits(bits, axis=1, bitorder="little")


def junk_flagged(
    metric: Metric, reports: int, skew: float, rng: Generator, junk_draws: int = 1
) -> Iterator[list[bool]]:
    """For one draw of honest reports and each draw of 1% of junk: which of JUNK are flagged."""
    simulator = example_simulator(metric)
    assert isinstance(simulator, BitVectorSimulator)
    honest = honest_tally(simulator, draw_held(simulator, reports - reports // 100, skew, rng), rng)
    for _ in range(junk_draws):
        flagged = []
        for kind in JUNK:
            junk, held = empty_tally(metric), draw_held(simulator, reports // 100, skew, rng)
            add_reports(junk, PERIOD, *junk_reports(simulator, kind, held, rng))
            flagged.append(bool(failed_checks(honest + junk)))
        yield flagged


def honest_flagged(metric: Metric, trials: int, most_devices: int, rng: Generator) -> int:
    """How many are flagged, of tallies of any size, skew and number of periods."""
    simulator, flagged = example_simulator(metric), 0
    for _ in range(trials):
        periods = int(rng.choice([1, 1, 1, 2, 7]))
        devices = int((most_devices / periods) ** rng.random())
        held = draw_held(simulator, devices, rng.choice([0, 1, 50]), rng)
        flagged += bool(failed_checks(honest_tally(simulator, held, rng, periods)))
    return flagged
