"""Warnings that a limit on the device, `max_values` or the [budget], is shaping a result."""

from dataclasses import replace
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.analysis.budget_forecast import YEAR, LedgerReplay
from hushtally.aggregator.model.fit import Fit, ShareFit
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.budget import Budget, window_days
from hushtally.shared.domain import NONE
from hushtally.shared.metric import Metric
from hushtally.shared.periods import parse_day, period_end

_CODES = (WarningCode.MAX_VALUES_REACHED, WarningCode.BUDGET_LIMITED)
_ERRORS = 3.5
_NOTABLE_RISE = 0.03
# With no earlier period to compare, the share of NONE that warns: over enough periods to reach
# the cap, and over fewer.
_NOTABLE_NONE = 0.1
_MOSTLY_NONE = 0.5
# Values are spread widely if the commonest that a device may reveal hold under this part of them.
_WIDE_SPREAD = 0.75


class _NoneShare(NamedTuple):
    low: float
    share: float
    high: float
    period: str = ""


def limit_warnings(metric: Metric, fit: Fit, periods: tuple[str, ...]) -> list[ResultWarning]:
    """From one result alone."""
    warnings = _budget_warnings(metric, periods)
    if (none := _none_share(metric, fit)) and isinstance(fit, ShareFit):
        commonest = np.sort(fit.share[np.arange(len(fit.share)) != _none_row(fit)])[::-1]
        is_wide = commonest[: metric.max_values - 1].sum() < _WIDE_SPREAD * (1 - none.share)
        least = _NOTABLE_NONE if len(periods) >= metric.max_values else _MOSTLY_NONE
        if is_wide and none.low > least:
            warnings.append(_cap_warning(metric, f"is {none.share:.0%}, and values vary widely"))
    return warnings


class LimitWatch:
    """Judges `max_values` by whether NONE has climbed. Give it each series in order of time."""

    def __init__(self) -> None:
        self._lowest: dict[object, _NoneShare] = {}

    def added_to(self, result: Result) -> Result:
        metric, fit = result.metric, result.estimates.fit
        if metric is None:
            return result
        warnings = _budget_warnings(metric, result.estimates.periods)
        if not fit.suspect and (none := _none_share(metric, fit)):
            # A roll-up is held against the single periods before it.
            series = (metric.fingerprint, *result.segments.items())
            lowest = self._lowest.get(series)
            if lowest is None or none.high < lowest.high:
                self._lowest[series] = none._replace(period=result.period)
            elif none.low > lowest.high + _NOTABLE_RISE and lowest.period <= result.period:
                rise = f"has risen from {lowest.share:.0%} on {lowest.period} to {none.share:.0%}"
                warnings.append(_cap_warning(metric, rise))
        kept = (warning for warning in fit.warnings if warning.code not in _CODES)
        fit = replace(fit, warnings=(*kept, *warnings))
        return replace(result, estimates=replace(result.estimates, fit=fit))


def _none_row(fit: Fit) -> int:
    return int(fit.labels.index(NONE).as_py())


def _none_share(metric: Metric, fit: Fit) -> _NoneShare | None:
    """None if no device can reach the cap."""
    size = metric.mechanism.domain.size
    if not metric.memoize or (size and size <= metric.max_values) or (row := _none_row(fit)) < 0:
        return None
    share = float(np.clip(fit.unbiased[row], 0, 1))
    margin = _ERRORS * float(np.sqrt(fit.population_error.variances[row]))
    return _NoneShare(share - margin, share, share + margin)


def _cap_warning(metric: Metric, evidence: str) -> ResultWarning:
    return ResultWarning(
        WarningCode.MAX_VALUES_REACHED,
        f"The share of {NONE} {evidence}. max_values = {metric.max_values} may be the cause: a "
        f"device that has sent {metric.max_values - 1} distinct values sends {NONE} for any other, "
        "which lowers all other shares. If values change often, set memoize = false.",
    )


def _budget_warnings(metric: Metric, periods: tuple[str, ...]) -> list[ResultWarning]:
    budget = metric.budget
    if budget is None:
        return []
    metrics = tuple(each for each in metric._file if each.name != metric.name)
    if budget.window == "lifetime":
        refused = _replay((*metrics, metric), budget, YEAR[0], YEAR[-1]).refused.get(metric.name)
        if not refused:
            return []
        when = f"after {(refused.first_day - YEAR[0]).days:,} days"
    else:
        days = [day for day in map(parse_day, periods) if _is_refused(metric, metrics, day)]
        if not days:
            return []
        when = f"by the period of {days[0]}"
    message = (
        f"The [budget] of epsilon {budget.epsilon:g} a {budget.window} has run out {when} on "
        "devices that run every day, so the most active devices are missing. `hushtally check` "
        "shows what spends it."
    )
    return [ResultWarning(WarningCode.BUDGET_LIMITED, message)]


def _is_refused(metric: Metric, others: tuple[Metric, ...], period: date) -> bool:
    assert metric.budget
    first, last = window_days(metric.budget.window, period)
    last = max(last, period_end(metric.period, period) - timedelta(days=1))
    refused = _replay((*others, metric), metric.budget, first, last).refused.get(metric.name)
    return refused is not None and period in refused.unreported


@lru_cache(maxsize=256)
def _replay(metrics: tuple[Metric, ...], budget: Budget, first: date, last: date) -> LedgerReplay:
    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    return LedgerReplay(budget).run(metrics, days)
