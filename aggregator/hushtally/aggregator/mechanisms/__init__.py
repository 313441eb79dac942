"""Each mechanism's estimator: how its reports add up, and what the sums say.

Every module here is named after a mechanism. What they are built from is in `common`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.shared.mechanisms import Mechanism

if TYPE_CHECKING:
    from hushtally.aggregator.model.estimates import Estimates
    from hushtally.aggregator.model.tally import Tally

M = TypeVar("M", bound=Mechanism)

DEFAULT_ALPHA = 0.05
DEFAULT_METHOD = "bayes"
METHODS = (DEFAULT_METHOD, "nnls")


class DecodeOptions(NamedTuple):
    """What is asked of a tally."""

    candidates: tuple[str, ...] = ()
    """Normalised and distinct, without NONE."""
    alpha: float = DEFAULT_ALPHA
    method: str = DEFAULT_METHOD
    progress: bool = False


class Estimator(ABC, Generic[M]):
    methods: ClassVar[tuple[str, ...]] = (DEFAULT_METHOD,)

    def __init__(self, mechanism: M) -> None:
        self.mechanism = mechanism

    @property
    def needs_candidates(self) -> bool:
        return False

    @property
    @abstractmethod
    def columns(self) -> int:
        """How many sums a tally keeps for each cohort."""

    @abstractmethod
    def add(self, sums: Integers, cohorts: Integers, rows: ByteRows) -> Integers | None:
        """Add reports to `sums`. Raises DamagedFileError for bits that no device can send.

        Gives the number of reports in each cohort, if it learned that on the way.
        """

    @abstractmethod
    def estimate(self, tally: Tally, question: DecodeOptions) -> Estimates: ...


def estimator_for(mechanism: Mechanism) -> Estimator[Any]:
    estimator: Estimator[Any] = mechanism.implementation(__name__)(mechanism)
    return estimator
