"""`hushtally-sim audit`."""

import shlex
import sys
from collections.abc import Iterator
from typing import Any

import click

from hushtally.aggregator.io.output import json_text
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics
from hushtally.simulations.audit import attack
from hushtally.simulations.audit.demonstrations import DEMONSTRATIONS
from hushtally.simulations.audit.render import audit_document, audit_text
from hushtally.simulations.commands import options
from hushtally.simulations.commands.numbers import CountType, NumberType, ProbabilityType
from hushtally.simulations.definition import parse_value
from hushtally.simulations.parallel import Workers

_MOST_DEVICES = 10_000_000
_ALL = "all"


@click.command()
@click.option(
    "--epsilon", type=NumberType(), help="The epsilon claimed for one report.  [default: 1]"
)
@options.metric_options
@click.option(
    "--devices",
    type=CountType(100, _MOST_DEVICES),
    default=attack.DEVICES,
    show_default=True,
    help="For each value. More give a tighter bound; 10k is a quick check.",
)
@click.option(
    "--reports",
    type=CountType(2, options.MAX_PERIODS),
    default=attack.REPORTS,
    show_default=True,
    help="From each device, for the lifetime claim.",
)
@click.option("--values", nargs=2, metavar="A B", help="Tell these two apart.  [default: search]")
@click.option(
    "--false-alarm",
    type=ProbabilityType(),
    default=attack.FALSE_ALARM,
    show_default=True,
    help="The probability that a correct client may be called broken.",
)
@click.option(
    "--encoder",
    metavar="COMMAND",
    default="",
    help="Audit a client in another language, which this command runs.  [default: Python's]",
)
@options.jobs
@click.option(
    "--demo",
    type=click.Choice([*DEMONSTRATIONS, _ALL]),
    is_flag=False,
    flag_value=_ALL,
    help="In place of an audit, show attacks on simulated people.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, one line a metric.")
def command(
    devices: int,
    reports: int,
    values: tuple[str, str] | None,
    false_alarm: float,
    encoder: str,
    jobs: int | None,
    demo: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Attack the real client, and bound its epsilons from below.

    Exits with 1 if a bound is above its claim. With --metrics alone, it audits every metric. There
    is no seed: the noise comes from the operating system, as it does on a device.

    \b
    Examples:
      hushtally-sim audit --kind boolean --epsilon 1
      hushtally-sim audit --metrics metrics.toml
      hushtally-sim audit --demo
    """
    if demo:
        names = DEMONSTRATIONS if demo == _ALL else [demo]
        click.echo("\n\n".join(DEMONSTRATIONS[name]() for name in names))
        return
    if not 0 < false_alarm < 1:
        raise click.UsageError("--false-alarm must be above 0 and below 1.")
    try:
        program = tuple(shlex.split(encoder))
    except ValueError as error:
        raise click.UsageError(f"--encoder cannot be split into words: {error}.") from None
    broken = False
    with Workers(jobs) as workers:
        for number, metric in enumerate(_metrics(given)):
            audit = attack.Audit(metric, workers, devices, reports, false_alarm, program)
            results = audit.results(values and attack.pair_of(metric, *map(parse_value, values)))
            broken |= any(result.broken for result in results)
            if as_json:
                click.echo(json_text(audit_document(audit, results)), nl=False)
            else:
                click.echo(("\n" if number else "") + audit_text(audit, results))
    sys.exit(1 if broken else 0)


def _metrics(given: dict[str, Any]) -> Iterator[Metric]:
    names = [given["metric_name"]]
    if given["metrics_file"] and not given["metric_name"]:
        names = list(load_metrics(given["metrics_file"]))
    for name in names:
        definition = options.definition_from(given | {"metric_name": name})
        options.warn_of_examples(definition)
        yield definition.changed({"epsilon": given["epsilon"]} if given["epsilon"] else {}).metric()
