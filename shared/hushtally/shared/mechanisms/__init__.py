"""A mechanism's parameters and guarantee.

Its other classes are in modules of the same name in the `mechanisms` folder of the client (its
randomizer), the aggregator (its estimator) and the simulations (its simulator).
"""

from abc import ABC, abstractmethod
from typing import ClassVar

from hushtally.shared.domain import Domain
from hushtally.shared.frozen import Frozen
from hushtally.shared.guarantee import Guarantee

MAX_COHORTS = 65_536
MAX_TALLY_CELLS = 1 << 26


class Mechanism(Frozen, ABC):
    """Turns a value of its domain into a cohort and a fixed number of noisy bits."""

    name: ClassVar[str]

    domain: Domain
    guarantee: Guarantee
    bits: int
    cohorts: int = 1

    @property
    def width(self) -> int:
        """The bytes in a report's `bits`."""
        return (self.bits + 7) // 8

    @abstractmethod
    def parameters(self) -> dict[str, object]:
        """Sizes and probabilities, for the fingerprint. Integers and text are portable."""

    @abstractmethod
    def is_plausible(self, bits: int) -> bool:
        """Whether an honest device could well send these bits, read as a little-endian number."""
