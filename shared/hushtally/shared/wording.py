"""What metrics collect and cost, in words for an app's user. Every client shows the same ones."""

import math
from collections.abc import Sequence

from hushtally.shared.central_guarantee import (
    CENTRAL_TRUST,
    LOCAL_TRUST,
    period_guarantee,
    yearly_guarantee,
)
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import yearly_cost

INTRODUCTION = (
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


def metric_in_words(metric: Metric) -> str:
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


def local_cost_in_words(metrics: Sequence[Metric]) -> str:
    most = float(yearly_cost(metrics).epsilon)
    return (
        f"{_EPSILON} Over all answers, this device spends at most epsilon {most:,g} in a "
        "calendar year."
    )


def central_cost_in_words(metrics: Sequence[Metric]) -> str:
    """Empty if no metric has a crowd."""
    if not (central := yearly_guarantee(metrics)):
        return ""
    return (
        f"After shuffling, a year's central epsilon is at most {central.epsilon:,.10g}, with "
        f"delta {central.delta:g}. {LOCAL_TRUST} {CENTRAL_TRUST}"
    )
