"""Trials at every combination of the swept settings, and their summary."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from hushtally.shared.errors import InputError
from hushtally.simulations.definition import Definition, toml_value
from hushtally.simulations.mechanisms import Keys, simulator_class
from hushtally.simulations.parallel import Workers
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.trials.trial import Case, TrialOutcome, run_trial

MAX_TRIALS = 100_000
ERRORS = ("error", "unbiased_error")
RATES = ("precision", "recall", "coverage", "capped")

_OF_THE_DEVICES = ("devices", "periods", "change")

Axes = Mapping[str, Sequence[Any]]
"""The values to try for devices, periods, change, and any key of metrics.toml."""


@dataclass(frozen=True)
class Point:
    setting: Keys
    definition: Definition
    case: Case
    outcomes: list[TrialOutcome]

    def summary(self) -> dict[str, Any]:
        """The setting, and each score's mean and standard deviation over the trials."""
        metric = self.case.metric
        row = {
            "mechanism": self.definition.mechanism,
            "epsilon": metric.epsilon,
            **{key: _cell(value) for key, value in self.setting.items()},
            "trials": len(self.outcomes),
            "report_bytes": metric.mechanism.width,
            "predicted_error": self.case.predicted_error(),
        }
        for name in (*ERRORS, *RATES):
            scores = [s for each in self.outcomes if (s := each.scores.get(name)) is not None]
            row[name] = _average(name, scores) if scores else None
            row[f"{name}_sd"] = statistics.stdev(scores) if len(scores) > 1 else None
        return row


@dataclass(frozen=True)
class Sweep:
    points: list[Point]
    swept: list[str]
    """The axes that have several values."""
    seed: int
    table: pa.Table
    """The summary of each point."""

    @property
    def measure(self) -> str:
        return simulator_class(self.points[0].case.metric.mechanism).measure

    def warnings(self) -> list[str]:
        """What the decoder warned of in the first trial of any point."""
        return list(dict.fromkeys(w for point in self.points for w in point.outcomes[0].warnings))


def run_sweep(
    definition: Definition,
    population: PopulationSpec,
    axes: Axes,
    trials: int,
    seed: int,
    jobs: int | None = None,
) -> Sweep:
    """The same seed gives the same trials, however many jobs share them."""
    if (total := math.prod(map(len, axes.values())) * trials) > MAX_TRIALS:
        raise InputError(f"This sweep has {total:,} trials, and the limit is {MAX_TRIALS:,}.")
    for name, values in axes.items():
        if name == "kind" or len({_sort_of(value) for value in values}) > 1:
            raise InputError(f"Values of {name} such as these cannot be compared in one sweep.")
    settings = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    definitions = [definition.changed(_part(setting, of_devices=False)) for setting in settings]
    cases = [
        Case(metric, population.distribution(metric), **_part(setting, of_devices=True))
        for setting, metric in zip(settings, map(Definition.metric, definitions), strict=True)
    ]
    tasks = [
        (case, np.random.SeedSequence(seed, spawn_key=(place, trial)))
        for place, case in enumerate(cases)
        for trial in range(trials)
    ]
    with Workers(jobs) as workers:
        outcomes = workers.map(run_trial, tasks, "Simulating", "trials")
    points = [
        Point(*parts, outcomes[place * trials : (place + 1) * trials])
        for place, parts in enumerate(zip(settings, definitions, cases, strict=True))
    ]
    swept = [name for name, values in axes.items() if len(values) > 1]
    table = pa.Table.from_pylist([each.summary() for each in points])
    return Sweep(points, swept, seed, table)


def _part(setting: Keys, *, of_devices: bool) -> Keys:
    return {key: value for key, value in setting.items() if (key in _OF_THE_DEVICES) == of_devices}


def _average(name: str, scores: Sequence[float]) -> float:
    # The mean of absolute errors would be a fifth below the standard error that it should match.
    if name in ERRORS:
        return math.sqrt(statistics.fmean(score**2 for score in scores))
    return statistics.fmean(scores)


def _sort_of(value: object) -> type:
    return float if type(value) is int else type(value)


def _cell(value: object) -> object:
    return toml_value(value) if isinstance(value, list | dict) else value
