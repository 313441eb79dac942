"""Decoding one metric's stored tallies, for each window of time whose inputs have changed."""

import hashlib
import os
from collections.abc import Callable, Iterable
from datetime import date
from functools import lru_cache
from importlib.metadata import version
from itertools import groupby

from hushtally.aggregator.analysis.diagnostics import with_arrivals_checked
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.timeline import Timeline
from hushtally.aggregator.analysis.tracing import traced
from hushtally.aggregator.batch.arrivals import ArrivalIndex
from hushtally.aggregator.batch.cache import CACHE_LAYOUT, CUTS_KEPT, CacheEntry, CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.windows import Window, windows_of
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.aggregator.tallying.arrival import Arrivals
from hushtally.aggregator.tallying.groups import (
    Group,
    Grouping,
    Tallies,
    segments_of,
    small_groups_note,
)
from hushtally.shared.central_guarantee import shuffled_guarantees
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric
from hushtally.shared.periods import parse_day, period_holding


class MetricResults:
    """Raises InputError if none of the metric's results can be decoded."""

    def __init__(self, options: RunOptions, name: str, manifests: Manifests) -> None:
        self._options, self._name, self._manifests = options, name, manifests
        self._versions = options.metrics[name]
        self._segments = options.segments_for(name)
        self._decoder = Decoder(
            self._versions, alpha=options.alpha, min_group=options.min_group, progress=True
        )
        self._arrivals = lru_cache(1)(self._read_arrivals)
        self._contents = {
            partition.period: stored.content
            for partition, stored in manifests.versions.items()
            if partition.metric == name and options.covers(partition) and stored.reports
        }
        self._settings = self._settings_digest() if self._contents else ""
        self._index = ArrivalIndex(options, name, manifests, self._contents)
        lengths = {metric.period: metric for metric in reversed(self._versions.values())}
        self._roll_ups = sorted(options.roll_ups) if "day" in lengths else []
        self.timelines: dict[tuple[str, str], Timeline] = {}
        """By roll-up and length of period."""
        for length, metric in lengths.items():
            counts, today = self._index.counts(length), options.now.date()
            for roll_up in ("", *(self._roll_ups if length == "day" else ())):
                self.timelines[roll_up, length] = Timeline(counts, metric, roll_up or length, today)

    def keys(self) -> list[CacheKey]:
        """Of the windows as they stand, each series in order of time."""
        contents = self._contents
        return [
            CacheKey(window, digest(self._settings, [(p, contents[p]) for p in window.periods]))
            for window in windows_of(self._name, contents, self._roll_ups)
        ]

    def cut_keys(
        self, keys: Iterable[CacheKey], groups_of: Callable[[CacheKey], object]
    ) -> list[CacheKey]:
        """Of these windows as they stood on earlier days, for young ones to be set against."""
        days: dict[tuple[str, str], set[date]] = {}
        for (roll_up, _), timeline in self.timelines.items():
            for start in timeline.young_windows():
                for cut in timeline.cuts(start):
                    if cut.through:
                        days.setdefault((roll_up, str(cut.start)), set()).add(cut.through)
        found = []
        for key in keys:
            if wanted := days.get((key.window.roll_up, key.window.start)):
                groups = groups_of(key) if self._segments else [{}]
                found += [self._cut_key(key.window, day, groups) for day in sorted(wanted)]
        return found

    def release(self) -> None:
        """Frees the last window's tallies, which are kept for it to be decoded at other ages."""
        self._arrivals.cache_clear()

    def _read_arrivals(self, periods: tuple[str, ...], segments: tuple[str, ...]) -> list[Arrivals]:
        self.release()
        grouping = Grouping(self._versions, segments)
        return [self._manifests.arrivals(Partition(self._name, each), grouping) for each in periods]

    def _cut_key(self, window: Window, through: date, groups: object) -> CacheKey:
        """`groups` are the whole window's: a cut has a result for each, however small it was."""
        contents = [(p, held) for p in window.periods if (held := self._index.content(p, through))]
        key = digest(self._settings, window.roll_up, window.start, contents, groups)
        return CacheKey(window._replace(through=str(through)), key)

    def decode(self, key: CacheKey) -> dict[CacheKey, CacheEntry]:
        """A window that can still grow is also given as a cut, which later runs will need."""
        window = key.window
        entry = CacheEntry()

        def notice(kind: str, cause: str) -> None:
            entry.notices.append(Issue(kind, f"{window}: {cause}", window.metric, window.start))

        def skip(group: Group, error: InputError) -> None:
            notice("not_decoded", f"leaves out {' '.join(map('='.join, group.segments))}: {error}")

        partitions = [Partition(self._name, period) for period in window.periods]
        segments = self._segments
        if segments and any(
            set(segments) - set(self._manifests.manifest(p).segments) for p in partitions
        ):
            cause = "it was tallied without, and files are gone."
            notice("not_split", f"is not split by {', '.join(segments)}: {cause}")
            segments = ()
        tallies, early = Tallies(), Tallies()
        periods = self._arrivals(window.periods, segments)
        for arrivals in periods:
            tallies.absorb(arrivals.up_to())
            if window.through:
                age = (parse_day(window.through) - parse_day(arrivals.period)).days
                early.absorb(arrivals.up_to(age))
        wanted = [g for g in tallies if window.applies_to(self._versions[g.fingerprint])]
        if len(wanted) < len(tallies):
            tallies = tallies.regrouped(lambda group: group, wanted)
            early = early.regrouped(lambda group: group if group in tallies else None)
        names = self._decoder.large_groups(tallies, [segments])
        if window.through:
            return {key: CacheEntry(pooled=list(self._decoder.pooled(early, names)))}
        if segments and (note := small_groups_note(tallies, wanted, self._options.min_group)):
            notice("small_group", f"leaves out {note}.")
        unchecked: list[Result] = []
        for fingerprint, groups in groupby(wanted, lambda group: group.fingerprint):
            total = self._decoder.result(Group(fingerprint), tallies.total(fingerprint))
            parts = list(self._decoder.results(tallies, groups, skip)) if segments else []
            unchecked += [total, *parts]
            total, *parts = (with_arrivals_checked(each, periods) for each in (total, *parts))
            if total.estimates.suspect and segments_of(self._versions) - set(segments):
                folders = (partition.folder(self._options.store) for partition in partitions)
                total = traced(total, [each for each in folders if each.children()], self._versions)
            entry.groups += [self._not_split(total) if segments and not parts else total, *parts]
            span = window.span(self._versions[fingerprint])
            if period_holding(span, window.start) != window.start:
                advice = "To change `period`, rename the metric."
                notice("odd_period", f"is not the first day of a {span}. {advice}")
            for code, message in total.estimates.fit.warnings:
                if code is WarningCode.CANDIDATES_MISMATCH:
                    notice(code, message)
                elif code.is_failed_check and not window.roll_up:
                    notice("suspect", message)
        entry.pooled = list(self._decoder.pooled(tallies, names, entry.groups))
        last, today = self._index.last_day(window.periods), self._options.now.date()
        is_open = any(window.is_provisional(each, today) for each in self._versions.values())
        if not (is_open and last and last >= today - CUTS_KEPT):
            return {key: entry}
        cut = CacheEntry(pooled=list(self._decoder.pooled(tallies, names, unchecked)))
        return {self._cut_key(window, last, entry.group_names()): cut, key: entry}

    def _not_split(self, total: Result) -> Result:
        warning = ResultWarning(
            WarningCode.NOT_SPLIT,
            f"Not split by {', '.join(self._segments)}: every group has under "
            f"{self._options.min_group:,} reports (--min-group).",
        )
        return total.with_warnings(warning)

    def _settings_digest(self) -> str:
        """Of all that a result depends on, besides its tallies."""
        versions = [
            (key, m.period, m.epsilon, m.lifetime_epsilon, m.max_values, self._candidates_digest(m))
            for key, m in self._versions.items()
        ]
        split = (self._segments, self._options.min_group) if self._segments else None
        central = list(map(shuffled_guarantees, self._versions.values()))
        alpha = self._options.alpha
        return digest(version("hushtally"), CACHE_LAYOUT, versions, central, split, alpha)

    def _candidates_digest(self, metric: Metric) -> object:
        if not estimator_for(metric.mechanism).needs_candidates:
            return None
        source = self._decoder.source(metric)
        is_earlier = source is not current_version(self._versions)
        if is_earlier and not os.path.isfile(source.candidates or ""):
            return None  # Only the windows that hold its reports need fail.
        if source.candidates is None:
            raise InputError('needs candidates = "FILE" in metrics.toml to be decoded.')
        return _file_digest(source.candidates), source.candidates_column


def _file_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"its candidates, {path}, cannot be read: {error.strerror}.") from None
