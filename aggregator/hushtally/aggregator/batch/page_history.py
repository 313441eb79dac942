"""The dashboard's excerpts, gathered from the blocks, so that no old result is read again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from hushtally.aggregator.output.dashboard.excerpts import Excerpt
from hushtally.aggregator.output.dashboard.history import MOST_PERIODS, Earlier
from hushtally.shared.metric import Metric


class PageHistory:
    """The newest periods of each metric and span, since the page has room for no others."""

    def __init__(self) -> None:
        self._series: defaultdict[tuple[str, str], dict[str, list[Excerpt]]] = defaultdict(dict)
        self._left_out: Counter[str] = Counter()

    def add(self, excerpts: Iterable[Excerpt]) -> None:
        for excerpt in excerpts:
            periods = self._series[excerpt.metric, excerpt.span]
            periods.setdefault(excerpt.period, []).append(excerpt)
            if len(periods) > 2 * MOST_PERIODS:
                self._drop_oldest(excerpt.metric, periods)

    def newest(self) -> set[tuple[str, str, str]]:
        """The metric, span and period of each result that may be a headline."""
        return {(*series, max(periods)) for series, periods in self._series.items()}

    def earlier(self, versions: Mapping[str, Metric]) -> Earlier:
        """The excerpts of all periods but the newest."""
        for (metric, _), periods in self._series.items():
            self._drop_oldest(metric, periods)
        excerpts = [
            excerpt
            for periods in self._series.values()
            for period in sorted(periods)[:-1]
            for excerpt in periods[period]
        ]
        return Earlier(excerpts, versions, self._left_out)

    def _drop_oldest(self, metric: str, periods: dict[str, list[Excerpt]]) -> None:
        for period in sorted(periods)[:-MOST_PERIODS]:
            self._left_out[metric] += len(periods.pop(period))
