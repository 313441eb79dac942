"""The error of one of a file's metrics, under any keys that a plan may give it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushtally.aggregator.arrays import Floats
from hushtally.shared.errors import MetricsError
from hushtally.shared.mechanisms.direct import Direct
from hushtally.shared.mechanisms.unary import Unary
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Numbers, Vectors
from hushtally.simulations.definition import Definition
from hushtally.simulations.mechanisms import Keys, simulator_for
from hushtally.simulations.planning.max_items import ItemLimit, item_limits
from hushtally.simulations.planning.search import Scale, Search, best_of
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.sampling import (
    PredictedError,
    expected_reports,
    predicted_error,
    sampling_factor,
)

EVEN_BOOLEAN = PopulationSpec("uniform", present=2)
"""Half of the devices hold true, where the sampling error is largest."""

_PROBED_EPSILONS = (0.05, 0.3, 0.7, 1.2, 1.8, 2.4, 3.1, 4, 5, 6.5, 8, 11, 15)
_FEWEST_PROBED_REPORTS = 1000
_LARGEST_VARIANCE = 1e100


class Accuracy(NamedTuple):
    """In one period, for all the active devices."""

    noise_error: float
    std_error: float
    """With sampling error."""
    detectable_share: float | None
    """None for a mean."""


class NoiseCurve(NamedTuple):
    """The variance that noise adds for one report, at some epsilons. Both are logarithms."""

    epsilons: Sequence[float]
    variances: Sequence[float]

    def at(self, epsilons: Floats | float) -> Floats:
        logs = np.log(epsilons)
        # At small epsilons, every mechanism's variance grows as 1 / epsilon^2.
        below = np.maximum(self.epsilons[0] - logs, 0)
        variances: Floats = np.exp(np.interp(logs, self.epsilons, self.variances) + 2 * below)
        return variances


class ErrorModel:
    def __init__(
        self, definition: Definition, population: PopulationSpec, max_bytes: int | None
    ) -> None:
        self._search = Search(definition, population, max_bytes)
        self._metric = definition.metric()
        self._curves: dict[tuple[float, float | None, int], NoiseCurve] = {}
        self._settings: dict[tuple[str, int], Keys] = {}
        simulator = simulator_for(self._metric, self._search.candidates)
        self.device_variance = simulator.device_variance(self._search.shares)
        """The sampling variance of one report."""
        if self._metric.kind == "boolean":
            self.device_variance = self._true_share * (1 - self._true_share)

    @property
    def full_range(self) -> float:
        """Of a share or a mean."""
        domain = self._metric.mechanism.domain
        if isinstance(domain, Numbers):
            return domain.high - domain.low
        return 2 * domain.max_norm if isinstance(domain, Vectors) else 1

    def accuracy(self, definition: Definition, devices: int) -> Accuracy:
        option = self._search.of(definition).option({}, Scale(devices, None, 1))
        if self._metric.kind != "boolean":
            return Accuracy(option.noise_error, option.std_error, option.detectable_share)
        error = self._error(option.metric, devices)
        detectable = (option.detectable_share or 0) * error.total / option.std_error
        return Accuracy(error.noise, error.total, detectable)

    def best_setting(self, definition: Definition, devices: int) -> Keys:
        """The mechanism and sizes, where the definition leaves them open."""
        key = repr(definition.keys), devices
        if key not in self._settings:
            options = self._search.of(definition).options(Scale(devices, None, 1))
            self._settings[key] = best_of(options).setting
        return self._settings[key]

    @property
    def has_population(self) -> bool:
        """Whether the user gave one, in place of a made-up shape."""
        return self._search.population.population is not None

    def item_limits(self, definition: Definition, devices: int) -> list[ItemLimit]:
        """Empty unless it is a set."""
        return item_limits(definition, self._search.population, devices, 1)

    def curve(self, highest: float, lifetime_ratio: float | None, reports: int) -> NoiseCurve:
        """Up to an epsilon, and near a number of reports. With no ratio, all noise is fresh."""
        magnitude = 10 ** round(math.log10(max(reports, _FEWEST_PROBED_REPORTS)))
        key = highest, lifetime_ratio, magnitude
        if key not in self._curves:
            self._curves[key] = self._probe(*key)
        return self._curves[key]

    def _probe(self, highest: float, lifetime_ratio: float | None, reports: int) -> NoiseCurve:
        epsilons, variances = [], []
        for epsilon in [*(each for each in _PROBED_EPSILONS if each < highest), highest]:
            definition = self._search.definition.with_noise(epsilon, lifetime_ratio)
            try:
                error = self._error(definition.metric(), reports)
            except MetricsError:  # Some mechanisms refuse a very small epsilon.
                if epsilon < highest:
                    continue
                raise
            variance = min(error.noise**2 * reports, _LARGEST_VARIANCE)
            epsilons.append(math.log(epsilon))
            variances.append(math.log(max(variance, 1 / _LARGEST_VARIANCE)))
        return NoiseCurve(epsilons, variances)

    def _error(self, metric: Metric, devices: int) -> PredictedError:
        mechanism = metric.mechanism
        if metric.kind == "boolean" and isinstance(mechanism, Direct | Unary):
            # People read the row of true, whose error is above the average of the three rows.
            rate = mechanism.rate if isinstance(mechanism, Direct) else mechanism.noise.rate
            low, high, share = float(rate(0)), float(rate(1)), self._true_share
            noise = (share * high * (1 - high) + (1 - share) * low * (1 - low)) / (high - low) ** 2
            sampling = self.device_variance * sampling_factor(metric, devices)
            reports = expected_reports(metric, devices)
            return PredictedError(math.sqrt(noise / reports), math.sqrt(sampling))
        simulator = simulator_for(metric, self._search.candidates)
        return predicted_error(simulator, self._search.shares, devices)

    @property
    def _true_share(self) -> float:
        return float(self._search.shares.each[self._search.candidates.index("true")])
