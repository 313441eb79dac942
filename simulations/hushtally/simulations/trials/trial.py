"""One trial: draw devices and their tally, decode it, and score the estimates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from hushtally.aggregator import Tally
from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.mechanisms import estimator_for
from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.model.tables import MAIN
from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.population_spec import ValueDistribution
from hushtally.simulations.sampling import predicted_error
from hushtally.simulations.tallies import decode_simulated, draw_changing_tally, draw_sampled_tally
from hushtally.simulations.trials.histories import draw_histories

ROWS_KEPT = 60

Scores = dict[str, float | None]
"""None where a score has no meaning, such as precision when nothing was detected."""


@dataclass(frozen=True)
class Case:
    """One point of a sweep."""

    metric: Metric
    distribution: ValueDistribution
    devices: int
    periods: int = 1
    change: float = 0.0
    """The probability that a device draws its value anew in a period."""

    @property
    def has_changes(self) -> bool:
        return self.change > 0 and self.periods > 1

    def predicted_error(self) -> float | None:
        """What `plan` would say. Its formulas take each device to keep its value."""
        if self.has_changes:
            return None
        values, shares = self.distribution.candidates()
        simulator = simulator_for(self.metric, values)
        return predicted_error(simulator, shares, self.devices, self.periods).total


class TrialOutcome(NamedTuple):
    scores: Scores
    rows: pa.Table
    """value, truth, estimate, low and high, for the first rows."""
    warnings: tuple[str, ...]


def run_trial(task: tuple[Case, np.random.SeedSequence]) -> TrialOutcome:
    case, seed = task
    tally, truth, capped = _draw(case, np.random.default_rng(seed))
    if not tally.reports:
        raise InputError(
            f"In one trial, none of the {case.devices:,} devices was drawn at a sample_rate of "
            f"{case.metric.sample_rate:g}. Raise it, or --devices."
        )
    candidates, _ = case.distribution.candidates()
    estimates = decode_simulated(simulator_for(case.metric, candidates), tally)
    quantity, table = estimates.tables[MAIN]
    labels = table["value"].to_pylist()
    true = np.array([truth.pop(label, 0.0) for label in labels], np.float64)
    # Values that have no row were missed, unless the decoder was never asked about them.
    needs_candidates = estimator_for(case.metric.mechanism).needs_candidates
    missed = np.array([] if needs_candidates else [each for each in truth.values() if each])
    scores = score(table, quantity, true, missed) | {"capped": capped}
    rows = table.select(["value", quantity.column, "low", "high"])
    rows = rows.rename_columns({quantity.column: "estimate"}).add_column(1, "truth", [true])
    # A set's drawn sums lack the exact total of real reports, so they may fail a check.
    warnings = tuple(text for code, text in estimates.fit.warnings if not code.is_failed_check)
    # A slice would carry the whole table with it from a worker.
    return TrialOutcome(scores, rows.take(np.arange(min(len(rows), ROWS_KEPT))), warnings)


def score(table: pa.Table, quantity: Quantity, true: Floats, missed: Floats) -> Scores:
    """`true` goes with the table's rows. `missed` is the truth of values that have no row."""

    def column(name: str) -> Any:
        return table[name].to_numpy()

    estimates = column(quantity.column)
    unbiased = column("unbiased_share") if quantity.is_share else estimates
    scores = {
        "error": _root_mean_square(np.concatenate([estimates - true, missed])),
        "unbiased_error": _root_mean_square(unbiased - true),
        "coverage": _mean((column("low") <= true) & (true <= column("high"))),
    }
    if quantity.is_share:
        detected, present = column("detected"), true > 0
        scores["precision"] = _mean(present[detected])
        scores["recall"] = _mean(np.concatenate([detected[present], np.zeros(len(missed))]))
    return scores


def _draw(case: Case, rng: Generator) -> tuple[Tally, dict[str, float], float | None]:
    """A tally, the truth behind it, and the share of its reports that `max_values` capped."""
    values, shares = case.distribution.values, case.distribution.shares
    if not case.has_changes:
        simulator = simulator_for(case.metric, values)
        counts = rng.multinomial(case.devices, shares)
        tally = draw_sampled_tally(simulator, counts, rng, case.periods)
        return tally, simulator.truth(counts), None
    histories = draw_histories(
        case.metric, case.distribution, case.devices, case.periods, case.change, rng
    )
    simulator = simulator_for(case.metric, histories.values)
    tally = draw_changing_tally(simulator, histories.sent_by_repeats, case.periods, rng)
    return tally, simulator.truth(histories.held), histories.capped


def _mean(numbers: Any) -> float | None:
    return float(np.mean(numbers)) if len(numbers) else None


def _root_mean_square(errors: Floats) -> float | None:
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None
