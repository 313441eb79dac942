"""The versions of metrics that a collector knows, and the periods and segments that each takes."""

import os
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime, timedelta

from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.aggregator.reports.writing import FileKey
from hushtally.aggregator.service.refusal import Reason, RefusalError
from hushtally.shared.domain import OTHER
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric
from hushtally.shared.periods import LONGEST_PERIOD_DAYS, period_end, period_start
from hushtally.shared.segments import Segment
from hushtally.shared.upload import MAX_DAYS_EARLY, MAX_DAYS_LATE, expiry

SegmentValues = tuple[tuple[str, str], ...]


class Version:
    """The definitions that share a fingerprint. They may differ in their period and segments."""

    def __init__(self, definitions: list[Metric]) -> None:
        self.definitions = definitions
        self.metric = definitions[0]
        self.retired = any(metric.retired for metric in definitions)
        self._period_kinds = {metric.period for metric in definitions}
        self._segments: dict[str, set[Segment]] = {}
        for segment in (segment for metric in definitions for segment in metric.segments):
            self._segments.setdefault(segment.name, set()).add(segment)
        self._today = date.min
        self._open_periods: dict[str, FileKey] = {}
        # Both fill caches, which the first request should not wait for.
        self.metric.mechanism.is_plausible(0)
        self.open_periods(datetime.now(UTC).date())

    def open_periods(self, today: date) -> Mapping[str, FileKey]:
        """For each period that is taken today, the key of its files."""
        if today != self._today:
            self._today, self._open_periods = today, dict(self._find_open_periods(today))
        return self._open_periods

    def segment_values(self, sent: Mapping[str, str]) -> SegmentValues:
        """Only declared text is stored. An app older or newer than the collector gets "(other)"."""
        return tuple((name, self._allowed(name, sent.get(name, OTHER))) for name in self._segments)

    def file_key(self, period: date) -> FileKey:
        metric = self.metric
        return FileKey(metric.name, metric.fingerprint, metric.parameters, str(period))

    def expiry(self, period: date) -> date:
        """The first day on which no period that starts on this day is taken."""
        kinds = [kind for kind in self._period_kinds if period_start(kind, period) == period]
        return max((expiry(period_end(kind, period)) for kind in kinds), default=date.min)

    def _allowed(self, name: str, value: str) -> str:
        return value if any(each.allows(value) for each in self._segments[name]) else OTHER

    def _find_open_periods(self, today: date) -> Iterable[tuple[str, FileKey]]:
        for offset in range(-MAX_DAYS_LATE - LONGEST_PERIOD_DAYS, MAX_DAYS_EARLY + 1):
            day = today + timedelta(days=offset)
            if today < self.expiry(day):
                yield str(day), self.file_key(day)


class Catalog:
    """`retire` names metrics of which every version is retired, whether it is known or not."""

    def __init__(
        self, metrics_files: Iterable[str | os.PathLike[str]], retire: Collection[str] = ()
    ) -> None:
        catalog = MetricCatalog.load(metrics_files)
        self._versions = {
            (name, fingerprint): Version(catalog.definitions(name, fingerprint))
            for name, versions in catalog.items()
            for fingerprint in versions
        }
        self.names = sorted(catalog)
        self.metrics = [metric for each in self._versions.values() for metric in each.definitions]
        self.keys = {each.sealing.key for each in self.metrics if each.sealing and each.sealing.key}
        self._retire = frozenset(retire)
        for name in self._retire.difference(self.names):
            problem = f"--retire {shown(name)} is in no --metrics file."
            raise InputError(f"{problem} {suggest(name, self.names)}")

    def version(self, name: str, fingerprint: str) -> Version:
        version = self._versions.get((name, fingerprint))
        if name in self._retire or (version and version.retired):
            raise RefusalError(Reason.RETIRED, "This version of the metric is retired. Stop.")
        if version is None:
            message = "This collector does not know that version of that metric yet."
            raise RefusalError(Reason.UNKNOWN_VERSION, message)
        return version

    def partly_retired(self) -> dict[str, list[Version]]:
        """The metrics that have both retired and live versions, each with the current one first."""
        by_name: dict[str, list[Version]] = {}
        for (name, _), version in self._versions.items():
            by_name.setdefault(name, []).append(version)
        return {
            name: versions
            for name, versions in by_name.items()
            if name not in self._retire and len({version.retired for version in versions}) > 1
        }
