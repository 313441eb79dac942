"""One device's values to reports, with no stored state."""

import json
import os
import time
from datetime import date
from typing import Any

from hushtally.client.mechanisms import randomizer_for
from hushtally.client.randomness import Stream, keyed_stream, length_prefixed, uniform_below
from hushtally.shared.domain import Value
from hushtally.shared.errors import InputError
from hushtally.shared.metric import DEFAULT_MAX_VALUES, Metric
from hushtally.shared.periods import SECONDS_A_DAY, period_at, period_holding
from hushtally.shared.report import Report

SECRET_BYTES = 32


class Encoder:
    """Encodes one `metric` for the device that holds `secret`, of 32 random bytes or more.

    It keeps no budget and no count of values, so the caller answers for how often it reports.
    `Client` does that for an app.
    """

    # The system's generator, but for test vectors. The public API takes no seed.
    _fresh_stream: Stream | None = None

    def __init__(self, metric: Metric, secret: bytes) -> None:
        if not isinstance(secret, bytes) or len(secret) < SECRET_BYTES:
            raise InputError(
                f"The secret must be {SECRET_BYTES} random bytes or more, as from "
                f"os.urandom({SECRET_BYTES}), kept for the life of the device."
            )

        def key(purpose: bytes) -> bytes:
            return length_prefixed(b"hushtally " + purpose, secret, metric.fingerprint.encode())

        mechanism = metric.mechanism
        self._labels = metric.name, metric.fingerprint, metric.parameters
        self._period = metric.period
        self._today = 0.0, 0.0, ""  # When the day of the last report began and ends; its period.
        self._domain = mechanism.domain
        self._width = mechanism.width
        self._identity_key = key(b"identity")
        cohort = uniform_below(mechanism.cohorts, keyed_stream(key(b"cohort")))
        self._randomizer = randomizer_for(mechanism, cohort, keyed_stream(key(b"device")))
        self._permanent_key = key(b"permanent") if metric.memoize else None
        self._recent: dict[Value, Any] = {}
        self._is_shuffled = metric.crowd is not None

    def encode(self, value: object, *, period: date | str | None = None) -> Report:
        """A noisy report of any `value`, for the period that holds the day `period`, or today."""
        randomizer, fresh = self._randomizer, self._fresh_stream or os.urandom
        if self._is_shuffled:
            # A lasting cohort, sketch row or rounding offset would link the device's reports.
            cohort = uniform_below(randomizer.mechanism.cohorts, fresh)
            randomizer = randomizer_for(randomizer.mechanism, cohort, fresh)
        point = randomizer.snap(self._domain.normalize(value))
        if self._permanent_key is None:
            response = randomizer.permanent(point, fresh)
        elif (response := self._recent.get(point)) is None:
            # The key alone fixes the noise. Recent responses only save deriving it again.
            response = randomizer.memoized(point, self._permanent_key + _named(point))
            if len(self._recent) >= DEFAULT_MAX_VALUES:
                self._recent.clear()
            self._recent[point] = response
        packed = randomizer.fresh(response, fresh).to_bytes(self._width, "little")
        if period is None:
            start, end, period = self._today
            if not start <= (now := time.time()) < end:
                start, period = now - now % SECONDS_A_DAY, period_at(self._period, now)
                self._today = start, start + SECONDS_A_DAY, period
        else:
            period = period_holding(self._period, period)
        name, fingerprint, parameters = self._labels
        # Report's own constructor would take a twentieth of this method's time.
        return tuple.__new__(
            Report, (name, fingerprint, period, randomizer.cohort, packed, (), parameters)
        )

    def _response_id(self, value: object) -> bytes:
        """Equal for two values just when they share their permanent noise. Never to be sent."""
        point = self._randomizer.snap(self._domain.normalize(value))
        return keyed_stream(self._identity_key + _named(point))(16)


def _named(point: Value) -> bytes:
    text = point if isinstance(point, str) else json.dumps(point, separators=(",", ":"))
    data = text.encode()
    return len(data).to_bytes(4, "big") + data
