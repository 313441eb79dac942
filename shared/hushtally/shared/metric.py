"""One declared metric, and the fingerprint that ties reports to it."""

import hashlib
import json
from functools import cached_property

from hushtally.shared.budget import Budget
from hushtally.shared.domain import NONE, Value
from hushtally.shared.frozen import Frozen
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.report import REPORT_FORMAT
from hushtally.shared.sampling import SamplingFrame, sample_threshold
from hushtally.shared.sealing import Sealing
from hushtally.shared.segments import Segment

DEFAULT_MAX_VALUES = 16
LARGEST_MAX_VALUES = 100_000


class Metric(Frozen):
    """One version of a metric, as `load_metrics` gives it under its `name`.

    docs/reference/metrics.md describes `kind`, `description`, `unit`, `period`, `default`, `keep`,
    `send`, `delta`, `memoize`, `max_values`, `sample_rate`, `priority`, `segments`, `retired`,
    `candidates` and `candidates_column`. The `fingerprint` names the version.
    """

    name: str
    kind: str
    mechanism: Mechanism
    description: str = ""
    period: str = "day"
    default: Value = NONE
    keep: str = "first"
    send: str = "after_period"
    max_values: int = DEFAULT_MAX_VALUES
    priority: int = 0
    segments: tuple[Segment, ...] = ()
    retired: bool = False
    candidates: str | None = None
    budget: Budget | None = None
    """That of its file. Each metric carries it, so that no selection of them can lose it."""
    crowd: int | None = None
    """The fewest reports among which a shuffler forwards this metric's. None: no shuffler."""
    sealing: Sealing | None = None
    """That of its file, as with the budget. A metric with a crowd always has one."""
    candidates_column: str | int | None = None
    sample_rate: float = 1.0
    unit: str = ""
    _frame: SamplingFrame | None = None
    """Carried like the budget, so that a selection of metrics is drawn as the whole file is."""
    _file: tuple["Metric", ...] = ()
    """With a crowd or a budget: all the metrics of its file, whose costs are composed."""

    @property
    def epsilon(self) -> float:
        """The bound on what one report reveals."""
        return self.mechanism.guarantee.epsilon

    @property
    def lifetime_epsilon(self) -> float:
        """The bound on any number of reports of one value: infinite if `memoize` is off."""
        return self.mechanism.guarantee.lifetime_epsilon

    @property
    def delta(self) -> float:
        return self.mechanism.guarantee.delta

    @property
    def memoize(self) -> bool:
        return self.mechanism.guarantee.memoize

    @cached_property
    def parameters(self) -> str:
        """Canonical JSON of all that changes how a report reads, and nothing else."""
        parameters = {
            "format": REPORT_FORMAT,
            "name": self.name,
            "kind": self.kind,
            "mechanism": self.mechanism.name,
            **self.mechanism.domain.parameters(),
            **self.mechanism.parameters(),
        }
        if self.crowd:
            # The collector takes such a version only from a shuffler, in batches of this size.
            parameters["crowd"] = self.crowd
        if self.sample_rate < 1:
            parameters["sample_threshold"] = sample_threshold(self.sample_rate)
        # A long list stands as its digest, because every row of a report file holds this text.
        return _canonical(
            {
                key: _short_digest(_canonical(value)) if isinstance(value, tuple | list) else value
                for key, value in parameters.items()
            }
        )

    @cached_property
    def fingerprint(self) -> str:
        return _short_digest(self.parameters)


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
