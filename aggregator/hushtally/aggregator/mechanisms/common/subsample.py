"""Shares of all devices, from a question that only some of the cohorts answer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtally.aggregator.inference.shares import ERRORS_TO_TAIL, Shares
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bloom import filters_in, regress_counts
from hushtally.aggregator.model.tally import Tally, repeats
from hushtally.shared.mechanisms.common.bit_vector import BitVector


def regress_cohorts(
    tally: Tally,
    mechanism: BitVector,
    cohorts: Sequence[int],
    values: Sequence[str],
    question: DecodeOptions,
) -> Shares:
    """These cohorts hold Bloom filters of the values. Errors allow for their being a sample."""
    reports, ones = tally.cohort_reports[list(cohorts)], tally.sums[list(cohorts)]
    sampled = int(reports.sum())
    if not sampled:
        return _unknown_shares(len(values))
    filters = filters_in(cohorts, values, mechanism.bits, mechanism.hashes)
    shares = regress_counts(reports, ones, mechanism.noise, filters, question, repeats(tally))
    share = shares.share
    sampling = np.sqrt(share * (1 - share) * repeats(tally) * (1 / sampled - 1 / tally.reports))
    reach = ERRORS_TO_TAIL * sampling
    return replace(
        shares,
        std_error=np.hypot(shares.std_error, sampling),
        low=np.maximum(share - np.hypot(share - shares.low, reach), 0),
        high=np.minimum(share + np.hypot(shares.high - share, reach), 1),
    )


def _unknown_shares(count: int) -> Shares:
    """A small segment may have nobody in these cohorts, and must not stop the others' results."""
    return Shares(
        share=np.zeros(count),
        unbiased_share=np.zeros(count),
        std_error=np.ones(count),
        low=np.zeros(count),
        high=np.ones(count),
        detected=np.zeros(count, np.bool_),
        ambiguous=np.zeros(count, np.bool_),
        detection_floor=1.0,
        unexplained=1.0,
        unexplained_error=1.0,
        warnings=("Too few reports to say anything: a share may be anywhere from 0 to 100%.",),
    )
