"""Results from outside Hushtally, to test it against. Nothing here imports the product."""

import json
import math

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

from support.reference import ROOT


def dp_accounting_results():
    """Made by make_accounting_reference.py."""
    return json.loads((ROOT / "tests/golden/central/dp-accounting.json").read_text())


def least_sigma(epsilon, delta):
    """Of continuous Gaussian noise, for a sensitivity of 1 (Balle and Wang 2018)."""

    def delta_at(sigma):
        centre, half_gap = epsilon * sigma, 0.5 / sigma
        return norm.sf(centre - half_gap) - math.exp(epsilon) * norm.sf(centre + half_gap)

    return brentq(lambda sigma: delta_at(sigma) - delta, 0.01, 1e5, xtol=1e-14)


def laplace_variance(epsilon):
    """Of one report, on a range of -1 to 1."""
    return 2 * (2 / epsilon) ** 2


def hybrid_variance(epsilon, mean_square):
    """The same for the Hybrid mechanism, a mixture of Duchi's and the Piecewise one."""
    gain = math.expm1(epsilon / 2)
    duchi = math.tanh(epsilon / 2) ** -2 - mean_square
    piecewise = mean_square / gain + (gain + 4) / (3 * gain**2)
    weight = math.exp(-epsilon / 2) if epsilon > 0.61 else 1
    return weight * duchi + (1 - weight) * piecewise


def sketch_variance(mechanism, bits, hashes, epsilon, shares, devices):
    """Apple's bound for the Count Mean Sketch or its Hadamard form, as the variance of a share."""
    if mechanism == "cms":
        noise = (2 * math.sinh(epsilon / 4)) ** -2 + 1 / bits
    else:
        noise = math.tanh(epsilon / 2) ** -2
    collisions = sum(share**2 for share in shares) / (hashes * bits)
    return (noise / devices + collisions) / (1 - 1 / bits) ** 2


def project_onto_simplex(point):
    """The nearest shares that are not negative and add up to 1."""
    cut = brentq(lambda cut: np.maximum(point - cut, 0).sum() - 1, point.min() - 1, point.max())
    return np.maximum(point - cut, 0)
