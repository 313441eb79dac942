"""Made-up findings for the dashboard, with figures that tests can name."""

import numpy as np
import pyarrow as pa

from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Result
from hushtally.aggregator.output.dashboard.page import write_dashboard
from support.metrics import define_metric

HOMEPAGE = define_metric("homepage", kind="string", epsilon=2.0)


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
    )


def finding(table, period="2026-03-02", *, metric=HOMEPAGE, facts=None, **fields):
    """`facts` go to the Estimates, and `fields` to the Finding."""
    known = {
        "reports": 50_000,
        "metric": metric.name,
        "fingerprint": metric.fingerprint,
        "periods": (period,),
        "epsilon": metric.epsilon,
        "lifetime_epsilon": metric.lifetime_epsilon,
    }
    estimates = Estimates(_table=table, **(known | (facts or {})))
    return Result(estimates, metric, **({"span": "day", "period": period} | fields))


def written(folder, findings, problems=(), current=()):
    write_dashboard(findings, locate(folder / "index.html"), problems, current)
    return folder / "index.html"
