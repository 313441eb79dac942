"""A prior distribution of shares, and its fit to their estimates (empirical Bayes).

A share is zero, or drawn from a smooth curve, or tied with many others at one level. The curve
is a row of Gaussian bumps at geometric steps, whose log weights are penalised for bending:
unbent, it is a power law.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.mixture import Mixture, normalise
from hushtally.aggregator.inference.moments import Bins

# The variance that the curve's log-log slope gains as shares grow by a factor of e.
USUAL_ROUGHNESS = 1.0

_LOG_STEP = 0.25
_BUMP_WIDTH = 0.6 * _LOG_STEP
# The curve starts this far below both the noise and the average share.
_GRID_MARGIN = 4

# Prior standard deviations of the parameters.
_SLOPE_SCALE = 1.0
_LOG_ODDS_SCALE = 2.5
_LOG_LEVEL_SCALE = 2.0

_MOST_STEPS = 40
_MOST_HALVINGS = 12
_NEGLIGIBLE_GAIN = 0.005


class _Point(NamedTuple):
    """How well one setting of the parameters explains the bins."""

    objective: float
    membership: Floats


@lru_cache(maxsize=64)
def _penalty(bumps: int, roughness: float, ties: int) -> Floats:
    """The precision matrix of the parameters' own Gaussian prior."""
    slopes = np.diff(np.eye(bumps), axis=0) / _LOG_STEP
    bends = np.diff(slopes, axis=0)
    mean_slope = slopes.mean(axis=0)
    curve = bends.T @ bends / (roughness * _LOG_STEP)
    # Adding a constant to all log weights changes nothing: the last term pins it.
    curve += np.outer(mean_slope, mean_slope) / _SLOPE_SCALE**2 + 1 / bumps
    scales = np.repeat([_LOG_ODDS_SCALE, _LOG_LEVEL_SCALE], [ties + 2, ties])
    penalty: Floats = block_diag(curve, np.diag(scales**-2))
    return penalty


@dataclass(frozen=True)
class Prior:
    """`parameters` holds the bumps' log weights, the parts' log odds, and the ties' log levels.

    The parts are the curve, zero, and each tie. Levels are relative to `average_share`.
    """

    bumps: Floats
    average_share: float
    parameters: Floats
    roughness: float = USUAL_ROUGHNESS
    ties: int = 0
    log_evidence: float = -np.inf

    @classmethod
    def flat(cls, values: int, least_variance: float) -> "Prior":
        """A starting point that is even over every order of magnitude that could matter."""
        average_share = 1 / values
        lowest = min(np.sqrt(least_variance), average_share) / _GRID_MARGIN
        bumps = np.exp(np.arange(0, np.log(lowest), -_LOG_STEP))
        return cls(bumps, average_share, np.zeros(len(bumps) + 2))

    def with_tie(self, level: float) -> "Prior":
        shape, odds, levels = self._split(self.parameters)
        added = np.log(level / self.average_share)
        parameters = np.concatenate([shape, odds, [odds.max()], levels, [added]])
        return replace(self, parameters=parameters, ties=self.ties + 1)

    def mixture(self) -> Mixture:
        """The fitted prior, plus one value's worth of weight for shares unlike all others."""
        weights = np.exp(self._log_weights(self.parameters))
        weights[: len(self.bumps)] += self.average_share / len(self.bumps)
        points = self._points(self.parameters)
        return Mixture(
            centres=np.concatenate([self.bumps, points]),
            spreads=np.concatenate([self._bump_spreads, np.zeros_like(points)]),
            weights=np.maximum(weights / weights.sum(), np.finfo(float).tiny),
        )

    def fitted(self, bins: Bins, steps: int = _MOST_STEPS) -> "Prior":
        """Climb to the most probable parameters by Fisher scoring."""
        bump_density = bins.log_density(self.bumps, self._bump_spreads)
        penalty = _penalty(len(self.bumps), self.roughness, self.ties)
        parameters = self.parameters
        point = self._evaluate(parameters, bins, bump_density)
        for _ in range(steps):
            scores = self._scores(parameters, bins, point.membership)
            curvature = (scores.T * bins.count) @ scores + penalty
            gradient = bins.count @ scores - penalty @ parameters
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < _NEGLIGIBLE_GAIN:
                break
            for _ in range(_MOST_HALVINGS):
                trial = self._evaluate(parameters + step, bins, bump_density)
                if trial.objective > point.objective:
                    break
                step /= 2
            else:
                break
            parameters, point = parameters + step, trial
        # Laplace's approximation, which charges a model for the freedom that it uses.
        freedom = np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(penalty)[1]
        return replace(self, parameters=parameters, log_evidence=point.objective - freedom / 2)

    @cached_property
    def _bump_spreads(self) -> Floats:
        return (_BUMP_WIDTH * self.bumps) ** 2

    def _split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        first_odds, first_level = len(self.bumps), len(parameters) - self.ties
        return parameters[:first_odds], parameters[first_odds:first_level], parameters[first_level:]

    def _points(self, parameters: Floats) -> Floats:
        """Zero and the level of each tie."""
        log_levels = self._split(parameters)[2] + np.log(self.average_share)
        return np.concatenate([[0.0], np.exp(np.minimum(log_levels, 0))])

    def _log_weights(self, parameters: Floats) -> Floats:
        shape, odds, _ = self._split(parameters)
        parts = odds - np.logaddexp.reduce(odds)
        return np.concatenate([parts[0] + shape - np.logaddexp.reduce(shape), parts[1:]])

    def _evaluate(self, parameters: Floats, bins: Bins, bump_density: Floats) -> _Point:
        density = np.hstack([bump_density, bins.log_density(self._points(parameters), 0.0)])
        membership, log_density = normalise(density + self._log_weights(parameters))
        penalty = _penalty(len(self.bumps), self.roughness, self.ties)
        objective = bins.count @ log_density - parameters @ penalty @ parameters / 2
        return _Point(float(objective), membership)

    def _scores(self, parameters: Floats, bins: Bins, membership: Floats) -> Floats:
        """The gradient of each bin's log likelihood."""
        shape, odds, _ = self._split(parameters)
        in_bumps, in_points = membership[:, : len(shape)], membership[:, len(shape) :]
        in_curve = in_bumps.sum(axis=1, keepdims=True)
        levels = self._points(parameters)[1:]
        pull = (bins.value[:, None] - levels) / bins.variance[:, None]
        return np.hstack(
            [
                in_bumps - in_curve * normalise(shape)[0],
                np.hstack([in_curve, in_points]) - normalise(odds)[0],
                in_points[:, 1:] * pull * levels,
            ]
        )
