"""The dashboard's excerpts, kept with each block's rows so that no old result is read again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa

from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.aggregator.output.dashboard.history import MOST_PERIODS, Earlier
from hushtally.shared.metric import Metric

EXCERPTS = "_excerpts"
"""The name of their table in a block, which is not published."""

_TYPES = (
    *(pa.string(), pa.string(), pa.string(), pa.bool_(), pa.bool_(), pa.int64()),
    *(pa.list_(pa.string()), pa.binary(), pa.binary()),
)
_SCHEMA = pa.schema(zip(Excerpt._fields, _TYPES, strict=True))


def excerpt_rows(results: Iterable[Result]) -> pa.Table:
    rows = [Excerpt.of(each, each.estimates.tables)._asdict() for each in results]
    return pa.Table.from_pylist(rows, _SCHEMA)


class PageHistory:
    """The newest periods of each metric and span, since the page has room for no others."""

    def __init__(self) -> None:
        self._series: defaultdict[tuple[str, str], dict[str, list[Excerpt]]] = defaultdict(dict)
        self._left_out: Counter[str] = Counter()

    def add(self, rows: pa.Table) -> None:
        for excerpt in map(Excerpt, *rows.to_pydict().values()):
            periods = self._series[excerpt.metric, excerpt.span]
            periods.setdefault(excerpt.period, []).append(excerpt)
            if len(periods) > MOST_PERIODS:
                self._left_out[excerpt.metric] += len(periods.pop(min(periods)))

    def newest(self) -> set[tuple[str, str, str]]:
        """The metric, span and period of each result that may be a headline."""
        return {(*series, max(periods)) for series, periods in self._series.items()}

    def earlier(self, versions: Mapping[str, Metric]) -> Earlier:
        """All but the newest."""
        excerpts = [
            excerpt
            for periods in self._series.values()
            for period in sorted(periods)[:-1]
            for excerpt in periods[period]
        ]
        return Earlier(excerpts, versions, self._left_out)
