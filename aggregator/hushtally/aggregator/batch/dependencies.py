"""Digests of all that published rows depend on. While one is unchanged, so are its rows."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta
from functools import cache

from hushtally.aggregator.analysis.series import inputs_of
from hushtally.aggregator.analysis.timeline import LOOK_BACK, Cut
from hushtally.aggregator.batch.cache import CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.source import ResultSource
from hushtally.aggregator.batch.tables import empty_tables
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.shared.periods import parse_day, period_end, period_holding


class Dependencies:
    def __init__(self, options: RunOptions, source: ResultSource) -> None:
        self._options, self._source = options, source
        columns = [str(table.schema) for _, table in empty_tables(options.by)]
        # Tables and the dashboard also show keys that leave the fingerprint alone.
        self.settings = {
            name: digest(
                repr(versions),
                [repr(metric._file) for metric in versions.values() if metric.budget],
                columns,
                Excerpt._fields,
            )
            for name, versions in options.metrics.items()
        }
        self.of_window = cache(self._of_window)

    def of_block(self, keys: Sequence[CacheKey]) -> str:
        """Of consecutive windows. It costs far less than their own digests, unless one is young."""
        first, last = keys[0].window, keys[-1].window
        first_day, last_day = parse_day(first.start), parse_day(last.start)
        for timeline in self._source.timelines(first):
            if any(first_day <= start <= last_day for start in timeline.young_windows()):
                return digest([self.of_window(key) for key in keys])
        day = first_day - LOOK_BACK - timedelta(days=1)
        versions = self._options.metrics[first.metric].values()
        series = self._source.series[first.metric, first.roll_up]
        begin, end = (
            bisect_left(series, start, key=lambda key: key.window.start)
            for start in (min(period_holding(first.span(m), day) for m in versions), first.start)
        )
        return digest(self._own(keys), [key.key for key in series[begin:end]])

    def _of_window(self, key: CacheKey) -> str:
        start, inputs = parse_day(key.window.start), []
        for timeline in self._source.timelines(key.window):
            if start in timeline.periods:
                matches, figures = inputs_of(timeline, start)
                keys = [
                    [self._cut_keys(key.window, cut) for cut in (later, *earlier)]
                    for later, earlier in matches
                ]
                inputs.append((keys, figures))
        return digest(self._own([key]), inputs)

    def _cut_keys(self, like: Window, cut: Cut) -> list[str | None]:
        found = (self._source.key_of(like, each) for each in (cut, Cut(cut.start)))
        return [key.key if key else None for key in found]

    def _own(self, keys: Sequence[CacheKey]) -> object:
        """All but what the windows are compared with or corrected by."""
        options, first, last = self._options, keys[0].window, keys[-1].window
        versions, today = options.metrics[first.metric], options.now.date()
        provisional = [
            [key.window.is_provisional(metric, today) for key in keys]
            for metric in versions.values()
            if last.is_provisional(metric, today)
        ]
        end = str(max(period_end(last.span(m), parse_day(last.start)) for m in versions.values()))
        lost = [
            (fingerprint, period, count)
            for fingerprint in versions
            for period, count in self._source.losses.by_version.get(fingerprint, {}).items()
            if first.start <= period < end and options.covers(Partition(first.metric, period))
        ]
        baseline = self._source.baseline_keys(first.metric)
        earlier = [key.key for key in baseline if key.window.start <= last.start]
        limits = self._source.baseline(first.metric).groups(), earlier
        names = first.roll_up, [key.key for key in keys]
        return self.settings[first.metric], names, provisional, lost, limits
