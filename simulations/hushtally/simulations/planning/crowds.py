"""Crowds that can fill, and local epsilons that keep a yearly central epsilon."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hushtally.shared.guarantee import MIN_EPSILON
from hushtally.shared.metric import Metric
from hushtally.shared.sealing import MAX_CROWD, MIN_CROWD
from hushtally.shared.shuffling import Shuffle
from hushtally.simulations.planning.allocation import Tradeoff
from hushtally.simulations.planning.rounding import round_down

CROWD_SHARE = 0.5
"""Of a group's active devices. Some never come back to send, and their number can fall."""
PATTERN_VALUES = 10
"""How many values a segment with a pattern is taken to have."""

# The rarest value of a segment is taken to hold this much of an even share.
_RAREST_OF_EVEN = 1 / 3
_SMALL_CROWD = 1000
_NEAR_ENOUGH = 0.98
_MOST_TRIES = 12
_PRICES = (1e-20, 1e20)
_BISECTIONS = 24
# Few distinct epsilons keep the accounting quick, on devices too.
_EPSILONS = np.array(
    [digits / 10**places for places in (4, 3, 2) for digits in range(10, 100)]
    + [twentieths / 20 for twentieths in range(20, 401)]
)

Shuffles = dict[str, Shuffle]


def smallest_group(metric: Metric, given: float | None) -> float:
    """The share of devices in the metric's rarest combination of segment values."""
    sizes = [len(segment.values) or PATTERN_VALUES for segment in metric.segments]
    if given and sizes:
        return given
    return math.prod(_RAREST_OF_EVEN / size for size in sizes if size > 1)


def fillable_crowd(reports: float) -> int:
    return int(min(MAX_CROWD, max(MIN_CROWD, round_down(reports * CROWD_SHARE, 2))))


def choose_shuffles(
    tradeoffs: Sequence[Tradeoff],
    crowds: dict[str, int],
    budget: float,
    central_of: Callable[[Shuffles], float],
) -> Shuffles | None:
    """The most accurate that `central_of` puts within the budget. None if there are none."""
    grids = {each: _EPSILONS[each.highest_epsilon > _EPSILONS] for each in tradeoffs}
    grids = {each: np.append(grid, each.highest_epsilon) for each, grid in grids.items()}
    losses = {each: each.weight * np.log(each.curve.at(grid)) for each, grid in grids.items()}
    # About the variance of the privacy loss, which adds up. Only the search relies on it.
    costs = {
        each: 4
        * each.charges
        * np.tanh(grid / 2) ** 2
        / (np.exp(-grid) * (crowds[each.name] - 1) + 1)
        for each, grid in grids.items()
    }

    def within_deviation(deviation: float) -> Shuffles:
        low, high = _PRICES
        for _ in range(_BISECTIONS):
            price = math.sqrt(low * high)
            spend = sum(costs[t][np.argmin(losses[t] + price * costs[t])] for t in tradeoffs)
            low, high = (low, price) if spend <= deviation**2 else (price, high)
        picks = {t: grids[t][np.argmin(losses[t] + high * costs[t])] for t in tradeoffs}
        return {t.name: Shuffle(float(picks[t]), crowds[t.name]) for t in tradeoffs}

    def with_smaller_crowds(ratio: float) -> Shuffles:
        def smaller(crowd: int) -> int:
            return max(min(crowd, _SMALL_CROWD), int(round_down(crowd / ratio**2, 2)))

        return {t.name: Shuffle(t.highest_epsilon, smaller(crowds[t.name])) for t in tradeoffs}

    if central_of(with_smaller_crowds(1)) <= budget:
        # Every epsilon is at its cap. Smaller crowds then cost no accuracy, and fill sooner.
        return _largest(with_smaller_crowds, 1, budget, central_of)
    least = {each.name: Shuffle(MIN_EPSILON, crowds[each.name]) for each in tradeoffs}
    if central_of(least) > budget:
        return None
    return _largest(within_deviation, budget / 5, budget, central_of) or least


def _largest(
    shuffles_at: Callable[[float], Shuffles],
    size: float,
    budget: float,
    central_of: Callable[[Shuffles], float],
) -> Shuffles | None:
    """At about the largest size that fits. The central epsilon is near proportional to it."""
    best, low, high = None, 0.0, math.inf
    centrals: dict[tuple[Shuffle, ...], float] = {}
    for _ in range(_MOST_TRIES):
        shuffles = shuffles_at(size)
        key = tuple(shuffles.values())
        central = centrals[key] = centrals.get(key) or central_of(shuffles)
        if central <= budget:
            best, low = shuffles, size
        else:
            high = size
        if _NEAR_ENOUGH * budget <= central <= budget or low > _NEAR_ENOUGH * high:
            break
        size *= (1 + _NEAR_ENOUGH) / 2 * budget / max(central, budget / 100)
        if not low < size < high:
            size = math.sqrt(low * high)
    return best
