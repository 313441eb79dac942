"""Trials of `combine` and `compare` against the truth, for each mechanism."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from hushtally.aggregator import Estimates, Tally, compare
from hushtally.aggregator.arrays import Floats, Integers
from hushtally.aggregator.inference.shares import CRITICAL_Z
from hushtally.shared.domain import NONE
from hushtally.shared.mechanisms.hcms import HadamardSketch
from hushtally.shared.mechanisms.subset import Subset
from hushtally.shared.metrics_file import define_metric
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import decode_simulated, draw_tally, encoded_tally

GAP_ERRORS = 4

_SHARES = np.array([0.32, 0.28, 0.16, 0.14, 0.1])
_TEXTS = ["ab", "cd", "ef", "gh", None]
_NUMBERS = [20, 90, 45, 60, None]
_PAIRS = [("a", "x"), ("b", "y"), ("a", "y"), ("b", "x"), None]
_SETS = [{"ab"}, {"cd"}, {"ab", "ef"}, {"cd", "gh"}, None]
_CATEGORY = {"kind": "category", "values": _TEXTS[:-1]}
_NUMBER = {"kind": "number", "low": 0, "high": 100}
_JOINT = {"kind": "joint", "second": {"kind": "category", "values": ["x", "y"]}}


class Setup(NamedTuple):
    keys: dict[str, Any]
    recorded: Sequence[object]
    """Five values, of which the last is None. A gap moves devices from the first to the second."""
    devices: int = 20_000
    is_hashed: bool = False


SETUPS = {
    "direct": Setup(_CATEGORY | {"mechanism": "direct"}, _TEXTS),
    "unary": Setup(_CATEGORY | {"mechanism": "unary"}, _TEXTS),
    "rappor": Setup({"kind": "string", "cohorts": 32}, _TEXTS, is_hashed=True),
    "rappor, small filter": Setup(
        {"kind": "string", "bits": 16, "hashes": 2, "cohorts": 4}, _TEXTS, is_hashed=True
    ),
    "cms": Setup(
        {"kind": "string", "mechanism": "cms", "bits": 128, "hashes": 32}, _TEXTS, is_hashed=True
    ),
    "hcms": Setup(
        {"kind": "string", "mechanism": "hcms", "bits": 128, "hashes": 32}, _TEXTS, is_hashed=True
    ),
    "prefixes": Setup({"kind": "discovery", "max_length": 4}, _TEXTS, 500_000, is_hashed=True),
    "joint_listed": Setup(_JOINT | {"first": {"kind": "category", "values": ["a", "b"]}}, _PAIRS),
    "joint_hashed": Setup(
        _JOINT | {"first": {"kind": "string"}, "cohorts": 64}, _PAIRS, 100_000, is_hashed=True
    ),
    "subset": Setup(_CATEGORY | {"kind": "set", "max_items": 2}, _SETS, 50_000),
    "square_wave": Setup(_NUMBER | {"kind": "histogram", "buckets": 8}, _NUMBERS),
    "dither": Setup(_NUMBER, _NUMBERS),
    "laplace": Setup(_NUMBER | {"mechanism": "laplace"}, _NUMBERS),
    "gaussian": Setup(
        {"kind": "vector", "dimensions": ["x", "y"], "max_norm": 1, "delta": 1e-6},
        [(-0.4, 0.5), (0.9, 0.3), (0.2, 0.7), (0.5, 0.1), None],
        200_000,
    ),
}


class DecodedSample(NamedTuple):
    estimates: Estimates
    counts: Integers


class Experiment:
    """Samples of devices from one population, each decoded."""

    def __init__(self, setup: Setup, epsilon: float, rng: Generator) -> None:
        metric = define_metric("m", epsilon=epsilon, **setup.keys)
        values = [metric.mechanism.domain.normalize(each) for each in setup.recorded]
        self._setup, self._rng = setup, rng
        self._simulator = simulator_for(metric, values)
        self._is_mean = self._simulator.measure == "mean"
        self._labels = list(self._truth(_SHARES))

    def draw(self, trials: int, shares: Floats = _SHARES) -> list[DecodedSample]:
        drawn = self._rng.multinomial(self._setup.devices, shares, trials)
        return [
            DecodedSample(decode_simulated(self._simulator, self._tally(counts)), counts)
            for counts in drawn
        ]

    def intervals(self, samples: Sequence[DecodedSample]) -> Iterator[tuple[float, float]]:
        """For each combination: its coverage, and its width over what its errors require."""
        truths = [self._truth(sample.counts) for sample in samples]
        for weights, over, exclude_none in self._combinations():
            found = [
                s.estimates.combine(weights, over=over, exclude_none=exclude_none) for s in samples
            ]
            true = np.array([_true_value(each, weights, over, exclude_none) for each in truths])
            value, low, high = np.array([(each.value, each.low, each.high) for each in found]).T
            needed = 2 * CRITICAL_Z * np.sqrt(np.mean((value - true) ** 2))
            yield np.mean((low <= true) & (true <= high)), np.mean(high - low) / needed

    def power(self, samples: Sequence[DecodedSample], trials: int) -> float:
        """How often a gap of GAP_ERRORS standard errors, as `compare` states them, is found."""
        label = self._labels[0 if self._is_mean else 1]
        rows = [_row(a, b, label) for a, b in pairwise(samples[:11])]
        step = np.array([-0.01, 0.01, 0, 0, 0])
        slope = self._truth(_SHARES + step)[label] - self._truth(_SHARES)[label]
        gap = GAP_ERRORS * np.mean([row["std_error"] for row in rows])
        shifted = self.draw(trials, _SHARES + step * gap / slope)
        return float(
            np.mean([_row(a, b, label)["significant"] for a, b in _pairs(samples, shifted)])
        )

    def _tally(self, counts: Integers) -> Tally:
        # The drawn sums of these two are approximate in just what is measured here.
        is_approximate = isinstance(self._simulator.mechanism, HadamardSketch | Subset)
        return (encoded_tally if is_approximate else draw_tally)(self._simulator, counts, self._rng)

    def _truth(self, amounts: Floats | Integers) -> dict[str, float]:
        return self._simulator.truth(np.rint(amounts / amounts.sum() * 1e12).astype(np.int64))

    def _combinations(self) -> list[tuple[dict[str, float], dict[str, float] | None, bool]]:
        first, second, third, *_ = [{label: 1.0} for label in self._labels * 3]
        contrast = first | dict.fromkeys(second, -1.0)
        if self._is_mean:
            if len(self._labels) == 1:
                return [(first, None, False)]
            return [(first | second, None, False), (contrast, None, False), (first, second, False)]
        sums = [(weights, None, False) for weights in (first | second | third, contrast)]
        return [*sums, (first, first | second, False), (first | second, None, True)]


def false_alarms(samples: Sequence[DecodedSample]) -> float:
    """How often any row of two samples from one population is significant."""
    half = len(samples) // 2
    tables = (
        compare(a.estimates, b.estimates).to_arrow()
        for a, b in _pairs(samples[:half], samples[half:])
    )
    return float(np.mean([table["significant"].to_numpy().any() for table in tables]))


def _pairs(
    a: Sequence[DecodedSample], b: Sequence[DecodedSample]
) -> Iterator[tuple[DecodedSample, DecodedSample]]:
    """Comparing costs less than decoding, so each sample serves in a few pairs."""
    return ((a[(index + lag) % len(a)], each) for index, each in enumerate(b) for lag in range(4))


def _row(a: DecodedSample, b: DecodedSample, label: str) -> dict[str, Any]:
    rows: list[dict[str, Any]] = compare(a.estimates, b.estimates).to_arrow().to_pylist()
    return next(row for row in rows if row["value"] == label)


def _true_value(
    truth: dict[str, float],
    weights: dict[str, float],
    over: dict[str, float] | None,
    exclude_none: bool,
) -> float:
    def total(each: dict[str, float]) -> float:
        return sum(truth[label] * weight for label, weight in each.items())

    return total(weights) / (total(over) if over else 1 - truth[NONE] if exclude_none else 1)
