"""For an app's own tests: see what it records, with no noise, no state and no network."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

from hushtally.client import interception
from hushtally.client.record_buffer import PendingValue, is_decisive
from hushtally.shared.domain import NONE
from hushtally.shared.item_sets import MOST_ITEMS_READ
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric

__all__ = ["Recorded", "capture"]


class Recorded(dict[str, list[object]]):
    """The values that were passed to `record`, in order, under each metric's name."""

    def __init__(self) -> None:
        self._metrics: dict[str, Metric] = {}
        self._pending: dict[str, PendingValue] = {}
        self._mistakes: list[str] = []

    def reported(self, metric: str) -> object:
        """What a report of this `metric` would say before noise, by its `keep` and `default`."""
        if pending := self._pending.get(metric):
            return pending.metric.mechanism.domain.normalize(pending.value)
        return self._metrics[metric].default

    def _record(self, metrics: Mapping[str, Metric], name: str, value: object) -> None:
        self._metrics |= metrics
        if not isinstance(name, str) or name not in metrics:
            self._mistakes.append(
                f"No metric is named {shown(name)}. {suggest(str(name), metrics)}"
            )
            return
        metric = metrics[name]
        if metric.kind == "set" and isinstance(value, Iterator):
            value = list(islice(value, MOST_ITEMS_READ))  # It is read more than once.
        self.setdefault(name, []).append(value)
        if not metric.mechanism.domain.has_right_type(value):
            self._mistakes.append(
                f"{name} is a {metric.kind}, so the {type(value).__name__} {shown(value)} "
                f"would count as {NONE}."
            )
        pending = self._pending.get(name)
        if pending is None:
            self._pending[name] = PendingValue(metric, "", value)
        elif metric.keep not in ("first", "any") or is_decisive(metric, value):
            pending.add(value)


@contextmanager
def capture() -> Iterator[Recorded]:
    """Divert every client's records, with or without consent, and keep it from disk and network.

    A client that is made in the block never stores or sends anything, even after the block.
    Leaving the block raises AssertionError for an unknown metric or a value of the wrong type.
    """
    recorded = Recorded()
    interception.active.append(recorded)
    try:
        yield recorded
    finally:
        interception.active[:] = [each for each in interception.active if each is not recorded]
    if recorded._mistakes:
        raise AssertionError("\n".join(dict.fromkeys(recorded._mistakes)))
