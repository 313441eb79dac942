"""Makes noisy counts consistent. It sees only those and the invariants, so it costs no privacy."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.central.census.apportion import (
    among_groups,
    apportion,
    apportion_both_ways,
)
from hushtally.aggregator.central.census.hierarchy import Level, roll_up
from hushtally.aggregator.central.randomness import random_words
from hushtally.aggregator.io.progress import progress_bar

# Noisy counts tie often, and without this the first places in a file would win every tie.
_JITTER = 1e-3
# Noise this slight is nearly always zero, and its weight in the fit must stay finite.
_MIN_VARIANCE = 1e-3
# Within what NumPy's Poisson sampler can draw.
_MAX_SIMULATED_VARIANCE = 1e18
_SIMULATIONS = 5


class Estimate(NamedTuple):
    counts: Floats
    """A row for each place, and a column for each group."""
    variances: Floats
    """One column."""

    @classmethod
    def of(cls, noisy_counts: Integers, variance: float) -> Self:
        variances = np.full((len(noisy_counts), 1), max(variance, _MIN_VARIANCE))
        return cls(noisy_counts.astype(np.float64), variances)


def fit(
    levels: Sequence[Level], noisy: Sequence[Estimate], exact_totals: Sequence[Integers]
) -> Integers:
    """The last level's counts. `exact_totals` has the root's, and those of some levels below."""
    pooled = _pool_upward(levels, noisy)
    generator = np.random.default_rng(0)

    def jittered(counts: Floats) -> Floats:
        return counts + generator.uniform(-_JITTER, _JITTER, counts.shape)

    counts, _ = among_groups(jittered(levels[0].add_up(pooled[0].counts)), exact_totals[0])
    for depth, (level, estimate) in enumerate(zip(levels, pooled, strict=True), start=1):
        arguments = (level, jittered(estimate.counts), estimate.variances, counts)
        if depth < len(exact_totals):
            counts = apportion_both_ways(*arguments, exact_totals[depth])
        else:
            counts, _ = apportion(*arguments)
    return counts


def typical_errors(
    levels: Sequence[Level],
    fitted: Integers,
    variances: Sequence[float],
    exact_depth: int,
    progress: bool,
) -> list[float]:
    """The root mean square error of a count, to two digits, at the root and at each level.

    The release is simulated with the published counts in place of the true ones, which it never
    sees. A difference of two Poisson draws stands in for integer noise of the same variance.
    """
    generator = np.random.default_rng(random_words(1))
    tables = roll_up(levels, fitted)
    exact_totals = [counts.sum(axis=1) for counts in tables[: exact_depth + 1]]

    def with_noise(counts: Integers, variance: float) -> Estimate:
        up, down = generator.poisson(min(variance, _MAX_SIMULATED_VARIANCE) / 2, (2, *counts.shape))
        return Estimate.of(counts + up - down, variance)

    squares = []
    with progress_bar("Estimating errors", _SIMULATIONS, "simulations", show=progress) as bar:
        for _ in range(_SIMULATIONS):
            noisy = list(map(with_noise, tables[1:], variances))
            errors = roll_up(levels, fit(levels, noisy, exact_totals) - fitted)
            squares.append([np.square(level, dtype=np.float64).mean() for level in errors])
            bar.update()
    return [float(f"{error:.2g}") for error in np.sqrt(np.mean(squares, axis=0))]


def _pool_upward(levels: Sequence[Level], noisy: Sequence[Estimate]) -> list[Estimate]:
    """Weighs each place's own noisy count against the sum of its children's (Hay et al. 2010)."""
    pooled = [noisy[-1]]
    for children, own in zip(levels[:0:-1], noisy[-2::-1], strict=True):
        summed = Estimate(*map(children.add_up, pooled[0]))
        weight = summed.variances / (summed.variances + own.variances)
        counts = weight * own.counts + (1 - weight) * summed.counts
        pooled.insert(0, Estimate(counts, weight * own.variances))
    return pooled
