"""Decoding counts that Google's RAPPOR clients made."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import md5

import numpy as np

from hushtally.aggregator.analysis.google_files import Counts, Params
from hushtally.aggregator.arrays import Filters
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bloom import empty_filters, regress_counts
from hushtally.aggregator.mechanisms.common.rates import bit_rates
from hushtally.aggregator.model.estimates import Estimates, share_estimates
from hushtally.shared.bit_noise import guarantee_of
from hushtally.shared.errors import InputError


def md5_filters(params: Params, values: Sequence[str], progress: bool = False) -> Filters:
    """Bit i is byte i of the MD5 of the cohort and the value, which is not normalised."""
    filters = empty_filters(params.bits, params.hashes, params.cohorts, len(values))
    encoded = [value.encode() for value in values]
    with progress_bar("Hashing", params.cohorts, "cohorts", show=progress) as bar:
        for cohort in range(params.cohorts):
            prefix = cohort.to_bytes(4, "big")
            hashed = [md5(prefix + value, usedforsecurity=False).digest() for value in encoded]
            digests = np.frombuffer(b"".join(hashed), np.uint8).reshape(len(values), -1)
            filters[cohort] = digests[:, : params.hashes].T.astype(np.uint16) % params.bits
            bar.update()
    return filters


def decode_google(
    params: Params, counts: Counts, question: DecodeOptions, filters: Filters | None = None
) -> Estimates:
    """`filters` come from a map file. Without them, the candidates are hashed."""
    reports = int(counts.cohort_reports.sum())
    if not reports:
        raise InputError("The counts hold no reports.")
    if params.bits == 1:
        estimates = _decode_boolean(params, counts, question.alpha)
    else:
        if filters is None:
            filters = md5_filters(params, question.candidates, question.progress)
        shares = regress_counts(*counts, params.noise, filters, question)
        estimates = share_estimates(question.candidates, shares, reports)
    epsilon, lifetime_epsilon, _ = guarantee_of(params.noise, params.hashes)
    return replace(estimates, epsilon=epsilon, lifetime_epsilon=lifetime_epsilon)


def _decode_boolean(params: Params, counts: Counts, alpha: float) -> Estimates:
    reports = int(counts.cohort_reports.sum())
    rates = bit_rates(params.noise)
    true = (counts.ones.sum() / reports - rates.if_clear) / rates.gap
    if_absent, slope = rates.share_variance(reports)
    variance = max(if_absent + slope * min(max(true, 0), 1), reports**-2.0)
    shares = shrink(np.array([true, 1 - true]), variance, 0.0, complete=True, alpha=alpha)
    return share_estimates(("TRUE", "FALSE"), shares, reports)
