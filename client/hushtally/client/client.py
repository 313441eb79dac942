"""What an app calls. docs/client.md is its manual."""

import os
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Self

from hushtally.client import arguments
from hushtally.client.arguments import MAX_SECONDS, is_seconds, require
from hushtally.client.background import Background
from hushtally.client.delivery import Uploader
from hushtally.client.device import Clock, Device
from hushtally.client.ledger import PrivacySpent
from hushtally.client.problems import ClientError, Problems, Result, without_values
from hushtally.client.state import State
from hushtally.client.transport import Transport, post
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_at
from hushtally.shared.report import Report
from hushtally.shared.upload import UPLOAD_PATH

FLUSH_SECONDS = 5.0
CLOSE_SECONDS = 2.0


class Client:
    """Keeps one noisy value for each metric and period, and sends it once the period is over.

    Open it on every run of the app, not only when there is something to record: that the app
    ran is not secret. A mistake in the arguments raises here. Later problems are logged to
    `hushtally.client`, and raised only if `strict` is set.

    Args:
        metrics: What `load_metrics` returns, or some of its entries.
        state_dir: A folder for this app and user alone, which lasts between runs.
        endpoint: The collector's address. May be left out if there is a `transport`.
        consent: Whether the user agreed. A stored opt-out and DO_NOT_TRACK win over it.
        segments: This device's value for each public segment.
        flush_every: Flush on a thread of its own, at most this many seconds apart.
        transport: Sends one request, in place of the built-in HTTP.
        clock: Gives Unix time, for tests.
        strict: Raise ClientError where a problem would be logged, for tests.
    """

    def __init__(
        self,
        metrics: Mapping[str, Metric],
        *,
        state_dir: str | os.PathLike[str],
        endpoint: str | None = None,
        consent: bool,
        segments: Mapping[str, str] | None = None,
        flush_every: float | None = None,
        transport: Transport | None = None,
        clock: Clock | None = None,
        strict: bool = False,
    ) -> None:
        declared = arguments.checked_metrics(metrics)
        require(isinstance(consent, bool), "consent must be True or False.")
        require(transport is None or callable(transport), "transport must be a function.")
        require(
            clock is None or (callable(clock) and isinstance(clock(), int | float)),
            "clock must be a function that gives Unix time, like time.time.",
        )
        require(
            flush_every is None or (is_seconds(flush_every) and flush_every > 0),
            f"flush_every must be a number of seconds, above 0 and at most {MAX_SECONDS:,}.",
        )
        url = UPLOAD_PATH if transport and endpoint is None else arguments.upload_url(endpoint)
        state = State(arguments.checked_folder(state_dir))
        public = arguments.checked_segments(declared, segments or {})

        self._metrics = {metric.name: metric for metric in declared}
        self._clock = clock or time.time
        self._strict = strict
        self._problems = Problems()
        self._device = Device(state, declared, declared[0].budget, public, self._clock, consent)
        self._background = Background(
            self._device, Uploader(url, transport or post), self._problems
        )
        self._closed = False
        self._attempt(self._device.catch_up)
        self._stop = weakref.finalize(self, self._background.stop)
        if flush_every:
            self._background.flush_regularly(flush_every)

    @property
    def enabled(self) -> bool:
        """Whether there is consent to record and send."""
        return self._device.has_consent()

    @property
    def problem(self) -> str | None:
        """The latest thing that went wrong, if anything has."""
        return self._problems.latest

    def record(self, metric: str, value: object) -> None:
        """Offer a value for the metric's current period. It never touches the network."""
        try:
            self._record(metric, value)
            return
        except Exception as error:
            problem = without_values(error)
        del metric, value  # Error trackers collect the variables in a traceback.
        self._problems.tell(problem, self._strict)

    def flush(self, deadline: float = FLUSH_SECONDS) -> int:
        """Send what is due, for at most `deadline` seconds. Gives the number of reports sent."""
        delivered, problem = self._attempt(lambda: self._flush(deadline)) or (0, None)
        if problem:
            self._problems.tell(problem, self._strict)
        return delivered

    def pending(self) -> list[Report]:
        """The reports in the outbox, just as they will be sent."""
        return self._attempt(self._device.pending) or []

    def privacy_spent(self) -> PrivacySpent | None:
        """What this device has been charged in all. None if the state cannot be read."""
        return self._attempt(self._device.privacy_spent)

    def opt_out(self) -> None:
        """Empty the outbox, and send nothing, also in later runs, until `opt_in`."""
        self._attempt(self._device.opt_out)
        self._attempt(self._device.catch_up)

    def opt_in(self) -> None:
        """The user agrees: lift a stored opt-out, and give this client consent."""
        self._attempt(self._device.opt_in)

    def close(self, deadline: float = CLOSE_SECONDS) -> None:
        """Flush for at most `deadline` seconds, and stop."""
        if self._closed:
            return
        try:
            self.flush(deadline)
        finally:
            self._closed = True
            self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _record(self, name: str, value: object) -> None:
        metric = self._metrics.get(name) if isinstance(name, str) else None
        # No message repeats the name: an event's name is its value, as is a swapped argument.
        if metric is None:
            raise ClientError(
                "record() was given a name that metrics.toml does not declare. "
                f"Choose from: {', '.join(self._metrics)}."
            )
        if self._closed:
            raise ClientError("record() was called after close().")
        device = self._device
        if not device.consent or metric.retired:
            return
        if device.keeper.offer(metric, period_at(metric.period, self._clock()), value):
            device.save()
        elif device.keeper.unsaved:
            self._background.save_soon()

    def _flush(self, deadline: float) -> tuple[int, ClientError | None]:
        if not is_seconds(deadline):
            raise ClientError(f"deadline must be 0 to {MAX_SECONDS:,} seconds from now.")
        return (0, None) if self._closed else self._background.flush(deadline)

    def _attempt(self, action: Callable[[], Result]) -> Result | None:
        return self._problems.attempt(action, self._strict)
