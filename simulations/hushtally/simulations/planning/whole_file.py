"""Planning a whole metrics.toml under a yearly budget."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from hushtally.aggregator.checks.lints import TRAP, lint, varies
from hushtally.shared.arithmetic import exact
from hushtally.shared.budget import MAX_BUDGET
from hushtally.shared.central_guarantee import yearly_guarantee
from hushtally.shared.costs import cost_of_report, frame_entry, frame_of, value_limit
from hushtally.shared.errors import InputError
from hushtally.shared.guarantee import MAX_EPSILON
from hushtally.shared.metric import Metric
from hushtally.shared.sampling import ONCE
from hushtally.shared.yearly_cost import MOST_IN_A_YEAR, yearly_demand
from hushtally.simulations.definition import Definition
from hushtally.simulations.mechanisms import Keys
from hushtally.simulations.planning.accuracy import EVEN_BOOLEAN, ErrorModel
from hushtally.simulations.planning.allocation import PERMANENT_MUST_GAIN, Tradeoff, allocate
from hushtally.simulations.planning.crowds import (
    Shuffles,
    choose_shuffles,
    fillable_crowd,
    smallest_group,
)
from hushtally.simulations.planning.document import MetricsDocument
from hushtally.simulations.planning.max_items import best_limit
from hushtally.simulations.planning.midyear import Revision, revise
from hushtally.simulations.planning.rounding import round_down, round_up
from hushtally.simulations.population_spec import PopulationSpec

DEFAULT_MAX_EPSILON = 4.0
WORTH_NEW_VERSIONS = 1.05
"""A file that already fits is changed only if that lowers its variances this many times."""

_CHOSEN_KEYS = ("sample_rate", "crowd")
# These do not change the error in one period.
_NEUTRAL_KEYS = ("description", "priority", "period", "unit")
_NO_LIMIT = {"epsilon": MAX_BUDGET, "delta": 1, "window": "year"}


@dataclass(frozen=True)
class FileGoal:
    devices: int
    budget: float | None = None
    """Local, or central if shuffled. With None, the file is described as it is."""
    shuffled: bool = False
    max_epsilon: float = DEFAULT_MAX_EPSILON
    weights: Mapping[str, float] = field(default_factory=dict)
    pinned: frozenset[str] = frozenset()
    smallest_group: float | None = None
    max_bytes: int | None = None
    from_scratch: bool = False
    """Whether to ignore the epsilons and sample rates of a file that was planned before."""

    def allows(self, metric: Metric) -> bool:
        """Whether one report is within both caps."""
        is_small = metric.mechanism.width <= (self.max_bytes or math.inf)
        return is_small and metric.epsilon <= self.max_epsilon


class FilePlanner:
    def __init__(
        self, document: MetricsDocument, goal: FileGoal, populations: Mapping[str, PopulationSpec]
    ) -> None:
        self.document, self.goal = document, goal
        self.given = {name: each for name, each in document.metrics().items() if not each.retired}
        self._free = [each for each in self.given.values() if each.name not in goal.pinned]
        self.revision: Revision | None = None
        """Set by `plan`, if it keeps the epsilons of an earlier plan."""
        self.why_from_scratch: str | None = None
        """Set by `plan`, if it does not keep them."""
        self.models: dict[str, ErrorModel] = {}
        alike: dict[tuple[str, int], ErrorModel] = {}
        for name, metric in self.given.items():
            default = EVEN_BOOLEAN if metric.kind == "boolean" else None
            definition, population = self._noise_definition(name), populations.get(name, default)
            key = repr(definition.keys), id(population)
            if key not in alike:
                alike[key] = ErrorModel(definition, population or PopulationSpec(), goal.max_bytes)
            self.models[name] = alike[key]

    def plan(self) -> MetricsDocument:
        budget = self.goal.budget
        if budget is None:
            return self.document
        if self.goal.shuffled:
            planned = self._with_settings(self._shuffled(budget))
            return _with_budget(planned, None)
        if crowded := [metric.name for metric in self._free if metric.crowd]:
            raise InputError(
                f"{crowded[0]} has a crowd, which a sample might not fill. Add --shuffled, keep it "
                "with --pin, or remove its crowd."
            )
        if any(metric.budget and metric.sample_rate < 1 for metric in self.given.values()):
            self.why_from_scratch = self._obstacle(budget)
            if not self.why_from_scratch and (revised := self._revised(budget)):
                return revised
            self.why_from_scratch = self.why_from_scratch or "the sampled metrics cannot make room"
        keys = self._local(self._free, budget)
        planned = _with_budget(self._with_settings(self.document.with_metrics(keys)), budget)
        return self.document if self._is_as_good(planned) else planned

    def _obstacle(self, budget: float) -> str | None:
        """Why the earlier plan cannot be kept."""
        earlier = next(iter(self.given.values())).budget
        sampled = [metric for metric in self._free if metric.sample_rate < 1]
        if self.goal.from_scratch:
            return "--from-scratch is given"
        if not earlier or (earlier.epsilon, earlier.window) != (budget, "year"):
            return "the [budget] changes"
        if any(metric.epsilon > self.goal.max_epsilon for metric in sampled):
            return f"an epsilon is above --max-epsilon {self.goal.max_epsilon:g}"
        if not all(map(self.goal.allows, sampled)):
            return "a report is above --max-bytes"
        return None

    def _revised(self, budget: float) -> MetricsDocument | None:
        goal, metrics = self.goal, list(self.given.values())
        revision = revise(
            metrics, budget, goal.weights, goal.pinned, lambda m: self._tradeoff(m, budget, None)
        )
        if revision is None:
            return None
        changed = {
            name: self.document.definition(name).changed({"sample_rate": rate})
            for name, rate in revision.rates.items()
        }
        for name, (epsilon, rate) in revision.added.items():
            definition = self.document.definition(name).with_noise(epsilon, None)
            changed[name] = definition.changed({"sample_rate": rate})
        document = self.document.with_metrics({name: each.keys for name, each in changed.items()})
        document = self._with_settings(document, revision.added)
        planned = document.with_table("budget", _NO_LIMIT).metrics()
        cost = yearly_demand(planned.values())
        if cost.epsilon > exact(budget) or not all(
            goal.allows(planned[m.name]) for m in self._free
        ):
            return None
        self.revision = revision
        # Devices may have spent all of the earlier delta, so it is never lowered.
        if cost.delta <= exact(document.tables["budget"].get("delta", 0)):
            return document
        return _with_budget(document, budget)

    def _local(self, metrics: Sequence[Metric], budget: float) -> dict[str, Keys]:
        pinned = (
            [] if self.goal.shuffled else [self.given[name] for name in sorted(self.goal.pinned)]
        )
        fresh = [self._tradeoff(metric, budget, None) for metric in metrics]
        permanent = [
            self._tradeoff(metric, budget, round_down(metric.lifetime_epsilon / metric.epsilon))
            for metric in metrics
            if _may_stay_permanent(metric)
        ]
        cost = float(frame_of(pinned, "year").worst_case().total.epsilon)
        if not metrics and cost <= budget:
            return {}
        plan = allocate(fresh, permanent, list(map(frame_entry, pinned)), budget) if fresh else None
        if plan is None:
            cause = f"The pinned metrics can cost epsilon {cost:,g} a year, which leaves no room in"
            cause = cause if pinned else "These metrics do not fit in"
            raise InputError(f"{cause} a budget of {budget:,g}.")
        keys = {}
        for tradeoff, epsilon, rate in plan:
            name = tradeoff.name
            definition = self.document.definition(name).without("sample_rate")
            definition = definition.with_noise(epsilon, tradeoff.lifetime_ratio)
            keys[name] = definition.changed({"sample_rate": rate} if rate < 1 else {}).keys
        return keys

    def _shuffled(self, budget: float) -> MetricsDocument:
        document = self.document.with_table("budget", _NO_LIMIT)
        # The bound for shuffling does not cover a delta. Such metrics pay their local cost.
        shuffled = [metric for metric in self._free if not metric.delta]
        if unshuffled := [metric for metric in self._free if metric.delta]:
            share = sum(map(self._weight, unshuffled)) / sum(map(self._weight, self._free))
            room = budget - _yearly_epsilon([self.given[name] for name in self.goal.pinned])
            if room > 0:
                document = document.with_metrics(self._local(unshuffled, round_down(room * share)))

        def with_shuffles(shuffles: Shuffles) -> MetricsDocument:
            keys = {}
            for name, (epsilon, crowd) in shuffles.items():
                definition = self.document.definition(name).without("sample_rate")
                keys[name] = definition.with_noise(epsilon, None).changed({"crowd": crowd}).keys
            return document.with_metrics(keys)

        goal = self.goal
        crowds = {
            metric.name: fillable_crowd(goal.devices * smallest_group(metric, goal.smallest_group))
            for metric in shuffled
        }
        shuffles = choose_shuffles(
            [self._tradeoff(metric, math.inf, None) for metric in shuffled],
            crowds,
            budget,
            lambda shuffles: _yearly_epsilon(list(with_shuffles(shuffles).metrics().values())),
        )
        if shuffles is None:
            cause = (
                "The pinned metrics leave no room" if goal.pinned else "These metrics do not fit"
            )
            raise InputError(f"{cause} in a central budget of {budget:,g}.")
        return with_shuffles(shuffles)

    def _tradeoff(self, metric: Metric, budget: float, lifetime_ratio: float | None) -> Tradeoff:
        model = self.models[metric.name]
        period = ONCE if lifetime_ratio else metric.period
        highest = min(self.goal.max_epsilon, budget, 2 * MAX_EPSILON / (lifetime_ratio or 1))
        rate = budget / (len(self._free) * highest * MOST_IN_A_YEAR[metric.period])
        reports = round(self.goal.devices * min(1, rate))
        # A number has more levels, and so more permanent responses, at a higher epsilon.
        finest = self._noise_definition(metric.name).with_noise(highest, lifetime_ratio).metric()
        return Tradeoff(
            metric.name,
            self._weight(metric),
            period,
            highest,
            model.curve(highest, lifetime_ratio, reports),
            model.device_variance,
            lifetime_ratio,
            value_limit(finest) or 1,
        )

    def _weight(self, metric: Metric) -> float:
        return self.goal.weights.get(metric.name, 1.0)

    def _noise_definition(self, name: str) -> Definition:
        """The metric without the keys that do not change the error of one report."""
        return self.document.definition(name).without(*_CHOSEN_KEYS, *_NEUTRAL_KEYS)

    def _with_settings(
        self, document: MetricsDocument, only: Collection[str] | None = None
    ) -> MetricsDocument:
        keys = {}
        for metric in self._free if only is None else [self.given[name] for name in only]:
            definition, model = document.definition(metric.name), self.models[metric.name]
            if metric.kind == "set" and model.has_population and "max_items" not in definition.keys:
                best = best_limit(model.item_limits(definition, self.goal.devices))
                definition = definition.changed({"max_items": best.max_items})
            setting = model.best_setting(definition.without(*_NEUTRAL_KEYS), self.goal.devices)
            keys[metric.name] = definition.changed(setting).keys
        return document.with_metrics(keys)

    def _is_as_good(self, planned: MetricsDocument) -> bool:
        """Whether the file as given keeps the same budget and cap, and is nearly as accurate."""
        if (
            self.document.tables.get("budget") != planned.tables["budget"]
            or not all(map(self.goal.allows, self._free))
            or any(each.severity == TRAP for each in lint(self.given.values()))
        ):
            return False
        gain = 0.0
        for metric in self._free:
            before, after = (
                self.models[metric.name].accuracy(each.definition(metric.name), self.goal.devices)
                for each in (self.document, planned)
            )
            ratio = (before.std_error / after.std_error) ** 2 / WORTH_NEW_VERSIONS
            gain += self._weight(metric) * math.log(ratio)
        return gain <= 0


def _may_stay_permanent(metric: Metric) -> bool:
    """Not if its value varies, nor if fresh noise in every period costs little more."""
    if not metric.memoize or varies(metric):
        return False
    cost = PERMANENT_MUST_GAIN * float(cost_of_report(metric).epsilon)
    return cost < MOST_IN_A_YEAR[metric.period] * metric.epsilon


def _yearly_epsilon(metrics: Sequence[Metric]) -> float:
    """Central where there is a crowd, and local elsewhere."""
    return float((yearly_guarantee(metrics) or yearly_demand(metrics)).epsilon)


def _with_budget(document: MetricsDocument, epsilon: float | None) -> MetricsDocument:
    """With no epsilon, the [budget] is the least that refuses nothing."""
    cost = yearly_demand(document.with_table("budget", _NO_LIMIT).metrics().values())
    if epsilon and cost.epsilon > exact(epsilon):
        raise InputError(f"No plan was found within {epsilon:,g}. Set memoize = false.")
    budget = {"epsilon": epsilon or round_up(float(cost.epsilon), 6), "window": "year"}
    if cost.delta:
        budget["delta"] = round_up(float(cost.delta), 6)
    return document.with_table("budget", budget)
