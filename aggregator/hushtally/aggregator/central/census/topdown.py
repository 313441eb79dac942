"""Measures every level with noise, and publishes one consistent set of tables."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.accounting.renyi import rho_within
from hushtally.aggregator.central.census.fitting import Estimate, fit, typical_errors
from hushtally.aggregator.central.census.hierarchy import Level, roll_up
from hushtally.aggregator.central.census.true_counts import CensusTable, from_counts, from_people
from hushtally.aggregator.central.ledger import Ledger, paying
from hushtally.aggregator.central.noise import Noise, Sensitivity, calibrate
from hushtally.aggregator.central.parameters import distinct, number, one_of
from hushtally.aggregator.central.privacy import REPLACE, Charge, Privacy, declare, round_up
from hushtally.aggregator.central.queries.groups import MAX_ANSWERS, Groups, Keys
from hushtally.aggregator.central.release import Release
from hushtally.aggregator.central.tables.reading import Source, is_same_table
from hushtally.aggregator.io.progress import progress_bar
from hushtally.shared.arithmetic import exact
from hushtally.shared.domain import OTHER
from hushtally.shared.errors import InputError

ROOT = "(all)"
_SHARE_LIMITS = (0.001, 1000)
# Replacing a person takes one from one count and adds one to another.
_REPLACEMENT = Sensitivity(groups=2, shift=1)


class _LevelBudget(NamedTuple):
    name: str
    noise: Noise
    cost: Privacy


def topdown(
    table: Source,
    levels: Sequence[str],
    *,
    ledger: Ledger | None,
    rho: float | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    counts: Sequence[str] | None = None,
    by: Keys | None = None,
    places: Source = None,
    invariant: str | None = None,
    shares: Sequence[float] | None = None,
    progress: bool = False,
) -> Release:
    """Private counts for every place, as non-negative integers that add up to their parents.

    The grand total is published exactly.

    Args:
        table: As for `query`.
        levels: The columns of the hierarchy, largest places first.
        ledger: Pays the cost. None charges nothing, for trials on public data.
        epsilon: The whole cost. Alone, it gives Laplace noise.
        delta: With `epsilon`, for Gaussian noise.
        rho: The cost in zCDP instead, for Gaussian noise.
        counts: If each row is a public place: the columns that count its groups.
        by: If each row is a person: maps columns to the keys of their groups.
        places: If each row is a person: the public table of places.
        invariant: The totals of this level and those above are exact, and not protected.
        shares: Each level's weight in the budget. By default they are equal.
        progress: Show a progress bar on standard error.
    """
    levels = distinct("the levels", levels)
    groups = Groups(by)
    group_names = _group_names(
        counts, groups, places is not None and not is_same_table(table, places)
    )
    exact_depth = levels.index(one_of("the invariant", invariant, levels)) + 1 if invariant else 0
    budgets, cost = _divide_budget(levels, declare(epsilon, delta, rho), shares)
    headings = _headings(levels, group_names, budgets[0].cost)
    unprotected = " and ".join(["the grand total", *(f"each {n}'s" for n in levels[:exact_depth])])
    charge = Charge(f"topdown over {', '.join(levels)}", cost, unprotected)
    with paying(ledger, charge) as caveats:
        if counts is None:
            population = from_people(table, levels, groups, places, progress)
        else:
            population = from_counts(table, levels, group_names, places, progress)
    fitted = _measure_and_fit(population, budgets, exact_depth, progress)
    variances = [budget.noise.std**2 for budget in budgets]
    errors = typical_errors(population.levels, fitted, variances, exact_depth, progress)
    notes = (
        f"Invariants are exact and NOT protected: {unprotected}. Nor is the list of places.",
        *(
            f"{budget.name}: {budget.cost}, {budget.noise.name} noise. "
            f"A group's count is typically off by {error:g}."
            for budget, error in zip(budgets, errors[1:], strict=True)
        ),
        "Those errors are rough averages over each level, found by simulation, and not bounds.",
        *caveats,
    )
    rows = _tabulate(population.levels, fitted, budgets, exact_depth, errors)
    return Release(rows.rename_columns(headings), cost, REPLACE, notes, tuple(caveats))


def _group_names(counts: Sequence[str] | None, groups: Groups, has_places: bool) -> Sequence[str]:
    if counts is not None:
        if groups.keys:
            raise InputError("give counts for a table of places or by for one of people, not both")
        return distinct("the count columns", counts)
    if not has_places:
        raise InputError(
            "name the count columns or, if each row is a person, give a public table of places: "
            "a list taken from the people would show where each one lives"
        )
    if groups.count > MAX_ANSWERS:
        raise InputError(f"there are {groups.count:,} groups, and the limit is {MAX_ANSWERS:,}")
    if not groups.keys:
        return ["people"]
    labels = (zip(groups.keys, keys, strict=True) for keys in groups.labels())
    return [*(" ".join(map("=".join, pairs)) for pairs in labels), OTHER]


def _headings(levels: Sequence[str], groups: Sequence[str], level_cost: Privacy) -> Sequence[str]:
    (unit,) = level_cost.stated()
    headings = [
        "level",
        *levels,
        *groups,
        "all_groups",
        "invariant",
        f"level_{unit}",
        "level_error",
    ]
    return distinct("the columns of the answer", headings)


def _divide_budget(
    levels: Sequence[str], allowance: Privacy, shares: Sequence[float] | None
) -> tuple[list[_LevelBudget], Privacy]:
    weights = [exact(number("a share", s, *_SHARE_LIMITS)) for s in shares or [1] * len(levels)]
    if len(weights) != len(levels):
        raise InputError(f"give a share for each of the {len(levels)} levels")
    divided = allowance
    if allowance.epsilon is not None and allowance.delta:
        divided = Privacy(
            rho=Fraction(rho_within(float(allowance.epsilon), float(allowance.delta)))
        )
    ((unit, amount),) = divided.stated().items()
    budgets = [
        _LevelBudget(
            name, *calibrate(Privacy(**{unit: amount * weight / sum(weights)}), _REPLACEMENT)
        )
        for name, weight in zip(levels, weights, strict=True)
    ]
    rho = sum((budget.cost.rho or Fraction(0) for budget in budgets), Fraction(0))
    return budgets, replace(allowance, rho=allowance.rho or round_up(rho))


def _measure_and_fit(
    population: CensusTable, budgets: Sequence[_LevelBudget], exact_depth: int, progress: bool
) -> Integers:
    tables = roll_up(*population)
    noisy = []
    with progress_bar("Drawing noise", sum(map(len, tables[1:])), "places", show=progress) as bar:
        for budget, true_counts in zip(budgets, tables[1:], strict=True):
            draws = np.empty_like(true_counts)
            for row in draws:
                row[:] = [budget.noise.draw() for _ in range(len(row))]
                bar.update()
            noisy.append(Estimate.of(true_counts + draws, budget.noise.std**2))
    exact_totals = [counts.sum(axis=1) for counts in tables[: exact_depth + 1]]
    return fit(population.levels, noisy, exact_totals)


def _tabulate(
    levels: Sequence[Level],
    fitted: Integers,
    budgets: Sequence[_LevelBudget],
    exact_depth: int,
    errors: Sequence[float],
) -> pa.Table:
    places = [(), *(place for level in levels for place in level.places)]
    depths = np.array(list(map(len, places)))
    counts = np.concatenate(roll_up(levels, fitted))
    spent = [float(amount) for budget in budgets for amount in budget.cost.stated().values()]
    columns = [
        pa.array([ROOT, *(budget.name for budget in budgets)]).take(depths),
        *([p[depth] if depth < len(p) else None for p in places] for depth in range(len(levels))),
        *counts.T,
        counts.sum(axis=1),
        pa.array([None, "exact, not protected"]).take((depths <= exact_depth).astype(np.int64)),
        pa.array([None, *spent]).take(depths),
        pa.array(errors).take(depths),
    ]
    return pa.table({str(index): column for index, column in enumerate(columns)})
