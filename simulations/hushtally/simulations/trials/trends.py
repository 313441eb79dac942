"""Devices that report late or update at different times, and the series that they give."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.csv
from numpy.random import Generator

from hushtally.aggregator import Result
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.series import Series
from hushtally.aggregator.analysis.timeline import Cut, Timeline
from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.reports.writing import ReportBatch, write_report_file
from hushtally.aggregator.tallying.arrival import AGE, Arrivals
from hushtally.aggregator.tallying.groups import Group, Tallies
from hushtally.shared.metric import Metric
from hushtally.shared.periods import period_end, period_start
from hushtally.simulations.bulk import file_key
from hushtally.simulations.mechanisms import simulator_for

MONDAY = date(2025, 1, 6)

_DAYS_TO_EXPIRY = 30
# How many devices there are, on what fraction of days they run, and how many use the feature.
_USERS = np.array([(8_000, 0.8, 0.6), (32_000, 0.25, 0.3), (190_000, 0.029, 0.1)])
# A customer with at least this many visits uses the feature with this probability.
_CUSTOMERS = {1: 0.1, 4: 0.3, 15: 0.6}
_WEEKS = 52
_PYTHONS = {"3.9": 0.1, "3.12": 0.35, "3.13": 0.3, "3.14": 0.2, "2.7": 0.05}
_WEEKLY_UPDATE_RATES = np.array([0.05, 0.2, 0.35, 0.6, 0.05])


class Visits(NamedTuple):
    """The days on which devices run, in order of device and then of day."""

    devices: Integers
    days: Integers
    usage: Floats
    """For each device, the probability that it uses a feature."""


def mixed_visits(days: int, rng: Generator, scale: float = 1) -> Visits:
    """20,000 devices a day, of which 34% use the feature: mostly those that run often."""
    _, rates, usage = np.repeat(_USERS, (_USERS[:, 0] * scale).astype(int), axis=0).T
    devices, visited = np.nonzero(rng.random((len(rates), days), np.float32) < rates[:, None])
    return Visits(devices, visited, usage)


def shop_visits(path: Path, days: int, copies: int, rng: Generator) -> Visits:
    """Copies of a shop's customers, each moved by whole weeks so that weekdays are kept."""
    rows = pyarrow.csv.read_csv(path).group_by(["device", "period"]).aggregate([])
    _, customers, visits = np.unique(rows["device"], return_inverse=True, return_counts=True)
    dates = (rows["period"].to_numpy() - np.datetime64(MONDAY)).astype(np.int64)
    usage = np.array([*_CUSTOMERS.values()])[np.searchsorted([*_CUSTOMERS], visits, "right") - 1]
    found = []
    for copy in range(copies):
        moved = (dates + 7 * rng.integers(_WEEKS, size=len(visits))[customers]) % (7 * _WEEKS)
        found.append(((customers + copy * len(visits)) * days + moved)[moved < days])
    devices, visited = np.divmod(np.sort(np.concatenate(found)), days)
    is_repeat = np.diff(devices) == 0
    # Those who come once never report.
    kept = np.append(is_repeat, False) | np.append(False, is_repeat)
    seen, devices = np.unique(devices[kept], return_inverse=True)
    return Visits(devices, visited[kept], usage[seen % len(usage)])


class Arrival(NamedTuple):
    metric: Metric
    period: date
    day: date
    batch: ReportBatch


def late_reports(
    metric: Metric, visits: Visits, rng: Generator, step: tuple[date, float] = (date.max, 0)
) -> Iterator[Arrival]:
    """A boolean's reports, each sent on the device's next run after its period.

    From the day of `step` on, that much more of every kind of device uses the feature.
    """
    simulator = simulator_for(metric, [metric.mechanism.domain.normalize(v) for v in (False, True)])
    draws, cohorts = rng.random(len(visits.usage)), simulator.draw_cohorts(len(visits.usage), rng)
    before, after = (draws < visits.usage + more for more in (0, step[1]))
    responses = [
        simulator.permanent(held.astype(np.int64), cohorts, rng) for held in (before, after)
    ]
    responses[1][before == after] = responses[0][before == after]
    dates = [MONDAY + timedelta(day) for day in range(visits.days.max() + 1)]
    ends = np.array([(period_end(metric.period, day) - MONDAY).days for day in dates])
    waits = visits.days[1:] - ends[visits.days[:-1]]
    is_sent = (np.diff(visits.devices) == 0) & (waits >= 0) & (waits < _DAYS_TO_EXPIRY)
    devices, arrived = visits.devices[1:][is_sent], visits.days[1:][is_sent]
    keys = (arrived - waits[is_sent]) * len(dates) + arrived
    order = np.argsort(keys)
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        end, day = divmod(int(keys[rows[0]]), len(dates))
        period, senders = period_start(metric.period, dates[end - 1]), devices[rows]
        reports = simulator.fresh(responses[period >= step[0]][senders], cohorts[senders], rng)
        yield Arrival(metric, period, dates[day], ReportBatch(cohorts[senders], reports, {}))


