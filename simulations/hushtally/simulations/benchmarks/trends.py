"""Whether the series and its changes stay true despite late reports and changing versions."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.analysis.timeline import Cut
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.trials.trends import (
    MONDAY,
    SimulatedJob,
    Visits,
    late_reports,
    mixed_visits,
    python_versions,
    row_of,
    shop_visits,
    updating_devices,
)

_HISTORY, _DAYS = 45, 85
_STEP = 0.05
_FEATURE = define_metric("feature", kind="boolean", epsilon=2.0)
# Few customers return within two days, so a step takes many more of them to find.
_SHOP_COPIES, _SHOP_COPIES_FOR_STEPS = 1000, 6000
_STEP_HISTORY, _STEP_DAYS = 16, 26


def run(bench: Bench) -> Iterator[Figure]:
    rng, trials = np.random.default_rng(0), 1 if bench.quick else 7
    scale = 0.05 if bench.quick else 1
    yield from _versions(2 if bench.quick else 20, int(100_000 * scale), rng)
    yield from _late("Late reports", lambda: mixed_visits(_DAYS, rng, scale), trials, rng)
    yield _steps("Late reports", lambda: mixed_visits(_STEP_DAYS, rng, scale), 3 * trials, rng)
    path = bench.data("data/retail_days.csv.gz")
    visits = shop_visits(path, _DAYS, int(_SHOP_COPIES * scale), rng)
    yield from _late("A shop's visits", lambda: visits, trials, rng)
    visits = shop_visits(path, _STEP_DAYS, int(_SHOP_COPIES_FOR_STEPS * scale), rng)
    yield _steps("A shop's visits", lambda: visits, 2 * trials, rng)


def _versions(trials: int, devices: int, rng: Generator) -> Iterator[Figure]:
    versions = [define_metric("python", **keys) for keys in python_versions()]
    held, alarms = [], []
    for _ in range(trials):
        arrivals = list(updating_devices(versions, 13, devices, rng))
        series = SimulatedJob(arrivals).series(arrivals[-1].day)
        for start in series.timeline.periods:
            (result,) = series.results(start)
            row = row_of(result, "3.9")
            held.append(row["low"] <= 0.1 <= row["high"])
            alarms += [bool(result.changes)] * result.compared
    detail = f"{trials} trials of 13 weeks and {devices:,} devices"
    yield Figure("Versions: intervals that hold", float(np.mean(held)), detail, at_least=0.9)
    yield Figure("Versions: false changes", float(np.mean(alarms)), detail, at_most=DEFAULT_ALPHA)


def _late(name: str, draw: Callable[[], Visits], trials: int, rng: Generator) -> Iterator[Figure]:
    seen: defaultdict[str, list[float]] = defaultdict(list)
    for trial in range(trials):
        visits, today = draw(), MONDAY + timedelta(_HISTORY + trial % 7)
        simulated = SimulatedJob(list(late_reports(_FEATURE, visits, rng)))
        series, final = simulated.series(today), simulated.series(MONDAY + timedelta(_DAYS))
        for start in series.timeline.young_windows():
            (result,) = series.results(start)
            seen["alarms"] += [bool(result.changes)] * result.compared
            if (today - start).days <= 7:
                row, truth = row_of(result, "true"), row_of(final.pooled(Cut(start))[()], "true")
                seen["held"].append(row["low"] <= truth["share"] <= row["high"])
                seen["error"].append(row["share"] - truth["share"])
                raw = row_of(series.pooled(Cut(start))[()], "true")
                seen["raw"].append(raw["share"] - truth["share"])
                arrived = result.estimates.reports / simulated.reports(start)
                seen["complete"].append(abs((result.complete or 1) - arrived))
    mean = {key: float(np.mean(values)) for key, values in seen.items()}
    detail = f"{len(seen['alarms'])} young periods, of {len(visits.days) // _DAYS:,} visits a day"
    yield Figure(f"{name}: false changes", mean["alarms"], detail, at_most=DEFAULT_ALPHA)
    detail = (
        f"mean error {100 * mean['error']:+.1f} points, and {100 * mean['raw']:+.1f} uncorrected"
    )
    title = f"{name}: the last week's intervals that hold the final estimate"
    yield Figure(title, mean["held"], detail, at_least=0.9)
    yield Figure(f"{name}: mean error of `complete`", mean["complete"], "in the last week")


def _steps(name: str, draw: Callable[[], Visits], trials: int, rng: Generator) -> Figure:
    """Up and down, on each weekday."""
    found = []
    for trial in range(trials):
        visits, day, sign = draw(), MONDAY + timedelta(_STEP_HISTORY + trial % 7), (-1) ** trial
        simulated = SimulatedJob(list(late_reports(_FEATURE, visits, rng, (day, sign * _STEP))))
        later = [simulated.series(day + timedelta(days)) for days in (1, 2)]
        if day in later[-1].timeline.periods:  # The shop is closed on Saturdays.
            starts = (day, day + timedelta(1))
            results = (
                r for s in later for d in starts if d in s.timeline.periods for r in s.results(d)
            )
            changes = (change for result in results for change in result.changes)
            found.append(any(c.value == "true" and c.change * sign > 0 for c in changes))
    detail = f"{len(found)} steps, with {len(visits.days) // _STEP_DAYS:,} visits a day"
    title = f"{name}: steps of 5 points found in two days"
    return Figure(title, float(np.mean(found)), detail, at_least=0.9)
