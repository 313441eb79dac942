"""The hook through which `testing.capture` takes the place of every client in the process."""

from collections.abc import Callable, Mapping

from hushtally.shared.metric import Metric

Interceptor = Callable[[Mapping[str, Metric], str, object], None]
"""Takes a client's metrics, and the arguments of `record`."""

active: list[Interceptor] = []
