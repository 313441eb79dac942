"""What the metrics of a file guarantee after shuffling, and the trust that it needs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hushtally.shared.arithmetic import exact
from hushtally.shared.frozen import replace
from hushtally.shared.metric import Metric
from hushtally.shared.shuffling import Shuffle, central_epsilon
from hushtally.shared.yearly_cost import most_charges, yearly_cost, yearly_demand

LOCAL_TRUST = "The local epsilon needs no trust in any server."
CENTRAL_TRUST = (
    "The central epsilon holds only if the shuffler does not collude with the collector, and each "
    "crowd is made of honest devices' reports."
)


class CentralGuarantee(NamedTuple):
    epsilon: float
    delta: float


class ShuffledGuarantees(NamedTuple):
    """What results state of a shuffled metric. The yearly figures cover its whole file."""

    crowd: int
    central_epsilon: float
    central_delta: float
    yearly_epsilon: float
    """Local."""
    yearly_central_epsilon: float
    yearly_central_delta: float


def shuffled_guarantees(metric: Metric, crowd: int | None = None) -> ShuffledGuarantees | None:
    """`crowd` stands in for the declared one, where batches fell short of it."""
    # A retired version's reports were sent while it was live.
    others = [each for each in metric._file if each.name != metric.name]
    file = [*others, replace(metric, retired=False)]
    crowd = crowd or metric.crowd
    period = period_guarantee(metric, crowd)
    if not (crowd and period and (year := yearly_guarantee(file, {metric.name: crowd}))):
        return None
    return ShuffledGuarantees(crowd, *period, float(yearly_cost(file).epsilon), *year)


def period_guarantee(metric: Metric, crowd: int | None = None) -> CentralGuarantee | None:
    """Of one report. None if the metric is not shuffled."""
    if not (metric.crowd and metric.sealing):
        return None
    delta = metric.sealing.delta
    epsilon = central_epsilon({Shuffle(metric.epsilon, crowd or metric.crowd): 1}, delta)
    return CentralGuarantee(epsilon, delta)


def yearly_guarantee(
    metrics: Iterable[Metric], crowds: Mapping[str, int] = {}
) -> CentralGuarantee | None:
    """Of all these metrics in a calendar year. None if none of them is shuffled."""
    live = [metric for metric in metrics if not metric.retired]
    reports: Counter[Shuffle] = Counter()
    for metric in live:
        if metric.crowd:
            crowd = crowds.get(metric.name, metric.crowd)
            reports[Shuffle(metric.epsilon, crowd)] += most_charges(metric)
    if not reports:
        return None
    delta = min(metric.sealing.delta for metric in live if metric.sealing)
    unshuffled = yearly_demand(metric for metric in live if not metric.crowd)
    epsilon = exact(central_epsilon(reports, delta)) + unshuffled.epsilon
    return CentralGuarantee(
        float(min(epsilon, yearly_cost(live).epsilon)), float(exact(delta) + unshuffled.delta)
    )
