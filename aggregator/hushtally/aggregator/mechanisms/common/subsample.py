"""Shares of all devices, from values that only some of the cohorts report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.shares import Shares, widened
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bloom import filters_in, regress_counts
from hushtally.aggregator.mechanisms.common.influence import hashed_shift
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.aggregator.model.tally import Tally, repeats
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.mechanisms.common.bit_vector import BitVector

_NO_REPORTS = ResultWarning(
    WarningCode.FEW_REPORTS,
    "Too few reports to say anything: a share may be anywhere from 0 to 100%.",
)


def regress_cohorts(
    tally: Tally,
    mechanism: BitVector,
    cohorts: Sequence[int],
    values: Sequence[str],
    options: DecodeOptions,
) -> Shares:
    """These cohorts hold Bloom filters of the values. Errors allow for their being a sample."""
    reports, ones = tally.cohort_reports[list(cohorts)], tally.sums[list(cohorts)]
    sampled = int(reports.sum())
    if not sampled:
        return _unknown_shares(len(values))
    filters = filters_in(cohorts, values, mechanism.bits, mechanism.hashes)
    rates = bit_rates(mechanism.noise, repeats(tally))
    shares = regress_counts(reports, ones, rates, filters, options, repeats(tally))
    scale = repeats(tally) * (1 / sampled - 1 / tally.reports)
    sampling = Covariance.from_moments(shares.share, shares.share) * scale
    low, high = widened(shares.share, shares.low, shares.high, sampling.variances)
    noise, slope = shares.noise + sampling, shares.variance_slope + scale
    return replace(shares, noise=noise, variance_slope=slope, low=low, high=high)


def cohorts_shift(
    tally: Tally, mechanism: BitVector, cohorts: Sequence[int], shares: Shares
) -> float:
    """Dishonest reports can all claim these cohorts."""
    used = tally.cohort_reports[list(cohorts)].sum() / tally.reports
    return hashed_shift(shares.unbiased, bit_rates(mechanism.noise).gap, float(used))


def _unknown_shares(count: int) -> Shares:
    """A small segment may have nobody in these cohorts, and must not stop the others' results."""
    return Shares(
        share=np.zeros(count),
        unbiased=np.zeros(count),
        noise=Covariance.independent(np.ones(count)),
        variance_slope=0.0,
        low=np.zeros(count),
        high=np.ones(count),
        detected=np.zeros(count, np.bool_),
        ambiguous=np.zeros(count, np.bool_),
        detection_floor=1.0,
        unexplained=1.0,
        unexplained_error=1.0,
        warnings=(_NO_REPORTS,),
    )
