"""How far dishonest reports can move an estimate. docs/explanation/results.md derives it.

An unbiased estimate is the average of the reports' scores, so dishonest reports pull it toward the
most extreme score that a report can have.
"""

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.mechanisms.common.rates import Rates

DISHONEST = 0.01


def share_shift(unbiased: Floats, lowest: float, highest: float, used: float = 1.0) -> float:
    """Only the fraction `used` of honest reports is scored, but every dishonest one can be."""
    weight = DISHONEST / (DISHONEST + (1 - DISHONEST) * used)
    return min(weight * float(max(highest - unbiased.min(), unbiased.max() - lowest)), 1.0)


def listed_shift(unbiased: Floats, rates: Rates, used: float = 1.0) -> float:
    return share_shift(
        unbiased, -rates.if_clear / rates.gap, (1 - rates.if_clear) / rates.gap, used
    )


def hashed_shift(unbiased: Floats, gap: float, used: float = 1.0) -> float:
    """A report's score is the mean of the value's bits, less that of the others, over the gap."""
    return share_shift(unbiased, -1 / gap, 1 / gap, used)


def mean_shift(means: Ratios, numerators: Floats, denominators: Floats, radius: float) -> float:
    """Dishonest reports may mix these extreme scores. A ratio is extreme at one of them."""
    below = (1 - DISHONEST) * means.denominator + DISHONEST * denominators
    if min(below.min(), means.denominator) <= 0:
        return radius * (1 + float(np.abs(means.values).max()))
    moved = ((1 - DISHONEST) * means.numerators[:, None] + DISHONEST * numerators) / below
    return radius * float(np.abs(moved.clip(-1, 1) - means.values[:, None]).max())
