"""A sweep as a table for people to read."""

import math
from typing import Any

import pyarrow as pa

from hushtally.simulations.definition import toml_value
from hushtally.simulations.trials.sweep import ERRORS, RATES, Sweep

_LEGEND = """\
Each figure is an average over the trials, ± its standard deviation between them.
error: the root mean square error of the best estimates. unbiased: that of the unbiased ones.
predicted: what `plan` gives for the unbiased error. coverage: confidence intervals that held."""
_CAPPED_LEGEND = "\ncapped: the reports that were sent as None because of max_values."


def heading(sweep: Sweep) -> str:
    """What all points have in common."""
    case = sweep.points[0].case
    first = sweep.table.slice(0, 1).to_pylist()[0]
    usual = {"periods": 1, "change": 0}
    fixed = [
        setting_text(name, first[name])
        for name in dict.fromkeys(["mechanism", "epsilon", *sweep.points[0].setting])
        if name not in varying(sweep) and first[name] != usual.get(name)
    ]
    fixed += [
        setting_text(name, value)
        for name, value in sweep.points[0].definition.keys.items()
        if name not in first and isinstance(value, int | float)
    ]
    facts = [*fixed, f"{case.distribution.listed:,} values", f"{first['trials']:,} trial(s)"]
    return f"{case.metric.kind}: {', '.join(facts)}, seed {sweep.seed}"


def varying(sweep: Sweep) -> list[str]:
    """The swept axes, and what changes along with them."""
    follow = [name for name in ("mechanism", "epsilon") if len(sweep.table[name].unique()) > 1]
    return list(dict.fromkeys([*sweep.swept, *follow]))


def legend(sweep: Sweep) -> str:
    return _LEGEND + (_CAPPED_LEGEND if _has(sweep, "capped") else "")


def readable_table(sweep: Sweep) -> pa.Table:
    rows = sweep.table.to_pylist()
    error_format = _error_format(sweep)
    columns = {name: [value_text(row[name]) for row in rows] for name in varying(sweep)}
    columns["bytes"] = [value_text(row["report_bytes"]) for row in rows]
    for name in (*ERRORS, "predicted_error", *RATES):
        if _has(sweep, name):
            spec = ".1%" if name in RATES else error_format
            columns[name.removesuffix("_error")] = [_with_spread(row, name, spec) for row in rows]
    return pa.table(columns)


def setting_text(name: str, value: object) -> str:
    return f"{name} {value_text(value)}"


def value_text(value: object) -> str:
    if isinstance(value, bool):
        return toml_value(value)
    if isinstance(value, int | float):
        return f"{value:,.12g}"
    return str(value)


def _error_format(sweep: Sweep) -> str:
    """Enough places for three digits of the least error."""
    least = min(filter(None, sweep.table["error"].to_pylist()), default=1.0)
    scale, style = (100, "%") if sweep.measure == "share" else (1, "f")
    return f",.{max(0, 2 - math.floor(math.log10(least * scale)))}{style}"


def _has(sweep: Sweep, column: str) -> bool:
    return bool(sweep.table[column].null_count < len(sweep.table))


def _with_spread(row: dict[str, Any], name: str, spec: str) -> str:
    if row[name] is None:
        return "-"
    spread = row.get(f"{name}_sd")
    return format(row[name], spec) + ("" if spread is None else f" ±{spread:{spec}}".rstrip("%"))
