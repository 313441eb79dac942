"""One query: check, read, bound each person, pay, and only then draw noise."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.central.ledger import Ledger, paying
from hushtally.aggregator.central.parameters import distinct
from hushtally.aggregator.central.privacy import ADD_OR_REMOVE, Charge, declare
from hushtally.aggregator.central.queries.builders import StatisticOptions
from hushtally.aggregator.central.queries.groups import (
    MAX_ANSWERS,
    Groups,
    Keys,
    Limits,
    limits_for,
    within_limits,
)
from hushtally.aggregator.central.queries.statistic import NoisyAnswer, Statistic
from hushtally.aggregator.central.release import Release
from hushtally.aggregator.central.tables.cells import NO_KEY, Columns
from hushtally.aggregator.central.tables.reading import Source, read_cells
from hushtally.aggregator.io.progress import progress_bar
from hushtally.shared.errors import InputError


def query(
    table: Source,
    statistic: str,
    column: str | None = None,
    *,
    ledger: Ledger | None,
    epsilon: float | None = None,
    delta: float | None = None,
    rho: float | None = None,
    bounds: tuple[float, float] | None = None,
    fill: float | None = None,
    quantile: float | None = None,
    bins: int | None = None,
    edges: Iterable[float] | None = None,
    values: Iterable[object] | None = None,
    by: Keys | None = None,
    where: Keys | None = None,
    person: str | None = None,
    max_groups: int = 1,
    max_rows: int = 1,
    progress: bool = False,
) -> Release:
    """A private statistic, with a 95% confidence interval.

    Args:
        table: A path, a `CsvFile`, an Arrow table, a pandas or Polars frame, or a mapping of names
            to columns.
        statistic: "count", "sum", "mean", "histogram", "quantile" or "max".
        column: What is measured. A count needs none.
        ledger: Pays the cost. None charges nothing, for trials on public data.
        epsilon: The whole cost. Alone, it gives Laplace noise.
        delta: With `epsilon`, for Gaussian noise.
        rho: The cost in zCDP instead, for Gaussian noise.
        bounds: Values are clamped to this low and high.
        fill: What a cell without a number counts as. By default its row is left out.
        quantile: Which one. The default is the median.
        bins: The number of equal bins within `bounds`: 10 by default.
        edges: Bins of any size.
        values: A bin for each of these keys.
        by: Maps columns to public keys, each of which gets an answer.
        where: Maps columns to the keys whose rows are used.
        person: The column that names a row's person. By default each row is another person.
        max_groups: The groups kept for each person.
        max_rows: A person's rows kept in each group.
        progress: Show a progress bar on standard error.
    """
    groups, filters = Groups(by), Groups(where)
    limits = limits_for(person, max_groups, max_rows, groups)
    options = StatisticOptions(statistic, column, bounds, fill, quantile, bins, edges, values)
    chosen = options.build(declare(epsilon, delta, rho), limits)
    headings = _headings(groups, chosen)
    named = (column, person, *groups.keys, *filters.keys)
    charge = Charge(_describe(options, groups, filters), chosen.cost, person=person)
    with paying(ledger, charge) as caveats:
        cells = read_cells(table, [name for name in named if name is not None], progress=progress)
        codes = codes_by_group(cells, chosen, groups, filters, person, limits)
    answers = _answers(chosen, groups, codes, progress)
    notes = (*chosen.notes, _person_rule(person, limits), "Intervals hold 95% of the time.")
    return Release(
        _tabulate(headings, answers), chosen.cost, ADD_OR_REMOVE, (*notes, *caveats), tuple(caveats)
    )


def codes_by_group(
    cells: Columns,
    statistic: Statistic,
    groups: Groups,
    filters: Groups,
    person: str | None,
    limits: Limits,
) -> list[Integers]:
    """All that the noise has to hide: the encoded rows that each group keeps."""
    codes, members = statistic.encode(cells), groups.of_rows(cells)
    usable = (codes != NO_KEY) & (members != NO_KEY)
    for column, keys in filters.keys.items():
        usable &= cells.positions(column, keys) != NO_KEY
    if person is not None:
        people = cells.identities(person)
        rows = np.flatnonzero(usable & (people != NO_KEY))
        # Sorted, so that even the same random numbers keep the same rows in any order of them.
        rows = rows[np.lexsort((codes[rows], members[rows], people[rows]))]
        usable = np.zeros_like(usable)
        usable[rows[within_limits(people[rows], members[rows], limits)]] = True
    if not usable.all():
        codes, members = codes[usable], members[usable]
    if groups.count == 1:
        return [codes]
    # On narrow integers this is a radix sort.
    order = np.argsort(members.astype(np.min_scalar_type(groups.count)), kind="stable")
    return np.split(codes[order], np.bincount(members, minlength=groups.count).cumsum()[:-1])


def _headings(groups: Groups, statistic: Statistic) -> Sequence[str]:
    answers = groups.count * max(1, len(statistic.bins))
    if answers > MAX_ANSWERS:
        raise InputError(f"the query has {answers:,} answers, and the limit is {MAX_ANSWERS:,}")
    bin_heading = ["bin"] if statistic.bins else []
    return distinct("the columns of the answer", [*groups.keys, *bin_heading, *NoisyAnswer._fields])


def _answers(
    statistic: Statistic, groups: Groups, codes: Sequence[Integers], progress: bool
) -> list[tuple[object, ...]]:
    bins: list[tuple[str, ...]] = [(label,) for label in statistic.bins] or [()]
    rows: list[tuple[object, ...]] = []
    with progress_bar("Drawing noise", groups.count * len(bins), "answers", show=progress) as bar:
        for keys, group_codes in zip(groups.labels(), codes, strict=True):
            for label, answer in zip(bins, statistic.answer(group_codes), strict=True):
                rows.append((*keys, *label, *answer))
                bar.update()
    return rows


def _tabulate(headings: Sequence[str], rows: Sequence[tuple[object, ...]]) -> pa.Table:
    *columns, errors = zip(*rows, strict=True)
    return pa.table([*map(pa.array, columns), pa.array(errors, pa.float64())], names=headings)


def _describe(options: StatisticOptions, groups: Groups, filters: Groups) -> str:
    parts = {
        "of": [options.column] if options.column else [],
        "by": groups.keys,
        "where": filters.keys,
    }
    clauses = [f"{word} {', '.join(names)}" for word, names in parts.items() if names]
    return " ".join([options.statistic, *clauses])


def _person_rule(person: str | None, limits: Limits) -> str:
    if person is None:
        return "Each row is taken to be a different person."
    return (
        f"For each {person}, at most {limits.rows:,} row(s) count in each of at most "
        f"{limits.groups:,} group(s). The cost is for all of those groups together."
    )
