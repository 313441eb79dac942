"""Noisy vectors for many devices. At this width, rounded normal noise is as good as discrete."""

import math
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms.gaussian import HALF_WORD, gaussian_averages
from hushtally.shared.domain import NONE, Value
from hushtally.shared.mechanisms.gaussian import LAST, SIGMA, ZERO, Gaussian
from hushtally.simulations.mechanisms import Keys, Responses, Simulator
from hushtally.simulations.mechanisms.common.true_shares import TrueShares


class GaussianSimulator(Simulator[Gaussian]):
    measure: ClassVar[str] = "mean"

    @cached_property
    def _points(self) -> Integers:
        return np.array([self.mechanism.point(value) for value in self.values], np.int64)

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        return self._points[held]

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        words = np.rint(rng.normal(responses + ZERO, SIGMA))
        rows: ByteRows = np.clip(words, 0, LAST).astype("<u4").view(np.uint8)
        return rows

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        reports = int(counts.sum()) * periods
        expected = periods * counts.astype(float) @ (self._points + ZERO)
        totals = rng.normal(expected, SIGMA * math.sqrt(reports))
        # The noise is far wider than a word's lower half, which is therefore uniform.
        spread = HALF_WORD * math.sqrt(reports / 12)
        lower = np.maximum(rng.normal(reports * (HALF_WORD - 1) / 2, spread, len(totals)), 0)
        halves = np.column_stack([lower, (totals - lower) / HALF_WORD])
        return np.array([reports]), np.rint(halves).astype(np.int64).reshape(1, -1)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        averages = gaussian_averages(self.mechanism, shares.each @ self._points, devices * periods)
        return self.mechanism.domain.max_norm * math.sqrt(np.mean(averages.std_errors**2))

    def evidence(self, cohort: int, bits: int) -> float:
        contrast = (self._points[0] - self._points[1]) / SIGMA
        return float(contrast @ self.mechanism.unpack(bits)) / SIGMA

    def truth(self, counts: Integers) -> dict[str, float]:
        present = [index for index, value in enumerate(self.values) if value != NONE]
        if not counts[present].any():
            return {}
        vectors = np.array([self.values[index] for index in present])
        means = np.average(vectors, axis=0, weights=counts[present])
        return dict(zip(self.mechanism.domain.dimensions, means.tolist(), strict=True))

    def curator_error(self, devices: int) -> float | None:
        # The same noise, added once to the total.
        return self.mechanism.domain.max_norm * SIGMA / self.mechanism.unit / devices

    @classmethod
    def example_keys(cls, kind: str, count: int) -> Keys | None:
        return {"dimensions": 4, "max_norm": 1, "delta": 1e-6} if kind == "vector" else None

    @classmethod
    def examples(cls, mechanism: Gaussian, count: int) -> list[Value]:
        """Vectors of full length, in opposite pairs."""
        domain = mechanism.domain
        directions = np.random.default_rng(0).normal(size=((count + 1) // 2, domain.cells))
        directions *= domain.max_norm / np.linalg.norm(directions, axis=1, keepdims=True)
        vectors = [domain.normalize(sign * row) for row in directions for sign in (1, -1)]
        return list(dict.fromkeys(vectors[:count]))


IMPLEMENTATION = GaussianSimulator
