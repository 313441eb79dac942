"""Adding to a result what was lost between the shuffler and the store."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from hushtally.aggregator.io.locations import Location, Path, locate
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import ALL_PERIODS, Result
from hushtally.aggregator.reports.losses import Losses, read_losses
from hushtally.aggregator.reports.stored_tallies import tallies_or_self
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.central_guarantee import shuffled_guarantees
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_holding

_HELD = ResultWarning(
    WarningCode.REPORTS_HELD,
    "The shuffler may still hold reports of this period, so counts and active devices may be low.",
)


class StoreLosses:
    """The losses on record in the stores that hold `places`. Only shuffled metrics have any."""

    def __init__(self, places: Iterable[Path | Location], metrics: Iterable[Metric]) -> None:
        self._shuffled = {metric.fingerprint: metric for metric in metrics if metric.crowd}
        locations = list(map(locate, places)) if self._shuffled else []
        self._is_whole_store = not any("/period=" in place.path for place in locations)
        stores = {
            _store_of(tallies_or_self(place)) for place in locations if not place.info().is_file
        }
        self.by_version: dict[str, dict[str, Losses]] = {}
        """By fingerprint, and then by period."""
        for (fingerprint, period), losses in read_losses(stores).items():
            if fingerprint in self._shuffled:
                self.by_version.setdefault(fingerprint, {})[period] = losses

    def added_to(
        self, result: Result, since: str | None = None, until: str | None = None
    ) -> Result:
        by_crowd: defaultdict[int, list[Losses]] = defaultdict(list)
        for metric in self._versions_of(result):
            losses = Losses.total(
                losses
                for period, losses in self.by_version.get(metric.fingerprint, {}).items()
                if (since or period) <= period <= (until or period) and self._covers(result, period)
            )
            by_crowd[metric.crowd or 0].append(losses)
            result = replace(result, estimates=_restated(result.estimates, metric, losses))
        scope = " over all segments" if result.segments else ""
        for crowd, parts in by_crowd.items():
            losses = Losses.total(parts)
            result = result.with_warnings(*loss_warnings(losses, crowd, scope))
            if not result.segments:
                result = replace(result, dropped=(result.dropped or 0) + losses.dropped)
        is_shuffled = any(metric.crowd for metric in result.metrics)
        if is_shuffled and result.provisional and result.complete is None:
            result = result.with_warnings(_HELD)
        return result

    def _versions_of(self, result: Result) -> list[Metric]:
        """A pooled result also lacks the versions whose reports were all dropped."""
        if not result.versions:
            return [metric for metric in result.metrics if metric.crowd]
        return [each for each in self._shuffled.values() if each.name == result.estimates.metric]

    def _covers(self, result: Result, period: str) -> bool:
        if not self._is_whole_store:
            return period in result.estimates.periods
        return result.span == ALL_PERIODS or period_holding(result.span, period) == result.period


def loss_warnings(losses: Losses, crowd: int, scope: str = "") -> list[ResultWarning]:
    """`scope` qualifies the counts, which are not known by segment."""
    warnings = []
    if losses.dropped:
        message = (
            f"The shuffler dropped {losses.dropped:,} report(s){scope}, which did not reach the "
            f"collector in a crowd of {crowd:,} in time. Late devices and small segments are "
            "underrepresented."
        )
        warnings.append(ResultWarning(WarningCode.REPORTS_DROPPED, message))
    if losses.invalid:
        message = f"{losses.invalid:,} shuffled report(s){scope} were invalid, and are left out."
        warnings.append(ResultWarning(WarningCode.REPORTS_INVALID, message))
    if 0 < losses.smallest_batch < crowd:
        message = (
            f"A batch had only {losses.smallest_batch:,} valid reports, under the crowd of "
            f"{crowd:,}, so this result states the central epsilons of the smaller crowd. The "
            "yearly central epsilon in other results does not allow for it."
        )
        warnings.append(ResultWarning(WarningCode.SMALL_CROWD, message))
    return warnings


def _restated(estimates: Estimates, metric: Metric, losses: Losses) -> Estimates:
    """Invalid reports hide nobody, so the guarantee is that of the valid ones."""
    is_short = estimates.crowd and 0 < losses.smallest_batch < (metric.crowd or 0)
    weaker = shuffled_guarantees(metric, losses.smallest_batch) if is_short else None
    if weaker and weaker.central_epsilon >= (estimates.central_epsilon or 0):
        return replace(estimates, **weaker._asdict())
    return estimates


def _store_of(place: Location) -> Location:
    return Location(place.filesystem, place.path.partition("/metric=")[0])
