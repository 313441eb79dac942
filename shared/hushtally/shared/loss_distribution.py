"""Privacy loss distributions and their composition, with the standard library alone.

Every step errs toward a larger delta. docs/explanation/proofs.md says why.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

_MOST_POINTS = 768
# Each mass is rounded up by at most this many binary places below the tolerance.
_GUARD_BITS = 12
_BISECTIONS = 50


class LossDistribution(NamedTuple):
    """masses[i] is the probability of the loss (first + i) * spacing."""

    spacing: float
    """A power of two, so that any two grids have a common one."""
    first: int
    masses: Sequence[float]
    infinite: float
    """The probability of an infinite loss: all that was left off the grid."""
    tolerance: float
    """The most probability that one step may leave off each end of the grid."""

    def compose(self, other: "LossDistribution") -> "LossDistribution":
        """The distribution of the sum of two independent losses."""
        finer, coarser = sorted((self, other), key=lambda each: each.spacing)
        while finer.spacing < coarser.spacing:
            finer = finer._coarsened()
        tolerance = min(self.tolerance, other.tolerance)
        places = _GUARD_BITS - math.floor(math.log2(tolerance))
        return LossDistribution(
            coarser.spacing,
            finer.first + coarser.first,
            _convolve(finer.masses, coarser.masses, places),
            self.infinite + other.infinite,
            tolerance,
        )._trimmed()

    def repeated(self, times: int) -> "LossDistribution":
        if times == 1:
            return self
        half = self.repeated(times // 2)
        doubled = half.compose(half)
        return doubled.compose(self) if times % 2 else doubled

    def epsilon(self, delta: float) -> float:
        """The least epsilon that holds with this delta, from above."""
        if self.infinite >= delta:
            return math.inf
        points = [((self.first + i) * self.spacing, mass) for i, mass in enumerate(self.masses)]
        low, high = 0.0, max(0.0, points[-1][0])
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            excess = sum(mass * -math.expm1(middle - at) for at, mass in points if at > middle)
            low, high = (low, middle) if self.infinite + excess <= delta else (middle, high)
        return high

    def _trimmed(self) -> "LossDistribution":
        """The lowest losses are raised, and the highest become infinite."""

        def tail(masses: Iterable[float]) -> list[float]:
            return [0.0, *takewhile(lambda total: total <= self.tolerance, accumulate(masses))]

        below, above = tail(self.masses), tail(reversed(self.masses))
        masses = list(self.masses[len(below) - 1 : len(self.masses) - len(above) + 1])
        masses[0] += below[-1]
        trimmed = self._replace(
            first=self.first + len(below) - 1, masses=masses, infinite=self.infinite + above[-1]
        )
        while len(trimmed.masses) > _MOST_POINTS:
            trimmed = trimmed._coarsened()
        return trimmed

    def _coarsened(self) -> "LossDistribution":
        """Every second point is split between its neighbours, as in `discretize`."""
        padded = [0.0] * (self.first % 2) + list(self.masses)
        padded += [0.0] * (1 - len(padded) % 2)
        upward = 1 / (1 + math.exp(-self.spacing))
        masses = padded[::2]
        for index, between in enumerate(padded[1::2]):
            masses[index] += between * (1 - upward)
            masses[index + 1] += between * upward
        return self._replace(spacing=2 * self.spacing, first=self.first // 2, masses=masses)


def discretize(
    points: Sequence[tuple[float, float]], infinite: float, tolerance: float
) -> LossDistribution:
    """From pairs of a loss and its probability.

    Each probability is split between the two nearest grid points so that its total is kept under
    both neighbouring inputs.
    """
    lowest, highest = min(points)[0], max(points)[0]
    spacing = 2.0 ** math.floor(math.log2((highest - lowest) / _MOST_POINTS))
    first, whole_step = math.floor(lowest / spacing), math.expm1(-spacing)
    masses = [0.0] * (math.floor(highest / spacing) - first + 2)
    for loss, mass in points:
        below = math.floor(loss / spacing)
        upward = mass * math.expm1(below * spacing - loss) / whole_step
        masses[below - first] += mass - upward
        masses[below - first + 1] += upward
    return LossDistribution(spacing, first, masses, infinite, tolerance)._trimmed()


def compose_all(distributions: Iterable[LossDistribution]) -> LossDistribution:
    """The narrowest first, since a narrow one loses precision on a wide one's grid."""
    waiting = list(distributions)
    while len(waiting) > 1:
        waiting.sort(key=lambda each: -each.spacing * len(each.masses))
        waiting.append(waiting.pop().compose(waiting.pop()))
    return waiting[0]


def _convolve(left: Sequence[float], right: Sequence[float], places: int) -> list[float]:
    """By one product of two long integers. Unlike an FFT, it keeps tiny masses exact."""
    width = (2 * places + 2) // 8 + 1

    def packed(masses: Sequence[float]) -> int:
        words = (math.ceil(math.ldexp(mass, places)).to_bytes(width, "little") for mass in masses)
        return int.from_bytes(b"".join(words), "little")

    size = width * (len(left) + len(right) - 1)
    product = (packed(left) * packed(right)).to_bytes(size, "little")
    return [
        math.ldexp(int.from_bytes(product[start : start + width], "little"), -2 * places)
        for start in range(0, size, width)
    ]
