"""Estimates on a terminal or in a file."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import printable, suffix_of, terminal_text, write_table
from hushtally.aggregator.model.estimates import Estimates

_SHARE_COLUMNS = ("share", "unbiased_share", "std_error", "low", "high")


class LabelledEstimates(NamedTuple):
    estimates: Estimates
    labels: dict[str, str]
    """What sets it apart from the others of one command: segments, or the version."""


def summary_lines(result: LabelledEstimates) -> Iterator[str]:
    estimates = result.estimates
    labels = [f"{name}={value}" for name, value in result.labels.items()]
    title = printable(" ".join([estimates.metric, *labels]).strip())
    periods = estimates.periods
    if len(periods) > 1:
        size = f"device-periods over {len(periods)} periods, {periods[0]} to {periods[-1]}"
    else:
        size = "reports" + "".join(f" in the period of {period}" for period in periods)
    yield f"{title}{': ' if title else ''}{estimates.reports:,} {size}"
    yield _guarantee_line(estimates)
    if estimates.detection_floor is not None:
        yield f"Smallest detectable share: {estimates.detection_floor:.3%}"
    if estimates.unexplained is not None and estimates.unexplained_error:
        yield (
            f"Share that no candidate explains: {estimates.unexplained:z.2%} "
            f"(standard error {estimates.unexplained_error:.2%})"
        )


def _guarantee_line(estimates: Estimates) -> str:
    delta = f" and delta {estimates.delta:g}" if estimates.delta else ""
    lifetime = f"lifetime epsilon {estimates.lifetime_epsilon:g} for one value"
    if math.isinf(estimates.lifetime_epsilon):
        lifetime = "no permanent noise, so each report adds to it"
    return f"Epsilon {estimates.epsilon:g}{delta} for one report; {lifetime}"


def terminal_report(result: LabelledEstimates, most_rows: int | None = None) -> str:
    estimates = result.estimates
    tables = [estimates.to_arrow(), *estimates.extras.values()]
    parts = ["\n".join(summary_lines(result))]
    for table in tables:
        percent = _SHARE_COLUMNS if "share" in table.column_names else ()
        parts.append(terminal_text(table.slice(0, most_rows), percent))
        if most_rows is not None and len(table) > most_rows:
            parts[-1] += f"\n... and {len(table) - most_rows:,} more. --out FILE saves them all."
    return "\n\n".join(parts)


def write_results(results: Sequence[LabelledEstimates], out: Location) -> None:
    """One table for all results. In CSV and Parquet, each extra table is a file beside it."""
    results = _without_clashes(results)
    names = dict.fromkeys(name for result in results for name in result.estimates.extras)
    extras = {name: _stacked(results, lambda e, n=name: e.extras.get(n)) for name in names}
    summaries = [result.labels | result.estimates.summary() for result in results]
    about: dict[str, Any] = {"groups": summaries} if results[0].labels else summaries[0]
    suffix = suffix_of(out)
    for name, table in extras.items():
        if suffix == ".json":
            about[name] = table.to_pylist()
        else:
            write_table(table, out.parent / f"{out.name[: -len(suffix)]}.{name}{suffix}", about)
    write_table(_stacked(results, Estimates.to_arrow), out, about)


def _without_clashes(results: Sequence[LabelledEstimates]) -> list[LabelledEstimates]:
    """A segment named like a column or a summary's key, such as `count`, gets a prefix."""
    taken = {name for each, _ in results for name in each.summary()} - {"fingerprint"}
    for estimates, _ in results:
        for table in (estimates.to_arrow(), *estimates.extras.values()):
            taken.update(table.column_names)
    return [
        LabelledEstimates(
            estimates, {f"segment_{k}" if k in taken else k: v for k, v in labels.items()}
        )
        for estimates, labels in results
    ]


def _stacked(
    results: Sequence[LabelledEstimates], pick: Callable[..., pa.Table | None]
) -> pa.Table:
    tables = [(pick(result.estimates), result.labels) for result in results]
    return pa.concat_tables(
        [_with_labels(table, labels) for table, labels in tables if table is not None],
        promote_options="default",
    )


def _with_labels(table: pa.Table, labels: dict[str, str]) -> pa.Table:
    """The table with a constant column in front for each label."""
    for index, (name, value) in enumerate(labels.items()):
        table = table.add_column(index, name, pa.repeat(value, len(table)))
    return table
