"""A metric's guarantee in plain words. Every bound is rounded up."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context, Decimal

from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Result
from hushtally.shared.central_guarantee import CENTRAL_TRUST, LOCAL_TRUST, ShuffledGuarantees
from hushtally.shared.metric import Metric

_ROUNDED_UP = Context(prec=3, rounding=ROUND_CEILING)
_WEAK_EPSILON = 10
_SEVERAL_VERSIONS = (
    "Devices run several versions of this metric in the newest period. Each epsilon here is the "
    "largest among them."
)


def privacy_badge(estimates: Estimates) -> str:
    delta = f", δ {_bound(estimates.delta)}" if estimates.delta else ""
    central = estimates.central_epsilon
    shuffled = "" if central is None else f", central ε {_bound(central)} if shuffled honestly"
    return f"ε {_bound(estimates.epsilon)}{delta} per report{shuffled}"


def privacy_words(result: Result) -> dict[str, str]:
    """Paragraphs by their headings."""
    versions = [version.metric for version in result.versions]
    estimates, metric = result.estimates, max(versions, key=_most_answers, default=result.metric)
    if math.isinf(estimates.epsilon):
        return {"No guarantee": "With these settings, a report can rule out a value for certain."}
    memoizes = math.isfinite(estimates.lifetime_epsilon)
    if memoizes:
        many_reports = {
            "Many reports of one value": _one_value(estimates.lifetime_epsilon),
            "When the value changes": " ".join(_changing_values(estimates, metric)),
        }
    else:
        many_reports = {"Many reports": _whole_history(estimates)}
    return {
        "One report": _one_report(estimates),
        **many_reports,
        **({"After shuffling": _after_shuffling(estimates)} if estimates.crowd else {}),
        "Not hidden": " ".join(_not_hidden(metric, memoizes=memoizes)),
        **({"Versions": _SEVERAL_VERSIONS} if len(versions) > 1 else {}),
    }


def _most_answers(metric: Metric) -> int:
    return int(min(metric.max_values, metric.mechanism.domain.size or math.inf))


def _one_report(estimates: Estimates) -> str:
    claim = f"Whatever one report says, it is {_odds(estimates.epsilon)}"
    if estimates.delta:
        claim = (
            f"Any conclusion drawn from one report is {_odds(estimates.epsilon)}, plus a "
            f"probability of at most {_bound(estimates.delta)} (delta)"
        )
    return (
        f"Each device adds random noise before it sends anything. {claim}. A smaller epsilon "
        "hides more, and those of other metrics and versions add to it."
    )


def _one_value(lifetime_epsilon: float) -> str:
    return (
        "A device reuses one noisy answer for each value, so the noise cannot all be averaged "
        f"away. Any number of reports of one value are together {_odds(lifetime_epsilon)}."
    )


def _changing_values(estimates: Estimates, metric: Metric | None) -> Iterator[str]:
    yield f"Each distinct value can cost epsilon {_bound(estimates.lifetime_epsilon)} again."
    if metric:
        possible = metric.mechanism.domain.size or math.inf
        answers = _most_answers(metric)
        total = answers * Decimal(repr(estimates.lifetime_epsilon))
        verdict = ", too large to promise much by itself" if total >= _WEAK_EPSILON else ""
        yield (
            f"A device reveals at most {answers:,} noisy answers: epsilon {_bound(total)} in "
            f"all{verdict}."
        )
        if answers < possible:
            yield "One answer is kept for (none), which is sent for any further value."
    else:
        yield "Nothing in these files limits the number of values."
    yield (
        "These bounds only compare histories with the same pattern of repeats. Someone who can "
        "link a device's reports can see when its value changed. For a rare event, that gives the "
        "value away."
    )


def _whole_history(estimates: Estimates) -> str:
    delta = f" and delta n × {_bound(estimates.delta)}" if estimates.delta else ""
    return (
        "All noise is fresh, so the cost adds up with every report. A device's whole history of "
        f"n reports is protected at epsilon n × {_bound(estimates.epsilon)}{delta}, however its "
        "value changes."
    )


def _after_shuffling(estimates: Estimates) -> str:
    epsilon, delta, yearly_local, yearly, yearly_delta = (
        _bound(getattr(estimates, name)) for name in ShuffledGuarantees._fields[1:]
    )
    return (
        f"A shuffler mixes each report among at least {estimates.crowd:,}. One period then has a "
        f"central epsilon of {epsilon}, with delta {delta}. A calendar year of all the app's "
        f"metrics has a local epsilon of {yearly_local}, and a central epsilon of {yearly}, with "
        f"delta {yearly_delta}. {LOCAL_TRUST} {CENTRAL_TRUST}"
    )


def _not_hidden(metric: Metric | None, *, memoizes: bool) -> Iterator[str]:
    yield (
        "That the app ran in a period, and facts about groups, such as those on this page. "
        "Someone who can read a device's storage can check a guess at its value."
    )
    if metric and metric.send == "now":
        yield "This metric is sent at once, which shows that a value was recorded, and when."
    if metric and metric.sample_rate < 1:
        yield "Who was sampled. Sampling means fewer reports, but each has the same epsilon."
    marks = ["cohort"] if not metric or (metric.mechanism.cohorts > 1 and not metric.crowd) else []
    if metric and metric.segments:
        names = ", ".join(segment.name for segment in metric.segments)
        yield f"Segments are sent without noise ({names})."
        marks.append("segments")
    if memoizes:
        marks.append("reused noise")
    if marks:
        listed = " and ".join(filter(None, [", ".join(marks[:-1]), marks[-1]]))
        yield f"A server that also sees network addresses may recognise a device by its {listed}."


def _odds(epsilon: float) -> str:
    return (
        f"at most {_bound(Decimal(epsilon).exp())} times as likely under one true value as under "
        f"any other (epsilon {_bound(epsilon)})"
    )


def _bound(number: float | Decimal) -> str:
    """Three significant digits, never below the number as it was written."""
    if math.isinf(number):
        return "∞"
    return f"{_ROUNDED_UP.normalize(Decimal(str(number))):,f}"
