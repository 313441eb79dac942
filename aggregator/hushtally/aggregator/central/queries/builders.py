"""Checks a query's own options, and builds the statistic that they describe."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from itertools import pairwise

from hushtally.aggregator.central.parameters import MAX_BOUND, interval, number, one_of, whole
from hushtally.aggregator.central.privacy import Privacy
from hushtally.aggregator.central.queries.groups import MAX_ANSWERS, Limits
from hushtally.aggregator.central.queries.ranks import Max, Quantile
from hushtally.aggregator.central.queries.statistic import Measure, Statistic
from hushtally.aggregator.central.queries.totals import (
    CategoryHistogram,
    Count,
    Mean,
    NumberHistogram,
    Sum,
)
from hushtally.aggregator.central.tables.cells import public_keys
from hushtally.shared.arithmetic import exact
from hushtally.shared.errors import InputError

DEFAULT_BINS = 10
_MEDIAN = 0.5
_QUANTILE_PLACES = 4
_MEASURE_OPTIONS = ("column", "bounds", "fill")


@dataclass(frozen=True)
class StatisticOptions:
    statistic: str
    column: str | None
    bounds: Iterable[float] | None
    fill: float | None
    quantile: float | None
    bins: int | None
    edges: Iterable[float] | None
    values: Iterable[object] | None

    def build(self, allowance: Privacy, limits: Limits) -> Statistic:
        builder = STATISTICS[one_of("the statistic", self.statistic, STATISTICS)]
        return builder(self, allowance, limits)

    def allow_only(self, *names: str, described_as: str = "") -> None:
        for option in fields(self)[1:]:
            if option.name not in names and getattr(self, option.name) is not None:
                raise InputError(f"{described_as or self.statistic} takes no {option.name}")

    def needed_column(self) -> str:
        if self.column is None:
            raise InputError(f"{self.statistic} needs a column")
        return self.column

    def measure(self, *other_options: str) -> Measure:
        self.allow_only(*_MEASURE_OPTIONS, *other_options)
        column = self.needed_column()
        if self.bounds is None:
            raise InputError(
                f"{self.statistic} needs bounds for {column}, chosen without looking at the data"
            )
        bounds = interval("the bounds", self.bounds)
        return Measure(column, bounds, self.fill_within(*bounds))

    def fill_within(self, low: float, high: float) -> float | None:
        return None if self.fill is None else number("fill", self.fill, low, high)


def _count(options: StatisticOptions, allowance: Privacy, limits: Limits) -> Statistic:
    options.allow_only()
    return Count(allowance, limits)


def _quantile(options: StatisticOptions, allowance: Privacy, limits: Limits) -> Statistic:
    finest = 10**-_QUANTILE_PLACES
    wanted = _MEDIAN if options.quantile is None else options.quantile
    quantile = exact(round(number("the quantile", wanted, finest, 1 - finest), _QUANTILE_PLACES))
    return Quantile(allowance, limits, options.measure("quantile"), quantile)


def _histogram(options: StatisticOptions, allowance: Privacy, limits: Limits) -> Statistic:
    column = options.needed_column()
    if options.values is not None:
        options.allow_only("column", "values", described_as="a histogram of values")
        values = public_keys("the values", options.values)
        return CategoryHistogram(allowance, limits, column, values)
    edges = _edges(options)
    fill = options.fill_within(edges[0], edges[-1])
    return NumberHistogram(allowance, limits, column, edges, fill)


def _edges(options: StatisticOptions) -> list[float]:
    if options.edges is not None:
        options.allow_only("column", "edges", "fill", described_as="a histogram with edges")
        edges = [number("an edge", edge, -MAX_BOUND, MAX_BOUND) for edge in options.edges]
        if len(edges) < 2 or any(low >= high for low, high in pairwise(edges)):
            raise InputError("the edges must be two or more numbers, each above the last")
        return edges
    if options.bounds is None:
        raise InputError("histogram needs bounds, edges or values")
    low, high = map(exact, options.measure("bins").bounds)
    bins = whole("bins", DEFAULT_BINS if options.bins is None else options.bins, 1, MAX_ANSWERS)
    return [float(low + (high - low) * index / bins) for index in range(bins + 1)]


STATISTICS: dict[str, Callable[[StatisticOptions, Privacy, Limits], Statistic]] = {
    "count": _count,
    "sum": lambda options, allowance, limits: Sum(allowance, limits, options.measure()),
    "mean": lambda options, allowance, limits: Mean(allowance, limits, options.measure()),
    "histogram": _histogram,
    "quantile": _quantile,
    "max": lambda options, allowance, limits: Max(allowance, limits, options.measure()),
}
