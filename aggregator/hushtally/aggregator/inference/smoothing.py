"""A histogram's best shares: neighbouring buckets tend to be alike, by as much as the data say.

The logarithms of the shares get a Gaussian prior, so shares stay positive and an empty tail stays
empty. Fits under priors of different smoothness are averaged by marginal likelihood (Laplace's
approximation). Intervals never use this: they would then hold only for smooth distributions.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from hushtally.aggregator.arrays import Floats

# The standard deviations of a logarithm's drift across the whole range, under each prior.
_DRIFTS = (32.0, 16.0, 8.0, 4.0, 2.0, 1.0)
# How much of the drift is a random walk. The rest is a walk of the slope, which is smoother.
_ROUGHNESSES = (1.0, 0.2, 0.04)
# The end buckets also hold all that is out of range, so they may stand apart.
_END_VARIANCE = 2.0
_NONE_VARIANCE = 16.0
_LEVEL_VARIANCE = 1.0

# A bucket whose logarithm has this variance, given the others, gets half the pull toward zero.
_FREE_VARIANCE = 4.0
_LEAST_KEPT = 1e-3

# No share counts as known more finely than this part of one device.
_FINEST_DEVICES = 0.01
_MAX_STEPS = 60
_MAX_HALVINGS = 20
_CONVERGED = 1e-2


class _Fit(NamedTuple):
    logs: Floats
    shares: Floats
    log_evidence: float


def smooth_shares(unbiased: Floats, covariance: Floats, reports: int) -> Floats:
    """From unbiased shares that add up to 1. The last is None's, which has no neighbours."""
    # The sum has no error at all, so a constant stands in for it.
    variances, directions = np.linalg.eigh(covariance + covariance.diagonal().mean())
    finest = (_FINEST_DEVICES / reports) ** 2
    whitening = (directions / np.sqrt(np.maximum(variances, finest))).T
    start = np.log(np.maximum(unbiased, np.sqrt(np.maximum(covariance.diagonal(), finest))))
    start -= start.mean()
    fits = []
    for priors in _prior_families(len(unbiased) - 1):
        logs = start
        for prior in priors:
            fits.append(_fit(unbiased, whitening, prior, logs))
            logs = fits[-1].logs
    weights = softmax([fit.log_evidence for fit in fits])
    shares: Floats = weights @ [fit.shares for fit in fits]
    return shares


def _prior_families(buckets: int) -> Iterator[list[Floats]]:
    """Covariances of the logarithms. Each family runs from rough to smooth."""
    places = np.linspace(0, 1, buckets)
    gaps = np.abs(places[:, None] - places)
    rough, smooth = np.exp(-gaps), (1 + 2 * gaps) * np.exp(-2 * gaps)
    apart = np.zeros(buckets + 1)
    apart[[0, -2, -1]] = _END_VARIANCE, _END_VARIANCE, _NONE_VARIANCE
    for roughness in _ROUGHNESSES:
        shape = np.pad(roughness**2 * rough + (1 - roughness**2) * smooth, (0, 1))
        yield [drift**2 * shape + np.diag(apart) + _LEVEL_VARIANCE for drift in _DRIFTS]


def _fit(unbiased: Floats, whitening: Floats, prior: Floats, logs: Floats) -> _Fit:
    """The most likely logarithms under one prior, by Gauss-Newton steps from these."""
    prior_root = np.linalg.inv(np.linalg.cholesky(prior))

    def misfit(logs: Floats) -> Floats:
        return np.concatenate([whitening @ (unbiased - softmax(logs)), -prior_root @ logs])

    def cost(logs: Floats) -> float:
        return float(np.sum(misfit(logs) ** 2)) / 2

    size = len(logs)
    for _ in range(_MAX_STEPS):
        shares = softmax(logs)
        slopes = np.vstack([(whitening - (whitening @ shares)[:, None]) * shares, prior_root])
        # Normal equations would square a condition number that is huge with many reports.
        triangle = np.asarray(np.linalg.qr(np.column_stack([slopes, misfit(logs)]), "r"))[:size]
        step = solve_triangular(triangle[:, :size], triangle[:, size])
        before = cost(logs)
        tries = (logs + step / 2**halvings for halvings in range(_MAX_HALVINGS))
        logs = next((tried for tried in tries if cost(tried) < before), logs)
        if before - cost(logs) < _CONVERGED:
            break
    log_volume = np.log(np.abs(triangle.diagonal()) / prior_root.diagonal()).sum()
    pulled = _pulled_to_zero(softmax(logs), triangle[:, :size], prior_root)
    return _Fit(logs, pulled, -cost(logs) - log_volume)


def _pulled_to_zero(shares: Floats, triangle: Floats, prior_root: Floats) -> Floats:
    """The most likely shares leave the positive half of the noise in empty buckets.

    So each share gets one more, vague, measurement of zero, which moves only those in doubt. It is
    vaguer still where neighbours hold a bucket in place, as in a long thin tail.
    """
    identity = np.eye(len(shares))
    root = solve_triangular(triangle, (identity - shares).T, trans="T")
    relative_covariance = root.T @ root
    pulls = 1 / (1 + _FREE_VARIANCE * np.sum(prior_root**2, axis=0))
    kept = np.linalg.solve(identity + relative_covariance * pulls, np.ones(len(shares)))
    pulled: Floats = shares * np.maximum(kept, _LEAST_KEPT)
    pulled /= pulled.sum()
    return pulled
