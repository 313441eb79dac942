"""Differences between two independent estimates, and which of many are significant."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from hushtally.aggregator.arrays import Flags, Floats
from hushtally.aggregator.inference.quantiles import Quantiles
from hushtally.aggregator.inference.shares import CRITICAL_Z

_STEPS_PER_BUCKET = 4
_Z_SCORES = np.linspace(0, 8, 401)
_ANGLES = np.linspace(0, np.pi / 2, 33)


class Differences(NamedTuple):
    a: Floats
    b: Floats
    change: Floats
    std_error: Floats
    low: Floats
    high: Floats
    p_value: Floats


def normal_differences(a: Floats, b: Floats, variance: Floats) -> Differences:
    change, error = b - a, np.sqrt(variance)
    known = (error > 0) & np.isfinite(error)
    z_scores = np.divide(np.abs(change), error, out=np.zeros_like(change), where=known)
    margin = CRITICAL_Z * error
    return Differences(a, b, change, error, change - margin, change + margin, 2 * ndtr(-z_scores))


def with_bias(differences: Differences, bias_a: Floats, bias_b: Floats) -> Differences:
    """Each side's truth may be up to bias[0] below its estimate, or up to bias[1] above it."""
    below, above = bias_b + bias_a[::-1]
    change = differences.change
    beyond = np.maximum(np.maximum(change - below, -change - above), 0)
    p_value = normal_differences(np.zeros_like(beyond), beyond, differences.std_error**2).p_value
    low, high = differences.low - below, differences.high + above
    return differences._replace(low=low, high=high, p_value=p_value)


def quantile_difference(a: Quantiles, b: Quantiles, rank: float) -> Differences:
    """The difference of two quantiles. One is ruled out if every pair with that difference is.

    A pair is as unlikely as the root sum of squares of its two z-scores. That needs no estimate
    of the density, which noise would spoil.
    """
    (low_a, high_a), (low_b, high_b) = _bounds(a, rank), _bounds(b, rank)
    z_score = max(_z_to_meet(high_a, low_b), _z_to_meet(high_b, low_a))

    def least(lows: Floats, highs: Floats) -> float:
        lows = np.interp(CRITICAL_Z * np.cos(_ANGLES), _Z_SCORES, lows)
        return float(np.min(lows - np.interp(CRITICAL_Z * np.sin(_ANGLES), _Z_SCORES, highs)))

    low, high = least(low_b, high_a), -least(low_a, high_b)
    before, after = a.estimate(rank), b.estimate(rank)
    change, error = min(max(after - before, low), high), (high - low) / (2 * CRITICAL_Z)
    fields = (before, after, change, error, low, high, 2 * ndtr(-z_score))
    return Differences(*(np.array([each]) for each in fields))


def _bounds(quantiles: Quantiles, rank: float) -> tuple[Floats, Floats]:
    """The least and the greatest quantile within each of the z-scores."""
    excess, error = quantiles.excess(rank, _STEPS_PER_BUCKET)
    edges = np.arange(len(quantiles.edges))
    points = np.interp(np.linspace(0, edges[-1], len(excess)), edges, quantiles.edges)
    margins = _Z_SCORES[:, None] * error
    lows = _first_crossing(excess + margins, points)
    return lows, _first_crossing((margins - excess)[:, ::-1], points[::-1])


def _first_crossing(curves: Floats, points: Floats) -> Floats:
    """Where each row first reaches zero. One that never does rules nothing out."""
    after = np.argmax(curves >= 0, axis=1)
    before, rows = np.maximum(after - 1, 0), np.arange(len(curves))
    start, rise = curves[rows, before], curves[rows, after] - curves[rows, before]
    fraction = np.divide(-start, rise, out=np.zeros_like(rise), where=rise > 0)
    crossings: Floats = points[before] + fraction * (points[after] - points[before])
    return crossings


def _z_to_meet(highs: Floats, lows: Floats) -> float:
    """The least joint z-score at which one quantile can be as high as the other."""
    needed = np.searchsorted(-np.minimum.accumulate(lows), -highs)
    return float(np.hypot(_Z_SCORES, _Z_SCORES[np.maximum(needed - 1, 0)]).min())


def discoveries(p_values: Floats, weights: Floats, alpha: float, method: str) -> Flags:
    """The significant tests, by weighted Benjamini-Hochberg ("bh") or Benjamini-Yekutieli ("by").

    Both control the false discovery rate, if the weights do not depend on the differences.
    """
    if not np.any(p_values <= alpha):
        return np.zeros(len(p_values), np.bool_)
    weighted = np.minimum(p_values * weights.mean() / weights, 1)
    # The step-up rule is written out, because importing scipy.stats would add a second to each run.
    ordered, ranks = np.sort(weighted), np.arange(1, len(weighted) + 1)
    dependence = np.sum(1 / ranks) if method == "by" else 1
    passed = ordered[ordered * (len(ranks) / ranks) * dependence <= alpha]
    found: Flags = (weighted <= passed.max(initial=-1)) & (p_values <= alpha)
    return found
