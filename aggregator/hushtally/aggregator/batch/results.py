"""Decoding one metric's stored tallies, for each window of time whose inputs have changed."""

import hashlib
import os
from dataclasses import replace
from importlib.metadata import version
from itertools import groupby

from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.batch.cache import CACHE_LAYOUT, CacheEntry, CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.windows import Window, windows_of
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.aggregator.tallying.groups import Group, Grouping, Tallies, small_groups_note
from hushtally.shared.central_guarantee import shuffled_guarantees
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_holding


class MetricResults:
    def __init__(self, options: RunOptions, name: str, manifests: Manifests) -> None:
        self._options, self._name, self._manifests = options, name, manifests
        self._versions = options.metrics[name]
        self._segments = options.segments_for(name)
        self._decoder = Decoder(
            self._versions, alpha=options.alpha, min_group=options.min_group, progress=True
        )

    def keys(self) -> list[CacheKey]:
        contents = {
            partition.period: stored.content
            for partition, stored in self._manifests.versions.items()
            if partition.metric == self._name and self._options.covers(partition) and stored.reports
        }
        if not contents:
            return []
        settings = self._settings_digest()
        return [
            CacheKey(window, digest(settings, [(each, contents[each]) for each in window.periods]))
            for window in windows_of(self._name, contents, self._options.roll_ups)
            if any(map(window.applies_to, self._versions.values()))
        ]

    def decode(self, window: Window) -> CacheEntry:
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
        tallies = Tallies()
        for partition in partitions:
            tallies.absorb(self._manifests.tallies(partition, Grouping(self._versions, segments)))
        wanted = [g for g in tallies if window.applies_to(self._versions[g.fingerprint])]
        if segments and (note := small_groups_note(tallies, wanted, self._options.min_group)):
            notice("small_group", f"leaves out {note}.")
        for fingerprint, groups in groupby(wanted, lambda group: group.fingerprint):
            total = self._decoder.result(Group(fingerprint), tallies.total(fingerprint))
            parts = list(self._decoder.results(tallies, groups, skip)) if segments else []
            entry.groups += [self._not_split(total) if segments and not parts else total, *parts]
            span = window.span(self._versions[fingerprint])
            if period_holding(span, window.start) != window.start:
                advice = "To change `period`, rename the metric."
                notice("odd_period", f"is not the first day of a {span}. {advice}")
            for code, message in total.estimates.fit.warnings:
                if code is WarningCode.CANDIDATES_MISMATCH:
                    notice(code, message)
        return entry

    def _not_split(self, total: Result) -> Result:
        warning = ResultWarning(
            WarningCode.NOT_SPLIT,
            f"Not split by {', '.join(self._segments)}: every group has under "
            f"{self._options.min_group:,} reports (--min-group).",
        )
        fit = total.estimates.fit.with_warnings(warning)
        return replace(total, estimates=replace(total.estimates, fit=fit))

    def _settings_digest(self) -> str:
        versions = [
            (key, m.period, m.epsilon, m.lifetime_epsilon, self._candidates_digest(m))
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
