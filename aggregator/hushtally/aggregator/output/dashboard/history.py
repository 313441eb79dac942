"""The findings of each version of a metric, cut down to what one page can carry."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.output.dashboard.tables import (
    in_display_order,
    leading_rows,
    within_noise,
)
from hushtally.shared.periods import PERIODS

SPANS = (*PERIODS, ALL_PERIODS)
MOST_PERIODS = 120
MOST_GROUPS = 30
MOST_HEADLINE_ROWS = 200_000

# The findings other than the headline share a number of rows, each within these bounds.
_SHARED_ROWS = 40_000
_FEWEST_ROWS, _MOST_ROWS = 20, 1000


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A finding whose table is in display order and may be cut short."""

    finding: Result
    rows: int
    """How many rows the whole table has."""
    clear_rows: int
    """How many of them stand out from the noise."""

    @classmethod
    def of(cls, finding: Result) -> "Excerpt":
        table = in_display_order(finding.estimates.to_arrow())
        return cls(finding, len(table), int((~within_noise(table)).sum()))._with_table(table)

    @property
    def table(self) -> pa.Table:
        return self.finding.estimates.to_arrow()

    @property
    def prominence(self) -> tuple[bool, int, str, int]:
        """Highest for the newest total of the shortest span."""
        finding = self.finding
        shortness = -SPANS.index(finding.span)
        return not finding.segments, shortness, finding.period, finding.estimates.reports

    def cut(self, rows: int, also: Iterable[str] = ()) -> "Excerpt":
        kept = {*also, *(change.value for change in self.finding.changes)}
        return self._with_table(leading_rows(self.table, rows, kept))

    def _with_table(self, table: pa.Table) -> "Excerpt":
        estimates = replace(self.finding.estimates, _table=table)
        return replace(self, finding=replace(self.finding, estimates=estimates))


class History(NamedTuple):
    headline: Excerpt
    """What the page shows first. It alone keeps a long table."""
    others: list[Excerpt]
    left_out: int
    """How many findings are past MOST_PERIODS or MOST_GROUPS."""

    @property
    def name(self) -> str:
        return self.headline.finding.estimates.metric


def histories_of(findings: Iterable[Result]) -> list[History]:
    """One for each version of a metric: by name, and then newest first."""
    headlines: dict[tuple[str, str], Excerpt] = {}
    others = defaultdict(list)
    for finding in findings:
        version = (finding.estimates.metric, finding.estimates.fingerprint)
        excerpt = Excerpt.of(finding)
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
    followed = headline.table["value"][:_FEWEST_ROWS].to_pylist()
    followed += [change.value for change in headline.finding.changes[:_FEWEST_ROWS]]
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
        by_span[excerpt.finding.span][excerpt.finding.period].append(excerpt)
    return [
        excerpt
        for by_period in by_span.values()
        for period in sorted(by_period)[-MOST_PERIODS:]
        for excerpt in by_period[period][: 1 + MOST_GROUPS]
    ]
