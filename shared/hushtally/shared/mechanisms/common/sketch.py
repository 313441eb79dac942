"""What Apple's two sketches share (Learning with Privacy at Scale, 2017).

See docs/explanation/methods.md.

A sketch has one row for each hash function. A device keeps to one row, which is its cohort.
"""

from fractions import Fraction

from hushtally.shared.arithmetic import exact, exp_below, probability_of, threshold_above
from hushtally.shared.bit_noise import NO_NOISE, RAPPOR_KEYS, BitNoise, Stage
from hushtally.shared.guarantee import Guarantee
from hushtally.shared.mechanisms import MAX_COHORTS, MAX_TALLY_CELLS
from hushtally.shared.mechanisms.rappor import MAX_BITS
from hushtally.shared.settings import Settings

# Frozen with the report format: devices in the field derive their parameters from them.
DEFAULT_ROWS = 256
DEFAULT_ROW_BITS = 1024


def read_shape(settings: Settings) -> tuple[int, int]:
    """The number of rows, and the bits in each."""
    settings.forbid(RAPPOR_KEYS, 'needs mechanism = "rappor".')
    settings.forbid(["cohorts"], "does not apply to a sketch, which has one for each of `hashes`.")
    row_bits = settings.integer("bits", 2, MAX_BITS, DEFAULT_ROW_BITS)
    most_rows = min(MAX_COHORTS, MAX_TALLY_CELLS // row_bits)
    return settings.integer("hashes", 1, most_rows, DEFAULT_ROWS), row_bits


def symmetric_noise(guarantee: Guarantee, differing_bits: int) -> BitNoise:
    """Flips that treat set and clear bits alike, where two values differ in so many bits."""

    def flip_rate(epsilon: float) -> Fraction:
        return 1 / (exp_below(exact(epsilon) / differing_bits) + 1)

    permanent = NO_NOISE
    if guarantee.memoize:
        flip = threshold_above(flip_rate(guarantee.lifetime_epsilon))
        permanent = Stage(flip, flip)
    flipped = probability_of(permanent.rise)
    fresh = max(0, threshold_above((flip_rate(guarantee.epsilon) - flipped) / (1 - 2 * flipped)))
    return BitNoise(permanent, Stage(fresh, fresh))
