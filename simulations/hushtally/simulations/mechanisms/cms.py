"""The Count Mean Sketch for many devices."""

from hushtally.shared.mechanisms.rappor import Rappor
from hushtally.simulations.mechanisms import Keys
from hushtally.simulations.mechanisms.common.sketch import shapes_to_try
from hushtally.simulations.mechanisms.rappor import RapporSimulator


class CountMeanSimulator(RapporSimulator):
    @classmethod
    def settings(cls, mechanism: Rappor, count: int) -> list[Keys]:
        return shapes_to_try()


IMPLEMENTATION = CountMeanSimulator
