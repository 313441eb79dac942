"""Basic and advanced composition, which know each step only by its epsilon and delta."""

import math
from collections.abc import Sequence

import numpy as np

from hushtally.aggregator.central.accounting.steps import Steps, mechanism_of


def basic_epsilon(plan: Sequence[Steps], delta: float) -> float:
    return math.fsum(count * each for count, each in _epsilons(plan, delta))


def advanced_epsilon(plan: Sequence[Steps], delta: float) -> float:
    """Kairouz, Oh and Viswanath (2015). Gaussian steps share half of delta."""
    slack = delta if all(mechanism_of(steps).pure for steps in plan) else delta / 2
    epsilons = _epsilons(plan, delta - slack)
    drift = sum(count * each * math.tanh(each / 2) for count, each in epsilons)
    squares = sum(count * each**2 for count, each in epsilons)
    return drift + math.sqrt(-2 * math.log(slack) * squares)


def _epsilons(plan: Sequence[Steps], delta: float) -> list[tuple[int, float]]:
    """The count and one step's epsilon of each `Steps`. Delta is split among steps that need it."""
    approximate_steps = max(1, sum(steps.count for steps in plan if not mechanism_of(steps).pure))
    epsilons = []
    for steps in plan:
        rate = steps.sampling_rate
        epsilon = mechanism_of(steps).epsilon(delta / approximate_steps / rate)
        if rate < 1:
            epsilon = float(np.logaddexp(math.log1p(-rate), math.log(rate) + epsilon))
        epsilons.append((steps.count, epsilon))
    return epsilons
