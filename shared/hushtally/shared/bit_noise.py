"""Two stages of randomized response on each bit of a vector.

Derived in docs/explanation/proofs.md.
"""

import math
from fractions import Fraction
from typing import NamedTuple

from hushtally.shared.arithmetic import (
    CERTAIN,
    exact,
    exp_below,
    log_above,
    probability_of,
    threshold_above,
)
from hushtally.shared.guarantee import MAX_EPSILON, Guarantee, read_guarantee
from hushtally.shared.settings import Settings

RAPPOR_KEYS = ("f", "p", "q")
_HALF = CERTAIN // 2


class Stage(NamedTuple):
    """The thresholds at which a clear bit rises, and a set bit drops."""

    rise: int
    drop: int

    def after(self, rate: Fraction) -> Fraction:
        """The probability that a bit comes out set, if it goes in set with this probability."""
        return rate * (1 - probability_of(self.drop)) + (1 - rate) * probability_of(self.rise)


NO_NOISE = Stage(0, 0)


class BitNoise(NamedTuple):
    permanent: Stage
    fresh: Stage

    def rate(self, true_bit: int) -> Fraction:
        """The probability that a bit is sent set: RAPPOR's q* for a set bit, p* for a clear one."""
        return self.fresh.after(self.permanent.after(Fraction(true_bit)))

    def parameters(self) -> dict[str, object]:
        return {
            "permanent_rise": self.permanent.rise,
            "permanent_drop": self.permanent.drop,
            "fresh_rise": self.fresh.rise,
            "fresh_drop": self.fresh.drop,
        }


def optimised_noise(guarantee: Guarantee, hashes: int) -> BitNoise:
    """Optimised unary encoding, both end to end and in the permanent stage."""

    def rate_if_clear(epsilon: float) -> Fraction:
        return 1 / (exp_below(exact(epsilon) / hashes) + 1)

    wanted = rate_if_clear(guarantee.epsilon)
    if not guarantee.memoize:
        return BitNoise(NO_NOISE, Stage(threshold_above(wanted), _HALF))
    permanent = Stage(threshold_above(rate_if_clear(guarantee.lifetime_epsilon)), _HALF)
    risen = probability_of(permanent.rise)
    flip = max(0, threshold_above((wanted - risen) / (1 - 2 * risen)))
    return BitNoise(permanent, Stage(flip, flip))


def rappor_noise(f: float, p: float, q: float) -> BitNoise:
    flip = threshold_above(exact(f) / 2)
    fresh = Stage(threshold_above(exact(p)), threshold_above(1 - exact(q)))
    return BitNoise(Stage(flip, flip), fresh)


def guarantee_of(noise: BitNoise, hashes: int) -> Guarantee:
    """The epsilons that this noise gives, rounded up."""

    def epsilon(if_clear: Fraction, if_set: Fraction) -> float:
        if if_clear == 0 or if_set == 1:
            return math.inf
        return log_above(if_set * (1 - if_clear) / (if_clear * (1 - if_set)), hashes)

    permanent = noise.permanent
    return Guarantee(
        epsilon(noise.rate(0), noise.rate(1)),
        epsilon(permanent.after(Fraction(0)), permanent.after(Fraction(1))),
    )


def uses_rappor_keys(settings: Settings) -> bool:
    return any(key in settings for key in RAPPOR_KEYS)


def read_bit_noise(settings: Settings, hashes: int) -> tuple[Guarantee, BitNoise]:
    """The noise that a metric asks for, by its epsilons or by RAPPOR's f, p and q."""
    if not uses_rappor_keys(settings):
        guarantee = read_guarantee(settings)
        return guarantee, optimised_noise(guarantee, hashes)
    settings.forbid(["epsilon", "lifetime_epsilon"], "follows from f, p and q: give one or other.")
    f, p, q = (settings.number(key, 0, 1) for key in RAPPOR_KEYS)
    noise = rappor_noise(f, p, q)
    if sum(noise.permanent) >= CERTAIN:
        raise settings.error("f", "must be below 1, or reports say nothing.")
    if sum(noise.fresh) >= CERTAIN:
        raise settings.error("q", "must be above p.")
    guarantee = guarantee_of(noise, hashes)
    if guarantee.epsilon > MAX_EPSILON:
        raise settings.error("f", f"with this p and q gives an epsilon above {MAX_EPSILON:g}.")
    if settings.flag("memoize", guarantee.memoize) != guarantee.memoize:
        raise settings.error("memoize", "disagrees with f: f = 0 alone means no permanent noise.")
    return guarantee, noise
