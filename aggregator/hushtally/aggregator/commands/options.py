"""Options that several commands share."""

import sys
from collections.abc import Sequence
from functools import partial

import click

from hushtally.aggregator.mechanisms import DEFAULT_ALPHA
from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.aggregator.tallying.groups import DEFAULT_MIN_GROUP, Grouping, checked_segments

_TERMINAL_ROWS = 40

_metrics = partial(
    click.option,
    "--metrics",
    "metrics_files",
    metavar="FILE",
    multiple=True,
    help="metrics.toml. Repeat it for earlier versions that are still in the field.",
)
metrics, required_metrics = _metrics(), _metrics(required=True)
metric = click.option("--metric", "metric_name", metavar="NAME", help="The metric to read.")
candidates = click.option(
    "--candidates", metavar="FILE", help="One value a line, or a CSV. It may be compressed."
)
column = click.option(
    "--column", metavar="NAME_OR_NUMBER", help="The column of the candidates file, counted from 1."
)
since = click.option(
    "--since", metavar="DATE", help="Leave out periods that start before this day."
)
until = click.option("--until", metavar="DATE", help="Leave out periods that start after this day.")
by = click.option(
    "--by", metavar="SEGMENT", multiple=True, help="Group by this segment. Repeatable."
)
jobs = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Threads.  [default: one a core]"
)
cluster = click.option(
    "--cluster", metavar="ADDRESS", help="Tally on this Dask scheduler, as tcp://HOST:PORT."
)
min_group = click.option(
    "--min-group",
    type=click.IntRange(min=1),
    default=DEFAULT_MIN_GROUP,
    show_default=True,
    help="With --by, leave out groups with fewer reports. It is for accuracy, not privacy.",
)
skip_damaged = click.option(
    "--skip-damaged", is_flag=True, help="Name and count damaged files, and go on without them."
)
alpha = click.option(
    "--alpha",
    type=float,
    default=DEFAULT_ALPHA,
    show_default=True,
    help="The false discovery rate of `detected`, and of significant changes.",
)


def terminal_rows() -> int | None:
    """A pipe gets every row."""
    return _TERMINAL_ROWS if sys.stdout.isatty() else None


def grouping_from(
    metrics_files: Sequence[str], metric_name: str | None, segments: Sequence[str]
) -> Grouping:
    if not metrics_files or metric_name is None:
        raise click.UsageError("Name the metric with --metrics FILE and --metric NAME.")
    versions = MetricCatalog.load(metrics_files).versions(metric_name)
    return Grouping(versions, checked_segments(segments, [versions], f"{metric_name} has no"))
