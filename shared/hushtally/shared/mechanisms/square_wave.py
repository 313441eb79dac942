"""A bucket's cell, where each cohort merges neighbouring buckets into cells of its own width.

With one width this is the Square Wave mechanism (Li, Wang, Lopuhaä-Zwakenberg, Li, Skoric 2020).
Wide cells measure running totals well and narrow ones the detail, so every octave of widths gets
the same share of the cohorts. Derived in docs/explanation/proofs.md.
"""

import math
from functools import cached_property

from hushtally.shared.arithmetic import exact, exp_below
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms.common.partitioned import Partitioned
from hushtally.shared.numeric_domains import Buckets

# All frozen with the report format. Widths and shifts are held in units of 1/BUCKET of a bucket.
BUCKET = 1 << 16
_FEWEST_CELLS = 4
_GOLDEN_SECTION = 40_503
_COHORTS_PER_BUCKET = 4
_FEWEST_COHORTS = 32
_RATIO_FOR_NONE_APART = 7


class SquareWave(Partitioned):
    name = "square_wave"

    domain: Buckets
    widest: int

    @cached_property
    def _waves(self) -> list[tuple[int, int]]:
        """Each cohort's width and shift."""
        # A logarithm to base 2 that is linear between the powers of 2, and so needs only integers.
        octaves = (self.widest // BUCKET).bit_length() - 1
        log_widest = (octaves - 1) * BUCKET + (self.widest >> octaves)
        waves = []
        for cohort in range(self.cohorts):
            octave, rest = divmod(log_widest * (2 * cohort + 1) // (2 * self.cohorts), BUCKET)
            width = (BUCKET + rest) << octave
            waves.append((width, width * (cohort * _GOLDEN_SECTION % BUCKET) // BUCKET))
        return waves

    def cell_count(self, cohort: int) -> int:
        return min(self.most_cells, self._interval(self.levels - 1, cohort) + 1 + self.none_apart)

    def cell(self, level: int, cohort: int) -> int:
        count = self.cell_count(cohort)
        if level < self.levels:
            # Randomized response among many cells says little, so distant ranges share a cell.
            return self._interval(level, cohort) % (count - self.none_apart)
        return count - 1 if self.none_apart else cohort % count

    def _interval(self, level: int, cohort: int) -> int:
        width, shift = self._waves[cohort]
        return (level * BUCKET + shift) // width

    def parameters(self) -> dict[str, object]:
        return {**super().parameters(), "widest": self.widest}


def build(guarantee: Guarantee, domain: Buckets) -> SquareWave:
    buckets = len(domain.edges) - 1
    ratio = math.floor(exp_below(exact(guarantee.epsilon)))
    cells = min(max(_FEWEST_CELLS, ratio + 2), buckets + 1)
    # The coarsest cohort cuts the range about 3/4 * e^(epsilon/2) times.
    widest = 4 * (buckets - 1) * BUCKET // max(4, math.isqrt(9 * ratio))
    # Where buckets are few or noise is slight, merging loses more than it saves.
    plain = buckets**2 <= 4 * ratio + 1
    return SquareWave(
        domain=domain,
        guarantee=guarantee,
        bits=(cells - 1).bit_length(),
        cohorts=1 if plain else max(_FEWEST_COHORTS, _COHORTS_PER_BUCKET * buckets),
        levels=buckets,
        most_cells=cells,
        none_apart=plain or ratio >= _RATIO_FOR_NONE_APART,
        widest=BUCKET if plain else widest,
    )
