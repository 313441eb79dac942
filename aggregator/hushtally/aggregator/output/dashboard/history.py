"""The results of each metric, cut down to what one page can carry."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.model.tables import MAIN, EstimateTable
from hushtally.aggregator.output.dashboard.tables import (
    leading_rows,
    within_noise,
)
from hushtally.aggregator.output.dashboard.versions import Debut, debuts_of, is_rolled_up
from hushtally.shared.periods import PERIODS, parse_day, period_end

SPANS = (*PERIODS, ALL_PERIODS)
MOST_PERIODS = 120
MOST_GROUPS = 30
MOST_HEADLINE_ROWS = 200_000

# The results other than the headline share a number of rows, each within these bounds.
_SHARED_ROWS = 40_000
_FEWEST_ROWS, _MOST_ROWS = 20, 1000
_MOST_EXTRA_ROWS = 200


@dataclass(frozen=True, eq=False)
class Excerpt:
    """As much of a result's tables as the page shows."""

    result: Result
    """For its facts alone: its fit has no rows."""
    table: EstimateTable
    extras: dict[str, EstimateTable]
    rows: int
    """How many rows the whole table has."""
    clear_rows: int
    """How many of them stand out from the noise."""

    @classmethod
    def of(cls, result: Result) -> "Excerpt":
        estimates, extras = result.estimates, {}
        for name, (quantity, rows) in estimates.tables.items():
            if name != MAIN:
                rows = rows.sort_by([("share", "descending")]) if quantity.is_share else rows
                extras[name] = leading_rows(EstimateTable(quantity, rows), _MOST_EXTRA_ROWS)
        table = estimates.tables[MAIN]
        facts = replace(estimates, fit=estimates.fit.take(np.arange(0)))
        clear_rows = int(np.sum(~within_noise(table)))
        return cls(replace(result, estimates=facts), table, extras, len(table.rows), clear_rows)

    @cached_property
    def prominence(self) -> tuple[bool, bool, str, int]:
        """Highest for the newest total of the metric's own period."""
        result, end = self.result, ""
        if result.span in PERIODS:
            end = str(period_end(result.span, parse_day(result.period)))
        return not result.segments, not is_rolled_up(result), end, result.estimates.reports

    def cut(self, rows: int, also: Iterable[str] = ()) -> "Excerpt":
        if len(self.table.rows) <= rows:
            return self
        kept = {*also, *(change.value for change in self.result.changes)}
        return replace(self, table=leading_rows(self.table, rows, kept))


class History(NamedTuple):
    headline: Excerpt
    """What the page shows first. It alone keeps a long table."""
    others: list[Excerpt]
    left_out: int
    """How many results are past MOST_PERIODS or MOST_GROUPS."""
    debuts: list[Debut]

    @property
    def excerpts(self) -> list[Excerpt]:
        return [self.headline, *self.others]

    @property
    def name(self) -> str:
        return self.headline.result.estimates.metric


def histories_of(results: Iterable[Result], left_out: Mapping[str, int] = {}) -> list[History]:
    """One for each metric, by name. `left_out` counts the results of each that are not given."""
    headlines: dict[str, Excerpt] = {}
    others = defaultdict(list)
    for result in results:
        name, excerpt = result.estimates.metric, Excerpt.of(result)
        if name in headlines:
            lesser, excerpt = sorted((excerpt, headlines[name]), key=lambda e: e.prominence)
            others[name].append(lesser.cut(_MOST_ROWS))
        headlines[name] = excerpt
    return [_history(headlines[n], others[n], left_out.get(n, 0)) for n in sorted(headlines)]


def _history(headline: Excerpt, others: list[Excerpt], left_out: int) -> History:
    shown = [excerpt for excerpt in _within_limits([headline, *others]) if excerpt is not headline]
    rows = min(max(_SHARED_ROWS // (len(shown) + 1), _FEWEST_ROWS), _MOST_ROWS)
    # The values that matter now keep their trend, also through periods in which they were rare.
    followed = headline.table.rows["value"][:_FEWEST_ROWS].to_pylist()
    followed += [change.value for change in headline.result.changes[:_FEWEST_ROWS]]
    return History(
        headline.cut(MOST_HEADLINE_ROWS),
        [excerpt.cut(rows, followed) for excerpt in shown],
        left_out + len(others) - len(shown),
        debuts_of(excerpt.result for excerpt in (headline, *shown)),
    )


def _within_limits(excerpts: list[Excerpt]) -> list[Excerpt]:
    """The newest periods of each span, and in each the total and the largest groups."""
    by_span: defaultdict[str, defaultdict[str, list[Excerpt]]]
    by_span = defaultdict(lambda: defaultdict(list))
    for excerpt in sorted(excerpts, key=lambda e: e.prominence, reverse=True):
        by_span[excerpt.result.span][excerpt.result.period].append(excerpt)
    return [
        excerpt
        for by_period in by_span.values()
        for period in sorted(by_period)[-MOST_PERIODS:]
        for excerpt in by_period[period][: 1 + MOST_GROUPS]
    ]