def python_versions() -> list[dict[str, Any]]:
    """The keys of three releases of a weekly category: a value is added, then epsilon is raised."""
    first = {"kind": "category", "period": "week", "epsilon": 2.0, "values": [*_PYTHONS][:3]}
    second = first | {"values": [*_PYTHONS][:4]}
    return [first, second, second | {"epsilon": 4.0}]


def updating_devices(
    versions: Sequence[Metric], weeks: int, devices: int, rng: Generator
) -> Iterator[Arrival]:
    """A release comes every four weeks, and users of new Pythons update sooner. 3.9 has 10%."""
    held = np.repeat(
        np.arange(len(_PYTHONS)), (devices * np.array([*_PYTHONS.values()])).astype(int)
    )
    running, prepared = np.zeros(len(held), int), []
    for metric in versions:
        simulator = simulator_for(metric, [metric.mechanism.domain.normalize(v) for v in _PYTHONS])
        cohorts = simulator.draw_cohorts(len(held), rng)
        prepared.append((simulator, cohorts, simulator.permanent(held, cohorts, rng)))
    for week in range(weeks):
        updates = rng.random(len(held)) < _WEEKLY_UPDATE_RATES[held]
        running[updates] = min(week // 4, len(versions) - 1)
        period = MONDAY + timedelta(weeks=week)
        for version, (simulator, cohorts, responses) in enumerate(prepared):
            senders = (running == version) & (rng.random(len(held)) < versions[version].sample_rate)
            if senders.any():
                reports = simulator.fresh(responses[senders], cohorts[senders], rng)
                batch = ReportBatch(cohorts[senders], reports, {})
                yield Arrival(versions[version], period, period + timedelta(weeks=1), batch)


def store_arrivals(arrivals: Sequence[Arrival], store: Location) -> None:
    for metric, period, day, batch in arrivals:
        write_report_file(store, file_key(metric, str(period)), [batch], received=str(day))


class SimulatedJob:
    """The job's series without its files, as it would stand on any day."""

    def __init__(self, arrivals: Sequence[Arrival]) -> None:
        self._decoder = Decoder({each.metric.fingerprint: each.metric for each in arrivals})
        self._metric = arrivals[0].metric
        self._periods: dict[date, Arrivals] = {}
        for metric, period, day, batch in arrivals:
            group = Group(metric.fingerprint, ((AGE, str((day - period).days)),))
            tallies = self._periods.setdefault(period, Arrivals(str(period), Tallies())).tallies
            tallies.add_reports(group, metric, str(period), batch.cohorts, batch.rows)

    def series(self, through: date) -> Series:
        counts = {
            str(start): {
                age: n for age, n in each.reports().items() if each.day(age or 0) <= through
            }
            for start, each in self._periods.items()
        }
        counts = {period: ages for period, ages in counts.items() if ages}

        def fetch(cut: Cut) -> list[Result]:
            tallies = self._periods[cut.start].up_to(((cut.through or through) - cut.start).days)
            return [*self._decoder.pooled(tallies, [()])]

        today = through + timedelta(days=1)
        timeline = Timeline(counts, self._metric, self._metric.period, today)
        return Series(timeline, fetch, DEFAULT_ALPHA)

    def reports(self, period: date) -> int:
        """All that will ever arrive."""
        return self._periods[period].tallies.reports()


def row_of(result: Result, value: str) -> dict[str, float]:
    return dict(next(r for r in result.estimates.to_arrow().to_pylist() if r["value"] == value))
