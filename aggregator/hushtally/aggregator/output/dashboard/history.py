"""The results of each version of a metric, cut down to what one page can carry."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.model.tables import MAIN, EstimateTable
from hushtally.aggregator.output.dashboard.tables import (
    leading_rows,
    within_noise,
)
from hushtally.shared.periods import PERIODS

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

    @property
    def prominence(self) -> tuple[bool, int, str, int]:
        """Highest for the newest total of the shortest span."""
        result = self.result
        shortness = -SPANS.index(result.span)
        return not result.segments, shortness, result.period, result.estimates.reports

    def cut(self, rows: int, also: Iterable[str] = ()) -> "Excerpt":
        kept = {*also, *(change.value for change in self.result.changes)}
        return replace(self, table=leading_rows(self.table, rows, kept))


class History(NamedTuple):
    headline: Excerpt
    """What the page shows first. It alone keeps a long table."""
    others: list[Excerpt]
    left_out: int
    """How many results are past MOST_PERIODS or MOST_GROUPS."""

    @property
    def name(self) -> str:
        return self.headline.result.estimates.metric


def histories_of(results: Iterable[Result]) -> list[History]:
    """One for each version of a metric: by name, and then newest first."""
    headlines: dict[tuple[str, str], Excerpt] = {}
    others = defaultdict(list)
    for result in results:
        version = (result.estimates.metric, result.estimates.fingerprint)
        excerpt = Excerpt.of(result)
        if version in headlines:
            lesser, excerpt = sorted((excerpt, headlines[version]), key=lambda e: e.prominence)
            others[version].append(lesser.cut(_MOST_ROWS))
        headlines[version] = excerpt
    versions = sorted(headlines, key=lambda version: headlines[version].prominence, reverse=True)
    versions.sort(key=lambda version: version[0])
    return [_history(headlines[version], others[version]) for version in versions]


def _history(headline: Excerpt, others: list[Excerpt]) -> History:
    shown = [excerpt for excerpt in _within_limits([headline, *others]) if excerpt is not headline]
    rows = min(max(_SHARED_ROWS // (len(shown) + 1), _FEWEST_ROWS), _MOST_ROWS)
    # The values that matter now keep their trend, also through periods in which they were rare.
    followed = headline.table.rows["value"][:_FEWEST_ROWS].to_pylist()
    followed += [change.value for change in headline.result.changes[:_FEWEST_ROWS]]
    return History(
        headline.cut(MOST_HEADLINE_ROWS),
        [excerpt.cut(rows, followed) for excerpt in shown],
        len(others) - len(shown),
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
