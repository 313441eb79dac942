"""Sums, contrasts and ratios of a fit's values, with errors that use its covariance."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.model.fit import Fit, MeanFit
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
    _population_error: float = field(repr=False)
    """With sampling error, for `compare`."""
    suspect: bool = False
    """As of the estimates that it comes from."""


class _Sum(NamedTuple):
    """`weights @ fit.unbiased + constant`."""

    weights: Floats
    constant: float = 0.0


def combine(fit: Fit, values: Values, over: Values | None, exclude_none: bool) -> Combination:
    weights = _weights(fit, values)
    divisor = None if over is None else _weights(fit, over)
    if divisor is not None and not divisor.any():
        raise InputError("`over` has no weight other than zero.")
    if isinstance(fit, MeanFit):
        named = np.abs(weights) + (0 if divisor is None else np.abs(divisor))
        if named[:-1].any():
            if named[-1]:
                raise InputError(f"{NONE} is a share, and cannot be combined with a mean.")
            return _combine_means(fit, weights, divisor)
    if exclude_none:
        none = _weights(fit, [NONE])
        if weights @ none or (divisor is not None and divisor @ none):
            raise InputError(f"exclude_none leaves out {NONE}, so it cannot be among the values.")
        if divisor is None:
            # One less the share of None is far more precise than the sum of all other shares.
            return _ratio(fit, _Sum(weights), _Sum(-none, 1))
    one = _Sum(np.zeros_like(weights), 1)
    return _ratio(fit, _Sum(weights), one if divisor is None else _Sum(divisor))


def _combine_means(fit: MeanFit, weights: Floats, divisor: Floats | None) -> Combination:
    none = _weights(fit, [NONE])
    if divisor is None:
        scale, offset = fit.radius * weights, fit.middle * weights.sum()
        return _ratio(fit, _Sum(scale), _Sum(-none, 1), np.abs(scale).sum(), offset)
    # The share of devices that have a value cancels.
    numerator, denominator = (
        _Sum(fit.radius * each - fit.middle * each.sum() * none, fit.middle * each.sum())
        for each in (weights, divisor)
    )
    return _ratio(fit, numerator, denominator)


def _ratio(
    fit: Fit, numerator: _Sum, denominator: _Sum, bound: float = math.inf, offset: float = 0
) -> Combination:
    weights = np.array([numerator.weights, denominator.weights])
    sums = weights @ fit.unbiased + (numerator.constant, denominator.constant)
    if math.isinf(bound):
        if not sums[1]:
            return Combination(math.nan, math.inf, -math.inf, math.inf, math.inf, fit.suspect)
        sums *= np.sign(sums[1])

    def ratios(*, population: bool) -> Ratios:
        (above, crossed), (_, below) = fit.covariance(weights, population=population)
        return Ratios(sums[:1], sums[1], max(above, 0), max(below, 0), crossed, bound)

    stated, population = ratios(population=False), ratios(population=True)
    value, low, high = (float(each[0] + offset) for each in (stated.values, *stated.intervals()))
    error = float(population.std_errors[0]) if population.is_measurable else math.inf
    return Combination(value, float(stated.std_errors[0]), low, high, error, fit.suspect)


def _weights(fit: Fit, values: Values) -> Floats:
    """One for each label."""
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
    """As the tables write what an app records."""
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
