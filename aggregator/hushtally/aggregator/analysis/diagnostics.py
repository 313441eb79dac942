"""Whether honest devices can have sent a tally, and if not, where the trouble lies.

docs/explanation/results.md derives the false alarm rates.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.mechanisms.common.honest_counts import (
    CheckOutcome,
    cohort_periods,
    even_cohorts,
)
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.model.tally import Tally
from hushtally.aggregator.result_warnings import ResultWarning
from hushtally.aggregator.tallying.arrival import AGE, MAX_AGE, Arrivals
from hushtally.aggregator.tallying.groups import Group
from hushtally.shared.messages import shown

FALSE_ALARM = 1e-5
"""The probability that honest reports fail, for one tally and again for a period's parts."""

# Over more periods than this, the false alarm rate of each is lowered so that their sum stays.
_MOST_PERIODS = 45
_MOST_NAMED = 3
# A smaller day or segment is checked only within its period, since there may be thousands.
_LEAST_PART = 50


def failed_checks(tally: Tally, false_alarm: float = FALSE_ALARM) -> list[CheckOutcome]:
    if not tally.reports:
        return []
    outcomes = list(estimator_for(tally.metric.mechanism).checks(tally))
    if len(tally.cohort_reports) > 1:
        outcomes.append(even_cohorts(tally.cohort_reports, cohort_periods(tally)))
    return failures(outcomes, false_alarm)


def failures(
    outcomes: Sequence[CheckOutcome], false_alarm: float = FALSE_ALARM
) -> list[CheckOutcome]:
    """The clearest failure of each code, clearest first, with Bonferroni's correction."""
    failed = [each for each in outcomes if each.log_p < math.log(false_alarm / len(outcomes))]
    failed.sort(key=lambda each: each.log_p)
    return [each for n, each in enumerate(failed) if all(e.code != each.code for e in failed[:n])]


def suspect_warnings(failed: Iterable[CheckOutcome], where: str = "") -> list[ResultWarning]:
    return [ResultWarning(e.code, f"Suspect reports{where}: {e.evidence}.") for e in failed]


def arrival_warnings(
    arrivals: Iterable[Arrivals], fingerprint: str, segments: Mapping[str, str], periods: int
) -> list[ResultWarning]:
    """Checks one group in each of its `periods`, on each day of arrival and in each other segment.

    Only one period is in memory at a time.
    """
    false_alarm = FALSE_ALARM * min(1, _MOST_PERIODS / max(periods, 1))
    found = [
        warnings
        for period in arrivals
        if (warnings := _period_warnings(period, fingerprint, segments, false_alarm))
    ]
    named = [warning for warnings in found[-_MOST_NAMED:] for warning in warnings]
    if len(found) > _MOST_NAMED:
        more = f"{len(found) - _MOST_NAMED:,} earlier period(s) have suspect reports too."
        named.append(ResultWarning(found[0][0].code, more))
    return named


def with_arrivals_checked(result: Result, periods: Sequence[Arrivals]) -> Result:
    fingerprint, segments = result.estimates.fingerprint, result.segments
    return with_located(result, arrival_warnings(periods, fingerprint, segments, len(periods)))


def with_located(result: Result, warnings: Sequence[ResultWarning]) -> Result:
    """Warnings that name a day or a segment replace those of the same checks that do not."""
    fit, codes = result.estimates.fit, {warning.code for warning in warnings}
    kept = (warning for warning in fit.warnings if warning.code not in codes)
    return result.with_fit(replace(fit, warnings=(*warnings, *kept))) if warnings else result


def _period_warnings(
    arrivals: Arrivals, fingerprint: str, segments: Mapping[str, str], false_alarm: float
) -> list[ResultWarning]:
    tallies = arrivals.tallies
    groups = [
        group
        for group in tallies
        if group.fingerprint == fingerprint and segments.items() <= dict(group.segments).items()
    ]
    if not groups:
        return []
    failed = failed_checks(tallies.sum(groups), false_alarm)
    names = [name for name, _ in reversed(groups[0].segments) if name not in segments]
    places: dict[str, list[str]] = {}
    # Days come first. Each split looks only inside the parts that failed in the last.
    for name in names:
        parts = _split(groups, name)
        if len(parts) > 1:
            each = false_alarm / len(names) / len(parts)
            by_label = {
                label: outcomes
                for label, part in parts.items()
                if sum(map(tallies.reports, part)) >= _LEAST_PART
                and (outcomes := failed_checks(tallies.sum(part), each))
            }
            labels = sorted(by_label, key=lambda label: by_label[label][0].log_p)
            if not labels:
                continue
            failed = failed or by_label[labels[0]]
            groups = [group for label in labels for group in parts[label]]
        else:
            labels = list(parts)
        places[name] = labels
    where = (_place(arrivals, *place) for place in reversed(places.items()) if any(place[1]))
    return suspect_warnings(failed, f" of {', '.join([arrivals.period, *where])}")


def _split(groups: Sequence[Group], name: str) -> dict[str, list[Group]]:
    parts = defaultdict(list)
    for group in groups:
        parts[dict(group.segments)[name]].append(group)
    return parts


def _place(arrivals: Arrivals, name: str, labels: Sequence[str]) -> str:
    def day(age: str) -> str:
        if not age:
            return "an unknown day"
        return f"{arrivals.day(int(age))}{' or later' if int(age) == MAX_AGE else ''}"

    named = " and ".join(map(day if name == AGE else shown, labels[:_MOST_NAMED]))
    more = f" and {len(labels) - _MOST_NAMED:,} more" if len(labels) > _MOST_NAMED else ""
    return f"{'in files received on' if name == AGE else f'where {name} is'} {named}{more}"
