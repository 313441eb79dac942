"""What a reader of a result should know.

docs/reference/codes.md lists the codes, which are stable.
"""

from enum import StrEnum, auto
from typing import NamedTuple


class WarningCode(StrEnum):
    AMBIGUOUS_CANDIDATES = auto()
    BUDGET_LIMITED = auto()
    CANDIDATES_MISMATCH = auto()
    CANDIDATES_MISSING = auto()
    CANDIDATES_UNUSED = auto()
    CROSS_TABLE_CUT = auto()
    DUPLICATE_CANDIDATES = auto()
    FEW_COHORTS = auto()
    FEW_REPORTS = auto()
    FEW_VALUES = auto()
    INCOMPLETE = auto()
    MAX_VALUES_REACHED = auto()
    NOT_COMPARED = auto()
    NOT_CONVERGED = auto()
    NOT_SPLIT = auto()
    NOTHING_FOUND = auto()
    QUANTILE_OUT_OF_RANGE = auto()
    RAPPOR_HASHING = auto()
    REPORTS_DROPPED = auto()
    REPORTS_HELD = auto()
    REPORTS_INVALID = auto()
    SETS_CUT = auto()
    SIDES_DIFFER = auto()
    SMALL_CROWD = auto()
    SMALL_FILTER = auto()
    SMALL_GROUPS = auto()
    SUSPECT_BITS = auto()
    SUSPECT_COHORTS = auto()
    SUSPECT_RANGE = auto()
    VERSIONS_DIFFER = auto()

    @property
    def is_failed_check(self) -> bool:
        """Whether it says that honest devices cannot have sent the reports."""
        return self.startswith("suspect_")


class ResultWarning(NamedTuple):
    code: WarningCode
    message: str
