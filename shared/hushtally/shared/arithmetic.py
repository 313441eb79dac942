"""Privacy arithmetic that is exact, the same on every platform, and rounds toward privacy."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

# A probability is an integer threshold: the event happens when a uniform 32-bit word is below it.
CERTAIN = 1 << 32

_DIGITS = 50
_STATED_PLACES = 10**6


def exact(number: float) -> Fraction:
    """The decimal that a person wrote, so that three times 0.1 is 0.3."""
    return Fraction(Decimal(repr(number)))


def exp_below(exponent: Fraction) -> Fraction:
    """A fraction just below e to this power."""
    context = Context(prec=_DIGITS, rounding=ROUND_FLOOR)
    # Decimal's exp rounds to nearest whatever the context says, hence one more step down.
    power = context.exp(context.divide(exponent.numerator, exponent.denominator))
    return Fraction(context.next_minus(power))


def log_above(ratio: Fraction, times: int = 1) -> float:
    """`times` the natural logarithm, rounded up to six places."""
    context = Context(prec=_DIGITS, rounding=ROUND_CEILING)
    logarithm = context.next_plus(context.ln(context.divide(ratio.numerator, ratio.denominator)))
    return math.ceil(Fraction(logarithm) * times * _STATED_PLACES) / _STATED_PLACES


def threshold_above(probability: Fraction) -> int:
    return math.ceil(probability * CERTAIN)


def threshold_below(probability: Fraction) -> int:
    return math.floor(probability * CERTAIN)


def probability_of(threshold: int) -> Fraction:
    return Fraction(threshold, CERTAIN)
