"""Estimates on a terminal or in a file."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.io.output import printable, suffix_of, terminal_text, write_table
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.result import Result, with_labels
from hushtally.aggregator.model.tables import MAIN
from hushtally.shared.central_guarantee import CENTRAL_TRUST, LOCAL_TRUST

_SHARE_COLUMNS = ("share", "unbiased_share", "std_error", "low", "high")


def summary_lines(estimates: Estimates, labels: Mapping[str, str] = {}) -> Iterator[str]:
    title = printable(" ".join([estimates.metric, *map("=".join, labels.items())]).strip())
    periods = estimates.periods
    if len(periods) > 1:
        noun = "device-periods" if estimates.sample_rate == 1 else "reports"
        size = f"{noun} over {len(periods)} periods, {periods[0]} to {periods[-1]}"
    else:
        size = "reports" + "".join(f" in the period of {period}" for period in periods)
    yield f"{title}{': ' if title else ''}{estimates.reports:,} {size}"
    if estimates.suspect:
        yield "SUSPECT: honest devices cannot have sent all of these reports. See the warnings"
    if estimates.sample_rate < 1:
        yield (
            f"Active {'device-periods' if len(periods) > 1 else 'devices'}: {estimates.devices:,} "
            f"(95% confidence interval {estimates.devices_low:,} to {estimates.devices_high:,}), "
            f"sampled at {estimates.sample_rate * 100:.3g}%. Errors include sampling error"
        )
    yield _guarantee_line(estimates)
    if estimates.crowd:
        yield from _shuffled_lines(estimates)
    shift = estimates.dishonest_shift
    if estimates.fit.quantity.is_share:
        moved = f"a share by {shift * 100:.1f} points"
    else:
        moved = f"a mean by {shift:,.0f}" if shift >= 100 else f"a mean by {shift:.3g}"
    yield f"1% of dishonest reports could move {moved}"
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


def _shuffled_lines(estimates: Estimates) -> Iterator[str]:
    yield (
        f"Shuffled among {estimates.crowd:,} reports: central epsilon "
        f"{estimates.central_epsilon:g} and delta {estimates.central_delta:g} for one period"
    )
    yield (
        f"A year of all metrics: local epsilon {estimates.yearly_epsilon:,.10g}; central epsilon "
        f"{estimates.yearly_central_epsilon:,.10g} and delta {estimates.yearly_central_delta:g}"
    )
    yield LOCAL_TRUST
    yield CENTRAL_TRUST


def terminal_summary(results: Sequence[Result]) -> str:
    return "\n".join(line for each in _labelled(results) for line in summary_lines(*each))


def terminal_report(results: Sequence[Result], most_rows: int | None = None) -> str:
    parts = []
    for estimates, labels in _labelled(results):
        parts.append("\n".join(summary_lines(estimates, labels)))
        for quantity, table in estimates.tables.values():
            percent = _SHARE_COLUMNS if quantity.is_share else ()
            parts.append(terminal_table(table, percent, most_rows))
    return "\n\n".join(parts)


def terminal_table(table: pa.Table, percent: Collection[str], most_rows: int | None) -> str:
    text = terminal_text(table.slice(0, most_rows), percent)
    if most_rows is not None and len(table) > most_rows:
        text += f"\n... and {len(table) - most_rows:,} more. --out FILE saves them all."
    return text


def write_results(results: Sequence[Result], out: Location) -> None:
    """One table for all results. In CSV and Parquet, each extra table is a file beside it."""
    parts: dict[str, list[pa.Table]] = {}
    summaries = []
    for estimates, labels in _labelled(results):
        # A segment named like a column or a summary's key, such as `count`, gets a prefix.
        taken = {name for table in estimates.tables.values() for name in table.rows.schema.names}
        taken |= estimates.summary().keys() - {"fingerprint"}
        labels = {f"segment_{k}" if k in taken else k: v for k, v in labels.items()}
        summaries.append(labels | estimates.summary())
        for name, table in estimates.tables.items():
            parts.setdefault(name, []).append(with_labels(table.rows, labels))
    about: dict[str, Any] = {"groups": summaries} if labels else summaries[0]
    tables = {name: pa.concat_tables(p, promote_options="default") for name, p in parts.items()}
    main, suffix = tables.pop(MAIN), suffix_of(out)
    for name, rows in tables.items():
        if suffix == ".json":
            about[name] = rows.to_pylist()
        else:
            write_table(rows, out.parent / f"{out.name[: -len(suffix)]}.{name}{suffix}", about)
    write_table(main, out, about)


def _labelled(results: Sequence[Result]) -> Iterator[tuple[Estimates, dict[str, str]]]:
    """Each result's estimates, with what sets it apart: its segments, or its version."""
    several_versions = len({result.estimates.fingerprint for result in results}) > 1
    for result in results:
        version = {"fingerprint": result.estimates.fingerprint} if several_versions else {}
        yield result.estimates, {**version, **result.segments}
