"""The shares of ordered levels, from cohorts that each count them in coarser cells.

Weighted least squares gives unbiased shares, with their whole covariance. Errors are measured
against the devices that reported, not against a larger population that they might stand for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers

# Information this far below the largest is rounding error.
_UNSEEN = 1e-13


@dataclass(frozen=True, eq=False)
class Partitions:
    cells: Integers
    """[cohort, level]: the cell that holds the level. The last level is None."""
    sizes: Integers
    """The number of cells in each cohort."""
    permanent_keep: Floats
    fresh_keep: Floats

    @property
    def keep(self) -> Floats:
        return self.permanent_keep * self.fresh_keep

    @cached_property
    def evenly(self) -> Floats:
        """[cohort, cell]: the probabilities of a draw that ignores the value."""
        sizes = self.sizes[:, None]
        evenly: Floats = (np.arange(sizes.max()) < sizes) / sizes
        return evenly

    def by_level(self, by_cell: Floats) -> Floats:
        """[cohort, level]: the entry of the cell that holds the level."""
        return np.take_along_axis(by_cell, self.cells, axis=1)

    def by_cell(self, by_level: Floats | Integers) -> Floats:
        """[cohort, cell]: the sum over the levels in the cell."""
        shape = self.evenly.shape
        places = self.cells + np.arange(shape[0])[:, None] * shape[1]
        weights = np.broadcast_to(by_level, places.shape).ravel()
        return np.bincount(places.ravel(), weights, self.evenly.size).astype(float).reshape(shape)

    def probabilities(self, shares: Floats, keep: Floats) -> Floats:
        """[cohort, cell]: the probability of each response, if a cell is kept with `keep`."""
        probabilities: Floats = (
            keep[:, None] * self.by_cell(shares) + (1 - keep[:, None]) * self.evenly
        )
        return probabilities

    def gram(self, weights: Floats) -> Floats:
        """[level, level]: the summed weight of the cells that hold both."""
        columns = zip(self.by_level(weights).T, self.cells.T, strict=True)
        return np.array([weight @ (self.cells == cell[:, None]) for weight, cell in columns])


class LevelFit:
    """Least squares with the weights that are best if `guess` is right. Any guess is unbiased."""

    def __init__(
        self, partitions: Partitions, cohort_reports: Floats, guess: Floats | None = None
    ) -> None:
        levels = partitions.cells.shape[1]
        self._partitions = partitions
        self._reports = cohort_reports
        self._guess = np.full(levels, 1 / levels) if guess is None else guess
        self._expected = partitions.probabilities(self._guess, partitions.keep)
        # What one report of each cell adds to the score of every level in that cell.
        self._scores = np.divide(
            partitions.keep[:, None],
            self._expected,
            out=np.zeros_like(self._expected),
            where=partitions.evenly > 0,
        )
        information = partitions.gram(self._scores * (cohort_reports * partitions.keep)[:, None])
        self._inverse = _inverse_on_zero_sums(information)
        centring = np.eye(levels) - 1 / levels
        # Zero, unless cohorts are empty and some differences between levels go unseen.
        self._unseen = centring - self._inverse @ information @ centring

    def shares(self, counts: Floats) -> Floats:
        residuals = (counts - self._reports[:, None] * self._expected) * self._scores
        shares: Floats = self._inverse @ self._partitions.by_level(residuals).sum(axis=0)
        return self._guess + shares

    def report_effects(self, weights: Floats, shares: Floats) -> Iterator[Floats]:
        """For each cohort, [sum, cell]: how a report of the cell moves sums of these shares.

        It is to first order, and for one report that weighs as much as all the others.
        """
        partitions = self._partitions
        by_level = weights @ self._inverse * self._reports.sum()
        expected = partitions.probabilities(shares, partitions.keep)
        for cohort, (cells, size) in enumerate(
            zip(partitions.cells, partitions.sizes, strict=True)
        ):
            order = np.argsort(cells, kind="stable")
            filled, starts = np.unique(cells[order], return_index=True)
            effects = np.zeros((len(weights), size))
            effects[:, filled] = np.add.reduceat(by_level[:, order], starts, axis=1)
            effects *= self._scores[cohort, :size]
            yield effects - (effects @ expected[cohort, :size])[:, None]

    def covariance(self, shares: Floats, repeats: float) -> Floats:
        """The covariance of the fitted shares, if these are the true ones.

        A device keeps its cohort and its permanent response, so their part counts `repeats` times.
        """
        partitions = self._partitions
        scatter = self._scatter(self._scores, partitions.probabilities(shares, partitions.keep))
        if repeats > 1:
            responses = partitions.probabilities(shares, partitions.permanent_keep)
            passed = self._scores * partitions.fresh_keep[:, None]
            scatter += (repeats - 1) * self._scatter(passed, responses)
        # That includes sampling error, which is no part of the noise, so it comes off.
        sampling = (np.diag(shares) - np.outer(shares, shares)) * repeats / self._reports.sum()
        seen = np.eye(len(shares)) - self._unseen
        covariance: Floats = self._inverse @ scatter @ self._inverse - seen @ sampling @ seen.T
        covariance += self._unseen @ self._unseen.T
        return covariance

    def _scatter(self, scores: Floats, probabilities: Floats) -> Floats:
        """The covariance of the levels' summed scores, if each report falls like this."""
        partitions, reports = self._partitions, self._reports[:, None]
        means = partitions.by_level(scores * probabilities)
        return partitions.gram(reports * probabilities * scores**2) - means.T @ (reports * means)


def _inverse_on_zero_sums(information: Floats) -> Floats:
    """The pseudo-inverse among changes that leave the sum of the shares alone."""
    # An orthonormal basis whose first vector is constant, without that vector.
    basis = np.linalg.qr(np.ones((len(information), 1)), mode="complete").Q.T[1:]
    strengths, directions = np.linalg.eigh(basis @ information @ basis.T)
    seen = strengths > _UNSEEN * information.diagonal().max()
    directions = basis.T @ directions[:, seen]
    inverse: Floats = (directions / strengths[seen]) @ directions.T
    return inverse


def possible_shares(unbiased: Floats, reports: float) -> Floats:
    """Positive shares with nearly the same running totals, and one more device spread evenly."""
    from scipy.optimize import isotonic_regression  # Slow to load, and `plan` does not need it.

    absent = np.clip(unbiased[-1], 0, 1)
    totals = np.clip(isotonic_regression(np.cumsum(unbiased[:-2])).x, 0, 1 - absent)
    shares: Floats = np.diff([0, *totals, 1 - absent, 1])
    return (shares * reports + 1 / len(shares)) / (reports + 1)
