"""Alternate between estimating the candidates and learning how their shares are spread."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.cells import Cells
from hushtally.aggregator.inference.mixture import Posterior
from hushtally.aggregator.inference.moments import Bins, Moments
from hushtally.aggregator.inference.parallel import by_parts
from hushtally.aggregator.inference.prior import Prior
from hushtally.aggregator.inference.prior_search import search
from hushtally.aggregator.inference.solvers import Solver, Step

MOST_STEPS = 80

# In standard errors: the root mean square of the last step's moves.
_TOLERANCE = 0.02
# A small oscillation does no harm, so the tolerance grows with each step.
_TOLERANCE_GROWTH = 0.004
_PRIOR_STEPS = 3
_SLOWDOWN = 0.7
_SPEEDUP = 1.1
_LEAST_STEP_SIZE = 0.2


class Solution(NamedTuple):
    estimates: Moments
    shares: Floats
    """The shares at which the variances were computed."""
    converged: bool


def solve(
    solver: Solver, cells: Cells, candidates: int, progress: Callable[[], object]
) -> Solution:
    """An unbiased estimate for each candidate, as free of the others as the data allow."""
    run = _Iteration(solver, cells, candidates, progress)
    # These ignore the other candidates and count them as noise: wide, but safe.
    fallback = run.solution(converged=False)
    if not run.converge(discount_outliers=False):
        return fallback
    # Only now can a full cell or a tie be trusted to be more than a candidate not yet found.
    first = run.solution(converged=True)
    run.choose_prior()
    return run.solution(converged=True) if run.converge(discount_outliers=True) else first


class _Iteration:
    def __init__(
        self, solver: Solver, cells: Cells, candidates: int, progress: Callable[[], object]
    ) -> None:
        self._solver = solver
        self._cells = cells
        self._progress = progress
        self._beliefs = Moments(np.zeros(candidates), np.zeros(candidates))
        self.step = solver.step(self._beliefs, None)
        progress()
        self._prior = Prior.flat(candidates, cells.least_variance).fitted(
            Bins.of(self.step.estimates)
        )

    def solution(self, *, converged: bool) -> Solution:
        return Solution(self.step.estimates, self._beliefs.value, converged)

    def choose_prior(self) -> None:
        self._prior = search(self._prior, Bins.of(self.step.estimates))[0]

    def converge(self, *, discount_outliers: bool) -> bool:
        """Iterate, with more damping whenever the changes grow. False if they do not stop."""
        step_size, last_move = 1.0, np.inf
        for taken in range(MOST_STEPS):
            before = self.step.estimates
            if discount_outliers:
                self._cells.discount_outliers(self.step.score, self.step.precision)
            self._advance(step_size)
            self._progress()
            move = _distance(before, self.step.estimates) / step_size
            if move < _TOLERANCE + _TOLERANCE_GROWTH * taken:
                return True
            if not np.isfinite(move):
                break
            step_size *= _SLOWDOWN if move > last_move else _SPEEDUP
            step_size = min(max(step_size, _LEAST_STEP_SIZE), 1)
            last_move = move
        return False

    def _advance(self, step_size: float) -> None:
        estimates = self.step.estimates
        bins = Bins.of(estimates)
        self._prior = self._prior.fitted(bins, _PRIOR_STEPS)
        self._beliefs = Posterior(self._prior.mixture(), estimates, bins).moments()
        step = self._solver.step(self._beliefs, self.step)

        def toward(old: Floats, new: Floats) -> Floats:
            return new if step_size == 1 else old + step_size * (new - old)

        self.step = Step(
            Moments(*map(toward, estimates, step.estimates)),
            toward(self.step.score, step.score),
            toward(self.step.precision, step.precision),
        )


def _distance(before: Moments, after: Moments) -> float:
    def squared(old: Floats, old_variance: Floats, new: Floats, variance: Floats) -> Floats:
        squares: Floats = (new - old) ** 2 / variance + np.log(variance / old_variance) ** 2
        return squares

    return float(np.sqrt(by_parts(squared, *before, *after).mean()))
