"""From a store to labelled results, by version, period and segment."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import partial

import pyarrow as pa

from hushtally.aggregator.analysis.decode import Candidates, check_alpha
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.pooling import pool
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.io.frames import Tabular
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.model.catalog import MetricCatalog, current_version
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.model.tables import MAIN
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.aggregator.tallying.gather import no_reports
from hushtally.aggregator.tallying.groups import (
    DEFAULT_MIN_GROUP,
    Group,
    Grouping,
    checked_segments,
)
from hushtally.aggregator.tallying.periods import DayRange, gather_windows
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.shared.oblivious.shuffling import final_day
from hushtally.shared.periods import PERIODS, parse_day, period_end, period_holding

Metrics = Path | Metric | Mapping[str, Metric]

_SPANS = (*PERIODS, ALL_PERIODS)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Tabular):
    """The results of `analyze`, in order of time. Its tables are those of `hushtally run`."""

    _results: Sequence[Result]
    _by: tuple[str, ...]
    _alpha: float
    _warnings: tuple[ResultWarning, ...]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Those of every result, each once."""
        return tuple(warning.message for warning in self._warnings)

    @property
    def warning_codes(self) -> tuple[str, ...]:
        return tuple(str(warning.code) for warning in self._warnings)

    @property
    def extras(self) -> Mapping[str, pa.Table]:
        names = dict.fromkeys(name for result in self for name in result.estimates.extras)
        return {name: self._stacked(name) for name in names}

    def to_arrow(self) -> pa.Table:
        return self._stacked(MAIN)

    def select(
        self, period: date | str | None = None, *, fingerprint: str | None = None, **segments: str
    ) -> Estimates:
        """The estimates for the period that holds a day, and for one group, or for the total.

        Without a `fingerprint`, the versions are pooled.
        """
        found = [
            result
            for result in self
            if result.segments == segments
            and fingerprint in (None, result.estimates.fingerprint)
            and (period is None or _holds(result, period))
        ]
        if not found:
            asked = {"period": period, "fingerprint": fingerprint, **segments}
            words = " ".join(f"{k}={shown(str(v))}" for k, v in asked.items() if v is not None)
            raise InputError(f"There is no result for {words}. Check `by`, and `min_group`.")
        if len({result.estimates.fingerprint for result in found}) < len(found):
            raise InputError(f'Name a period, such as "{found[-1].period}", or use roll_up="all".')
        return pool([result.estimates for result in found], self._alpha)

    def _stacked(self, name: str) -> pa.Table:
        tables = ((result, result.estimates.tables.get(name)) for result in self)
        parts = [result.labelled(table.rows, self._by) for result, table in tables if table]
        return pa.concat_tables(parts, promote_options="default")

    def __repr__(self) -> str:
        return f"Analysis({self._results[0].estimates.metric}, {len(self):,} results)"


def analyze(
    store: Path | Iterable[Path],
    metrics: Metrics | Iterable[Metrics],
    metric: str,
    *,
    by: str | Iterable[str] = (),
    since: date | str | None = None,
    until: date | str | None = None,
    roll_up: str | None = None,
    candidates: Candidates = None,
    column: str | int | None = None,
    min_group: int = DEFAULT_MIN_GROUP,
    alpha: float = DEFAULT_ALPHA,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Analysis:
    """Decode one metric for each version and period: in total, by each segment, and by all of them.

    `metrics` is a metrics.toml or what `load_metrics` gives, or a list of those with the current
    one first. `since` and `until` bound the periods' first days. `roll_up` takes periods together
    by "week" or "month", or "all" of them. Groups with under `min_group` reports are left out.
    """
    check_alpha(alpha)
    versions = MetricCatalog(_definitions(metrics)).versions(metric)
    names = checked_segments([by] if isinstance(by, str) else by, [versions], f"{metric} has no")
    longest = max(_SPANS.index(each.period) for each in versions.values())
    if roll_up is not None and roll_up not in _SPANS[longest:]:
        allowed = " or ".join(map(repr, _SPANS[longest:]))
        raise InputError(f"roll_up for {metric} must be {allowed}, not {shown(roll_up)}.")
    days = DayRange.of(since, until)
    decoder = Decoder(versions, candidates, column, alpha, min_group=min_group, progress=progress)
    decoder.candidates_of(current_version(versions))

    def window_of(period: str) -> str | None:
        if not days.holds(period):
            return None
        return "" if roll_up == ALL_PERIODS else period_holding(roll_up or "day", period)

    places = [store] if isinstance(store, str | os.PathLike) else list(store)
    windows = gather_windows(
        places,
        Grouping(versions, names),
        None if roll_up == ALL_PERIODS and not any(days) else window_of,
        jobs=jobs,
        cluster=cluster,
        progress=progress,
    )
    results: list[Result] = []
    groups = 0
    for start, tallies in windows:
        for split in dict.fromkeys([(), *((name,) for name in names), names]):
            grouped = tallies if split == names else tallies.regrouped(partial(_only, split))
            groups += len(grouped)
            results += (_dated(result, start, roll_up) for result in decoder.results(grouped))
    if not results:
        raise no_reports(metric, places, str(days))
    losses = StoreLosses(places, versions.values())
    results = [losses.added_to(result, *days) for result in results]
    warnings = [warning for result in results for warning in result.estimates.fit.warnings]
    if groups > len(results):
        message = f"{groups - len(results):,} group(s) have under {min_group:,} reports (min_group)"
        warnings.insert(0, ResultWarning(WarningCode.SMALL_GROUPS, f"{message}, and are left out."))
    return Analysis(results, names, alpha, tuple(dict.fromkeys(warnings)))


def _definitions(metrics: Metrics | Iterable[Metrics]) -> Iterator[Metric]:
    if isinstance(metrics, str | os.PathLike):
        metrics = load_metrics(metrics)
    if isinstance(metrics, Metric):
        yield metrics
    elif isinstance(metrics, Iterable):
        for each in metrics.values() if isinstance(metrics, Mapping) else metrics:
            yield from _definitions(each)
    else:
        raise InputError("metrics must be a metrics.toml, its loaded metrics, or a list of those.")


def _only(segments: Sequence[str], group: Group) -> Group:
    return group._replace(segments=tuple(each for each in group.segments if each[0] in segments))


def _dated(result: Result, start: str, roll_up: str | None) -> Result:
    assert result.metric
    periods, span = result.estimates.periods, roll_up or result.metric.period
    end = period_end(result.metric.period, parse_day(periods[-1]))
    if span != ALL_PERIODS:
        end = max(end, period_end(span, parse_day(start)))
    provisional = datetime.now(UTC).date() <= final_day(result.metric, end)
    return replace(result, span=span, period=start or periods[0], provisional=provisional)


def _holds(result: Result, day: date | str) -> bool:
    return result.span == ALL_PERIODS or period_holding(result.span, day) == result.period
