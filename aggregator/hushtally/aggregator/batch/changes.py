"""Which values changed from one period to the next. docs/operations.md gives the reasoning."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtr

from hushtally.aggregator.arrays import Floats
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Change


def significant_changes(before: Estimates, after: Estimates, alpha: float) -> list[Change]:
    """Clearest first, with the false discovery rate held at `alpha`.

    Devices in both periods keep their cohort and permanent noise, which makes the two errors
    agree and their difference smaller. The overlap cannot be seen, so the variances are simply
    added: exact if no device is in both periods, and on the safe side otherwise.
    """
    old_table, new_table = before.to_arrow(), after.to_arrow()
    places = pc.index_in(new_table["value"], old_table["value"].combine_chunks())
    old_table = old_table.take(places.drop_null())
    new_table = new_table.filter(places.is_valid())
    old, old_variance = _level_and_variance(old_table, before)
    new, new_variance = _level_and_variance(new_table, after)
    change, error = new - old, np.sqrt(old_variance + new_variance)
    tested = np.flatnonzero(np.isfinite(change) & np.isfinite(error) & (error > 0))
    chances = 2 * ndtr(-np.abs(change[tested]) / error[tested])
    found = tested[_discoveries(chances, alpha)]
    values = new_table["value"].take(found).to_pylist()
    return list(map(Change, values, change[found].tolist(), error[found].tolist()))


def _level_and_variance(table: pa.Table, estimates: Estimates) -> tuple[Floats, Floats]:
    def column(name: str) -> Floats:
        return np.asarray(table[name].to_numpy(), np.float64)

    variance = column("std_error") ** 2
    if "unbiased_share" not in table.column_names:
        return column("mean"), variance
    # Which devices happen to report is chance too. Over several periods they may be the same ones.
    devices = estimates.reports / max(len(estimates.periods), 1)
    variance += column("share") * (1 - column("share")) / devices
    if "ambiguous" in table.column_names:
        variance[column("ambiguous") > 0] = np.inf
    return column("unbiased_share"), variance


def _discoveries(chances: Floats, alpha: float) -> list[int]:
    """By Benjamini and Yekutieli's rule, which holds however the estimates are correlated."""
    ranks = np.arange(1, len(chances) + 1)
    order = np.argsort(chances, kind="stable")
    passing = np.flatnonzero(chances[order] * len(ranks) * np.sum(1 / ranks) <= alpha * ranks)
    return list(order[: passing[-1] + 1]) if len(passing) else []
