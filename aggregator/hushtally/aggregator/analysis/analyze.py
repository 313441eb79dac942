"""From a store to labelled results, by version, period and segment."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from hushtally.aggregator.analysis.decode import Candidates, check_alpha
from hushtally.aggregator.analysis.losses import StoreLosses
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.windows import DecodedWindows
from hushtally.aggregator.io.frames import Tabular
from hushtally.aggregator.io.locations import Path
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.model.catalog import MetricCatalog, current_version
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.model.tables import MAIN
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.aggregator.tallying.gather import no_reports
from hushtally.aggregator.tallying.groups import DEFAULT_MIN_GROUP, checked_segments
from hushtally.aggregator.tallying.periods import DayRange
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.shared.periods import PERIODS, period_holding

Metrics = Path | Metric | Mapping[str, Metric]

_SPANS = (*PERIODS, ALL_PERIODS)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Tabular):
    """The results of `analyze`. Iterating gives each `Result`, in order of time.

    Its table and `extras` have the columns of `hushtally run`.
    Its `warnings` are those of every result, each once.
    """

    _results: Sequence[Result]
    _series: Sequence[Result]
    _by: tuple[str, ...]
    _warnings: tuple[ResultWarning, ...]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def extras(self) -> Mapping[str, pa.Table]:
        names = dict.fromkeys(name for result in self for name in result.estimates.extras)
        return {name: self._stacked(name) for name in names}

    def to_arrow(self) -> pa.Table:
        """All results in one table, each row after its labels."""
        return self._stacked(MAIN)

    @property
    def series(self) -> pa.Table:
        """As `to_arrow`, with the versions pooled and young periods corrected for late reports."""
        parts = [result.series_rows(MAIN, self._by) for result in self._series]
        return pa.concat_tables(parts, promote_options="default")

    def select(
        self, period: date | str | None = None, *, fingerprint: str | None = None, **segments: str
    ) -> Estimates:
        """The estimates of one result.

        Args:
            period: A day in the period.
            fingerprint: One version. Without it, the versions are pooled.
            segments: The group, as in `os="mac"`. Without any, the total.
        """
        segments = {name: str(value) for name, value in segments.items()}
        found = [
            result
            for result in (self if fingerprint else self._series)
            if result.segments == segments
            and fingerprint in (None, result.estimates.fingerprint)
            and (period is None or _holds(result, period))
        ]
        if not found:
            asked = {"period": period, "fingerprint": fingerprint, **segments}
            words = " ".join(f"{k}={shown(str(v))}" for k, v in asked.items() if v is not None)
            raise InputError(f"There is no result for {words}. Check `by`, and `min_group`.")
        if len(found) > 1:
            raise InputError(f'Name a period, such as "{found[-1].period}", or use roll_up="all".')
        return found[0].estimates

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

    Args:
        store: Report files, tally files or folders of them, local or on S3.
        metrics: A metrics.toml or what `load_metrics` gives, or a list of those with the current
            one first.
        metric: The metric's name.
        by: The names of segments.
        since: Leave out periods that start before this day.
        until: Leave out periods that start after this day.
        roll_up: Take periods together by "week" or "month", or "all" of them. A week counts in the
            month in which it starts.
        candidates: For hashed values, those to look for, or the path of a file of them. The default
            is the file that metrics.toml names.
        column: That file's column, by its name or by a number from 1.
        min_group: Groups with fewer reports are left out, with a warning.
        alpha: The false discovery rate of `detected`.
        jobs: Threads. The default is one a core.
        cluster: The address of a Dask scheduler, in place of threads.
        progress: Show a progress bar on standard error.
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

    places = [store] if isinstance(store, str | os.PathLike) else list(store)
    tallying = {"jobs": jobs, "cluster": cluster, "progress": progress}
    splits = list(dict.fromkeys([(), *((name,) for name in names), names]))
    windows = DecodedWindows(decoder, splits, roll_up)
    windows.read(places, days, tallying)
    losses = StoreLosses(places, versions.values())
    results, series = ([losses.added_to(r, *days) for r in each] for each in windows.results())
    if not results:
        raise no_reports(metric, places, str(days))
    warnings = [w for result in (*results, *series) for w in result.estimates.fit.warnings]
    if windows.groups > len(results):
        small = windows.groups - len(results)
        message = f"{small:,} group(s) have under {min_group:,} reports (min_group)"
        warnings.insert(0, ResultWarning(WarningCode.SMALL_GROUPS, f"{message}, and are left out."))
    return Analysis(results, series, names, tuple(dict.fromkeys(warnings)))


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


def _holds(result: Result, day: date | str) -> bool:
    return result.span == ALL_PERIODS or period_holding(result.span, day) == result.period
