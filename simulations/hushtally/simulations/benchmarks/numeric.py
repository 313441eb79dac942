"""Numbers and histograms of real flights beside other mechanisms, and the vector's noise."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hushtally.aggregator import Estimates, decode
from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.inference.quantiles import QUANTILES
from hushtally.shared.mechanisms.gaussian import SIGMA, Gaussian
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric
from hushtally.shared.numeric_domains import Buckets
from hushtally.simulations.benchmarks import _published
from hushtally.simulations.benchmarks._trial import column_of
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.mechanisms import simulator_for, totals_by
from hushtally.simulations.tallies import draw_tally

FLIGHTS = "data/flights.csv.gz"
EPSILONS = (0.5, 1, 2, 4)
HISTOGRAMS: dict[str, dict[str, Any]] = {
    "dep_delay": {"low": -30, "high": 290, "buckets": 32},
    "air_time": {"low": 20, "high": 700, "buckets": 32, "scale": "log"},
}
_LONGEST = 5000
_DELTA = 1e-6
_PUBLISHED_PARTS = 8
_PUBLISHED_SLOWNESS = 10


class Column(NamedTuple):
    name: str
    numbers: Floats
    """Distinct and sorted. NaN, which is last, stands for empty cells."""
    counts: Integers


def read_columns(file: Path) -> dict[str, Column]:
    names = ["distance", *HISTOGRAMS]
    table = csv.read_csv(file, convert_options=csv.ConvertOptions(include_columns=names))
    return {
        name: Column(name, *np.unique(table[name].to_numpy().astype(float), return_counts=True))
        for name in names
    }


def run(bench: Bench) -> Iterator[Figure]:
    yield from _vector_figures()
    columns = read_columns(bench.data(FLIGHTS))
    for epsilon in EPSILONS:
        yield from number_figures(columns["distance"], epsilon, 50 if bench.quick else 2000)
    for name in HISTOGRAMS:
        for epsilon in EPSILONS:
            yield from histogram_figures(columns[name], epsilon, 2 if bench.quick else 60)


def number_figures(column: Column, epsilon: float, runs: int) -> Iterator[Figure]:
    default, held = _mean_errors(column, runs, epsilon=epsilon, memoize=False)
    permanent, permanent_held = _mean_errors(column, runs, epsilon=epsilon)
    laplace, laplace_held = _mean_errors(
        column, runs, epsilon=epsilon, memoize=False, mechanism="laplace"
    )
    name = f"Mean distance at epsilon {epsilon:g}"
    errors = (f"{math.sqrt(each):.2f}" for each in (laplace, default, permanent))
    detail = "{} against {} miles; {} with permanent noise".format(*errors)
    yield Figure(f"{name}: Laplace's squared error over ours", laplace / default, detail, 1)

    scale = (_LONGEST / 2) ** 2 / column.counts.sum()
    square = float(np.average((2 * column.numbers / _LONGEST - 1) ** 2, weights=column.counts))
    textbook = scale * _published.laplace_variance(epsilon) / default
    hybrid = scale * _published.hybrid_variance(epsilon, square) / default
    detail = f"{hybrid:.2f} for the Hybrid mechanism, which cannot either"
    yield Figure(f"{name}: the same, for Laplace that cannot send None", textbook, detail, 1)

    detail = f"{permanent_held:.1%} with permanent noise, {laplace_held:.1%} for Laplace"
    yield _coverage(f"{name}: intervals that hold", held, runs, detail)


def _mean_errors(column: Column, runs: int, **keys: Any) -> tuple[float, float]:
    """The mean squared error, and the share of intervals that hold."""
    metric = define_metric("m", kind="number", low=0, high=_LONGEST, **keys)
    truth = np.average(column.numbers, weights=column.counts, keepdims=True)
    results = _repeat(metric, column.numbers.tolist(), column.counts, runs)
    tables = [each.to_arrow() for each in results]
    means = np.array([table["mean"].to_numpy() for table in tables])
    return float(np.mean((means - truth) ** 2)), _share_held(tables, truth)


def histogram_figures(column: Column, epsilon: float, runs: int) -> Iterator[Figure]:
    histogram = define_metric("m", kind="histogram", epsilon=epsilon, **HISTOGRAMS[column.name])
    domain = cast(Buckets, histogram.mechanism.domain)
    category = define_metric("m", kind="category", epsilon=epsilon, values=domain.labels[:-1])
    levels = np.array([domain.index[domain.normalize(each)] for each in column.numbers])
    counts = totals_by(levels, column.counts, domain.size)
    results = _repeat(histogram, domain.labels, counts, runs)
    ours, theirs, published = (
        float(np.mean([_wasserstein(domain, shares, counts[:-1]) for shares in estimates]))
        for estimates in (
            _bucket_shares(domain, results),
            _bucket_shares(domain, _repeat(category, domain.labels, counts, runs)),
            _published_shares(domain, column, epsilon, math.ceil(runs / _PUBLISHED_SLOWNESS)),
        )
    )
    name = f"Histogram of {column.name} at epsilon {epsilon:g}"
    detail = f"{theirs:.3g} against {ours:.3g} minutes; {published:.3g} for Square Wave with EMS"
    yield Figure(f"{name}: a category's Wasserstein error over ours", theirs / ours, detail, 1)

    held = _share_held([each.to_arrow() for each in results], counts / counts.sum())
    yield _coverage(f"{name}: buckets' intervals that hold", held, runs * domain.size)
    numbers = np.clip(np.repeat(column.numbers, column.counts), domain.edges[0], domain.edges[-1])
    quantiles = np.nanquantile(numbers, list(QUANTILES.values()))
    held = _share_held([each.extras["quantiles"] for each in results], quantiles)
    yield _coverage(f"{name}: quantiles' intervals that hold", held, runs * len(QUANTILES))


def _repeat(metric: Metric, values: Sequence[Any], counts: Integers, runs: int) -> list[Estimates]:
    simulator, rng = simulator_for(metric, values), np.random.default_rng(0)
    return [decode(draw_tally(simulator, counts, rng)) for _ in range(runs)]


def _share_held(tables: Sequence[pa.Table], truth: Floats) -> float:
    held = [(t["low"].to_numpy() <= truth) & (truth <= t["high"].to_numpy()) for t in tables]
    return float(np.mean(held))


def _coverage(name: str, held: float, intervals: int, detail: str = "") -> Figure:
    """The target is 95%, less three standard errors of so many intervals."""
    least = 0.95 - 3 * math.sqrt(0.95 * 0.05 / intervals)
    return Figure(name, held, f"of {intervals:,}; {detail}".removesuffix("; "), round(least, 3))


def _bucket_shares(domain: Buckets, results: Sequence[Estimates]) -> Iterator[Floats]:
    for estimates in results:
        shares = column_of(estimates, "share")
        yield np.array([shares[label] for label in domain.labels[:-1]])


def _published_shares(
    domain: Buckets, column: Column, epsilon: float, runs: int
) -> Iterator[Floats]:
    """Its smoothing is made for hundreds of buckets, so it gets each of ours in several parts."""
    present, rng = ~np.isnan(column.numbers), np.random.default_rng(0)
    parts = (len(domain.edges) - 1) * _PUBLISHED_PARTS
    places = np.interp(
        column.numbers[present], domain.edges, range(0, parts + 1, _PUBLISHED_PARTS)
    ).astype(np.int64)
    counts = totals_by(np.minimum(places, parts - 1), column.counts[present], parts)
    for _ in range(runs):
        shares = _published.square_wave_shares(counts, epsilon, rng)
        yield shares.reshape(-1, _PUBLISHED_PARTS).sum(axis=1)


def _wasserstein(domain: Buckets, shares: Floats, counts: Integers) -> float:
    """Among the devices that have a value, each placed at the middle of its bucket."""
    gap = shares / shares.sum() - counts / counts.sum()
    middles = np.convolve(domain.edges, [0.5, 0.5], "valid")
    return float(np.abs(np.cumsum(gap)[:-1]) @ np.diff(middles))


def _vector_figures() -> Iterator[Figure]:
    for epsilon in (0.5, 2, 10):
        keys = {"dimensions": 100, "max_norm": 1, "epsilon": epsilon, "delta": _DELTA}
        mechanism = cast(Gaussian, define_metric("m", kind="vector", **keys).mechanism)
        ours, least = SIGMA / mechanism.unit, 2 * _published.least_sigma(epsilon, _DELTA)
        name = f"Vector at epsilon {epsilon:g}: sigma over that of exact continuous noise"
        yield Figure(name, ours / least, f"{ours:.6f} against {least:.6f}", 1, 1.001)
