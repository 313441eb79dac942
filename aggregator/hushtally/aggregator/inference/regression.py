"""Shares from the bit counts of Bloom filters. Explained in docs/explanation/methods.md."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hushtally.aggregator.arrays import Filters
from hushtally.aggregator.inference.ambiguity import (
    collinear_columns,
    identical_columns,
    share_evenly,
)
from hushtally.aggregator.inference.bit_counts import BitCounts
from hushtally.aggregator.inference.cells import Cells, centre
from hushtally.aggregator.inference.correlation import with_overlaps
from hushtally.aggregator.inference.design import Design
from hushtally.aggregator.inference.iteration import solve
from hushtally.aggregator.inference.nnls import with_nnls_shares
from hushtally.aggregator.inference.shares import Shares
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.inference.solvers import MessagePassing, Propagation
from hushtally.aggregator.inference.total import with_unexplained
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.errors import InputError

# Message passing needs this many positions for each candidate, and this many cells in all.
_ENOUGH_POSITIONS = 16
_ENOUGH_CELLS = 256
# With no more positions than this, absent candidates can be mistaken for an unlisted value.
_FEW_POSITIONS = 32
# Limits for dense algebra: the entries of its matrix, and the multiplications of one step.
_MOST_DENSE_ENTRIES = 20_000_000
_MOST_DENSE_WORK = 2_000_000_000

_NOT_CONVERGED = ResultWarning(
    WarningCode.NOT_CONVERGED,
    "The solver did not converge, so each candidate was estimated on its own. Errors are wider.",
)
_FEW_COHORTS = ResultWarning(
    WarningCode.FEW_COHORTS,
    "The reports fall in too few cohorts for this many candidates, so the intervals are rough. "
    "Use more cohorts or fewer candidates.",
)
_SMALL_FILTER = ResultWarning(
    WarningCode.SMALL_FILTER,
    "This filter is too small to tell so many candidates from unlisted values: if a common value "
    "is not listed, others may be detected in its place. Use more cohorts or fewer candidates.",
)


def regress(
    counts: BitCounts,
    filters: Filters,
    *,
    alpha: float = 0.05,
    method: str = "bayes",
    progress: Callable[[], object] = lambda: None,
) -> Shares:
    """Each candidate's share among the devices that reported. `progress` is called every step."""
    _check(counts, filters, method)
    if not (used := counts.reports > 0).all():
        counts = replace(counts, reports=counts.reports[used], ones=counts.ones[used])
        filters = filters[used]
    cells = Cells(counts)
    design = Design(filters, cells.bits)
    distinct, column_of = identical_columns(design)
    if len(distinct) < design.candidates:
        del design  # Two at once could double the peak memory.
        design = Design(filters[:, :, distinct], cells.bits)
    shares = _estimate(counts, cells, design, alpha, progress)
    if method == "nnls":
        shares = with_nnls_shares(shares, design, cells, progress)
    group_of = collinear_columns(design, cells, shares.share) if _has_few_cohorts(counts) else None
    return share_evenly(shares, column_of, group_of)


def _check(counts: BitCounts, filters: Filters, method: str) -> None:
    if method not in ("bayes", "nnls"):
        raise InputError(f"The method must be bayes or nnls, not {method!r}.")
    if not counts.reports.any():
        raise InputError("There are no reports to decode.")
    if filters.size == 0:
        raise InputError("There are no candidates to look for.")
    if counts.rate_if_set == counts.rate_if_clear:
        raise InputError("Set and clear bits are sent alike, so these reports say nothing.")
    cohorts, bits = counts.ones.shape
    if bits < 2:
        raise InputError("A filter of one bit cannot tell candidates apart.")
    if len(filters) != cohorts or filters.max() >= bits:
        raise InputError(f"The candidates' bits do not fit {cohorts} cohorts of {bits} bits.")


def _estimate(
    counts: BitCounts, cells: Cells, design: Design, alpha: float, progress: Callable[[], object]
) -> Shares:
    dense = _has_few_cohorts(counts) and _is_small(cells, design)
    solver = Propagation(design, cells) if dense else MessagePassing(design, cells)
    (unbiased, variance), believed, converged = solve(solver, cells, design.candidates, progress)
    if_absent, slope = cells.variance_line(variance, believed)
    shares = shrink(
        unbiased, if_absent, slope, complete=False, alpha=alpha, poisson_step=cells.poisson_step
    )
    warnings = list(shares.warnings)
    if not converged:
        warnings.append(_NOT_CONVERGED)
    if _has_few_cohorts(counts) and not dense:
        warnings.append(_FEW_COHORTS)
    positions = _effective_cohorts(counts) * counts.hashes
    if positions <= _FEW_POSITIONS and design.candidates > cells.observed.size / 2:
        warnings.append(_SMALL_FILTER)
    error = shares.unexplained_error * _total_error_inflation(design, cells)
    noise = with_overlaps(shares.noise, believed, design, cells) if converged else shares.noise
    return replace(with_unexplained(shares, error), noise=noise, warnings=tuple(warnings))


def _has_few_cohorts(counts: BitCounts) -> bool:
    """Whether candidates' columns overlap too much to be treated as independent."""
    effective_cohorts = _effective_cohorts(counts)
    return bool(
        effective_cohorts * counts.hashes < _ENOUGH_POSITIONS
        or effective_cohorts * counts.ones.shape[1] < _ENOUGH_CELLS
    )


def _effective_cohorts(counts: BitCounts) -> int:
    """Unequal cohorts count as fewer."""
    portions = counts.reports / counts.reports.sum()
    return round(1 / float(portions @ portions))


def _is_small(cells: Cells, design: Design) -> bool:
    entries = cells.observed.size * design.candidates
    work = entries * min(cells.observed.size, design.candidates)
    return bool(entries <= _MOST_DENSE_ENTRIES and work <= _MOST_DENSE_WORK)


def _total_error_inflation(design: Design, cells: Cells) -> float:
    """How much less sure the total is than if the candidates' errors were independent.

    Candidates that together cover all bits evenly look just like the values that are not listed.
    """
    weights = cells.weights()
    cover = design.scatter(np.ones(design.candidates))
    apart = cells.contrast * np.sum(weights * cover) * (1 - 1 / cells.bits)
    together = np.sum(weights * centre(cover, weights) ** 2)
    return float(np.sqrt(max(apart / max(together, apart * np.finfo(float).eps), 1)))
