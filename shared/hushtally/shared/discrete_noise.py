"""Exact samplers of integer noise, after Canonne, Kamath and Steinke (2020).

No step uses floating point, so the draws have exactly the stated distribution. The time that a
draw takes does depend on its size. Permanent noise is redrawn from a keyed `below`, so the order
and the arguments of the calls to `below` are frozen.
"""

import math
import os
from collections.abc import Callable
from fractions import Fraction

Below = Callable[[int], int]
"""Draws a uniform integer from 0 up to, but not including, its argument."""


def system(bound: int) -> int:
    """A `Below` on the operating system's generator. It keeps no state, so a fork is safe."""
    # The spare byte makes a second try rare.
    size = bound.bit_length() // 8 + 2
    span = 1 << 8 * size
    fair = span - span % bound
    while True:
        draw = int.from_bytes(os.urandom(size))
        if draw < fair:
            return draw % bound


def bernoulli_exp(rate: Fraction, below: Below = system) -> bool:
    """True with probability exp(-rate)."""
    if rate < 0:
        raise ValueError("the rate must not be negative")
    return _bernoulli_exp(rate.numerator, rate.denominator, below)


def discrete_laplace(scale: Fraction, below: Below = system) -> int:
    """An integer x, with probability proportional to exp(-|x| / scale)."""
    if scale <= 0:
        raise ValueError("the scale must be above 0")
    return _laplace(scale.numerator, scale.denominator, below)


def discrete_gaussian(variance: Fraction, below: Below = system) -> int:
    """An integer x, with probability proportional to exp(-x^2 / (2 variance))."""
    numerator, denominator = variance.numerator, variance.denominator
    if numerator <= 0:
        raise ValueError("the variance must be above 0")
    scale = math.isqrt(numerator // denominator) + 1
    # A Laplace proposal is kept with probability exp(-(|x| - variance / scale)^2 / (2 variance)).
    divisor = 2 * numerator * denominator * scale * scale
    while True:
        proposal = _laplace(scale, 1, below)
        gap = abs(proposal) * denominator * scale - numerator
        if _bernoulli_exp(gap * gap, divisor, below):
            return proposal


def _laplace(numerator: int, denominator: int, below: Below) -> int:
    while True:
        remainder = below(numerator) if numerator > 1 else 0
        if not _bernoulli_exp_small(remainder, numerator, below):
            continue
        wholes = 0
        while _bernoulli_exp_small(1, 1, below):
            wholes += 1
        magnitude = (remainder + wholes * numerator) // denominator
        if not below(2):
            return magnitude
        # Minus zero is thrown away, or zero would be twice as likely as it should be.
        if magnitude:
            return -magnitude


def _bernoulli_exp(numerator: int, denominator: int, below: Below) -> bool:
    """True with probability exp(-numerator / denominator), taken one whole unit at a time."""
    while numerator > denominator:
        if not _bernoulli_exp_small(1, 1, below):
            return False
        numerator -= denominator
    return _bernoulli_exp_small(numerator, denominator, below)


def _bernoulli_exp_small(numerator: int, denominator: int, below: Below) -> bool:
    """The same for a rate up to 1.

    Trial k passes with probability rate / k. The result is whether the first to fail is odd.
    """
    if numerator == 0:
        return True
    trial = 2 if numerator == denominator else 1
    while below(denominator * trial) < numerator:
        trial += 1
    return trial % 2 == 1
