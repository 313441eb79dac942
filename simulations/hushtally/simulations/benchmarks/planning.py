"""`plan`'s formulas beside trials through the real decoder, for every mechanism."""

import math
import sys
from collections.abc import Iterator
from itertools import product

from hushtally.aggregator.io.candidates import MAX_CANDIDATES
from hushtally.simulations.benchmarks.harness import Bench, Figure, measure_command
from hushtally.simulations.definition import Definition, one_for_each_mechanism
from hushtally.simulations.mechanisms import simulator_class
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.trials.sweep import Axes, run_sweep

_TOLERANCE = 0.1
# So many estimates measure an error to about 2.5%, if they are independent.
_ESTIMATES = 800
_FEWEST_TRIALS = 2
_FEW = 20


def run(bench: Bench) -> Iterator[Figure]:
    scales = [(1, 100_000, 1), (4, 10**7, 1), (2, 100_000, 7)]
    for definition in one_for_each_mechanism():
        # Discovery has errors only for the values that it finds, so most must be common.
        population = PopulationSpec(
            candidates=_FEW if definition.keys["kind"] == "discovery" else None
        )
        cases = [(population, _axes(*scale)) for scale in scales]
        yield _figure(definition.name, definition, cases, bench)
    sizes = product((200, 5000), ((16, 1, 64), (128, 2, 16), (512, 1, 256)), (1, 4))
    cases = [
        (
            PopulationSpec("exponential", candidates=candidates, present=candidates // 2),
            {**_axes(epsilon, 10**6, 1), "bits": [bits], "hashes": [hashes], "cohorts": [cohorts]},
        )
        for candidates, (bits, hashes, cohorts), epsilon in sizes
    ]
    yield _figure("rappor of other sizes", Definition("m", {"kind": "string"}), cases, bench)

    for candidates in (1000, MAX_CANDIDATES):
        yield Figure(f"Seconds for a plan with {candidates:,} candidates", _seconds(candidates))


def _seconds(candidates: int) -> float:
    plan = ["plan", "--devices", "200k", "--detect", "1%", "--candidates", candidates]
    command = [sys.executable, "-m", "hushtally.simulations", *plan]
    return min(measure_command(command).seconds for _ in range(3))


def _axes(epsilon: float, devices: int, periods: int) -> Axes:
    return {"epsilon": [epsilon], "devices": [devices], "periods": [periods]}


def _figure(
    name: str, definition: Definition, cases: list[tuple[PopulationSpec, Axes]], bench: Bench
) -> Figure:
    ratios = [_ratio(definition, *case, bench) for case in cases]
    return Figure(
        f"Predicted error of {name}: the most that it is off",
        max(abs(ratio - 1) for ratio in ratios),
        "predicted over simulated: " + ", ".join(f"{ratio:.2f}" for ratio in ratios),
        at_most=_TOLERANCE,
    )


def _ratio(definition: Definition, population: PopulationSpec, axes: Axes, bench: Bench) -> float:
    metric = definition.metric()
    estimates = metric.mechanism.domain.cells
    if simulator_class(metric.mechanism).measure == "share":
        estimates = population.distribution(metric).listed
    trials = 1 if bench.quick else max(math.ceil(_ESTIMATES / estimates), _FEWEST_TRIALS)
    (row,) = run_sweep(definition, population, axes, trials, seed=0, jobs=1).table.to_pylist()
    return float(row["predicted_error"] / (row["unbiased_error"] or math.nan))
