"""The exact privacy curve of Gaussian noise (Balle and Wang 2018), in portable arithmetic."""

from bisect import bisect_left
from decimal import Context, Decimal, localcontext
from functools import cache

MIN_DELTA = 1e-18
MAX_DELTA = 0.1

# The series below cancels up to 32 digits, and the result must be good to far more than 20.
_DIGITS = 60
_ROOT_TWO_PI = Decimal("2.50662827463100050241576528481104525300698674060993831662992")
# It covers rounding, and the gap between discrete and continuous noise, many times over.
_MARGIN = Decimal("0.999999999")
# The normal tail past this many standard deviations is below MIN_DELTA.
_NEGLIGIBLE_TAIL = 9
# No allowed epsilon and delta let two inputs lie this many standard deviations apart.
_WIDEST_GAP = 6


@cache
def largest_sensitivity(epsilon: float, delta: float, sigma: int) -> int:
    """The greatest whole distance that continuous noise of this deviation hides."""
    with localcontext(Context(prec=_DIGITS)):
        loss, allowed = Decimal(repr(epsilon)), Decimal(repr(delta)) * _MARGIN
        distances = range(1, _WIDEST_GAP * sigma)
        return bisect_left(
            distances, True, key=lambda distance: _delta(loss, Decimal(distance) / sigma) > allowed
        )


def _delta(epsilon: Decimal, gap: Decimal) -> Decimal:
    """For inputs that are `gap` standard deviations apart."""
    near = epsilon / gap - gap / 2
    if near > _NEGLIGIBLE_TAIL:
        return Decimal(0)
    return _upper_tail(near) - epsilon.exp() * _upper_tail(near + gap)


def _upper_tail(point: Decimal) -> Decimal:
    """The probability that a standard normal is above this point."""
    square = point * point
    series, term, odd = Decimal(0), point, 1
    while series + term != series:
        series += term
        odd += 2
        term *= square / odd
    return Decimal("0.5") - series * (-square / 2).exp() / _ROOT_TWO_PI
