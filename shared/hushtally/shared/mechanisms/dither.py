"""A number's cell on a coarse grid, which each device shifts by its own amount.

With one step this is Duchi's mechanism, and with many it is a piecewise one. Derived in
docs/explanation/proofs.md.
"""

from fractions import Fraction

from hushtally.shared.arithmetic import exact, exp_below
from hushtally.shared.frozen import replace
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms.common.partitioned import Partitioned
from hushtally.shared.numeric_domains import Numbers

# Frozen with the report format, like the formula that picks the grid.
PUBLIC_SHIFTS = 8
MAX_STEPS = 30
_RATIO_PLACES = 10**6


class Dither(Partitioned):
    name = "dither"

    domain: Numbers
    shifts: int
    """How many shifts of the grid the cohorts tell apart. The rest of a device's is secret."""

    def cell_count(self, cohort: int) -> int:
        return self.most_cells

    def cell(self, level: int, cohort: int) -> int:
        side, shift = divmod(cohort, self.shifts)
        if level < self.levels:
            return (level + shift) // self.shifts
        return self.most_cells - 1 if self.none_apart or side else 0

    def parameters(self) -> dict[str, object]:
        return {**super().parameters(), **self.response(0).parameters(), "shifts": self.shifts}


def build(guarantee: Guarantee, domain: Numbers, most_steps: int) -> Dither:
    ratio = Fraction(int(exp_below(exact(guarantee.epsilon)) * _RATIO_PLACES), _RATIO_PLACES)
    # A known shift halves the variance of rounding. But a change of permanent response can be
    # seen, and would then say where the number lies.
    shifts = 1 if guarantee.memoize else PUBLIC_SHIFTS
    grids = [
        (steps, none_apart)
        for steps in range(1, min(MAX_STEPS, most_steps) + 1)
        for none_apart in (False, True)
        # Finer grids than e^epsilon allows are never best, and an app must load quickly.
        if (steps - 1) ** 3 <= 2 * ratio
    ]
    steps, none_apart = min(grids, key=lambda grid: _typical_variance(ratio, shifts, *grid))
    cells = steps + 1 + none_apart
    return Dither(
        domain=replace(domain, steps=steps),
        guarantee=guarantee,
        bits=(cells - 1).bit_length(),
        cohorts=shifts if none_apart else 2 * shifts,
        levels=steps * shifts + 1,
        most_cells=cells,
        none_apart=none_apart,
        shifts=shifts,
    )


def _typical_variance(ratio: Fraction, shifts: int, steps: int, none_apart: bool) -> Fraction:
    """One report's variance on a range of -1 to 1, averaged over means spread evenly across it."""
    cells = steps + 1 + none_apart
    kept = (ratio - 1) / (ratio - 1 + cells)
    mean_square, grid_square = Fraction(1, 3), Fraction(steps + 2, 3 * steps)
    held_square = mean_square + Fraction(2, 3 * steps**2)
    rounding = Fraction(2 if shifts == 1 else 1, 3 * steps**2)
    if not none_apart:
        noise = (1 - kept) / kept * (grid_square / kept + held_square)
        # The error in None's share moves the mean, in proportion to its distance from the middle.
        return (noise + rounding) * (1 + mean_square)
    numeric = Fraction(steps + 1, cells)
    drawn_square = numeric * (grid_square + mean_square / cells)
    held_square -= mean_square * (1 - numeric**2)
    return (1 - kept) / kept * (drawn_square / kept + held_square) + rounding
