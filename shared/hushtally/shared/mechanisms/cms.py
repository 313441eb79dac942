"""Apple's Count Mean Sketch: one set bit in the device's row, and every bit flipped alike."""

from hushtally.shared.domain import Domain
from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.mechanisms.common.sketch import read_shape, symmetric_noise
from hushtally.shared.mechanisms.rappor import Rappor
from hushtally.shared.settings import Settings


class CountMeanSketch(Rappor):
    """Its rows are Bloom filters with one hash each."""

    name = "cms"


def build(settings: Settings, domain: Domain) -> CountMeanSketch:
    rows, row_bits = read_shape(settings)
    guarantee = read_guarantee(settings)
    noise = symmetric_noise(guarantee, differing_bits=2)
    return CountMeanSketch(
        domain=domain, guarantee=guarantee, bits=row_bits, cohorts=rows, noise=noise
    )
