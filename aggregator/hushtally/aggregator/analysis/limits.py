"""Warnings that a limit on the device, `max_values` or the [budget], is shaping a result."""

import math
from collections import defaultdict
from collections.abc import Iterable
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

_Z_SCORE = 3.5
_NOTABLE_RISE = 0.03
# With no earlier period to compare, a share of NONE above this warns: the first if there are
# enough periods to reach max_values, and the second if not.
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
    """The warnings that one result gives grounds for, without earlier ones to compare."""
    warnings = _budget_warnings(metric, periods)
    if (none := _none_share(metric, fit)) and isinstance(fit, ShareFit):
        commonest = np.sort(fit.share[np.arange(len(fit.share)) != _none_row(fit)])[::-1]
        is_wide = commonest[: metric.max_values - 1].sum() < _WIDE_SPREAD * (1 - none.share)
        least = _NOTABLE_NONE if len(periods) >= metric.max_values else _MOSTLY_NONE
        if is_wide and none.low > least:
            warnings.append(_cap_warning(metric, f"is {none.share:.0%}, and values vary widely"))
    return warnings


class LimitBaseline:
    """Judges `max_values` by whether NONE has climbed since earlier results of the same metric."""

    def __init__(self, results: Iterable[Result]) -> None:
        self._shares: dict[frozenset[tuple[str, str]], list[_NoneShare]] = defaultdict(list)
        for result in results:
            if none := _trusted_none_share(result):
                self._shares[frozenset(result.segments.items())].append(none)

    def groups(self) -> list[list[tuple[str, str]]]:
        """Those that have enough results to be judged by them."""
        return sorted(sorted(group) for group, history in self._shares.items() if len(history) > 1)

    def applied_to(self, result: Result) -> Result:
        """The result with its warnings of limits judged again, now against the earlier results."""
        assert result.metric
        fit, history = result.estimates.fit, self._shares[frozenset(result.segments.items())]
        warnings = [each for each in fit.warnings if each.code is not WarningCode.BUDGET_LIMITED]
        if len(history) > 1:
            warnings = [w for w in warnings if w.code is not WarningCode.MAX_VALUES_REACHED]
            earlier = [each for each in history if each.period <= result.period]
            if earlier and (none := _trusted_none_share(result)):
                lowest = min(earlier, key=lambda each: each.high)
                if none.low > lowest.high + _NOTABLE_RISE:
                    rise = f"has risen from {lowest.share:.0%} on {lowest.period}"
                    warnings.append(_cap_warning(result.metric, f"{rise} to {none.share:.0%}"))
        warnings += _budget_warnings(result.metric, result.estimates.periods)
        return result.with_fit(replace(fit, warnings=tuple(warnings)))


def can_reach_cap(metric: Metric) -> bool:
    return metric.memoize and (metric.mechanism.domain.size or math.inf) > metric.max_values


def _trusted_none_share(result: Result) -> _NoneShare | None:
    fit = result.estimates.fit
    none = _none_share(result.metric, fit) if result.metric and not fit.suspect else None
    return none._replace(period=result.period) if none else None


def _none_row(fit: Fit) -> int:
    """The row of NONE, or -1 if there is none."""
    return int(fit.labels.index(NONE).as_py())


def _none_share(metric: Metric, fit: Fit) -> _NoneShare | None:
    """The share of NONE with a wide interval, or None if no device can reach `max_values`."""
    if not can_reach_cap(metric) or (row := _none_row(fit)) < 0:
        return None
    share = float(np.clip(fit.unbiased[row], 0, 1))
    margin = _Z_SCORE * float(np.sqrt(fit.population_error.variances[row]))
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
