"""What metrics cost a device, alone and together. Derived in docs/explanation/proofs.md."""

from collections.abc import Iterable

from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import Budget, Cost
from hushtally.shared.errors import MetricsError
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import (
    ONCE,
    FrameEntry,
    SamplingFrame,
    sample_threshold,
    sampling_window,
)


def value_limit(metric: Metric) -> int:
    """The most permanent responses that the metric may reveal, that of None among them."""
    if not metric.memoize:
        return 0
    return min(metric.max_values, metric.mechanism.domain.size or metric.max_values)


def cost_of_report(metric: Metric, paid_values: int = 0) -> Cost:
    """With permanent noise, the first report pays for every value and later ones are free."""
    if not metric.memoize:
        return Cost(exact(metric.epsilon), exact(metric.delta))
    per_value = Cost(exact(metric.lifetime_epsilon), exact(metric.delta))
    return per_value.times(max(0, value_limit(metric) - paid_values))


def is_refundable(metric: Metric) -> bool:
    """Whether an open period's charge is returned if a new version takes the period over.

    Its report cannot have been sent, and no other report rests on that charge.
    """
    return not metric.memoize and metric.send == "after_period"


def check_budget(metrics: Iterable[Metric], budget: Budget) -> None:
    for metric in metrics:
        cost = cost_of_report(metric)
        if not metric.retired and not cost.fits(budget):
            remedy = "Raise the budget"
            if metric.memoize:
                remedy += ", lower the metric's max_values, or set memoize = false"
            raise MetricsError(
                f"{metric.name} could never be sent: its first report costs epsilon "
                f"{float(cost.epsilon):g} and delta {float(cost.delta):g}, and [budget] allows "
                f"{budget.epsilon:g} and {budget.delta:g}. {remedy}."
            )


def frame_entry(metric: Metric) -> FrameEntry:
    period = ONCE if metric.memoize else metric.period
    threshold = sample_threshold(metric.sample_rate)
    return FrameEntry(metric.name, period, threshold, cost_of_report(metric))


def frame_of(metrics: Iterable[Metric], window: str) -> SamplingFrame:
    return SamplingFrame((frame_entry(metric) for metric in metrics if not metric.retired), window)


def frame_for(metric: Metric) -> SamplingFrame:
    """The frame that a metric is drawn from: that of its file, or else one of its own."""
    entry = frame_entry(metric)
    if metric._frame and entry in metric._frame.entries:
        return metric._frame
    return SamplingFrame([entry], sampling_window(metric.budget))
