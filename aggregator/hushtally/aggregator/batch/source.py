"""The results that a run publishes, and their rows, from decoded windows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby

from hushtally.aggregator.analysis.limits import LimitBaseline, can_reach_cap
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.series import Series, with_completeness
from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.batch.blocks import Block, NamedTable
from hushtally.aggregator.batch.cache import Cache, CacheEntry, CacheKey
from hushtally.aggregator.batch.options import Partition, RunOptions, digest
from hushtally.aggregator.batch.page_history import EXCERPTS, excerpt_rows
from hushtally.aggregator.batch.results import MetricResults
from hushtally.aggregator.batch.tables import empty_tables, pooled_tables_of, tables_of
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.aggregator.reports.stored_tallies import TALLIES_FOLDER
from hushtally.shared.periods import parse_day, period_end


class ResultSource:
    def __init__(
        self,
        options: RunOptions,
        cache: Cache,
        keys: Sequence[CacheKey],
        decoders: Mapping[str, MetricResults],
    ) -> None:
        self._options, self._cache, self._decoders = options, cache, decoders
        self.keys = [key for key in keys if not key.window.through]
        """Of the windows that are published."""
        self._by_cut = {key.window._replace(periods=()): key for key in keys}
        self._entry = lru_cache(2)(self._read)
        metrics = [metric for versions in options.metrics.values() for metric in versions.values()]
        self.losses = StoreLosses([options.store, options.state / TALLIES_FOLDER], metrics)
        # Tables and the dashboard also show keys that leave the fingerprint alone.
        self.described = {name: repr(versions) for name, versions in options.metrics.items()}
        self._baseline = lru_cache(1)(self._read_baseline)
        self._periods: dict[str, list[CacheKey]] = {name: [] for name in options.metrics}
        for key in self.keys:
            if not key.window.roll_up:
                self._periods[key.window.metric].append(key)
        self._columns = [str(table.schema) for _, table in empty_tables(options.by)]
        self._columns += Excerpt._fields

    def digest(self, block: Block) -> str:
        """Of all that the block's rows depend on."""
        options, first, last = self._options, block.keys[0].window, block.keys[-1].window
        versions = options.metrics[first.metric]
        provisional = [
            key.window.is_provisional(metric, options.now.date())
            for key in block.keys
            for metric in versions.values()
        ]
        end = max(period_end(last.span(m), parse_day(last.start)) for m in versions.values())
        lost = [
            (fingerprint, period, count)
            for fingerprint in versions
            for period, count in self.losses.by_version.get(fingerprint, {}).items()
            if first.start <= period < str(end) and options.covers(Partition(first.metric, period))
        ]
        young = [*self._young_inputs(first, last)]
        described = self.described[first.metric]
        baseline = self._baseline_keys(first.metric)
        limits = (
            len(baseline) > 1,
            [key.key for key in baseline if key.window.start <= last.start],
            [repr(metric._file) for metric in versions.values() if metric.budget],
        )
        inputs = (block.before, block.keys, provisional, lost, young, limits)
        return digest(*inputs, described, self._columns)

    def tables(self, block: Block) -> Iterator[NamedTable]:
        by = self._options.by
        for key, pooled in self._windows(block.keys):
            entry = self._entry(key)
            block.notices += entry.notices
            for result in with_completeness(entry.groups, pooled):
                yield from tables_of(self._finished(result, key.window), by)
            for result in pooled:
                yield from pooled_tables_of(result, by)
            yield EXCERPTS, excerpt_rows(pooled)

    def pooled(self, keys: Iterable[CacheKey]) -> Iterator[Result]:
        return (result for _, results in self._windows(keys) for result in results)

    def _windows(self, keys: Iterable[CacheKey]) -> Iterator[tuple[CacheKey, list[Result]]]:
        """Each with its pooled results."""
        for _, run in groupby(keys, lambda key: (key.window.metric, key.window.roll_up)):
            series: list[Series] = []
            for key in run:
                window, start = key.window, parse_day(key.window.start)
                series = series or [
                    Series(each, partial(self._fetch, window, each), self._options.alpha)
                    for each in self._timelines(window)
                ]
                found = (r for s in series if start in s.timeline.periods for r in s.results(start))
                yield key, [self._finished(result, window) for result in found]

    def _timelines(self, window: Window) -> list[Timeline]:
        timelines = self._decoders[window.metric].timelines
        return [each for (roll_up, _), each in timelines.items() if roll_up == window.roll_up]

    def _young_inputs(self, first: Window, last: Window) -> Iterator[object]:
        """A young window depends on the young ones before it, and on what they are set against."""
        for timeline in self._timelines(first):
            young = [start for start in timeline.young_windows() if str(start) <= last.start]
            for start in young if young and str(young[-1]) >= first.start else ():
                cuts = {each for cut in timeline.cuts(start) for each in (cut, Cut(cut.start))}
                keys = (self._key(first, cut) for cut in {Cut(start), *cuts})
                yield sorted(key.key for key in keys if key), repr(timeline.outlook(start))

    def _key(self, like: Window, cut: Cut) -> CacheKey | None:
        window = like._replace(start=str(cut.start), periods=(), through=str(cut.through or ""))
        return self._by_cut.get(window)

    def _fetch(self, like: Window, timeline: Timeline, cut: Cut) -> list[Result]:
        results = self._entry(key).pooled if (key := self._key(like, cut)) else []
        return [r for r in results if r.metric and r.metric.period == timeline.metric.period]

    def _read(self, key: CacheKey) -> CacheEntry:
        return self._cache.get(key, self._options.metrics[key.window.metric])

    def _baseline_keys(self, name: str) -> list[CacheKey]:
        """The 1st, 2nd, 4th, 8th and so on, so that a new period seldom makes old rows stale."""
        if not any(map(can_reach_cap, self._options.metrics[name].values())):
            return []
        return [key for rank, key in enumerate(self._periods[name], 1) if rank.bit_count() == 1]

    def _read_baseline(self, name: str) -> LimitBaseline:
        return LimitBaseline(
            replace(result, period=key.window.start)
            for key in self._baseline_keys(name)
            for result in self._read(key).pooled
        )

    def _finished(self, result: Result, window: Window) -> Result:
        options, metric = self._options, result.metric
        assert metric
        provisional = window.is_provisional(metric, options.now.date())
        dated = replace(
            result, span=window.span(metric), period=window.start, provisional=provisional
        )
        dated = self._baseline(window.metric).applied_to(dated)
        return self.losses.added_to(dated, options.since, options.until)
