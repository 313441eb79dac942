"""Exact distributions of reports, and their privacy loss."""

import math
from decimal import Context, Decimal
from fractions import Fraction

from hypothesis import strategies as st

from hushtally.shared.arithmetic import CERTAIN

epsilons = st.integers(1, 20_000).map(lambda thousandths: thousandths / 1000)


def loss(odds):
    """To far more digits than the product uses."""
    context = Context(prec=120)
    return context.ln(context.divide(odds.numerator, odds.denominator))


def stated(epsilon):
    return Decimal(repr(epsilon))


def through(distribution, stage, length):
    """The exact distribution of a bit vector after one stage, output by output."""

    def probability(before, after):
        flips = [Fraction(stage[before >> i & 1], CERTAIN) for i in range(length)]
        return math.prod(f if (before ^ after) >> i & 1 else 1 - f for i, f in enumerate(flips))

    return {
        after: sum(weight * probability(before, after) for before, weight in distribution.items())
        for after in range(1 << length)
    }


def worst_odds(distributions):
    return max(
        max(each[output] for each in distributions) / min(each[output] for each in distributions)
        for output in distributions[0]
    )
