"""Comparing two groups of devices, or two periods. docs/explanation/methods.md gives the reasoning.

Each side is a sample of its own population, so errors include sampling error. A device on both
sides keeps its cohort and permanent noise, which makes the two errors agree and their difference
smaller. The overlap cannot be seen, so the variances are simply added: exact if no device is on
both sides, and conservative otherwise.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
from hushtally.aggregator.model.combination import Combination
from hushtally.aggregator.model.comparison import Comparison
from hushtally.aggregator.model.estimates import Estimates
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
        variance = a._population_error**2 + b._population_error**2
        difference = normal_differences(*np.array([[a.value], [b.value], [variance]]))
        row = _Rows("combination", pa.array([""]), difference)
        return Comparison(_table([row], alpha, suspect=a.suspect or b.suspect))
    if not (isinstance(a, Estimates) and isinstance(b, Estimates)):
        raise InputError("compare takes two Estimates, or two results of their `combine`.")
    if a.fit.quantity != b.fit.quantity:
        raise InputError(f"A {a.fit.quantity} cannot be compared with a {b.fit.quantity}.")
    return compare_sides(at_equal_age(a, b), alpha, suspect=a.suspect or b.suspect)


def compare_sides(pairs: MatchedSides, alpha: float, *, suspect: bool = False) -> Comparison:
    (a, b), *others = pairs.sides
    rows = [_main_rows(a.fit, b.fit), *_further_rows(a.fit, b.fit)]
    if set(rows[0].labels[:2].to_pylist()) <= {NONE} and a.metric != b.metric:
        raise InputError(f"{a.metric} and {b.metric} have no value in common.")
    table = _table(rows, alpha, suspect=suspect or a.suspect or b.suspect)
    held = table["significant"].to_numpy() & (pairs.warning != AT_UNEQUAL_AGE)
    for pair in others:
        other = compare_sides(MatchedSides([pair]), alpha).to_arrow()
        found = set(_directions(other.filter(other["significant"])))
        held &= [each in found for each in _directions(table)]
    table = table.set_column(_COLUMNS.index("significant"), "significant", pa.array(held))
    warnings = (*a.fit.warnings, *b.fit.warnings, *_warn_of_gaps(a.fit, b.fit), pairs.warning)
    return Comparison(table, tuple(dict.fromkeys(filter(None, warnings))))


def _directions(table: pa.Table) -> Iterator[tuple[str, bool]]:
    return zip(table["value"].to_pylist(), pc.greater(table["change"], 0).to_pylist(), strict=True)


def significant_changes(before: Fit, after: Fit, alpha: float) -> list[Change]:
    """Clearest first. These are raised unasked, so they take Benjamini and Yekutieli's rule.

    It is stricter than that of `compare`, and holds however the estimates are correlated.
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
    if isinstance(a, ShareFit) and isinstance(b, ShareFit) and a.edges and a.edges == b.edges:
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
    differences = with_bias(differences, a.bias_bound[rows_a] + b.bias_bound[rows_b])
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
    bias = a.radius * a.bias_bound[rows_a] + b.radius * b.bias_bound[rows_b]
    differences = with_bias(normal_differences(levels[0], levels[1], variance), bias)
    return _Rows(b.quantity, b.labels.take(rows_b), differences)


def _matches(a: Fit, b: Fit) -> tuple[Integers, Integers]:
    """The rows of the labels that mean the same on both sides."""
    if a.labels.equals(b.labels):
        return np.arange(len(a.labels)), np.arange(len(b.labels))
    places = pc.index_in(b.labels, a.labels).fill_null(-1).to_numpy()
    matched = places >= 0
    if len(a.labels) != len(b.labels) or not matched.all():
        # It stands for whatever is not listed, so another list gives it another meaning.
        for texts in (b.labels, *(getattr(b, part, None) for part in PARTS)):
            if texts is not None:
                matched &= pc.not_equal(texts, OTHER).to_numpy(zero_copy_only=False)
    return places[matched].astype(np.int64), np.flatnonzero(matched)


def _warn_of_gaps(a: Fit, b: Fit) -> Iterator[ResultWarning]:
    for side, fit, rows in zip("ab", (a, b), _matches(a, b), strict=True):
        if len(left_out := np.delete(np.arange(len(fit.labels)), rows)):
            largest = fit.labels[left_out[np.argmax(fit.unbiased[left_out])]].as_py()
            yield ResultWarning(
                WarningCode.NOT_COMPARED,
                f"{len(left_out):,} value(s) of {side}, such as {shown(largest)}, have no "
                "counterpart on the other side, and are not compared.",
            )
    if a.edges != b.edges:
        effect = "quantiles are not compared"
        if a.quantity is Quantity.MEAN:
            effect = "values that were clamped on one side alone count as a change"
        yield ResultWarning(WarningCode.DIFFERENT_RANGES, f"The two ranges differ, so {effect}.")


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


def _table(rows: Sequence[_Rows], alpha: float, *, suspect: bool) -> pa.Table:
    table = _joined(rows)
    significant = discoveries(table["p_value"].to_numpy(), _weights(rows), alpha, "bh") & (
        not suspect
    )
    return table.append_column("significant", pa.array(significant)).select(_COLUMNS)
