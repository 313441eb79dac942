"""Comparing two groups of devices, or two periods. docs/explanation/methods.md gives the reasoning.

Each side is a sample of its own population, so errors include sampling error. A device on both
sides keeps its cohort and permanent noise, which makes the two errors agree and their difference
smaller. The overlap cannot be seen, so the variances are simply added: exact if no device is on
both sides, and conservative otherwise.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.analysis.alignment import align, can_align, comparable
from hushtally.aggregator.analysis.decode import check_alpha
from hushtally.aggregator.analysis.equal_age import AT_UNEQUAL_AGE, MatchedSides, at_equal_age
from hushtally.aggregator.arrays import Flags, Floats, Integers
from hushtally.aggregator.inference.differences import (
    Differences,
    discoveries,
    normal_differences,
    quantile_difference,
    with_bias,
)
from hushtally.aggregator.inference.quantiles import QUANTILES
from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.model.combination import Combination, for_comparison
from hushtally.aggregator.model.comparison import Comparison
from hushtally.aggregator.model.estimates import Estimates, origin_of
from hushtally.aggregator.model.fit import Fit, MeanFit, Quantity, ShareFit
from hushtally.aggregator.model.result import Change
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from hushtally.shared.domain import NONE, OTHER
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown
from hushtally.shared.pairs import PARTS

# A value is likely to be present if both sides together put it this many standard errors above 0.
_PRESENT_Z_SCORE = 2.0
# The weight of all other values together, as a fraction of the weight of those.
_ABSENT_WEIGHT = 0.1
_COLUMNS = ("value", "change", "std_error", "low", "high", "significant", "quantity", "a", "b")
_SIDES_DIFFER = ResultWarning(
    WarningCode.SIDES_DIFFER,
    "The sides differ in their values, buckets or range. The intervals allow for that, and a "
    "change is significant only beyond what it could explain.",
)


class _Rows(NamedTuple):
    quantity: str
    labels: pa.Array
    differences: Differences
    present: Flags | bool = True


def compare(
    a: Estimates | Combination, b: Estimates | Combination, *, alpha: float = DEFAULT_ALPHA
) -> Comparison:
    """How each value's share, mean or quantile differs in `b` from that in `a`.

    `alpha` is the false discovery rate of `significant`. Two results of `combine` give one row.
    Nothing is significant if a side is suspect. Periods from `analyze` are compared at equal age.
    """
    check_alpha(alpha)
    if isinstance(a, Combination) and isinstance(b, Combination):
        (first, _), (second, _) = origin_of(a), origin_of(b)
        return _compared(at_equal_age(first, second), partial(_combination_rows, a, b), alpha)
    if not (isinstance(a, Estimates) and isinstance(b, Estimates)):
        raise InputError("compare takes two Estimates, or two results of their `combine`.")
    return compare_sides(at_equal_age(a, b), alpha)


def compare_sides(matched: MatchedSides, alpha: float) -> Comparison:
    a, b = matched.sides[0]
    if a.fit.quantity != b.fit.quantity:
        raise InputError(f"A {a.fit.quantity} cannot be compared with a {b.fit.quantity}.")
    shared = b.fit.labels.filter(pc.is_in(b.fit.labels, a.fit.labels))
    is_rebinned = a.fit.quantity is Quantity.BUCKET
    if a.metric != b.metric and not is_rebinned and set(shared[:2].to_pylist()) <= {NONE}:
        raise InputError(f"{a.metric} and {b.metric} have no value in common.")
    return _compared(matched, _all_rows, alpha, *_warn_of_gaps(a.fit, b.fit))


def _compared(
    matched: MatchedSides,
    rows_of: Callable[[Fit, Fit], Sequence[_Rows]],
    alpha: float,
    *more_warnings: ResultWarning,
) -> Comparison:
    table, *others = (_tested(rows_of(a.fit, b.fit), alpha) for a, b in matched.sides)
    is_suspect = matched.is_suspect or any(each.suspect for pair in matched.sides for each in pair)
    held = table["significant"].to_numpy() & (not is_suspect and matched.warning != AT_UNEQUAL_AGE)
    for other in others:
        found = set(_directions(other.filter(other["significant"])))
        held &= [each in found for each in _directions(table)]
    table = table.set_column(_COLUMNS.index("significant"), "significant", pa.array(held))
    a, b = matched.sides[0]
    warnings = (*a.fit.warnings, *b.fit.warnings, *more_warnings, matched.warning)
    return Comparison(table, tuple(dict.fromkeys(filter(None, warnings))))


def _all_rows(a: Fit, b: Fit) -> list[_Rows]:
    a, b = _on_same_edges(a, b)
    return [_main_rows(a, b), *_further_rows(a, b)]


def _on_same_edges(a: Fit, b: Fit) -> tuple[Fit, Fit]:
    return comparable(a, b) if a.edges != b.edges and can_align([a, b]) else (a, b)


def _combination_rows(a: Combination, b: Combination, fit_a: Fit, fit_b: Fit) -> list[_Rows]:
    """The two fits are those behind the combinations, perhaps cut back to equal age."""
    (first, formula_a), (second, formula_b) = origin_of(a), origin_of(b)
    form_a = first.fit
    if first.metric == second.metric and form_a.quantity is second.fit.quantity is Quantity.MEAN:
        form_a = replace(form_a, edges=second.fit.edges)
    value_a, error_a, bias_a = for_comparison(formula_a, align(fit_a, form_a))
    value_b, error_b, bias_b = for_comparison(formula_b, align(fit_b, second.fit))
    # Sums of the same reports may be correlated in any way.
    error = error_a + error_b if first is second else math.hypot(error_a, error_b)
    difference = normal_differences(*np.array([[value_a], [value_b], [error**2]]))
    return [_Rows("combination", pa.array([""]), with_bias(difference, bias_a, bias_b))]


def _directions(table: pa.Table) -> Iterator[tuple[str, bool]]:
    return zip(table["value"].to_pylist(), pc.greater(table["change"], 0).to_pylist(), strict=True)


def significant_changes(before: Fit, after: Fit, alpha: float) -> list[Change]:
    """The changes that `run` reports, clearest first, by the Benjamini-Yekutieli procedure.

    That is stricter than the one of `compare`, and holds however the estimates are correlated.
    """
    if before.suspect or after.suspect:
        return []
    rows = [_main_rows(before, after), *_quantile_rows(before, after, ["median"])]
    p_values = np.concatenate([each.differences.p_value for each in rows])
    found = discoveries(p_values, _weights(rows), alpha, "by")
    if not found.any():
        return []
    changes = [
        Change(row["value"], row["change"], row["std_error"], row["a"], Quantity(row["quantity"]))
        for row in _joined(rows).filter(found).to_pylist()
    ]
    return sorted(changes, key=lambda each: -abs(each.change) / each.std_error)


def _main_rows(a: Fit, b: Fit) -> _Rows:
    if isinstance(a, MeanFit) and isinstance(b, MeanFit):
        return _mean_rows(a, b)
    assert isinstance(a, ShareFit)
    assert isinstance(b, ShareFit)
    return _share_rows(a, b)


def _further_rows(a: Fit, b: Fit) -> Iterator[_Rows]:
    if isinstance(a, MeanFit):
        sides = [(f.unbiased[-1:], f.noise.variances[-1:], 0.0, f.effective_size) for f in (a, b)]
        yield _Rows(Quantity.SHARE, pa.array([NONE]), *_share_differences(sides))
    elif isinstance(a, ShareFit) and isinstance(b, ShareFit):
        for part, *margins in zip(PARTS, a.margins, b.margins, strict=False):
            rows = _share_rows(*margins)
            yield rows._replace(labels=pc.binary_join_element_wise(part, rows.labels, "="))
        yield from _quantile_rows(a, b, QUANTILES)


def _quantile_rows(a: Fit, b: Fit, names: Iterable[str]) -> Iterator[_Rows]:
    if isinstance(a, ShareFit) and isinstance(b, ShareFit) and a.edges:
        before, after = (fit.quantiles(fit.population_error) for fit in (a, b))
        for name in names:
            difference = quantile_difference(before, after, QUANTILES[name])
            yield _Rows(Quantity.QUANTILE, pa.array([name]), difference)


def _share_rows(a: ShareFit, b: ShareFit) -> _Rows:
    rows_a, rows_b = _matches(a, b)
    if b.quantity is not Quantity.BUCKET:
        order = np.argsort(-a.unbiased[rows_a] - b.unbiased[rows_b], kind="stable")
        rows_a, rows_b = rows_a[order], rows_b[order]
    sides = []
    for fit, rows in ((a, rows_a), (b, rows_b)):
        noise = np.where(fit.ambiguous, np.inf, fit.noise.variances)
        sides.append((fit.unbiased[rows], noise[rows], fit.variance_slope, fit.effective_size))
    differences, present = _share_differences(sides)
    differences = with_bias(differences, a.bias[:, rows_a], b.bias[:, rows_b])
    return _Rows(b.quantity, b.labels.take(rows_b), differences, present)


def _share_differences(
    sides: Sequence[tuple[Floats, Floats, float, float]],
) -> tuple[Differences, Flags]:
    """Each side is its shares, their noise variances, the slope of those, and its devices."""
    shares, noise, slopes, devices = map(np.array, zip(*sides, strict=True))
    own = shares.clip(0, 1)
    common = np.average(shares, axis=0, weights=devices).clip(0, 1)
    # A small side that happens to hold nobody with a rare value must not look certain of that.
    noise += np.maximum(slopes[:, None] * (common - own), 0)
    variances = noise + np.maximum(own * (1 - own), common * (1 - common)) / devices[:, None]
    # Weighted like this, the sum is independent of the difference.
    weights = 1 / np.maximum(variances, np.finfo(float).eps ** 2)
    present = np.sum(weights * shares, axis=0) > _PRESENT_Z_SCORE * np.sqrt(weights.sum(axis=0))
    return normal_differences(shares[0], shares[1], variances.sum(axis=0)), present


def _mean_rows(a: MeanFit, b: MeanFit) -> _Rows:
    rows_a, rows_b = (rows[:-1] for rows in _matches(a, b))
    levels, variance = [], np.zeros(len(rows_b))
    for fit, rows in ((a, rows_a), (b, rows_b)):
        means = fit.means(fit.population_error)
        levels.append(fit.middle + fit.radius * means.values[rows])
        variance += (fit.radius * means.std_errors[rows]) ** 2 if means.is_measurable else np.inf
    biases = a.radius * a.bias[:, rows_a], b.radius * b.bias[:, rows_b]
    differences = with_bias(normal_differences(levels[0], levels[1], variance), *biases)
    return _Rows(b.quantity, b.labels.take(rows_b), differences)


def _matches(a: Fit, b: Fit) -> tuple[Integers, Integers]:
    """The rows of the labels that mean the same on both sides."""
    if a.labels.equals(b.labels):
        return np.arange(len(a.labels)), np.arange(len(b.labels))
    places = pc.index_in(b.labels, a.labels).fill_null(-1).to_numpy()
    matched = places >= 0
    if len(a.labels) != len(b.labels) or not matched.all():
        # OTHER stands for whatever is not listed, so another list gives it another meaning.
        for texts in (b.labels, *(getattr(b, part, None) for part in PARTS)):
            if texts is not None:
                matched &= pc.not_equal(texts, OTHER).to_numpy(zero_copy_only=False)
    return places[matched].astype(np.int64), np.flatnonzero(matched)


def _warn_of_gaps(a: Fit, b: Fit) -> Iterator[ResultWarning]:
    if a.edges != b.edges or a.has_bias or b.has_bias:
        yield _SIDES_DIFFER
    a, b = _on_same_edges(a, b)
    for side, fit, rows in zip("ab", (a, b), _matches(a, b), strict=True):
        if len(left_out := np.delete(np.arange(len(fit.labels)), rows)):
            largest = fit.labels[left_out[np.argmax(fit.unbiased[left_out])]].as_py()
            yield ResultWarning(
                WarningCode.NOT_COMPARED,
                f"{len(left_out):,} value(s) of {side}, such as {shown(largest)}, have no "
                "counterpart on the other side, and are not compared.",
            )


def _weights(rows: Sequence[_Rows]) -> Floats:
    """Each test's part of alpha. Absent values get little, and a histogram's quantiles half."""
    present = np.concatenate([np.broadcast_to(each.present, len(each.labels)) for each in rows])
    absent_weight = _ABSENT_WEIGHT * max(present.sum(), 1) / max(np.sum(~present), 1)
    weights = np.where(present, 1.0, absent_weight)
    if quantiles := sum(each.quantity is Quantity.QUANTILE for each in rows):
        weights[-quantiles:] = weights[:-quantiles].sum() / quantiles
    return weights


def _joined(rows: Sequence[_Rows]) -> pa.Table:
    return pa.concat_tables(
        pa.table(
            {"value": labels, "quantity": pa.repeat(str(quantity), len(labels))}
            | differences._asdict()
        )
        for quantity, labels, differences, _ in rows
    )


def _tested(rows: Sequence[_Rows], alpha: float) -> pa.Table:
    table = _joined(rows)
    significant = discoveries(table["p_value"].to_numpy(), _weights(rows), alpha, "bh")
    return table.append_column("significant", pa.array(significant)).select(_COLUMNS)
