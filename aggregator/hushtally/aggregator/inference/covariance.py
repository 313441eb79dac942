"""The covariance of many estimates, without a matrix of them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushtally.aggregator.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Covariance:
    """The diagonal is `variances`. Off the diagonal, the matrix is `left @ right.T`.

    The two factors have a row for each estimate, and no columns if the estimates are independent.
    """

    variances: Floats
    left: Floats
    right: Floats

    @classmethod
    def independent(cls, variances: Floats) -> "Covariance":
        empty = np.empty((len(variances), 0))
        return cls(variances, empty, empty)

    @classmethod
    def dense(cls, matrix: Floats) -> "Covariance":
        return cls(np.maximum(matrix.diagonal(), 0), matrix, np.eye(len(matrix)))

    @classmethod
    def from_moments(cls, means: Floats, mean_squares: Floats) -> "Covariance":
        """The covariance of a random vector in which no two entries are nonzero together."""
        return cls(np.maximum(mean_squares - means**2, 0), means[:, None], -means[:, None])

    @classmethod
    def with_fixed_total(cls, variances: Floats) -> "Covariance":
        """The covariance of counts under direct randomized response.

        Each covariance there has the form -(a[i] + a[j]), and each row adds up to zero.
        """
        size, ones = len(variances), np.ones(len(variances))
        a = (
            (variances - variances.sum() / (2 * size - 2)) / (size - 2)
            if size > 2
            else variances / 2
        )
        return cls(variances, np.column_stack([a, ones]), -np.column_stack([ones, a]))

    def of(self, weights: Floats) -> Floats:
        """The covariance matrix of weighted sums, each given as a row of weights."""
        matrix: Floats = (weights * self._own) @ weights.T
        return matrix + (weights @ self.left) @ (weights @ self.right).T

    def variances_of(self, weights: Floats) -> Floats:
        """The diagonal of `of`."""
        shared = np.sum((weights @ self.left) * (weights @ self.right), axis=-1)
        variances: Floats = np.maximum(weights**2 @ self._own + shared, 0)
        return variances

    def take(self, rows: Integers) -> "Covariance":
        return Covariance(self.variances[rows], self.left[rows], self.right[rows])

    def summed(self, add_up: Callable[[Floats], Floats]) -> "Covariance":
        """The covariance of sums with no estimate in common. `add_up` sums any array's rows so."""
        left, right = add_up(self.left), add_up(self.right)
        variances = add_up(self._own) + np.einsum("ij,ij->i", left, right)
        return Covariance(np.maximum(variances, 0), left, right)

    def __add__(self, other: "Covariance") -> "Covariance":
        """The covariance of the sum of two independent vectors."""
        left, right = np.hstack([self.left, other.left]), np.hstack([self.right, other.right])
        return Covariance(self.variances + other.variances, left, right)

    def __mul__(self, factor: float) -> "Covariance":
        return Covariance(self.variances * factor, self.left * factor, self.right)

    @property
    def _own(self) -> Floats:
        """What the diagonal holds beyond the product of the factors."""
        own: Floats = self.variances - np.einsum("ij,ij->i", self.left, self.right)
        return own
