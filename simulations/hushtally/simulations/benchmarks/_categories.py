"""The accuracy of categories, beside the textbook estimators."""

import math
from collections.abc import Iterator

import numpy as np

from hushtally.aggregator import decode
from hushtally.aggregator.arrays import Floats
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks.harness import Figure
from hushtally.simulations.mechanisms import made_up_texts, simulator_for
from hushtally.simulations.tallies import draw_tally

_DEVICES = 20_000
_EPSILON = 2
_SIZES = (12, 100, 1000)
_SKEW = 1.5
# Every category also has "(other)" and None.
_RESERVED = 2
# A variance measured from this many errors is good to under 2%.
_ERRORS_PER_RUN = 120


def category_figures(runs: int) -> Iterator[Figure]:
    for size in _SIZES:
        unbiased, projected, best = _squared_errors(size, runs * _ERRORS_PER_RUN // size + 1)
        name = f"Category of {size:,} values"
        yield Figure(
            f"{name}: variance over that of direct or unary encoding, whichever is better",
            unbiased / textbook_variance(size + _RESERVED, _EPSILON) * _DEVICES,
            at_most=1.05,
        )
        yield Figure(
            f"{name}: squared error of the projection onto the simplex over ours",
            projected / best,
            f"{_DEVICES:,} devices at epsilon {_EPSILON}, Zipf exponent {_SKEW}",
            at_least=1,
        )


def textbook_variance(size: int, epsilon: float) -> float:
    """Summed over the domain, for one report (Wang, Blocki, Li and Jha 2017)."""
    ratio = math.exp(epsilon)
    direct = ratio / (ratio + size - 1), 1 / (ratio + size - 1)
    unary = 0.5, 1 / (ratio + 1)
    return min(
        (kept * (1 - kept) + (size - 1) * other * (1 - other)) / (kept - other) ** 2
        for kept, other in (direct, unary)
    )


def project_onto_simplex(point: Floats) -> Floats:
    """The nearest shares that are not negative and add up to 1."""
    descending = np.sort(point)[::-1]
    cuts = (np.cumsum(descending) - 1) / np.arange(1, len(point) + 1)
    projected: Floats = (point - cuts[descending > cuts].max()).clip(min=0)
    return projected


def _squared_errors(size: int, runs: int) -> list[float]:
    """Of the unbiased shares, of their projection, and of the shares that we give."""
    rng, values = np.random.default_rng(0), made_up_texts(size)
    metric = define_metric("m", kind="category", values=values, epsilon=_EPSILON)
    simulator = simulator_for(metric, values)
    weights = np.arange(1, size + 1) ** -_SKEW
    errors = []
    for _ in range(runs):
        counts = rng.multinomial(_DEVICES, weights / weights.sum())
        table, shares = (
            decode(draw_tally(simulator, counts, rng)).to_arrow(),
            simulator.truth(counts),
        )
        truth = np.array([shares.get(value, 0) for value in table["value"].to_pylist()])
        unbiased = table["unbiased_share"].to_numpy()
        estimates = (unbiased, project_onto_simplex(unbiased), table["share"].to_numpy())
        errors.append([np.sum((estimate - truth) ** 2) for estimate in estimates])
    return [float(mean) for mean in np.mean(errors, axis=0)]
