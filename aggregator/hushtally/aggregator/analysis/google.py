"""Decoding counts that Google's RAPPOR clients made."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import md5

import numpy as np

from hushtally.aggregator.analysis.diagnostics import failures, suspect_warnings
from hushtally.aggregator.analysis.google_files import MD5_BYTES, Counts, Params
from hushtally.aggregator.arrays import Filters, Floats
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.io.progress import progress_bar
from hushtally.aggregator.mechanisms import DecodeOptions
from hushtally.aggregator.mechanisms.common.bloom import empty_filters, regress_counts
from hushtally.aggregator.mechanisms.common.candidate_check import with_mismatch_warning
from hushtally.aggregator.mechanisms.common.honest_counts import (
    TwoStages,
    counts_in_range,
    even_cohorts,
    held_bits,
    total_bits,
)
from hushtally.aggregator.mechanisms.common.influence import hashed_shift, listed_shift
from hushtally.aggregator.mechanisms.common.rates import bit_rates, with_fixed_total
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import ShareFit
from hushtally.aggregator.model.tally import SampleSize
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.bit_noise import guarantee_of
from hushtally.shared.errors import InputError

_BYTE_VALUES = 256
# A difference in chi-square: the likelihoods are then about 20,000 to 1.
_DECISIVE = 20
_MAP_ERRORS = 5
# The files do not say how often a device reported. The checks allow for a month of daily reports.
_MOST_REPEATS = 31
# Google's Python client rounds f to 7 bits, which moves a permanent rate by up to this.
_ROUNDED_F = 1 / 256
_BOOLEAN: tuple[str, ...] = ("TRUE", "FALSE")

_UNDECIDED = (
    "Above 256 bits, Google's Python and C++ clients hash values differently, and these counts do "
    "not show which made them. The shares assume {}. Give --rappor-map to settle it."
)
_NARROW_MAP = ResultWarning(
    WarningCode.RAPPOR_HASHING,
    "The map uses only the first 256 bits of each cohort, as Google's Python client does, but "
    "devices set the others too, as its C++ client does. The shares are then wrong: give "
    "--candidates in place of the map.",
)


def md5_filters(
    params: Params, values: Sequence[str], progress: bool = False, width: int = 1
) -> Filters:
    """Each position is the next `width` bytes of the MD5 of the cohort and the value.

    The value is not normalised. Google's Python client takes one byte. Its C++ client takes as
    many as can address every bit, little-endian.
    """
    filters = empty_filters(params.bits, params.hashes, params.cohorts, len(values))
    encoded = [value.encode() for value in values]
    with progress_bar("Hashing", params.cohorts, "cohorts", show=progress) as bar:
        for cohort in range(params.cohorts):
            prefix = cohort.to_bytes(4, "big")
            hashed = [md5(prefix + value, usedforsecurity=False).digest() for value in encoded]
            digests = np.frombuffer(b"".join(hashed), np.uint8).reshape(len(values), -1)
            words = digests[:, : params.hashes * width].reshape(len(values), -1, width)
            filters[cohort] = (words @ _BYTE_VALUES ** np.arange(width)).T % params.bits
            bar.update()
    return filters


def decode_google(
    params: Params, counts: Counts, options: DecodeOptions, filters: Filters | None = None
) -> Estimates:
    """`filters` come from a map file. Without them, the candidates are hashed."""
    reports = int(counts.cohort_reports.sum())
    if not reports:
        raise InputError("The counts hold no reports.")
    rates = bit_rates(params.noise)
    if params.bits == 1:
        labels, shares = _BOOLEAN, _boolean_shares(params, counts, options.alpha)
        shift = listed_shift(shares.unbiased[:1], rates)
    else:
        if filters is None:
            shares = _regress_hashed(params, counts, options)
        else:
            shares = regress_counts(*counts, rates, filters, options)
            if filters.max() < _BYTE_VALUES < params.bits and _sets_high_bits(params, counts):
                shares = replace(shares, warnings=(*shares.warnings, _NARROW_MAP))
        labels, shares = options.candidates, with_mismatch_warning(options.candidates, shares)
        shift = hashed_shift(shares.unbiased, rates.gap)
    fit = ShareFit.of(labels, shares, SampleSize(reports, reports), complete=params.bits == 1)
    warnings = (*_suspect_warnings(params, counts), *fit.warnings)
    fit = replace(fit, warnings=warnings, dishonest_shift=shift)
    epsilon, lifetime_epsilon, _ = guarantee_of(params.noise, params.hashes)
    return Estimates(fit=fit, epsilon=epsilon, lifetime_epsilon=lifetime_epsilon)


def _suspect_warnings(params: Params, counts: Counts) -> list[ResultWarning]:
    exact = TwoStages.of_bits(params.noise)
    unheld, held = exact.permanent
    slack = _ROUNDED_F if unheld else 0
    lowest, highest = (
        exact._replace(permanent=(max(unheld + step, 0), min(held + step, 1)))
        for step in (-slack, slack)
    )
    bits = held_bits(params.hashes, min(params.bits, _BYTE_VALUES), params.cohorts)
    periods = _MOST_REPEATS if unheld else 1
    outcomes = []
    # Counts that are too low are tested against the lowest rates, and too high against the highest.
    for side, stages in enumerate((lowest, highest)):
        outcomes.append(
            [*total_bits(*counts, stages, bits if params.bits > 1 else (0, 1), periods)][side]
        )
        outcomes.append([*counts_in_range(*counts, stages, periods)][side])
    # A boolean has no use for cohorts, so clients need not spread over them.
    if params.bits > 1:
        outcomes.append(even_cohorts(counts.cohort_reports, _MOST_REPEATS))
    return suspect_warnings(failures(outcomes))


def _regress_hashed(params: Params, counts: Counts, options: DecodeOptions) -> Shares:
    """The files do not say which client hashed the values, so the one that fits best is taken."""
    width = ((params.bits - 1).bit_length() + 7) // 8
    clients = {1: "Python"}
    if width > 1 and width * params.hashes <= MD5_BYTES:  # Or the C++ client refuses to encode.
        clients[width] = "C++"
    fits = []
    for width, client in clients.items():
        filters = md5_filters(params, options.candidates, options.progress, width)
        shares = regress_counts(*counts, bit_rates(params.noise), filters, options)
        if len(clients) == 1:
            return shares
        reach = min(params.bits, _BYTE_VALUES**width)
        fits.append((_misfit(params, counts, filters, shares, reach), client, shares))
        del filters  # Two at once would double the peak memory.
    (least, client, shares), (most, *_) = sorted(fits, key=lambda fit: fit[0])
    if most - least < _DECISIVE:
        warning = ResultWarning(WarningCode.RAPPOR_HASHING, _UNDECIDED.format(client))
        return replace(shares, warnings=(*shares.warnings, warning))
    return shares


def _misfit(params: Params, counts: Counts, filters: Filters, shares: Shares, reach: int) -> float:
    """Chi-square, with a penalty for each detection, since enough candidates can fit anything."""
    detected = np.flatnonzero(shares.detected)
    set_rates = np.zeros(counts.ones.shape)
    # All other values fall evenly on the bits that this hashing can reach.
    set_rates[:, :reach] = (1 - shares.share[detected].sum()) * params.hashes / reach
    for index in detected:
        set_rates[np.arange(params.cohorts)[:, None], filters[:, :, index]] += shares.share[index]
    penalty = 2 * len(detected) * np.log(len(shares.share))
    return float(np.sum(_residuals(params, counts, set_rates) ** 2) + penalty)


def _sets_high_bits(params: Params, counts: Counts) -> bool:
    residuals = _residuals(params, counts, 0.0)[:, _BYTE_VALUES:]
    return bool(residuals.sum() > _MAP_ERRORS * np.sqrt(residuals.size))


def _residuals(params: Params, counts: Counts, set_rates: Floats | float) -> Floats:
    """Each bit count's distance from its expectation, in standard deviations."""
    rates, reports = bit_rates(params.noise), counts.cohort_reports[:, None]
    sent = rates.if_clear + rates.gap * np.clip(set_rates, 0, 1)
    deviation = np.sqrt(np.maximum(reports * sent * (1 - sent), 1))
    residuals: Floats = (counts.ones - reports * sent) / deviation
    return residuals


def _boolean_shares(params: Params, counts: Counts, alpha: float) -> Shares:
    reports = int(counts.cohort_reports.sum())
    rates = bit_rates(params.noise)
    true = (counts.ones.sum() / reports - rates.if_clear) / rates.gap
    if_absent, slope = rates.share_variance(reports)
    variance = max(if_absent + slope * min(max(true, 0), 1), reports**-2.0)
    shares = shrink(np.array([true, 1 - true]), variance, 0.0, complete=True, alpha=alpha)
    return with_fixed_total(shares)
