"""How a count of reports responds to the devices that hold a value, and how much it varies."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.detection import poisson_step_of
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.shared.arithmetic import probability_of
from hushtally.shared.bit_noise import BitNoise
from hushtally.shared.domain import NONE, OTHER
from hushtally.shared.mechanisms.direct import Direct


class Rates(NamedTuple):
    """For one report: the probability that it adds to the count, and the variance that it adds."""

    if_clear: float
    if_set: float
    variance_if_clear: float
    variance_if_set: float

    @property
    def gap(self) -> float:
        return self.if_set - self.if_clear

    def share_variance(self, reports: int) -> tuple[float, float]:
        """A de-biased share's variance if nobody holds the value, and its growth with the share."""
        scale = reports * self.gap**2
        slope = self.variance_if_set - self.variance_if_clear
        return self.variance_if_clear / scale, slope / scale


def two_stage_rates(
    permanent: tuple[Fraction, Fraction], fresh: tuple[Fraction, Fraction], repeats: float
) -> Rates:
    """Each stage is given as its probability of a 1 from a 0, and of a 1 from a 1.

    A device's reports share their permanent noise, so that part of the variance counts `repeats`
    times.
    """
    passed = fresh[1] - fresh[0]
    rates = [float(fresh[0] + kept * passed) for kept in permanent]
    variances = [
        rate * (1 - rate) + (repeats - 1) * float(kept * (1 - kept) * passed**2)
        for rate, kept in zip(rates, permanent, strict=True)
    ]
    return Rates(*rates, *variances)


def bit_rates(noise: BitNoise, repeats: float = 1) -> Rates:
    permanent, fresh = ((stage.after(Fraction(0)), stage.after(Fraction(1))) for stage in noise)
    return two_stage_rates(permanent, fresh, repeats)


def direct_rates(mechanism: Direct, repeats: float = 1, values: int = 1) -> Rates:
    """The rates of the total count of so many values."""

    def stage(keep: int) -> tuple[Fraction, Fraction]:
        drawn = (1 - probability_of(keep)) * values / mechanism.domain.size
        return drawn, drawn + probability_of(keep)

    return two_stage_rates(stage(mechanism.permanent_keep), stage(mechanism.fresh_keep), repeats)


def with_fixed_total(shares: Shares) -> Shares:
    """Every report names one value, so the unbiased shares add up to exactly 1."""
    return replace(shares, noise=Covariance.with_fixed_total(shares.noise.variances))


def listed_shares(
    counts: Integers, reports: int, rates: Rates, alpha: float, labels: Sequence[str] = ()
) -> Shares:
    """Shares from one count for each value of a domain that covers every report."""
    return shrink(
        (counts / reports - rates.if_clear) / rates.gap,
        *rates.share_variance(reports),
        complete=True,
        alpha=alpha,
        poisson_step=poisson_step_of(rates.if_clear, rates.variance_if_clear, reports * rates.gap),
        often_empty=[place for place, label in enumerate(labels) if label in (NONE, OTHER)],
    )
