"""The central epsilon of shuffled reports. Derived in docs/explanation/proofs.md.

This is the numerical bound of Feldman, McMillan and Talwar, "Hiding Among the Clones" (2021).
"""

import math
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, Context
from functools import lru_cache
from typing import NamedTuple

from hushtally.shared.arithmetic import exact
from hushtally.shared.loss_distribution import LossDistribution, compose_all, discretize

# A number of clones is rounded down by at most this ratio. Fewer clones hide less.
_CLONES_RATIO = 1.01
_MOST_CLONES = 10**8
_SHARE_OF_DELTA_OFF_GRID = 1e-5
# Far more than floating point can take from the sum of the masses.
_SHARE_OF_DELTA_FOR_ROUNDING = 1e-5
_STATED = Context(prec=4, rounding=ROUND_CEILING)


class Shuffle(NamedTuple):
    """One report at a local epsilon, in a batch of at least `crowd` honest ones."""

    local_epsilon: float
    crowd: int


def central_epsilon(reports: Mapping[Shuffle, int], delta: float) -> float:
    """The bound on a device that takes part in each shuffle so many times, rounded up."""
    return _central_epsilon(tuple(sorted(each for each in reports.items() if each[1])), delta)


@lru_cache(maxsize=512)
def _central_epsilon(counts: tuple[tuple[Shuffle, int], ...], delta: float) -> float:
    local = float(sum(exact(shuffle.local_epsilon) * count for shuffle, count in counts))
    if not counts or not delta:
        return local
    # A power of ten, so that a search over similar files finds its distributions in the cache.
    tolerance = delta * _SHARE_OF_DELTA_OFF_GRID / 10 ** len(str(sum(count for _, count in counts)))
    total = compose_all(_repeated(*each, tolerance) for each in counts)
    epsilon = total.epsilon(delta * (1 - _SHARE_OF_DELTA_FOR_ROUNDING))
    return min(local, float(_STATED.create_decimal(epsilon)))


@lru_cache(maxsize=512)
def _repeated(shuffle: Shuffle, times: int, tolerance: float) -> LossDistribution:
    return _one_shuffle(shuffle, tolerance).repeated(times)


@lru_cache(maxsize=512)
def _one_shuffle(shuffle: Shuffle, tolerance: float) -> LossDistribution:
    """The observer sees how many of the report and its clones are of each of two types."""
    ratio = math.exp(shuffle.local_epsilon)
    others = min(shuffle.crowd - 1, math.floor(_MOST_CLONES * ratio))
    clones, left_out = _binomial(others, 1 / ratio, tolerance)
    groups = list(_rounded_down(clones))
    points = []
    for count, weight in groups:
        size = count + 1
        splits, beyond = _binomial(size, 0.5, tolerance / len(groups) / weight)
        # A split is at most twice as likely as under a fair coin.
        left_out += 2 * weight * beyond
        for first, probability in splits:
            likelihood, other = ratio * first + size - first, first + ratio * (size - first)
            mass = weight * probability * 2 * likelihood / ((ratio + 1) * size)
            points.append((math.log(likelihood / other), mass))
    return discretize(points, left_out, tolerance)


def _rounded_down(counts: list[tuple[int, float]]) -> Iterator[tuple[int, float]]:
    least, total = counts[0][0], 0.0
    for count, probability in counts:
        if count > least * _CLONES_RATIO:
            yield least, total
            least, total = count, 0.0
        total += probability
    yield least, total


def _binomial(trials: int, rate: float, tolerance: float) -> tuple[list[tuple[int, float]], float]:
    """Upper bounds on the probabilities of the likely counts, in order, and on all the rest."""
    mode = min(trials, math.floor((trials + 1) * rate))
    weights, total, beyond = [(mode, 1.0)], 1.0, 0.0
    for step, end, odds in ((1, trials, rate / (1 - rate)), (-1, 0, (1 - rate) / rate)):
        count, weight = mode, 1.0
        while count != end:
            remaining = abs(end - count)
            ratio = odds * remaining / (trials - remaining + 1)
            # The ratios only fall from here, so a geometric series bounds the tail.
            if ratio < 1 and (tail := weight * ratio / (1 - ratio)) < tolerance * total:
                beyond += tail
                break
            count, weight = count + step, weight * ratio
            weights.append((count, weight))
            total += weight
    return [(count, weight / total) for count, weight in sorted(weights)], beyond / total
