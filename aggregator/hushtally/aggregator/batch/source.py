"""The results that a run publishes, and their rows, from decoded windows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import chain, groupby
from typing import NamedTuple

import pyarrow as pa

from hushtally.aggregator.analysis.limits import LimitBaseline, can_reach_cap
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.series import Series, with_completeness
from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.batch.cache import Cache, CacheEntry, CacheKey
from hushtally.aggregator.batch.options import RunOptions
from hushtally.aggregator.batch.results import MetricResults
from hushtally.aggregator.batch.summary import Issue
from hushtally.aggregator.batch.tables import pooled_tables_of, tables_of
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.aggregator.reports.stored_tallies import TALLIES_FOLDER
from hushtally.shared.periods import parse_day


class WindowRows(NamedTuple):
    """All that one window adds to the output."""

    tables: list[tuple[str, pa.Table]]
    excerpts: list[Excerpt]
    notices: list[Issue]


class ResultSource:
    def __init__(
        self,
        options: RunOptions,
        results: Cache,
        keys: Sequence[CacheKey],
        decoders: Mapping[str, MetricResults],
    ) -> None:
        self._options, self._cache, self._decoders = options, results, decoders
        self.series: defaultdict[tuple[str, str], list[CacheKey]] = defaultdict(list)
        """The windows that are published, by metric and roll-up, in order of time."""
        self._by_cut: dict[tuple[str, str, str, str], CacheKey] = {}
        for key in keys:
            metric, roll_up, start, _, through = key.window
            self._by_cut[metric, roll_up, start, through] = key
            if not through:
                self.series[metric, roll_up].append(key)
        metrics = [metric for versions in options.metrics.values() for metric in versions.values()]
        self.losses = StoreLosses([options.store, options.state / TALLIES_FOLDER], metrics)
        self._entry = lru_cache(2)(self._read)
        self.baseline_keys = cache(self._baseline_keys)
        self.baseline = cache(self._read_baseline)

    def rows(self, keys: Iterable[CacheKey]) -> Iterator[WindowRows]:
        by = self._options.by
        for key, pooled in self._windows(keys):
            entry = self._entry(key)
            marked = with_completeness(entry.groups, pooled)
            parts = [
                *(tables_of(self._finished(result, key.window), by) for result in marked),
                *(pooled_tables_of(result, by) for result in pooled),
            ]
            by_name = defaultdict(list)
            for name, table in chain.from_iterable(parts):
                by_name[name].append(table)
            join = partial(pa.concat_tables, promote_options="permissive")
            yield WindowRows(
                [(name, join(tables)) for name, tables in by_name.items()],
                [Excerpt.of(result, result.estimates.tables) for result in pooled],
                entry.notices,
            )

    def timelines(self, window: Window) -> list[Timeline]:
        """Of the window's series: one for each length of period that its versions have."""
        timelines = self._decoders[window.metric].timelines
        return [each for (roll_up, _), each in timelines.items() if roll_up == window.roll_up]

    def key_of(self, like: Window, cut: Cut) -> CacheKey | None:
        """In the series of `like`. None if it could not be decoded."""
        return self._by_cut.get((like.metric, like.roll_up, str(cut.start), str(cut.through or "")))

    def pooled(self, keys: Iterable[CacheKey]) -> Iterator[Result]:
        return (result for _, results in self._windows(keys) for result in results)

    def _windows(self, keys: Iterable[CacheKey]) -> Iterator[tuple[CacheKey, list[Result]]]:
        """Each key with its pooled results, corrected and compared."""
        for _, run in groupby(keys, lambda key: (key.window.metric, key.window.roll_up)):
            series: list[Series] = []
            for key in run:
                window, start = key.window, parse_day(key.window.start)
                series = series or [
                    Series(each, partial(self._fetch, window, each), self._options.alpha)
                    for each in self.timelines(window)
                ]
                found = (r for s in series if start in s.timeline.periods for r in s.results(start))
                yield key, [self._finished(result, window) for result in found]

    def _fetch(self, like: Window, timeline: Timeline, cut: Cut) -> list[Result]:
        results = self._entry(key).pooled if (key := self.key_of(like, cut)) else []
        return [r for r in results if r.metric and r.metric.period == timeline.metric.period]

    def _read(self, key: CacheKey) -> CacheEntry:
        return self._cache.get(key, self._options.metrics[key.window.metric])

    def _baseline_keys(self, name: str) -> list[CacheKey]:
        """The periods by which `max_values` is judged: the 1st, 2nd, 4th, 8th and so on.

        They are few, so that late reports seldom change the rows of all later periods.
        """
        if not any(map(can_reach_cap, self._options.metrics[name].values())):
            return []
        periods = self.series.get((name, ""), [])
        return [periods[2**power - 1] for power in range(len(periods).bit_length())]

    def _read_baseline(self, name: str) -> LimitBaseline:
        return LimitBaseline(
            replace(result, period=key.window.start)
            for key in self.baseline_keys(name)
            for result in self._read(key).pooled
        )

    def _finished(self, result: Result, window: Window) -> Result:
        options, metric = self._options, result.metric
        assert metric
        provisional = window.is_provisional(metric, options.now.date())
        dated = replace(
            result, span=window.span(metric), period=window.start, provisional=provisional
        )
        dated = self.baseline(window.metric).applied_to(dated)
        return self.losses.added_to(dated, options.since, options.until)
