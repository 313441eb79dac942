"""Sums, contrasts and ratios of a fit's values, with errors that use its covariance."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.model.fit import Fit, MeanFit, ShareFit
from hushtally.shared.domain import NONE, real_of, text_of
from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown, suggest
from hushtally.shared.numeric_domains import MAX_MAGNITUDE
from hushtally.shared.pairs import PARTS, Pair

Values = str | Iterable[Any] | Mapping[Any, float]

_MOST_LISTED = 30
_MOST_SEARCHED = 10_000


@dataclass(frozen=True)
class Combination:
    """An estimated `value`, its `std_error`, and its 95% confidence interval, `low` to `high`."""

    value: float
    std_error: float
    low: float
    high: float
    suspect: bool = False
    """Whether the estimates that it comes from are suspect."""


class Formula(NamedTuple):
    """What `combine` was asked for. The arrays have one weight for each label of a fit."""

    weights: Floats
    divisor: Floats | None
    exclude_none: bool


class _Sum(NamedTuple):
    """`weights @ fit.unbiased + constant`."""

    weights: Floats
    constant: float = 0.0


def formula_of(fit: Fit, values: Values, over: Values | None, exclude_none: bool) -> Formula:
    weights = _weights(fit, values)
    divisor = None if over is None else _weights(fit, over)
    if divisor is not None and not divisor.any():
        raise InputError("`over` has no weight other than zero.")
    formula = Formula(weights, divisor, exclude_none)
    named = (weights != 0) | (divisor is not None and divisor != 0)
    if _is_of_means(fit, formula) and named[-1]:
        raise InputError(f"{NONE} is a share, and cannot be combined with a mean.")
    if exclude_none and named @ _weights(fit, [NONE]):
        raise InputError(f"exclude_none leaves out {NONE}, so it cannot be among the values.")
    return formula


def evaluate(formula: Formula, fit: Fit) -> Combination:
    ratio, offset, bias = _ratio(formula, fit, population=False)
    if math.isinf(ratio.bound) and not ratio.denominator:
        return Combination(math.nan, math.inf, -math.inf, math.inf, fit.suspect)
    value, low, high = (float(each[0] + offset) for each in (ratio.values, *ratio.intervals()))
    # As in the tables, a pooled mean is of the numbers as each version clamps them.
    below, above = (0, 0) if isinstance(fit, MeanFit) else bias.tolist()
    return Combination(value, float(ratio.std_errors[0]), low - below, high + above, fit.suspect)


def for_comparison(formula: Formula, fit: Fit) -> tuple[float, float, Floats]:
    """The value, its standard error with sampling error, and its bias as in `Fit.bias`."""
    ratio, _, bias = _ratio(formula, fit, population=True)
    error = float(ratio.std_errors[0]) if ratio.is_measurable else math.inf
    return evaluate(formula, fit).value, error, bias


def _is_of_means(fit: Fit, formula: Formula) -> bool:
    weights = (each[:-1] for each in (formula.weights, formula.divisor) if each is not None)
    return isinstance(fit, MeanFit) and any(map(np.any, weights))


def _ratio(formula: Formula, fit: Fit, *, population: bool) -> tuple[Ratios, float, Floats]:
    """Every formula is a ratio of two sums, plus an offset. The last item is its bias."""
    weights, divisor, exclude_none = formula
    bound, offset = math.inf, 0.0
    if isinstance(fit, MeanFit) and _is_of_means(fit, formula):
        none = _weights(fit, [NONE])
        if divisor is None:
            above, below = _Sum(fit.radius * weights), _Sum(-none, 1)
            bound, offset = np.abs(above.weights).sum(), fit.middle * weights.sum()
        else:  # The share of devices that have a value cancels.
            above, below = (
                _Sum(fit.radius * each - fit.middle * each.sum() * none, fit.middle * each.sum())
                for each in (weights, divisor)
            )
    elif divisor is not None:
        above, below = _Sum(weights), _Sum(divisor)
    elif exclude_none:
        # One less the share of None is far more precise than the sum of all other shares.
        above, below = _Sum(weights), _Sum(-_weights(fit, [NONE]), 1)
    else:
        above, below = _Sum(weights), _Sum(np.zeros_like(weights), 1)

    rows = np.array([above.weights, below.weights])
    sums = rows @ fit.unbiased + (above.constant, below.constant)
    if math.isinf(bound) and sums[1] < 0:
        rows, sums = -rows, -sums
    (upper, crossed), (_, lower) = fit.covariance(rows, population=population)
    ratio = Ratios(sums[:1], sums[1], max(upper, 0), max(lower, 0), crossed, bound)
    if not fit.has_bias:
        return ratio, offset, np.zeros(2)
    least_divisor = sums[1] - _bias_of_sum(fit, rows[1])[0]
    bias = _bias_of_sum(fit, rows[0] - ratio.values[0] * rows[1])
    return ratio, offset, bias / least_divisor if least_divisor > 0 else np.full(2, math.inf)


def _bias_of_sum(fit: Fit, weights: Floats) -> Floats:
    """How far below and above a weighted sum of the estimates the truth may be."""
    levels = [0.0]
    if isinstance(fit, ShareFit) and fit.complete:
        # Devices only move between the partial rows, so a weight that those share adds no bias.
        levels.append(float(np.median(weights[fit.bias.any(axis=0)])))
    bounds = [
        fit.bias @ np.maximum(weights - level, 0) + fit.bias[::-1] @ np.maximum(level - weights, 0)
        for level in levels
    ]
    least: Floats = np.min(bounds, axis=0)
    return least


def _weights(fit: Fit, values: Values) -> Floats:
    """The weight of each of the fit's labels."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        values = [values]
    values = getattr(values, "to_pylist", lambda: values)()
    given: dict[str, float] = {}
    for value, weight in values.items() if hasattr(values, "items") else ((v, 1) for v in values):
        if not abs(real_of(weight)) <= MAX_MAGNITUDE:
            raise InputError(f"The weight of {shown(value)} must be a number, not {shown(weight)}.")
        given[_label(value)] = real_of(weight)
    if not given:
        raise InputError("Name at least one value to combine.")
    weights = np.zeros(len(fit.labels))
    places = pc.index_in(pa.array(list(given), pa.string()), fit.labels).to_pylist()
    for (label, weight), place in zip(given.items(), places, strict=True):
        weights[_cells_of(fit, label) if place is None else place] += weight
    return weights


def _label(value: object) -> str:
    """The text that the tables show for a value as an app records it."""
    if isinstance(value, tuple) and len(value) == len(PARTS):
        return str(Pair(*map(_label, value)))
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if value is not None and text_of(value) == NONE != value:
        raise InputError(f"{shown(value)} is not a value. Give a list of values, or their weights.")
    return text_of(value)


def _cells_of(fit: Fit, label: str) -> Any:
    """`first=VALUE` stands for a whole row of a cross-table, and `second=VALUE` for a column."""
    part, _, value = label.partition("=")
    if part in PARTS and (texts := getattr(fit, part, None)) is not None:
        cells = np.flatnonzero(pc.equal(texts, value).to_numpy(zero_copy_only=False))
        if len(cells):
            return cells
    hint = suggest(label, fit.labels[:_MOST_SEARCHED].to_pylist())
    if len(fit.labels) > _MOST_LISTED and not hint.endswith("?"):
        hint = "The column `value` lists those that have one."
    raise InputError(f"There is no estimate for {shown(label)}. {hint}")
