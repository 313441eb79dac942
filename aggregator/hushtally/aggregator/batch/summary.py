"""What a run did and what it left out, as summary.json gives it."""

import logging
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from hushtally.aggregator.io.output import printable
from hushtally.shared.errors import HushtallyError

SUMMARY_FORMAT = 1

log = logging.getLogger(__name__)


class Issue(NamedTuple):
    kind: str
    message: str
    metric: str | None = None
    period: str | None = None
    files: tuple[str, ...] = ()


@dataclass
class Summary:
    files_read: int = 0
    reports_read: int = 0
    periods_updated: int = 0
    results_decoded: int = 0
    published: bool = False
    problems: list[Issue] = field(default_factory=list)
    """What is missing from the results, until someone acts."""
    notices: list[Issue] = field(default_factory=list)
    """What was handled, but should be known."""

    def problem(self, issue: Issue) -> None:
        log.warning("%s", printable(issue.message))
        self.problems.append(issue)

    def notice(self, issue: Issue, *, quiet: bool = False) -> None:
        if not quiet:
            log.warning("%s", printable(issue.message))
        self.notices.append(issue)

    def document(self) -> dict[str, Any]:
        return {
            "format": SUMMARY_FORMAT,
            "ok": not self.problems,
            **asdict(self),
            "problems": [issue._asdict() for issue in self.problems],
            "notices": [issue._asdict() for issue in self.notices],
        }


def cause_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "needs more memory than is free."
    return str(error) if isinstance(error, HushtallyError | OSError) else f"failed with {error!r}."
