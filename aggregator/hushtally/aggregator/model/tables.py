"""A fit as tables with one row a value. docs/reference/columns.md explains each column."""

from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from hushtally.aggregator.arrays import Flags
from hushtally.aggregator.inference.quantiles import QUANTILES
from hushtally.aggregator.inference.shares import CRITICAL_Z, widened_by_sampling
from hushtally.aggregator.model.fit import Fit, MeanFit, Quantity, ShareFit
from hushtally.shared.domain import NONE
from hushtally.shared.pairs import PARTS

MAIN = ""
"""The name of the table that every fit has."""

# In standard errors. No interval shrinks to a point at 0 or 1, however far out its estimate is.
_LEAST_WIDTH = 0.25
_MARGIN_COLUMNS = ["value", "share", "std_error", "low", "high"]


class EstimateTable(NamedTuple):
    quantity: Quantity
    rows: pa.Table


def tables_of(fit: Fit) -> dict[str, EstimateTable]:
    return _mean_tables(fit) if isinstance(fit, MeanFit) else _share_tables(cast(ShareFit, fit))


def _share_tables(fit: ShareFit) -> dict[str, EstimateTable]:
    tables = {MAIN: EstimateTable(fit.quantity, _share_rows(fit))}
    if fit.quantity is Quantity.BUCKET:
        quantiles = fit.quantiles(fit.error)
        rows = [
            {"value": name, "estimate": quantiles.estimate(rank)}
            | dict(zip(("low", "high"), quantiles.interval(rank), strict=True))
            | ({"partial": True} if fit.has_bias else {})
            for name, rank in QUANTILES.items()
        ]
        tables["quantiles"] = EstimateTable(Quantity.QUANTILE, pa.Table.from_pylist(rows))
    if fit.margins:
        margins = [
            _share_rows(margin)
            .select([*_MARGIN_COLUMNS, *_partial(margin)])
            .add_column(0, "part", pa.repeat(part, len(margin.labels)))
            for part, margin in zip(PARTS, fit.margins, strict=True)
        ]
        joined = pa.concat_tables(margins, promote_options="default")
        tables["margins"] = EstimateTable(Quantity.SHARE, joined)
    return tables


def _partial(fit: Fit, rows: slice = slice(None)) -> dict[str, Flags]:
    """A column that marks the rows which only some of the pooled versions define."""
    return {"partial": fit.bias.max(axis=0)[rows] > 0} if fit.has_bias else {}


def _share_rows(fit: ShareFit) -> pa.Table:
    """Buckets in their own order, and other values largest first."""
    variances, low, high = fit.error.variances, fit.low, fit.high
    if fit.sample_rate < 1:
        low, high = widened_by_sampling(
            fit.share, low, high, fit.effective_size / fit.sampling_weight
        )
    least = np.minimum(_LEAST_WIDTH * np.sqrt(variances), 1)
    low, high = np.minimum(low, 1 - least), np.maximum(high, least)
    columns = {
        "value": fit.labels,
        "first": fit.first,
        "second": fit.second,
        "share": fit.share,
        "count": np.rint(fit.share * fit.reports / fit.sample_rate).astype(np.int64),
        "unbiased_share": fit.unbiased,
        "std_error": np.sqrt(variances),
        "low": low,
        "high": high,
        "detected": fit.detected,
        "ambiguous": fit.ambiguous,
        "cut_off": fit.cut_off,
        **_partial(fit),
    }
    table = pa.table({name: column for name, column in columns.items() if column is not None})
    if fit.quantity is Quantity.BUCKET:
        return table.append_column("bucket", pa.array(np.arange(len(table))))
    return table.take(np.lexsort((-fit.unbiased, -fit.share)))


def _mean_tables(fit: MeanFit) -> dict[str, EstimateTable]:
    means, middle, radius = fit.means(fit.error), fit.middle, fit.radius
    mean, low, high = (
        np.clip(middle + radius * scaled, fit.edges[0], fit.edges[1])
        for scaled in (means.values, *means.intervals())
    )
    active = fit.reports / fit.sample_rate
    per_device = middle * means.denominator + radius * means.numerators
    per_device_error = radius * np.sqrt(means.variance_at(-middle / radius))
    columns = {
        "value": fit.labels[:-1],
        "mean": mean,
        "std_error": radius * means.std_errors,
        "low": low,
        "high": high,
        "total": active * per_device,
        "total_std_error": np.hypot(
            active * per_device_error, fit.active_devices.std_error * per_device
        ),
        **_partial(fit, slice(-1)),
    }
    unbiased, error = fit.unbiased[-1], np.sqrt(means.denominator_variance)
    # Noise can take an estimate past 0 or 1. That does not show that the share is at that end.
    margin = CRITICAL_Z * error
    ends = min(unbiased - margin, 1 - error), max(unbiased + margin, error)
    share, low, high = np.clip([unbiased, *ends], 0, 1)
    row = {"share": share, "unbiased_share": unbiased, "std_error": error, "low": low, "high": high}
    return {
        MAIN: EstimateTable(Quantity.MEAN, pa.table(columns)),
        "none": EstimateTable(Quantity.SHARE, pa.Table.from_pylist([{"value": NONE, **row}])),
    }
