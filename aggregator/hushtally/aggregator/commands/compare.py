"""`hushtally compare`."""

import logging
from typing import Any

import click
import pyarrow.compute as pc

from hushtally.aggregator.analysis.comparison import compare_sides
from hushtally.aggregator.analysis.decode import check_alpha
from hushtally.aggregator.analysis.results import Decoder
from hushtally.aggregator.analysis.sides import decode_sides
from hushtally.aggregator.commands import options
from hushtally.aggregator.io.output import (
    output_location,
    printable,
    refuse_to_replace,
    write_table,
)
from hushtally.aggregator.model.catalog import current_version
from hushtally.aggregator.model.estimates import Estimates
from hushtally.aggregator.model.fit import Quantity
from hushtally.aggregator.output.presentation import terminal_table
from hushtally.aggregator.tallying.arrival import PERIOD
from hushtally.aggregator.tallying.periods import DayRange

_TERMINAL_COLUMNS = ["value", "a", "b", "change", "std_error", "low", "high", "significant"]

log = logging.getLogger(__name__)


@click.command()
@click.argument("store", nargs=-1, required=True)
@options.metrics
@options.metric
@click.option("--by", metavar="SEGMENT", required=True, help="A segment, or `period`.")
@click.option(
    "--groups",
    nargs=2,
    metavar="A B",
    required=True,
    help="Two of the segment's values. For periods: DATE, or DATE..DATE.",
)
@options.since
@options.until
@click.option("--out", metavar="FILE", help="Save as .csv, .json or .parquet.")
@options.candidates
@options.column
@options.alpha
@options.jobs
@options.cluster
def command(
    store: tuple[str, ...],
    metrics_files: tuple[str, ...],
    metric_name: str | None,
    by: str,
    groups: tuple[str, str],
    since: str | None,
    until: str | None,
    out: str | None,
    candidates: str | None,
    column: str | None,
    alpha: float,
    **tallying: Any,
) -> None:
    """Say how two segments, builds or periods differ.

    Each row's `change` is B minus A, with an interval that includes sampling error. --alpha is the
    false discovery rate of the rows marked `significant`. STORE is report files, tally files or
    folders of either.

    \b
    Examples:
      hushtally compare reports/ --metrics metrics.toml --metric theme --by os --groups mac linux
      hushtally compare reports/ --metrics metrics.toml --metric theme --by period \\
          --groups 2026-03-02..2026-03-08 2026-03-09..2026-03-15
    """
    check_alpha(alpha)
    target = output_location(out) if out else None
    segments = [] if by == PERIOD else [by]
    versions = options.grouping_from(metrics_files, metric_name, segments).versions
    refuse_to_replace(target, [*store, candidates, *(m.candidates for m in versions.values())])
    decoder = Decoder(versions, candidates, column, alpha, progress=True)
    decoder.candidates_of(current_version(versions))  # A bad list fails before the tallying.
    pairs = decode_sides(
        store, decoder, by, groups, DayRange.of(since, until), progress=True, **tallying
    )
    (a, b), comparison = pairs.sides[0], compare_sides(pairs, alpha)
    for warning in comparison.warnings:
        log.warning("%s", printable(warning))
    table = comparison.to_arrow()
    lines = [
        printable(f"{side}: {metric_name} {by}={group}, {_size(estimates)}")
        for side, group, estimates in zip("ab", groups, (a, b), strict=True)
    ]
    significant = pc.sum(table["significant"]).as_py()
    lines.append(
        f"{significant:,} of {len(table):,} row(s) differ significantly, "
        f"at a false discovery rate of {alpha:g}."
    )
    click.echo("\n".join(lines), err=bool(target))
    if target:
        about = {"metric": metric_name, "by": by, "groups": groups, "alpha": alpha}
        notes = {"warnings": comparison.warnings, "warning_codes": comparison.warning_codes}
        write_table(table, target, about | notes | {"a": a.summary(), "b": b.summary()})
        return
    most_rows = options.terminal_rows()
    for quantity in map(Quantity, table["quantity"].unique().to_pylist()):
        rows = table.filter(pc.equal(table["quantity"], str(quantity))).select(_TERMINAL_COLUMNS)
        if most_rows and len(rows) > most_rows:
            rows = rows.sort_by([("significant", "descending")])
        percent = _TERMINAL_COLUMNS if quantity.is_share else ()
        click.echo(f"\n{terminal_table(rows, percent, most_rows)}")


def _size(estimates: Estimates) -> str:
    first, last = estimates.periods[0], estimates.periods[-1]
    return f"{estimates.reports:,} reports of {first}" + (f" to {last}" if last != first else "")
