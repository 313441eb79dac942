"""Renyi accounting (the moments accountant), and the conversion of zCDP to epsilon and delta."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.central.accounting.privacy_loss import GaussianLoss, PrivacyLoss
from hushtally.aggregator.central.accounting.steps import Steps, mechanism_of

_FRACTIONAL_ORDERS = np.concatenate([[1.01, 1.02, 1.05], np.arange(11, 110) / 10])
_WHOLE_ORDERS = np.unique(np.geomspace(11, 2**14, 90).round())
ORDERS: Floats = np.concatenate([_FRACTIONAL_ORDERS, _WHOLE_ORDERS])

_ZCDP_ORDERS: Floats = 1 + np.geomspace(1e-3, 1e7, 4000, dtype=np.float64)
_QUADRATURE_SIGMAS = 12
_MIN_QUADRATURE_SIGMA = 0.1
# Covers rounding in a sum that is very near 1, which many steps would otherwise multiply.
_ROUNDING = 1e-14


def renyi_epsilon(plan: Sequence[Steps], delta: float) -> float:
    epsilons = divergences(plan) + _conversion(ORDERS, delta)
    return max(0.0, float(epsilons.min()))


def divergences(plan: Sequence[Steps]) -> Floats:
    """The whole plan's Renyi divergence at each of ORDERS, for adding or removing a person."""
    log_moments = sum(steps.count * _log_moments(steps) for steps in plan)
    return np.asarray(log_moments / (ORDERS - 1))


def rho_within(epsilon: float, delta: float) -> float:
    """A rho, as large as can be shown, for which zCDP implies (epsilon, delta)."""
    rhos = (epsilon - _conversion(_ZCDP_ORDERS, delta)) / _ZCDP_ORDERS
    return float(rhos.max()) * (1 - 1e-9)


def zcdp_epsilon(rho: float, delta: float) -> float:
    return max(0.0, float((rho * _ZCDP_ORDERS + _conversion(_ZCDP_ORDERS, delta)).min()))


def log_sum_exp(terms: Floats) -> float:
    """SciPy's own is many times slower on short arrays, and this is in the accountant's loops."""
    largest = terms.max()
    return float(largest + np.log(np.exp(terms - largest).sum()))


def _conversion(orders: Floats, delta: float) -> Floats:
    """What epsilon adds to a divergence: Canonne, Kamath and Steinke (2020), proposition 12."""
    return np.asarray(np.log1p(-1 / orders) - np.log(delta * orders) / (orders - 1))


def _log_moments(steps: Steps) -> Floats:
    mechanism, rate = mechanism_of(steps), steps.sampling_rate
    unsampled = mechanism.log_moments(ORDERS)
    if rate == 1:
        return unsampled
    sampled = np.array([_sampled(mechanism, rate, order) for order in ORDERS])
    return np.asarray(np.clip(sampled + _ROUNDING, 0, unsampled))


def _sampled(mechanism: PrivacyLoss, rate: float, order: float) -> float:
    below, above = math.floor(order), math.ceil(order)
    if below == above:
        return _by_binomial(mechanism, rate, above)
    if type(mechanism) is GaussianLoss and mechanism.multiplier >= _MIN_QUADRATURE_SIGMA:
        return _by_quadrature(mechanism.multiplier, rate, order)
    # The log-moment is convex in the order, so the chord lies above it.
    ends = [_by_binomial(mechanism, rate, end) for end in (below, above)]
    return float(np.interp(order, [below, above], ends))


def _by_binomial(mechanism: PrivacyLoss, rate: float, order: int) -> float:
    powers = np.arange(order + 1, dtype=np.float64)
    terms = gammaln(order + 1) - gammaln(powers + 1) - gammaln(order - powers + 1)
    terms += powers * math.log(rate) + (order - powers) * math.log1p(-rate)
    terms[2:] += mechanism.log_moments(powers[2:])
    return log_sum_exp(terms)


def _by_quadrature(sigma: float, rate: float, order: float) -> float:
    """The integrand is smooth, so at this spacing the trapezoid rule is exact to rounding."""
    spacing = min(sigma, 1) / 4
    indices = np.arange(
        -_QUADRATURE_SIGMAS // spacing, (order / sigma + _QUADRATURE_SIGMAS) / spacing
    )
    points = indices * spacing
    losses = np.logaddexp(math.log1p(-rate), math.log(rate) + (points - 0.5 / sigma) / sigma)
    return log_sum_exp(order * losses - points**2 / 2) + math.log(spacing / math.sqrt(math.tau))
