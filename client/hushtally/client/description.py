"""What a client collects and what it is about to send, in words for the app's user."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hushtally.client.answers import answer_in_words
from hushtally.client.ledger import PrivacySpent
from hushtally.shared.central_guarantee import (
    CENTRAL_TRUST,
    LOCAL_TRUST,
    period_guarantee,
    yearly_guarantee,
)
from hushtally.shared.metric import Metric
from hushtally.shared.report import Report
from hushtally.shared.yearly_cost import yearly_cost

_WIDTH = 88
_INTRODUCTION = (
    "Random noise is added to every answer on this device, so an answer may well be wrong, and "
    "only totals over many people are accurate. No report holds a name or an identifier. The "
    "server does see that the app ran, and, as with any request, the network address."
)
_EPSILON = (
    "Epsilon bounds what answers can reveal: the smaller, the more private. The percentage is the "
    "most that one answer could raise a 50% guess between two values."
)
_WHICH = {
    "first": "the first value",
    "last": "the last value",
    "sample": "one value picked at random",
    "any": "whether it happened",
    "sum": "the total",
    "max": "the largest value",
    "min": "the smallest value",
    "union": "the items",
}


def describe(
    state: str,
    metrics: Sequence[Metric],
    segments: Mapping[str, str],
    spent: PrivacySpent | None,
    pending: Sequence[Report],
    provisional: Sequence[Report],
    problems: Iterable[str],
) -> str:
    live = {metric.fingerprint: metric for metric in metrics if not metric.retired}
    public = {segment.name for metric in live.values() for segment in metric.segments}
    sections = [
        _wrapped(state),
        _wrapped(_INTRODUCTION),
        _listed("What is collected while telemetry is on:", map(_metric_in_words, live.values())),
        _listed(
            "Sent with reports, without noise:", (f"{n}: {segments[n]}" for n in sorted(public))
        ),
        _wrapped(" ".join([_EPSILON, *_spending_in_words(metrics, spent)])),
        _listed("Waiting to be sent, noise included:", _reports_in_words(pending, live))
        or "No report is waiting to be sent.",
        _listed(
            "Kept so far for when the period ends, noise included:",
            _reports_in_words(provisional, live),
        ),
        _listed("Problems:", problems),
    ]
    return "\n\n".join(filter(None, sections))


def _metric_in_words(metric: Metric) -> str:
    title = f"{metric.name}: {metric.description.rstrip('.')}." if metric.description else ""
    which = _WHICH[metric.keep] + (f", in {metric.unit}" if metric.unit else "")
    # Rounded up, like every statement of privacy.
    guess = min(100, math.ceil(100 / (1 + math.exp(-metric.epsilon))))
    if metric.send == "after_run":
        which += f", from the {metric.period}'s first run, and sent as that run ends"
    privacy = f"Epsilon {metric.epsilon:g} ({guess}%)"
    if metric.delta:
        privacy += f", except with probability {metric.delta:g}"
    if metric.memoize:
        privacy += f", and {metric.lifetime_epsilon:g} for all answers about an unchanged value"
    if central := period_guarantee(metric):
        privacy += (
            f". Shuffled among {metric.crowd:,} answers, its central epsilon is {central[0]:g}"
        )
    when = f"At most once a {metric.period}"
    if metric.sample_rate < 1:
        drawn = "chosen once for good" if metric.memoize else f"chosen anew each {metric.period}"
        when += f", from a random {metric.sample_rate * 100:.3g}% of devices, {drawn}"
    return f"{title or metric.name + ':'} {when}: {which}. {privacy}."


def _spending_in_words(metrics: Sequence[Metric], spent: PrivacySpent | None) -> Iterator[str]:
    most = float(yearly_cost(metrics).epsilon)
    yield f"Over all answers, this device spends at most epsilon {most:,g} in a calendar year."
    if spent:
        yield f"It has spent {spent.epsilon:,g} so far."
    if central := yearly_guarantee(metrics):
        yield (
            f"After shuffling, a year's central epsilon is at most {central.epsilon:,.10g}, with "
            f"delta {central.delta:g}. {LOCAL_TRUST} {CENTRAL_TRUST}"
        )


def _reports_in_words(reports: Sequence[Report], live: Mapping[str, Metric]) -> Iterator[str]:
    for report in sorted(reports, key=lambda report: (report.period, report.metric)):
        if metric := live.get(report.fingerprint):
            period = {"day": report.period, "month": report.period[:7]}.get(metric.period)
            answer = answer_in_words(metric, report)
            yield f"{report.metric}, {period or f'week of {report.period}'}: {answer}"
        else:
            yield f"{report.metric}, {report.period}: a noisy answer to an earlier version"


def _listed(heading: str, items: Iterable[str]) -> str:
    lines = [_wrapped(item, "  - ", "    ") for item in items]
    return "\n".join([heading, *lines]) if lines else ""


def _wrapped(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
