"""Decoding one metric's stored tallies, for each stretch of time whose inputs have changed."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from itertools import groupby

from hushtally.aggregator.analysis.decode import candidates_for, decode
from hushtally.aggregator.batch.cache import CacheKey, Decoded
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.state.manifest import Manifests
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.windows import Window, windows_of
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.tallying.groups import Grouping, Tallies, small_groups_note
from hushtally.aggregator.versions import current_version
from hushtally.shared.errors import InputError
from hushtally.shared.periods import period_holding


class MetricResults:
    def __init__(self, plan: RunOptions, name: str, manifests: Manifests) -> None:
        self._plan, self._name, self._manifests = plan, name, manifests
        self._versions = plan.metrics[name]
        self._segments = plan.segments_for(name)

    def slots(self) -> list[CacheKey]:
        contents = {
            partition.period: stored.content
            for partition, stored in self._manifests.versions.items()
            if partition.metric == self._name and self._plan.covers(partition) and stored.reports
        }
        if not contents:
            return []
        settings = self._settings_digest()
        return [
            CacheKey(
                stretch, digest(settings, [(each, contents[each]) for each in stretch.periods])
            )
            for stretch in windows_of(self._name, contents, self._plan.roll_ups)
            if any(map(stretch.applies_to, self._versions.values()))
        ]

    def decode(self, stretch: Window) -> Decoded:
        decoded = Decoded()
        partitions = [Partition(self._name, period) for period in stretch.periods]
        segments = self._segments
        if segments and any(
            set(segments) - set(self._manifests.manifest(p).segments) for p in partitions
        ):
            cause = (
                f"is not split by {', '.join(segments)}: it was tallied without, and files are gone"
            )
            decoded.notices.append(_remark("not_split", stretch, cause))
            segments = ()
        tallies = Tallies()
        for partition in partitions:
            tallies.absorb(self._manifests.tallies(partition, Grouping(self._versions, segments)))
        shown = [g for g in tallies if stretch.applies_to(self._versions[g.fingerprint])]
        if segments and (note := small_groups_note(tallies, shown, self._plan.min_group)):
            decoded.notices.append(_remark("small_group", stretch, f"leaves out {note}"))
        for labels, tally in _totals_and_groups(tallies, self._plan.min_group):
            if not stretch.applies_to(tally.metric):
                continue
            candidates = self._candidates.get(tally.metric.fingerprint)
            estimates = decode(tally, candidates, alpha=self._plan.alpha, progress=True)
            if segments and not labels and self._has_only_small_groups(tally, tallies):
                warning = (
                    f"Not split by {', '.join(segments)}: every group has under "
                    f"{self._plan.min_group:,} reports (--min-group)."
                )
                estimates = replace(estimates, warnings=(*estimates.warnings, warning))
            decoded.groups.append((labels, estimates))
            span = stretch.span(tally.metric)
            if not labels and period_holding(span, stretch.start) != stretch.start:
                cause = f"is not the first day of a {span}. To change `period`, rename the metric"
                decoded.notices.append(_remark("odd_period", stretch, cause))
        return decoded

    def _has_only_small_groups(self, total: Tally, tallies: Tallies) -> bool:
        return all(
            tallies.reports(group) < self._plan.min_group
            for group in tallies
            if group.fingerprint == total.metric.fingerprint
        )

    def _settings_digest(self) -> str:
        plan = self._plan
        versions = [
            (key, m.period, m.epsilon, m.lifetime_epsilon) for key, m in self._versions.items()
        ]
        lists = {key: _file_digest(path) for key, path in self._candidate_files().items()}
        split = (self._segments, plan.min_group) if self._segments else None
        return digest(version("hushtally"), versions, lists, split, plan.alpha)

    def _candidate_files(self) -> dict[str, str]:
        """By fingerprint. As in `decode`, the current version's file serves the earlier ones."""
        current = current_version(self._versions)
        files = {}
        for fingerprint, metric in self._versions.items():
            path = current.candidates or metric.candidates
            if estimator_for(metric.mechanism).needs_candidates:
                if path is None:
                    raise InputError('needs candidates = "FILE" in metrics.toml to be decoded.')
                files[fingerprint] = path
        return files

    @cached_property
    def _candidates(self) -> dict[str, list[str]]:
        files = self._candidate_files()
        return {key: candidates_for(self._versions[key], path) for key, path in files.items()}


def _file_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"its candidates, {path}, cannot be read: {error.strerror}.") from None


def _totals_and_groups(tallies: Tallies, least: int) -> Iterator[tuple[dict[str, str], Tally]]:
    for fingerprint, groups in groupby(tallies, lambda group: group.fingerprint):
        yield {}, tallies.total(fingerprint)
        for group in groups:
            if group.segments and tallies.reports(group) >= least:
                yield dict(group.segments), tallies[group]


def _remark(kind: str, stretch: Window, cause: str) -> Issue:
    return Issue(kind, f"{stretch}: {cause}.", stretch.metric, stretch.start)
