"""The settings of a metric, ranked by the error that their formulas predict."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

from hushtally.shared.errors import InputError, MetricsError
from hushtally.shared.metric import Metric
from hushtally.simulations.definition import Definition
from hushtally.simulations.mechanisms import Keys, simulator_class, simulator_for
from hushtally.simulations.planning.detection import detectable_share
from hushtally.simulations.population_spec import PopulationSpec
from hushtally.simulations.sampling import predicted_error

NEAR_ENOUGH = 1.02
"""Settings within this ratio of the least error count as equally accurate."""
DEFAULTS_NEAR_ENOUGH = 1.05
"""The defaults suit many populations, so only a clear gain displaces them."""

_SMALLER_SHOWN = 2


class Scale(NamedTuple):
    devices: int
    epsilon: float | None
    """None leaves the noise as the definition has it."""
    periods: int


@dataclass(frozen=True)
class Option:
    """One setting, and what it would achieve."""

    setting: Keys
    definition: Definition
    metric: Metric
    noise_error: float
    std_error: float
    detectable_share: float | None
    """None for a mean."""
    curator_error: float | None

    @property
    def report_bytes(self) -> int:
        return self.metric.mechanism.width

    @property
    def loss(self) -> float:
        """What the search minimizes."""
        return self.std_error if self.detectable_share is None else self.detectable_share


class Search:
    """Keys that the definition already has are kept as they are."""

    def __init__(
        self, definition: Definition, population: PopulationSpec, max_bytes: int | None
    ) -> None:
        self.definition = definition
        self.population = population
        self._max_bytes = max_bytes or math.inf
        # The mechanisms of one metric all have the same values.
        self.candidates, self.shares = population.distribution(definition.metric()).candidates()

    def of(self, definition: Definition) -> "Search":
        """For other keys of the same metric, without summarising the candidates again."""
        search = copy(self)
        search.definition = definition
        return search

    def option(self, setting: Keys, scale: Scale) -> Option:
        definition = self._at(scale).changed(setting)
        metric = definition.metric()
        simulator = simulator_for(metric, self.candidates)
        error = predicted_error(simulator, self.shares, scale.devices, scale.periods)
        detectable = None
        if simulator.measure == "share":
            detectable = detectable_share(
                simulator, self.shares, scale.devices, scale.periods, error
            )
        return Option(
            setting,
            definition,
            metric,
            error.noise,
            error.total,
            detectable,
            simulator.curator_error(scale.devices),
        )

    def options(self, scale: Scale) -> list[Option]:
        """All that fit the limit on size."""
        options = [default := self.option({}, scale)]
        for setting in self._settings(scale):
            try:
                if default.definition.changed(setting).metric() != default.metric:
                    options.append(self.option(setting, scale))
            except MetricsError:
                continue
        fitting = [each for each in options if each.report_bytes <= self._max_bytes]
        if not fitting:
            least = min(each.report_bytes for each in options)
            raise InputError(f"The smallest report of {self.definition.name} has {least:,} bytes.")
        return fitting

    def _at(self, scale: Scale) -> Definition:
        return self.definition.changed({} if scale.epsilon is None else {"epsilon": scale.epsilon})

    def _settings(self, scale: Scale) -> Iterator[Keys]:
        seen: list[Keys] = [{}]
        for named in self._at(scale).with_each_mechanism():
            mechanism = named.metric().mechanism
            offered = simulator_class(mechanism).settings(mechanism, len(self.candidates))
            for keys in [{}, *offered]:
                setting = {"mechanism": named.mechanism, **keys}
                setting = {key: setting[key] for key in setting if key not in self.definition.keys}
                if setting not in seen:
                    seen.append(setting)
                    yield setting


def best_of(options: Sequence[Option]) -> Option:
    """The defaults, or else among the most accurate: the smallest reports, then the fewest keys."""
    least = min(option.loss for option in options)
    for option in options:
        if not option.setting and option.loss <= least * DEFAULTS_NEAR_ENOUGH:
            return option
    accurate = [option for option in options if option.loss <= least * NEAR_ENOUGH]
    return min(
        accurate,
        key=lambda option: (
            option.report_bytes,
            len(option.setting),
            option.metric.mechanism.cohorts,
            option.loss,
        ),
    )


def runners_up(options: Sequence[Option], choice: Option) -> list[Option]:
    """The defaults, the most accurate, the best of each mechanism, and some smaller reports."""
    names = dict.fromkeys(option.definition.mechanism for option in options)
    smaller = sorted({each.report_bytes for each in options} - {choice.report_bytes}, reverse=True)
    smaller = [size for size in smaller if size < choice.report_bytes][:_SMALLER_SHOWN]
    picks = [
        *(each for each in options if not each.setting),
        min(options, key=lambda each: each.loss),
        *(best_of([each for each in options if each.definition.mechanism == n]) for n in names),
        *(best_of([each for each in options if each.report_bytes == size]) for size in smaller),
    ]
    distinct = {pick.metric.fingerprint: pick for pick in reversed(picks)}
    distinct.pop(choice.metric.fingerprint, None)
    return sorted(distinct.values(), key=lambda each: each.loss)
