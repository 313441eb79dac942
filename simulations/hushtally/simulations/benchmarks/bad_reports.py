"""The checks on reports: how often they flag junk and honest tallies, and what they cost."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from hushtally.aggregator import tally
from hushtally.aggregator.analysis.diagnostics import failed_checks
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.mechanisms.common.hamming_weights import count_weights
from hushtally.aggregator.reports.reading import open_parquet, read_runs
from hushtally.aggregator.reports.validation import checked_columns
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks.harness import Bench, Figure, best_seconds
from hushtally.simulations.bulk import encode_to_store
from hushtally.simulations.trials.comparisons import SETUPS
from hushtally.simulations.trials.dishonest import (
    JUNK,
    PERIOD,
    example_simulator,
    honest_flagged,
    junk_flagged,
)


def _unary(values: int) -> dict[str, Any]:
    return {"kind": "category", "mechanism": "unary", "values": [f"v{n}" for n in range(values)]}


_CASES = {
    "string": ({"kind": "string"}, (0.5, 1, 2, 4, 5.5, 8)),
    "unary, 10 values": (_unary(10), (1, 3)),
    "unary, 60 values": (_unary(60), (0.5, 2, 4)),
    "unary, 250 values": (_unary(250), (4,)),
}
_TIMED = (("string", 2), ("string", 5.5), ("unary, 60 values", 2), ("unary, 250 values", 4))


def run(bench: Bench) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    yield from _cost(bench, rng)
    reports, draws = (20_000, 1) if bench.quick else (1_000_000, 10)
    for name, (keys, epsilons) in _CASES.items():
        for epsilon in epsilons[:1] if bench.quick else epsilons:
            metric = define_metric("m", epsilon=epsilon, **keys)
            drawn = (junk_flagged(metric, reports, n % 2, rng, draws) for n in range(draws))
            rates = np.mean([flagged for trial in drawn for flagged in trial], axis=0)
            detail = ", ".join(f"{kind} {rate:.0%}" for kind, rate in zip(JUNK, rates, strict=True))
            title = f"1% of junk flagged, {name}, epsilon {epsilon:g}"
            yield Figure(title, rates.min(), detail, at_least=0.95)
    trials, flagged, total = 1 if bench.quick else 100, 0, 0
    for setup, epsilon, memoize in product(SETUPS.values(), (0.5, 2, 8), (True, False)):
        if not (memoize and "delta" in setup.keys):
            metric = define_metric("m", epsilon=epsilon, memoize=memoize, **setup.keys)
            flagged, total = flagged + honest_flagged(metric, trials, 30_000, rng), total + trials
    detail = f"{flagged} of {total:,}, of 1 to 30,000 reports, for every mechanism"
    yield Figure("Honest tallies flagged", flagged / total, detail, at_most=0.001)


def _cost(bench: Bench, rng: np.random.Generator) -> Iterator[Figure]:
    reports = 20_000 if bench.quick else 4_000_000
    for number, (name, epsilon) in enumerate(_TIMED):
        metric = define_metric("m", epsilon=epsilon, **_CASES[name][0])
        values, store = example_simulator(metric).values, locate(bench.scratch / str(number))
        counts = np.full(len(values), reports // len(values))
        file = encode_to_store(metric, values, counts, store, PERIOD, rng).path
        whole, checks = _seconds(file, metric)
        detail = f"{checks * 1e3:.1f} of {whole * 1e3:.0f} ms for {reports:,} reports"
        title = f"Time of the checks over the rest of the tally, {name}, epsilon {epsilon:g}"
        yield Figure(title, checks / (whole - checks), detail, at_most=0.1)


def _seconds(path: str, metric: Metric) -> list[float]:
    """Of a checked tally, and of the checks alone, on the batches that it reads."""
    location, stride = locate(path), estimator_for(metric.mechanism).weight_stride
    with open_parquet(location) as file:
        batches = [
            checked_columns(batch, metric)[1]
            for group in range(file.num_row_groups if stride else 0)
            for _, batch in read_runs(file, location, group, ["metric"], metric.mechanism.width)
        ]
    tallied = partial(tally, path, metric, jobs=1)
    total = tallied()

    def checks() -> None:
        for rows in batches:
            count_weights(rows, stride)
        failed_checks(total)

    return best_seconds(lambda: failed_checks(tallied()), checks, rounds=7)
