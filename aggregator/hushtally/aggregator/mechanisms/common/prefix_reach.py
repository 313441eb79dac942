"""How rare a value discovery's search can follow. The estimator and the planner both say it."""

import math

from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.shared.mechanisms.prefixes import BYTE_VALUES, ROWS_PER_LEVEL, Prefixes

FAINT_SCORE = 3.0
"""The share worth following, in standard errors: below it, noise offers as many extensions."""


def search_floor(mechanism: Prefixes, reports: int, repeats: float) -> float:
    """About the least share at which a long value is found. Short ones are found below it."""
    if_absent, slope = bit_rates(mechanism.noise, repeats).share_variance(reports)
    # A level is a sample of the devices. With little noise, that is most of its error.
    growth = slope + repeats / reports
    levels = mechanism.cohorts / ROWS_PER_LEVEL
    # A level measures a share s with the variance fixed + rising * s. At the worst, all other
    # values are just as rare, and fill its cells.
    fixed = levels * (if_absent + growth / BYTE_VALUES)
    rising = levels * growth + 1 / (ROWS_PER_LEVEL * BYTE_VALUES)
    correction = FAINT_SCORE**2 * rising / 2
    return correction + math.sqrt(correction**2 + FAINT_SCORE**2 * fixed)
