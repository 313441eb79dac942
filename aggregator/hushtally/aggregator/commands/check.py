"""`hushtally check`."""

import click
import pyarrow as pa

from hushtally.aggregator.checks.costs import cost_columns, costs_document
from hushtally.aggregator.checks.edits import edits_between
from hushtally.aggregator.checks.lints import TRAP, lint
from hushtally.aggregator.checks.render import cost_section, edits_section, lint_sections
from hushtally.aggregator.checks.update_lints import lint_update
from hushtally.aggregator.io.output import json_text, terminal_text
from hushtally.shared.metrics_file import load_metrics


@click.command()
@click.option(
    "--metrics",
    "files",
    metavar="FILE",
    multiple=True,
    required=True,
    help="metrics.toml. Repeat it for earlier versions, to see what an update costs.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def command(files: tuple[str, ...], as_json: bool) -> None:
    """Say what metrics.toml costs a device, and exit with 1 if it has a trap.

    A trap is a setting that will lose or distort data: a metric that the [budget] will stop from
    reporting, also after an update from an earlier file, or an event with permanent noise.

    \b
    Example:
      hushtally check --metrics metrics.toml --metrics released/metrics.toml
    """
    current = load_metrics(files[0])
    earlier = {source: load_metrics(source) for source in files[1:]}
    live = [metric for metric in current.values() if not metric.retired]
    edits = {source: edits_between(metrics, current) for source, metrics in earlier.items()}
    lints = lint(live)
    for source, metrics in earlier.items():
        found = lint_update(list(metrics.values()), list(current.values()))
        lints += [each._replace(message=f"After {source}: {each.message}") for each in found]
    has_trap = any(each.severity == TRAP for each in lints)
    if as_json:
        document = {
            "ok": not has_trap,
            **costs_document(live),
            "edits": [{"since": s, **edit._asdict()} for s in edits for edit in edits[s]],
            "lints": [each._asdict() for each in lints],
        }
        click.echo(json_text(document), nl=False)
    else:
        parts = [
            terminal_text(pa.table(cost_columns(live))),
            cost_section(live),
            *(edits_section(*each) for each in edits.items()),
            *lint_sections(lints),
        ]
        click.echo("\n\n".join(parts if has_trap else [*parts, "No traps."]))
    if has_trap:
        raise click.exceptions.Exit(1)
