"""A number on a grid, plus discrete Laplace noise. Derived in docs/explanation/proofs.md."""

import math
from fractions import Fraction

from hushtally.shared.arithmetic import exact, exp_below, threshold_below
from hushtally.shared.frozen import replace
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.numeric_domains import Numbers

# Frozen with the report format. So fine a grid adds under 1% to the noise's variance.
_STEPS_PER_EPSILON = 4
# In units of the noise's scale: a report passes these once in 10^20 and in 10^10.
_REACH = 48
_PLAUSIBLE_REACH = 24


class Laplace(Mechanism):
    """None counts as `low` in cohort 0 and as `high` in cohort 1."""

    name = "laplace"

    domain: Numbers
    steps: int
    scale: Fraction
    """Of a report's noise, in steps."""
    permanent_scale: Fraction
    """Zero without permanent noise."""
    fresh_keep: int
    """The threshold at which the fresh stage adds nothing."""
    reach: int
    """A report is the noisy level plus this, clamped to lie from 0 to `last`."""

    @property
    def last(self) -> int:
        return self.steps + 2 * self.reach

    def parameters(self) -> dict[str, object]:
        return {
            "bits": self.bits,
            "cohorts": self.cohorts,
            "steps": self.steps,
            "scale": str(self.scale),
            "permanent_scale": str(self.permanent_scale),
            "fresh_keep": self.fresh_keep,
            "reach": self.reach,
        }

    def is_plausible(self, bits: int) -> bool:
        margin = math.ceil(_PLAUSIBLE_REACH * self.scale)
        return -margin <= bits - self.reach <= self.steps + margin


def build(guarantee: Guarantee, domain: Numbers, most_steps: int) -> Laplace:
    epsilon = exact(guarantee.epsilon)
    steps = min(math.ceil(_STEPS_PER_EPSILON * epsilon), most_steps)
    scale, permanent_scale, fresh_keep = steps / epsilon, Fraction(0), 0
    if guarantee.memoize:
        permanent_scale = steps / exact(guarantee.lifetime_epsilon)
        # One less makes up for the last digits of the two variances.
        ratio = noise_variance(permanent_scale) / noise_variance(scale)
        fresh_keep = max(0, threshold_below(ratio) - 1)
    reach = math.ceil(_REACH * scale)
    return Laplace(
        domain=replace(domain, steps=steps),
        guarantee=guarantee,
        bits=(steps + 2 * reach).bit_length(),
        cohorts=2,
        steps=steps,
        scale=scale,
        permanent_scale=permanent_scale,
        fresh_keep=fresh_keep,
        reach=reach,
    )


def noise_variance(scale: Fraction) -> Fraction:
    if not scale:
        return Fraction(0)
    decay = exp_below(-1 / scale)
    return 2 * decay / (1 - decay) ** 2
