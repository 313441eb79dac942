"""The audit: choose an attack on trial devices, then measure it on new ones.

The devices that give the bound play no part in any choice, so its false-alarm rate is exact.
docs/explanation/methods.md derives it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from hushtally.shared.domain import NONE
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric
from hushtally.simulations.audit.bounds import epsilon_at_least
from hushtally.simulations.audit.events import Event, choose_events, most_distinct
from hushtally.simulations.audit.external import Command
from hushtally.simulations.audit.sampling import Pair, Sample, SampleSpec, draw_samples
from hushtally.simulations.mechanisms import simulator_class
from hushtally.simulations.parallel import Workers

FALSE_ALARM = 1e-6
DEVICES = 150_000
REPORTS = 16

_CLAIMS = 2
# Each is a number of devices, as a fraction of those that give the bound for one report.
_TRIAL_PART = 1 / 10
_LIFETIME_PART = 1 / 6
_SCREENING_PART = 1 / 1500
_LEAST_DEVICES = 30
_MOST_SCREENED = 256


class AuditResult(NamedTuple):
    claim: str
    """The key of metrics.toml that is tested."""
    claimed: float
    bound: float
    """Epsilon is at least this."""
    ceiling: float
    """The bound that this many devices would give if there were no noise at all."""
    pair: Pair
    event: Event
    devices: int
    """Of each value."""
    reports: int
    hits: int
    false_hits: int

    @property
    def broken(self) -> bool:
        return self.bound > self.claimed


@dataclass(frozen=True)
class Audit:
    metric: Metric
    workers: Workers
    devices: int = DEVICES
    reports: int = REPORTS
    """From each device, for the lifetime claim."""
    false_alarm: float = FALSE_ALARM
    """A bound on the probability that a correct client is found to break any claim."""
    encoder: Command = ()
    """A program that takes the place of Python's `Encoder`."""

    def results(self, pair: Pair | None = None) -> list[AuditResult]:
        pairs = [pair] if pair else self.pairs()
        attacks = [self.of_one_report, *([self.of_a_lifetime] if self.metric.memoize else [])]
        return [attack(pairs) for attack in attacks]

    def of_one_report(self, pairs: list[Pair]) -> AuditResult:
        return self._attack("epsilon", self.metric.epsilon, pairs, self.devices, 1)

    def of_a_lifetime(self, pairs: list[Pair]) -> AuditResult:
        claim = ("lifetime_epsilon", self.metric.lifetime_epsilon)
        return self._attack(*claim, pairs, _part(self.devices, _LIFETIME_PART), self.reports)

    def pairs(self) -> list[Pair]:
        """Two values far apart, a value and None, and the value whose bits stand out most."""
        mechanism = self.metric.mechanism
        examples = simulator_class(mechanism).examples
        first, second = examples(mechanism, 2)[:2]
        values = list(dict.fromkeys([first, second, *examples(mechanism, _MOST_SCREENED), NONE]))
        devices = _part(self.devices, _SCREENING_PART)
        requests = [
            SampleSpec(self.metric, value, (first, second), devices, 1, self.encoder)
            for value in values
        ]
        outlier = values[most_distinct(draw_samples(requests, self.workers, "Screening values"))]
        return [
            (first, other) for other in dict.fromkeys([second, NONE, outlier]) if other != first
        ]

    def _attack(
        self, claim: str, claimed: float, pairs: list[Pair], devices: int, reports: int
    ) -> AuditResult:
        pair, events = self._choose(pairs, _part(devices, _TRIAL_PART), reports)
        (samples,) = self._sample([pair], devices, reports, f"Auditing {claim}")
        risk = self.false_alarm / _CLAIMS / len(events)

        def bound(hits: int, false_hits: int) -> float:
            limit = epsilon_at_least(hits, devices, false_hits, devices, self.metric.delta, risk)
            return max(float(limit), 0.0)

        def counts(event: Event) -> tuple[int, int]:
            return event.count(samples[event.favours]), event.count(samples[1 - event.favours])

        best = max(events, key=lambda event: bound(*counts(event)))
        measured = (bound(*counts(best)), bound(devices, 0))
        return AuditResult(claim, claimed, *measured, pair, best, devices, reports, *counts(best))

    def _choose(self, pairs: list[Pair], devices: int, reports: int) -> tuple[Pair, list[Event]]:
        trials = self._sample(pairs, devices, reports, "Choosing an attack")
        rankings = [choose_events(samples, self.metric.delta) for samples in trials]
        pair, ranking = max(zip(pairs, rankings, strict=True), key=lambda each: each[1][0].bound)
        return pair, [ranked.event for ranked in ranking]

    def _sample(
        self, pairs: list[Pair], devices: int, reports: int, title: str
    ) -> list[list[Sample]]:
        """For each pair, a sample of each of its values."""
        requests = [
            SampleSpec(self.metric, value, pair, devices, reports, self.encoder)
            for pair in pairs
            for value in pair
        ]
        samples = draw_samples(requests, self.workers, title)
        return [samples[start : start + 2] for start in range(0, len(samples), 2)]


def pair_of(metric: Metric, first: object, second: object) -> Pair:
    domain = metric.mechanism.domain
    pair = (domain.normalize(first), domain.normalize(second))
    if pair[0] == pair[1]:
        raise InputError(f"To {metric.name}, those two values are the same. Give two that differ.")
    return pair


def _part(devices: int, part: float) -> int:
    return max(round(devices * part), _LEAST_DEVICES)
