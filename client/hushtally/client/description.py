"""What a client collects and what it is about to send, in words for the app's user."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from hushtally.client.answers import answer_in_words
from hushtally.client.ledger import PrivacySpent
from hushtally.shared.metric import Metric
from hushtally.shared.report import Report
from hushtally.shared.wording import (
    INTRODUCTION,
    central_cost_in_words,
    local_cost_in_words,
    metric_in_words,
)

_WIDTH = 88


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
        _wrapped(INTRODUCTION),
        _listed("What is collected while telemetry is on:", map(metric_in_words, live.values())),
        _listed(
            "Sent with reports, without noise:", (f"{n}: {segments[n]}" for n in sorted(public))
        ),
        _wrapped(_spending_in_words(metrics, spent)),
        _listed("Waiting to be sent, noise included:", _reports_in_words(pending, live))
        or "No report is waiting to be sent.",
        _listed(
            "Kept so far, to be sent later, noise included:",
            _reports_in_words(provisional, live),
        ),
        _listed("Problems:", problems),
    ]
    return "\n\n".join(filter(None, sections))


def _spending_in_words(metrics: Sequence[Metric], spent: PrivacySpent | None) -> str:
    so_far = f" It has spent {spent.epsilon:,g} so far." if spent else ""
    return f"{local_cost_in_words(metrics)}{so_far} {central_cost_in_words(metrics)}"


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
