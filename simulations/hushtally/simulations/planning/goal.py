"""From any two of devices, epsilon and accuracy, to the third."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hushtally.shared.errors import MetricsError
from hushtally.simulations.mechanisms import Keys
from hushtally.simulations.planning.max_items import ItemLimit, item_limits
from hushtally.simulations.planning.search import Option, Scale, Search, best_of, runners_up
from hushtally.simulations.population_spec import MAX_DEVICES

HIGHEST_EPSILON = 10.0
"""One report's likelihood ratio is then 22,000. A goal that needs more is out of reach."""
MOST_PERIODS = 365

# Advice on a goal that is out of reach fills in what was not given with these.
_ADVISED_EPSILON = 4.0
_ADVISED_SHARE = 0.1
_MOST_ROUNDS = 3

_STEPS: dict[str, Sequence[float]] = {
    # Three significant digits, since the formulas are no more exact than that.
    "devices": [
        *range(1, 100),
        *(digits * 10**power for power in range(8) for digits in range(100, 1000)),
        MAX_DEVICES,
    ],
    "epsilon": [hundredths / 100 for hundredths in range(1, round(HIGHEST_EPSILON * 100) + 1)],
    "periods": range(1, MOST_PERIODS + 1),
}


class Target(NamedTuple):
    figure: str
    """The field of an Option that is to be small: detectable_share or std_error."""
    value: float

    def is_met_by(self, option: Option) -> bool:
        return bool(getattr(option, self.figure) <= self.value)


class Goal(NamedTuple):
    devices: int | None
    epsilon: float | None
    """If None, the definition's own holds, unless devices and target call for another."""
    target: Target | None
    periods: int = 1


class Found(NamedTuple):
    """The candidates that are common enough to be detected, and their share together."""

    values: int
    share: float


@dataclass(frozen=True)
class Plan:
    scale: Scale
    choice: Option
    runners_up: list[Option]
    candidates: int
    found: Found | None
    """Known only for a population."""
    target: Target | None
    reached: bool
    remedies: list[tuple[Scale, Option]]
    """If the goal is not reached: ways to meet the target."""
    item_limits: list[ItemLimit]
    """For a set."""


def make_plan(search: Search, goal: Goal) -> Plan:
    scale = Scale(goal.devices or MAX_DEVICES, goal.epsilon, goal.periods)
    target = goal.target
    if target and goal.devices is None:
        scale, choice = _solve(search, scale, "devices", target)
    elif target and goal.epsilon is None:
        scale, choice = _solve(search, scale, "epsilon", target)
    else:
        choice = best_of(search.options(scale))
    options = search.options(scale)
    if target and not target.is_met_by(choice):
        choice = best_of([each for each in options if target.is_met_by(each)] or options)
    if target is None and (choice.detectable_share or 0) > 1:
        target = Target("detectable_share", _ADVISED_SHARE)
    reached = target is None or target.is_met_by(choice)
    return Plan(
        scale=scale,
        choice=choice,
        runners_up=runners_up(options, choice),
        candidates=len(search.candidates),
        found=_found(search, choice),
        target=target,
        reached=reached,
        remedies=[] if reached or not target else _remedies(search, goal, scale, target),
        item_limits=item_limits(choice.definition, search.population, scale.devices, scale.periods),
    )


def _found(search: Search, choice: Option) -> Found | None:
    if search.population.population is None or choice.detectable_share is None:
        return None
    shares = search.shares.each
    common = shares[shares >= choice.detectable_share]
    return Found(len(common), float(common.sum()))


def _solve(search: Search, scale: Scale, unknown: str, target: Target) -> tuple[Scale, Option]:
    """The least of the unknown that meets the target, or else the most that there is."""
    setting: Keys = {}
    scale = _least(search, setting, scale, unknown, target)
    # The best setting depends a little on the scale, and the scale on the setting.
    for round_number in range(_MOST_ROUNDS):
        better = best_of(search.options(scale)).setting
        if better == setting and round_number:
            break
        setting = better
        scale = _least(search, setting, scale, unknown, target)
    return scale, search.option(setting, scale)


def _least(search: Search, setting: Keys, scale: Scale, unknown: str, target: Target) -> Scale:
    steps = _STEPS[unknown]
    if unknown == "epsilon":
        ceiling = search.definition.keys.get("lifetime_epsilon", math.inf)
        steps = [step for step in steps if step <= ceiling] or [ceiling]

    def at(step: float) -> Scale:
        return scale._replace(**{unknown: step})  # type: ignore[arg-type]

    def suffices(step: float) -> bool:
        try:
            return target.is_met_by(search.option(setting, at(step)))
        except MetricsError:  # Some mechanisms refuse a very small epsilon.
            return False

    return at(steps[min(bisect_left(steps, True, key=suffices), len(steps) - 1)])


def _remedies(
    search: Search, goal: Goal, scale: Scale, target: Target
) -> list[tuple[Scale, Option]]:
    if goal.target and goal.devices and goal.epsilon is None:
        scale = scale._replace(epsilon=min(_ADVISED_EPSILON, scale.epsilon or math.inf))
    solutions = (_solve(search, scale, unknown, target) for unknown in _STEPS)
    return [solution for solution in solutions if target.is_met_by(solution[1])]
