"""Shares from one unbiased estimate for each value. Explained in docs/explanation/methods.md."""

from collections.abc import Sequence

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.covariance import Covariance
from hushtally.aggregator.inference.detection import detect
from hushtally.aggregator.inference.mixture import Posterior
from hushtally.aggregator.inference.moments import LEAST_VARIANCE, Bins, Moments
from hushtally.aggregator.inference.prior import Prior
from hushtally.aggregator.inference.prior_search import blend, search
from hushtally.aggregator.inference.shares import CRITICAL_Z, TAIL, Shares
from hushtally.aggregator.inference.total import reconcile, with_unexplained
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.errors import InputError

# The largest estimates are seldom too low, so the whole 5% may lie below their intervals.
_POSTERIOR_TAIL = 0.05
_COARSE_FLOOR = 0.1


def shrink(
    unbiased: Floats,
    variance_if_absent: float | Floats,
    variance_slope: float,
    *,
    complete: bool,
    alpha: float,
    poisson_step: float = 0,
    often_empty: Sequence[int] = (),
) -> Shares:
    """Each estimate's variance is `variance_if_absent + variance_slope * its true share`.

    `complete` says that the values cover every report, so that their shares add up to 1.
    `poisson_step` (see `poisson_step_of`) matters where noise sets only a few of the reports.
    `often_empty` are the places of values that many metrics never use, such as None.
    """
    if len(unbiased) == 0:
        raise InputError("There are no values to estimate.")
    if_absent = np.maximum(np.broadcast_to(variance_if_absent, unbiased.shape), LEAST_VARIANCE)
    variance = np.maximum(if_absent + variance_slope * unbiased.clip(0, 1), LEAST_VARIANCE)
    posterior = _posterior_of(Moments(unbiased, variance), complete)
    share = _best_shares(posterior, complete, often_empty)
    low, high = _score_interval(unbiased, if_absent, variance_slope)
    # The largest estimates are biased upward, which only the posterior allows for.
    low = np.minimum(low, posterior.quantile(_POSTERIOR_TAIL))
    # Noise can take an estimate far below zero. That does not show that the share is nearly zero.
    high = np.maximum(high, np.minimum(posterior.quantile(1 - TAIL), np.sqrt(if_absent)))
    detected, floor = detect(unbiased, np.sqrt(if_absent), alpha, poisson_step)
    if floor >= _COARSE_FLOOR:
        # So few reports cannot show that a share is near 0 or 1, whatever prior is fitted.
        error = np.sqrt(variance)
        low, high = np.minimum(low, 1 - error), np.maximum(high, error)
    shares = Shares(
        share=share,
        unbiased=unbiased,
        noise=Covariance.independent(variance),
        variance_slope=float(variance_slope),
        low=low.clip(0, share),
        high=high.clip(share, 1),
        detected=detected,
        ambiguous=np.zeros(len(share), dtype=np.bool_),
        detection_floor=floor,
        unexplained=0.0,
        unexplained_error=0.0,
        warnings=warn_if_coarse(floor),
    )
    return shares if complete else with_unexplained(shares, float(np.sqrt(variance.sum())))


def _posterior_of(estimates: Moments, complete: bool) -> Posterior:
    estimates = Moments(reconcile(estimates, complete=complete), estimates.variance)
    bins = Bins.of(estimates)
    start = Prior.flat(len(estimates.value), estimates.variance.min())
    return Posterior(blend(search(start, bins)), estimates, bins)


def _best_shares(posterior: Posterior, complete: bool, often_empty: Sequence[int]) -> Floats:
    mean, variance = posterior.moments()
    used = np.where(np.isin(np.arange(len(mean)), often_empty), posterior.probability_nonzero(), 1)
    beliefs = Moments(used * mean, used * (variance + (1 - used) * mean**2))
    share = reconcile(beliefs, complete=complete).clip(LEAST_VARIANCE, 1)
    total = float(share.sum())
    return share / total if complete or total > 1 else share


def _score_interval(unbiased: Floats, if_absent: Floats, slope: float) -> tuple[Floats, Floats]:
    """Every share that lies within 1.96 of its own standard errors of the estimate (Wilson)."""
    correction = CRITICAL_Z**2 * slope / 2
    margin = np.sqrt(np.maximum(CRITICAL_Z**2 * (if_absent + slope * unbiased) + correction**2, 0))
    return unbiased + correction - margin, unbiased + correction + margin


def warn_if_coarse(floor: float) -> tuple[ResultWarning, ...]:
    if floor < _COARSE_FLOOR:
        return ()
    message = f"Too few reports to say much: a share below {floor:.0%} cannot be told from zero."
    return (ResultWarning(WarningCode.FEW_REPORTS, message),)
