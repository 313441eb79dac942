"""The results of each metric, cut down to what one page can carry."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.model.tables import MAIN, EstimateTable
from hushtally.aggregator.output.dashboard.excerpts import MOST_ROWS, Excerpt
from hushtally.aggregator.output.dashboard.versions import VersionStart, version_starts
from hushtally.shared.metric import Metric
from hushtally.shared.periods import PERIODS, parse_day, period_end

SPANS = (*PERIODS, ALL_PERIODS)
MOST_PERIODS = 120
MOST_GROUPS = 30
MOST_HEADLINE_ROWS = 200_000

# The results other than the headline share a number of rows, each within these bounds.
_SHARED_ROWS = 40_000
_FEWEST_ROWS = 20


class Earlier(NamedTuple):
    """Results that come as excerpts, because a run has kept them. None can be a headline."""

    excerpts: Iterable[Excerpt] = ()
    versions: Mapping[str, Metric] = {}
    """By fingerprint."""
    left_out: Mapping[str, int] = {}
    """How many of each metric's results are too old to be given at all."""


class History(NamedTuple):
    result: Result
    """The headline's, for its facts alone: its fit has no rows."""
    headline: Excerpt
    """What the page shows first. It alone keeps a long table."""
    others: list[Excerpt]
    followed: list[str]
    """The values that matter now keep their trend, also through periods in which they were rare."""
    left_out: int
    """How many results are past MOST_PERIODS or MOST_GROUPS."""
    starts: list[VersionStart]

    @property
    def excerpts(self) -> list[Excerpt]:
        return [self.headline, *self.others]

    @property
    def name(self) -> str:
        return self.headline.metric

    def data(self, excerpt: Excerpt, rows: int | None = None) -> dict[str, Any]:
        """An excerpt for the page, with this many rows or as many as there is room for."""
        if rows or excerpt is self.headline:
            data = excerpt.data(rows or MOST_HEADLINE_ROWS)
        else:
            room = min(max(_SHARED_ROWS // (len(self.others) + 1), _FEWEST_ROWS), MOST_ROWS)
            data = excerpt.data(room, self.followed)
        numbers = {start.metric.fingerprint: n for n, start in enumerate(self.starts, 1)}
        return data | {"versions": sorted((numbers[key], w) for key, w in data["versions"])}


class _Candidate(NamedTuple):
    """A result that may become its metric's headline."""

    excerpt: Excerpt
    result: Result
    tables: Mapping[str, EstimateTable]


def histories_of(results: Iterable[Result], earlier: Earlier | None = None) -> list[History]:
    """One for each metric, by name."""
    excerpts, known, left_out = earlier or Earlier()
    versions, others = dict(known), defaultdict(list)
    for excerpt in excerpts:
        others[excerpt.metric].append(excerpt)
    headlines: dict[str, _Candidate] = {}
    for result in results:
        versions |= {each.fingerprint: each for each in result.metrics}
        name, tables = result.estimates.metric, result.estimates.tables
        facts = replace(result.estimates, fit=result.estimates.fit.take(np.arange(0)))
        best = _Candidate(Excerpt.of(result, tables), replace(result, estimates=facts), tables)
        if name in headlines:
            lesser, best = sorted((best, headlines[name]), key=lambda e: _prominence(e.excerpt))
            others[name].append(lesser.excerpt)
        headlines[name] = best
    return [
        _history(headlines[name], others[name], versions, left_out.get(name, 0))
        for name in sorted(headlines)
    ]


def _prominence(excerpt: Excerpt) -> tuple[bool, bool, str, int]:
    """Highest for the newest total of the metric's own period."""
    span = excerpt.span
    end = str(period_end(span, parse_day(excerpt.period))) if span in PERIODS else ""
    return excerpt.is_total, not excerpt.is_rolled_up, end, excerpt.reports


def _history(
    best: _Candidate, others: list[Excerpt], versions: Mapping[str, Metric], left_out: int
) -> History:
    headline = Excerpt.of(best.result, best.tables, MOST_HEADLINE_ROWS)
    shown = [excerpt for excerpt in _within_limits([headline, *others]) if excerpt is not headline]
    followed = best.tables[MAIN].rows["value"][:_FEWEST_ROWS].to_pylist()
    followed += [change.value for change in best.result.changes[:_FEWEST_ROWS]]
    left_out += len(others) - len(shown)
    starts = version_starts((headline, *shown), versions)
    return History(best.result, headline, shown, followed, left_out, starts)


def _within_limits(excerpts: list[Excerpt]) -> list[Excerpt]:
    """The newest periods of each span, and in each the total and the largest groups."""
    by_span: defaultdict[str, defaultdict[str, list[Excerpt]]]
    by_span = defaultdict(lambda: defaultdict(list))
    for excerpt in sorted(excerpts, key=_prominence, reverse=True):
        by_span[excerpt.span][excerpt.period].append(excerpt)
    return [
        excerpt
        for by_period in by_span.values()
        for period in sorted(by_period)[-MOST_PERIODS:]
        for excerpt in by_period[period][: 1 + MOST_GROUPS]
    ]
