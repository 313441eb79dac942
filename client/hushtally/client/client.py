"""What an app calls. docs/how-to/embed.md is its manual."""

import os
import sys
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Self

from hushtally.client import arguments, interception
from hushtally.client.arguments import MAX_SECONDS, is_seconds, require
from hushtally.client.background import CLOSE_SECONDS, Background
from hushtally.client.consent import STORED, Consent, ConsentArgument, do_not_track
from hushtally.client.device import Clock, Device
from hushtally.client.ledger import PrivacySpent
from hushtally.client.problems import ClientError, Problems, Result, without_values
from hushtally.client.state import State
from hushtally.client.status import Status
from hushtally.client.transport import Transport
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_at
from hushtally.shared.report import Report

FLUSH_SECONDS = 5.0
_RELATIVE_FOLDER = (
    "state_dir is a relative path, so each working folder gets a new secret and budget, which "
    'voids the lifetime bound. Pass app="mytool" in its place.'
)


class Client:
    """Keeps one noisy value for each metric and period, and sends it once the period is over.

    Open it on every run of the app, not only when there is something to record: that the app
    ran is not secret. A mistake in the arguments raises here. Later problems are logged to
    `hushtally.client`, and raised only if `strict` is set.

    Args:
        metrics: What `load_metrics` returns, or some of its entries.
        app: The app's name. The state is kept under it, in the user's own state folder.
        state_dir: In place of `app`, a folder for this app and user alone, which lasts.
        endpoint: The collector's address. May be left out if there is a `transport`.
        consent: Whether the user agreed, or "stored" for the answer that `opt_in` or `opt_out`
            stored. A stored opt-out and DO_NOT_TRACK always win. Without consent, all that
            waits to be sent is erased.
        paused: Record, send and erase nothing in this run, as under CI.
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
        app: str | None = None,
        state_dir: str | os.PathLike[str] | None = None,
        endpoint: str | None = None,
        consent: ConsentArgument,
        paused: bool = False,
        segments: Mapping[str, str] | None = None,
        flush_every: float | None = None,
        transport: Transport | None = None,
        clock: Clock | None = None,
        strict: bool = False,
    ) -> None:
        declared = arguments.checked_metrics(metrics)
        require(
            isinstance(consent, bool) or consent == STORED,
            f'consent must be True, False or "{STORED}".',
        )
        require(isinstance(paused, bool), "paused must be True or False.")
        require(transport is None or callable(transport), "transport must be a function.")
        require(
            clock is None or (callable(clock) and isinstance(clock(), int | float)),
            "clock must be a function that gives Unix time, like time.time.",
        )
        require(
            flush_every is None or (is_seconds(flush_every) and flush_every > 0),
            f"flush_every must be a number of seconds, above 0 and at most {MAX_SECONDS:,}.",
        )
        uploader = arguments.checked_uploader(declared, endpoint, transport)
        folder = arguments.checked_folder(app, state_dir)
        public = arguments.checked_segments(declared, segments or {})

        self._metrics = {metric.name: metric for metric in declared}
        if interception.active:
            interception.active[-1]._metrics |= self._metrics
        self._clock = clock or time.time
        self._strict = strict
        self._may_consent = bool(consent)
        self._problems = Problems()
        self._segments = public
        state = State(folder)
        self._device = Device(state, declared, public, self._clock, Consent(state, consent), paused)
        self._background = Background(self._device, uploader, self._problems)
        self._closed = False
        self._is_async = False
        self._opening = None
        if self._device.is_enabled() and not os.path.isabs(folder) and not folder.startswith("~"):
            self._problems.log(_RELATIVE_FOLDER, is_warning=True)
        if consent and not paused:
            self._attempt(state.check_folder)
        if _is_in_event_loop() and not strict:
            self._opening = self._background.start(self._open)
        else:
            self._attempt(self._open)
        self._stop = weakref.finalize(self, self._background.stop)
        if flush_every:
            self._background.flush_regularly(flush_every)

    @property
    def enabled(self) -> bool:
        """Whether there is consent to record and send, and no pause."""
        if interception.active:  # A test must see the records that the app guards with this.
            return self._may_consent
        return self._device.is_enabled()

    @property
    def stored_consent(self) -> bool | None:
        """The answer that `opt_in` or `opt_out` stored. None if the user was never asked."""
        return self._device.consent.stored

    @property
    def problem(self) -> str | None:
        """The latest thing that went wrong, if anything has."""
        return self._problems.latest

    def record(self, metric: str, value: object) -> None:
        """Offer a `value` for the named `metric`, in its current period. It sends nothing."""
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

    def status(self) -> Status:
        """Whether reports are getting out, and if not, why."""
        self._problems.by_category.pop("state", None)
        self._problems.attempt(self._device.review)
        status = self._device.status
        return status._replace(problems=self._problems.by_category | status.problems)

    def describe(self) -> str:
        """For the app's user: what is collected, how private it is, and what waits to be sent."""
        from hushtally.client.description import describe  # Few runs need it.

        return describe(
            self._state_in_words(),
            list(self._metrics.values()),
            self._segments,
            self.privacy_spent(),
            self.pending(),
            self._attempt(self._device.provisional) or [],
            self.status().problems.values(),
        )

    def opt_out(self) -> None:
        """Empty the outbox, and send nothing, also in later runs, until `opt_in`."""
        self._attempt(self._device.opt_out)
        self._attempt(self._device.erase)

    def opt_in(self) -> None:
        """The user agrees: store that in place of any opt-out, and give this client consent."""
        self._attempt(self._device.opt_in)

    def close(self, deadline: float = CLOSE_SECONDS) -> None:
        """End the run, flush for at most `deadline` seconds, and stop."""
        if self._closed:
            return
        self._device.run.is_ending = True
        try:
            self.flush(deadline)
        finally:
            self._closed = True
            self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        """From here on, `record` leaves the disk to another thread."""
        import asyncio

        self._is_async = True
        if self._opening:
            await asyncio.to_thread(self._opening.join)
        return self

    async def __aexit__(self, *exception: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def _open(self) -> None:
        self._device.catch_up()
        for category, message in self._device.status.problems.items():
            if category != "backlog":  # This run has had no flush yet.
                self._problems.note(message)

    def _state_in_words(self) -> str:
        if self._device.is_enabled():
            return "Telemetry is on."
        if self.stored_consent is False:
            return "Telemetry is off, by your choice. Nothing is recorded or sent."
        if do_not_track():
            return "Telemetry is off, because DO_NOT_TRACK is set. Nothing is recorded or sent."
        if self._device.is_paused and self._device.consent.is_given():
            return "Telemetry is on, but paused in this run. Nothing is recorded or sent now."
        return "Telemetry is off. Nothing is recorded or sent unless you turn it on."

    def _record(self, name: str, value: object) -> None:
        if interception.active:
            interception.active[-1]._record(self._metrics, name, value)
            return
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
        if not device.consent.is_possible or metric.retired:
            return
        if not device.buffer.offer(metric, period_at(metric.period, self._clock()), value):
            if device.buffer.has_unsaved:
                self._background.save_soon()
        elif not self._is_async:
            device.save()
        elif device.is_enabled():
            self._background.start(device.save)
        else:
            device.buffer.reset()

    def _flush(self, deadline: float) -> tuple[int, ClientError | None]:
        if not is_seconds(deadline):
            raise ClientError(f"deadline must be 0 to {MAX_SECONDS:,} seconds from now.")
        return (0, None) if self._closed else self._background.flush(deadline)

    def _attempt(self, action: Callable[[], Result]) -> Result | None:
        return self._problems.attempt(action, self._strict)


def _is_in_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return bool(asyncio and asyncio.get_running_loop())
    except (RuntimeError, AttributeError):
        return False
