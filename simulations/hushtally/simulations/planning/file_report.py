"""A whole file's plan in words, and as a document for scripts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hushtally.aggregator.checks.costs import cost_columns, costs_document
from hushtally.aggregator.checks.edits import MetricEdit, edits_between
from hushtally.aggregator.checks.lints import TRAP, Lint, lint
from hushtally.aggregator.checks.render import cost_section, lint_sections, section
from hushtally.aggregator.checks.update_lints import lint_update
from hushtally.aggregator.io.output import terminal_text
from hushtally.shared.central_guarantee import period_guarantee
from hushtally.shared.mechanisms.subset import Subset
from hushtally.shared.metric import Metric
from hushtally.shared.yearly_cost import average_cost
from hushtally.simulations.planning.crowds import CROWD_SHARE, smallest_group
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.max_items import best_limit
from hushtally.simulations.planning.midyear import Revision
from hushtally.simulations.planning.reach import (
    DEFAULT_DETECT,
    DEFAULT_MEAN_ERROR,
    FileTarget,
    MetricForecast,
    forecast,
)
from hushtally.simulations.planning.render import digits, percent
from hushtally.simulations.planning.whole_file import FileGoal, FilePlanner
from hushtally.simulations.sampling import expected_reports

_MOST_NAMES = 12
_REMEDIES = {
    "devices": "{value:,} devices",
    "weight": "--weight {name}={value:g}",
    "budget": "--budget {value:g}",
    "sample_rate": "sample_rate = {value:g}",
    "period": 'period = "{value}"',
}


@dataclass(frozen=True)
class FileReport:
    goal: FileGoal
    target: FileTarget
    given: dict[str, Metric]
    rows: list[MetricForecast]
    edits: list[MetricEdit]
    lints: list[Lint]
    update_lints: list[Lint]
    """These matter only if the given file has shipped."""
    revision: Revision | None
    why_from_scratch: str | None

    @classmethod
    def of(cls, planner: FilePlanner, planned: MetricsDocument, target: FileTarget) -> "FileReport":
        given, goal = planner.given, planner.goal
        metrics = {name: each for name, each in planned.metrics().items() if name in given}
        rows = [
            forecast(planner, metric, planned.definition(name), target)
            for name, metric in metrics.items()
        ]
        earlier, revision = given, planner.revision
        if revision and revision.added:
            tables = planner.document.tables["metrics"]
            shipped = {name: keys for name, keys in tables.items() if name not in revision.added}
            earlier = planner.document.with_table("metrics", shipped).metrics()
        edits = edits_between(earlier, metrics)
        updates = lint_update([*earlier.values()], [*metrics.values()]) if edits else []
        lints = lint(metrics.values())
        return cls(
            goal, target, given, rows, edits, lints, updates, revision, planner.why_from_scratch
        )

    @property
    def metrics(self) -> list[Metric]:
        return [row.metric for row in self.rows]

    def text(self) -> str:
        parts = [
            self._table(),
            section(f"For {self.goal.devices:,} active devices, in one period:", *self._legend()),
            cost_section(self.metrics),
        ]
        if sets := [_sets_cut(row) for row in self.rows if row.item_limits]:
            parts.append(section("Sets:", *sets))
        if missed := [self._out_of_reach(row) for row in self.rows if not row.reached]:
            parts.append(section(f"Out of reach of {self._target()}:", *missed))
        if changes := list(self._changes()):
            parts.append(section("Changes:", *changes))
        return "\n\n".join([*parts, *lint_sections(self.lints)])

    def document(self) -> dict[str, Any]:
        return {
            "devices": self.goal.devices,
            "budget": self.goal.budget,
            "shuffled": self.goal.shuffled,
            "epsilons_kept": self.revision is not None,
            "reached": all(row.reached for row in self.rows),
            "metrics": list(map(self._row_document, self.rows)),
            **costs_document(self.metrics),
            "edits": [edit._asdict() for edit in self.edits],
            "lints": [each._asdict() for each in self.lints],
            "update_lints": [each._asdict() for each in self.update_lints],
        }

    def _row_document(self, row: MetricForecast) -> dict[str, Any]:
        metric, central = row.metric, period_guarantee(row.metric)
        return {
            "metric": metric.name,
            "kind": metric.kind,
            "mechanism": row.mechanism,
            "period": metric.period,
            "epsilon": metric.epsilon,
            "memoize": metric.memoize,
            "sample_rate": metric.sample_rate,
            "crowd": metric.crowd,
            "central_epsilon": central and central.epsilon,
            "reports": expected_reports(metric, self.goal.devices),
            **row.accuracy._asdict(),
            "yearly_cost": average_cost(metric),
            "reached": row.reached,
            "remedies": row.remedies,
            "max_items": [each.document() for each in row.item_limits],
        }

    def _table(self) -> str:
        costs = cost_columns(self.metrics)
        shares = [row.accuracy.detectable_share for row in self.rows]
        columns = {
            "metric": costs.pop("metric"),
            "mechanism": [row.mechanism for row in self.rows],
            **costs,
            "std_error": [_error(row) for row in self.rows],
            "detects": ["" if s is None else percent(s) if s <= 1 else "nothing" for s in shares],
        }
        return terminal_text(pa.table(columns))

    def _legend(self) -> Iterator[str]:
        yield (
            "std_error includes sampling error. It is for a boolean at 50%, and for a typical row "
            "of other kinds, with Zipf shares. Give what you know with --expect."
        )
        if any(metric.segments for metric in self.metrics):
            yield "A segment with a tenth of the devices has about three times the error."
        groups = [
            smallest_group(metric, self.goal.smallest_group)
            for metric in self.metrics
            if metric.crowd and metric.segments
        ]
        if self.goal.shuffled:
            yield f"A crowd is at most {CROWD_SHARE:.0%} of the devices that can fill it."
        if groups:
            yield (
                "Each combination of segment values needs a crowd of its own. The smallest is "
                f"taken to hold {percent(min(groups))} of the devices (--smallest-group), and the "
                "reports of any that cannot fill a crowd are dropped. With segments = [], a "
                "metric can have a larger crowd and less noise."
            )

    def _target(self) -> str:
        detect, error = self.target
        mean = f"{percent(error or DEFAULT_MEAN_ERROR)} of a mean's range"
        if error and not detect:
            return f"a standard error of {percent(error)}, or {mean}"
        return f"detecting {percent(detect or DEFAULT_DETECT)}, or a standard error of {mean}"

    def _out_of_reach(self, row: MetricForecast) -> str:
        name = row.metric.name
        cause = "" if row.fills_crowd else " its smallest group cannot fill a crowd, and"
        ways = [_REMEDIES[key].format(name=name, value=v) for key, v in row.remedies.items()]
        if not ways:
            return f"{name}: no number of devices reaches it. Raise its epsilon, or ask for less."
        return f"{name}:{cause} it would be reached by {', or '.join(ways)}."

    def _changes(self) -> Iterator[str]:
        if self.goal.budget is None or not self.rows:
            return
        if off := [m.name for m in self.metrics if self.given[m.name].memoize and not m.memoize]:
            yield f"Permanent noise is turned off for {_listed(off)}."
        before, after = self.given[self.metrics[0].name].budget, self.metrics[0].budget
        if before and before != after:
            yield f"The [budget] of {before.epsilon:,g} for each {before.window} is replaced."
        if self.revision:
            yield from _revision_text(self.revision)
            if self.goal.weights:
                yield "--weight acts only among the metrics of one epsilon, period and delta."
            if self.revision.added and any(each.severity == TRAP for each in self.update_lints):
                yield (
                    "Even so, the [budget] would refuse many of the year's last answers to devices "
                    "that update in mid-year. Ship this as a year begins."
                )
            return
        if not self.edits:
            yield "No metric changes."
            return
        if why := self.why_from_scratch:
            yield f"The file is planned from scratch, since {why}. Ship it as a year begins."
        refused = " The [budget] may then refuse their answers until the year ends."
        yield (
            f"{len(self.edits)} of {len(self.rows)} metrics get a new version. If the given file "
            f"has shipped, devices pay for these as for new metrics."
            f"{refused if self.update_lints else ''} --pin keeps a metric as it is, and "
            "`hushtally check` with both files lists the costs."
        )


def _revision_text(revision: Revision) -> Iterator[str]:
    if revision.added:
        yield f"Taken as added since the earlier plan: {_listed(revision.added)}."
    if revision.rates:
        yield f"A new sample_rate, and so a new version: {_listed(revision.rates)}."
    if not revision.added and not revision.rates:
        yield "No metric changes."
    yield (
        "The earlier plan's epsilons, and the number of answers at each, are kept so that devices "
        "can update in mid-year. `hushtally check` with this and the shipped file estimates any "
        "refusals. For a new year, or a file that has not shipped, --from-scratch may give less "
        "error."
    )
    if revision.displacing:
        yield (
            f"No sampled metric has the period and delta of {_listed(revision.displacing)}, so "
            "devices that update in mid-year are refused some answers. Use a period that is "
            "sampled already, or ship this as a year begins."
        )


def _listed(names: Collection[str]) -> str:
    return ", ".join(names) if len(names) <= _MOST_NAMES else f"{len(names)} metrics"


def _sets_cut(row: MetricForecast) -> str:
    mechanism, best = row.metric.mechanism, best_limit(row.item_limits)
    assert isinstance(mechanism, Subset)
    own = next(each for each in row.item_limits if each.max_items == mechanism.max_items)
    sets = "the expected sets" if row.has_population else "made-up sets (see --expect)"
    advice = "No other limit gives less total error."
    if best is not own:
        advice = (
            f"max_items = {best.max_items} would lower their total error from "
            f"{percent(own.total_error)} to {percent(best.total_error)}."
        )
    return (
        f"{row.metric.name}: max_items = {own.max_items} cuts {percent(own.sets_cut)} of {sets}, "
        f"and takes about {percent(own.bias)} from the commonest items' shares. {advice}"
    )


def _error(row: MetricForecast) -> str:
    error = row.accuracy.std_error
    return digits(error) if row.accuracy.detectable_share is None else percent(error)
