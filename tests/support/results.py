"""Made-up results for the dashboard, with figures that tests can name."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hushtally.aggregator.inference.ratios import Ratios
from hushtally.aggregator.inference.shrinkage import shrink
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import MeanFit, Quantity, ShareFit
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.model.tables import MAIN, EstimateTable
from hushtally.aggregator.model.tally import SampleSize
from hushtally.aggregator.output.dashboard.page import write_dashboard
from hushtally.aggregator.result_warnings import ResultWarning, WarningCode
from support.metrics import define_metric

HOMEPAGE = define_metric("homepage", kind="string", epsilon=2.0)
_ANY_FIT = ShareFit.of(
    ["a"], shrink(np.ones(1), 1.0, 0, complete=True, alpha=0.05), SampleSize(1, 1)
)


def share_table(shares, margin=0.01, **columns):
    """`shares` is by value. Those under `margin` are not detected."""
    share = np.array(list(shares.values()), float)
    return pa.table(
        {
            "value": pa.array(list(shares), pa.string()),
            "share": share,
            "low": np.maximum(share - margin, 0),
            "high": share + margin,
            "detected": share > margin,
            **columns,
        }
    ).sort_by("bucket" if "bucket" in columns else [("share", "descending")])


def amount_table(column, **rows):
    """Of means or quantiles. Each row is its estimate and the ends of its interval."""
    columns = zip((column, "low", "high"), np.array(list(rows.values()), float).T, strict=True)
    return pa.table({"value": list(rows), **dict(columns)})


def made_up(table, quantity=Quantity.SHARE, *, reports=50_000, warnings=(), extras=None, **facts):
    """Estimates with these tables. `extras` gives each further one with its quantity."""
    of_fit = ("detection_floor", "unexplained", "unexplained_error")
    fit = replace(_ANY_FIT, reports=reports, **{name: facts.pop(name, 0.0) for name in of_fit})
    if not quantity.is_share:
        fit = MeanFit.of(
            ["m"], Ratios(np.zeros(1), 1.0, 0.0, 0.0), (-1e4, 1e4), SampleSize(reports, 1)
        )
    fit = replace(
        fit,
        warnings=tuple(
            ResultWarning(WarningCode(code), text) for code, text in dict(warnings).items()
        ),
        sample_rate=facts.pop("sample_rate", 1.0),
        dishonest_shift=facts.pop("dishonest_shift", 0.0),
    )
    estimates = Estimates(fit=fit, **facts)
    tables = {MAIN: (quantity, table), **(extras or {})}
    vars(estimates)["tables"] = {name: EstimateTable(*each) for name, each in tables.items()}
    return estimates


def result(table, period="2026-03-02", *, metric=HOMEPAGE, facts=None, **fields):
    """`facts` go to the Estimates, and `fields` to the Result."""
    known = {
        "metric": metric.name,
        "fingerprint": metric.fingerprint,
        "periods": (period,),
        "epsilon": metric.epsilon,
        "lifetime_epsilon": metric.lifetime_epsilon,
    }
    estimates = made_up(table, **(known | (facts or {})))
    return Result(estimates, metric, **({"span": "day", "period": period} | fields))


def written(folder, results, problems=(), current=()):
    write_dashboard(results, locate(folder / "index.html"), problems, current)
    return folder / "index.html"
