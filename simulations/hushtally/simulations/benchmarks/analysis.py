"""Whether `combine` and `compare` hold their stated rates, for every mechanism."""

import math
from collections.abc import Iterator

import numpy as np

from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.simulations.benchmarks.harness import Bench, Figure
from hushtally.simulations.trials.comparisons import GAP_ERRORS, SETUPS, Experiment, false_alarms

_EPSILONS = (1, 2, 4, 8)
# By kind, for the time that a decode takes.
_TRIALS = {"number": 500, "vector": 500, "discovery": 50}
_USUAL_TRIALS = 100


def run(bench: Bench) -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for name, setup in SETUPS.items():
        trials = _TRIALS.get(setup.keys["kind"], _USUAL_TRIALS)
        epsilons, trials = (_EPSILONS[-1:], 4) if bench.quick else (_EPSILONS, trials)
        intervals, alarms, powers = [], [], []
        for epsilon in epsilons:
            experiment = Experiment(setup, epsilon, rng)
            samples = experiment.draw(trials)
            intervals.append(list(experiment.intervals(samples)))
            alarms.append(false_alarms(samples))
            powers.append(experiment.power(samples, max(trials // 3, 1)))
        # [combination]: each is averaged over the epsilons.
        coverage, width = np.mean(intervals, axis=0).T
        detail = f"{trials} samples of {setup.devices:,} devices at each epsilon"
        yield Figure(f"{name}: intervals that hold", coverage.mean(), detail, at_least=0.93)
        # A set's errors are bounds, so its widths have no target.
        widest = None if setup.keys["kind"] == "set" else 1.5 if setup.is_hashed else 1.2
        yield Figure(f"{name}: width over that required", width.max(), "the widest", at_most=widest)
        # Two standard errors of the trials themselves.
        margin = 2 * math.sqrt(DEFAULT_ALPHA * (1 - DEFAULT_ALPHA) / (trials * len(epsilons)))
        most = round(DEFAULT_ALPHA + margin, 3)
        yield Figure(f"{name}: false alarms", float(np.mean(alarms)), _each(alarms), at_most=most)
        title = f"{name}: gaps of {GAP_ERRORS} standard errors found"
        yield Figure(title, float(np.mean(powers)), _each(powers), at_least=0.9)


def _each(rates: list[float]) -> str:
    return "by epsilon: " + ", ".join(f"{rate:.3f}" for rate in rates)
