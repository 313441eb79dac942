"""One metric and one drawn population, for the benchmarks of text metrics."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hushtally.aggregator import Estimates, Tally
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.mechanisms import add_reports, empty_tally
from hushtally.shared.metric import Metric
from hushtally.simulations.bulk import device_batches, encode_to_store
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.population_file import read_population

_PERIOD = "2026-01-01"
_DEVICES_AT_ONCE = 1 << 17


class Trial:
    def __init__(self, metric: Metric, population_file: Path, devices: int, seed: int = 0) -> None:
        domain = metric.mechanism.domain
        population = read_population(population_file, cells=domain.cells)
        self.metric = metric
        self._rng = np.random.default_rng(seed)
        self._counts = population.draw(devices, self._rng)
        self._simulator = simulator_for(metric, population.values(domain))
        self.truth = self._simulator.truth(self._counts)
        self.candidates = self._simulator.candidates()

    def commonest(self, count: int) -> list[str]:
        return sorted(self.truth, key=self.truth.__getitem__, reverse=True)[:count]

    def tally(self) -> Tally:
        """Of one report from each device."""
        total = empty_tally(self.metric)
        for held in device_batches(self._counts, _DEVICES_AT_ONCE, self._rng):
            cohorts = self._simulator.draw_cohorts(len(held), self._rng)
            add_reports(total, _PERIOD, cohorts, self._simulator.encode(held, cohorts, self._rng))
        return total

    def store(self, folder: Path) -> Path:
        values = self._simulator.values
        encode_to_store(self.metric, values, self._counts, locate(folder), _PERIOD, self._rng)
        return folder

    def for_peer(self, file: Path) -> Path:
        """The same devices, as a JSON object of counts."""
        devices = int(self._counts.sum())
        file.write_text(json.dumps({v: round(share * devices) for v, share in self.truth.items()}))
        return file

    def squared_error(self, shares: dict[str, float]) -> float:
        """The mean over the rows."""
        return float(np.mean([(s - self.truth.get(value, 0)) ** 2 for value, s in shares.items()]))


def column_of(estimates: Estimates, name: str) -> dict[str, Any]:
    table = estimates.to_arrow()
    return dict(zip(table["value"].to_pylist(), table[name].to_pylist(), strict=True))
