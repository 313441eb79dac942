"""Two ways to estimate each candidate once the likely shares of all others are taken away."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.cells import Cells, centre, centred_precision
from hushtally.aggregator.inference.design import Design
from hushtally.aggregator.inference.moments import LEAST_VARIANCE, Moments

# A belief that is vaguer than its own estimate would need a factor of negative variance.
_MOST_RELATIVE_VARIANCE = 0.95
# A candidate that sets every bit of every cohort leaves no trace.
_LEAST_PRECISION = 1e-2
_MOST_UNLISTED_STEPS = 6


class Step(NamedTuple):
    """New estimates, each cell's residual times its precision, and that precision."""

    estimates: Moments
    score: Floats
    precision: Floats


class Solver(Protocol):
    def step(self, beliefs: Moments, previous: Step | None) -> Step:
        """`beliefs` are the posterior means and variances that came of the previous step."""


class MessagePassing:
    """Approximate message passing (Rangan 2011): four sparse products for each step.

    It takes the candidates' columns to be nearly independent, as many cohorts make them.
    """

    def __init__(self, design: Design, cells: Cells) -> None:
        self._design = design
        self._cells = cells

    def step(self, beliefs: Moments, previous: Step | None) -> Step:
        design, cells = self._design, self._cells
        explained = design.scatter(beliefs.value)
        uncertainty = cells.contrast * design.scatter(beliefs.variance)
        residual = cells.observed - explained
        if previous is not None:
            # Onsager's correction takes out the echo of a cell's own noise in the beliefs.
            residual += uncertainty * previous.score
        known = cells.variance(explained, beliefs.value.sum()) + uncertainty
        for _ in range(_MOST_UNLISTED_STEPS):
            weights = 1 / (known + cells.unlisted_variance)
            score, precision = weights * centre(residual, weights), centred_precision(weights)
            if cells.learn_unlisted(score, precision):
                break
        variance = 1 / (cells.contrast * design.gather(precision))
        value = beliefs.value + variance * design.gather(score)
        return Step(Moments(value, variance), score, precision)


class Propagation:
    """Expectation propagation (Minka 2001): dense algebra that heeds every overlap of columns."""

    def __init__(self, design: Design, cells: Cells) -> None:
        self._matrix = design.dense()
        self._cells = cells

    def step(self, beliefs: Moments, previous: Step | None) -> Step:
        cells = self._cells
        factors = beliefs if previous is None else _divide(beliefs, previous.estimates)
        known = cells.variance(self._matrix @ beliefs.value, beliefs.value.sum())
        for _ in range(_MOST_UNLISTED_STEPS):
            step = self._regress(factors, 1 / (known + cells.unlisted_variance))
            if cells.learn_unlisted(step.score, step.precision):
                break
        return step

    def _regress(self, factors: Moments, weights: Floats) -> Step:
        cells = self._cells
        columns, residual = self._whitened(weights, cells.observed - self._matrix @ factors.value)
        covariance = (columns * factors.variance) @ columns.T + np.eye(len(columns))
        root = cholesky(covariance, lower=True)
        columns = solve_triangular(root, columns, lower=True)
        pull = solve_triangular(root, residual, lower=True) @ columns
        information = np.maximum((columns**2).sum(axis=0), _LEAST_PRECISION)
        variance = np.maximum(1 / information - factors.variance, LEAST_VARIANCE)
        fitted = self._matrix @ (factors.value + factors.variance * pull)
        equations = weights.size - len(weights)
        unused = max(equations - factors.variance @ information, 1) / equations
        return Step(
            Moments(factors.value + pull / information, variance),
            score=weights * centre(cells.observed - fitted, weights),
            precision=unused * centred_precision(weights),
        )

    def _whitened(self, weights: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """The same regression with noise of variance 1, in as few rows as it needs."""
        system = np.concatenate([self._matrix, residual[:, :, None]], axis=2)
        system = np.sqrt(weights)[:, :, None] * centre(system, weights[:, :, None])
        system = system.reshape(weights.size, -1)
        if len(system) > system.shape[1]:
            strengths, directions = np.linalg.eigh(system.T @ system)
            system = (directions * np.sqrt(strengths.clip(min=0))).T
        return system[:, :-1], system[:, -1]


def _divide(beliefs: Moments, estimates: Moments) -> Moments:
    """The Gaussian factors that turn these estimates into these beliefs."""
    ratio = np.minimum(beliefs.variance / estimates.variance, _MOST_RELATIVE_VARIANCE)
    return Moments(
        (beliefs.value - ratio * estimates.value) / (1 - ratio),
        ratio * estimates.variance / (1 - ratio),
    )
