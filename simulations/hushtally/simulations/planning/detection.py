"""The smallest share that the decoder detects, by formula."""

import math
from statistics import NormalDist
from typing import Any

from hushtally.aggregator.inference.detection import poisson_step_of
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA, estimator_for
from hushtally.simulations.mechanisms import Simulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.sampling import PredictedError, expected_reports, sampling_factor

POWER = 0.8
"""A share is called detectable if it is detected at least this often."""

_POWER_Z = NormalDist().inv_cdf(POWER)


def detectable_share(
    simulator: Simulator[Any], shares: TrueShares, devices: int, periods: int, error: PredictedError
) -> float:
    """For so many active devices. `error` is what `predicted_error` gives for them."""
    reports = expected_reports(simulator.metric, devices)
    # The false discovery threshold is strictest when only one value is present.
    z = -NormalDist().inv_cdf(DEFAULT_ALPHA / 2 / shares.count)
    share = max((z + _POWER_Z) * error.noise, simulator.discoverable_share(reports, periods))
    share *= error.total / error.noise if error.sampling else 1
    if (count := simulator.count_model(periods)) is None:
        return share

    # At a high epsilon, few reports may count toward a value. The count is then skewed, which
    # raises the decoder's threshold, and its variance grows with the value's own share.
    rates, trials = count.rates, count.per_report * reports * periods
    if_absent, slope = (variance / trials for variance in rates.share_variance(1))
    if estimator_for(simulator.mechanism).needs_candidates:
        if_absent = error.noise**2  # With hash collisions.
    step = poisson_step_of(rates.if_clear, rates.variance_if_clear, trials * rates.gap)
    threshold = z * math.sqrt(if_absent) + step * z**2 / 4
    slope = max(slope, 0) + sampling_factor(simulator.metric, devices, periods)
    # This solves share = threshold + _POWER_Z * sqrt(if_absent + slope * share).
    half = _POWER_Z**2 * slope / 2
    margin = half + math.sqrt(half**2 + _POWER_Z**2 * (if_absent + slope * threshold))
    return max(share, threshold + margin)
