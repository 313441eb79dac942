"""`hushtally serve`."""

from pathlib import Path

import click

from hushtally.aggregator.collector.app import CollectorSettings, collect
from hushtally.aggregator.commands import options
from hushtally.aggregator.commands.environment import EnvironmentCommand
from hushtally.aggregator.commands.service import service_options, token_option
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.listing import SPOOL_FOLDER
from hushtally.aggregator.service.server import Listener
from hushtally.shared.errors import InputError
from hushtally.shared.oblivious import require_extra

DEFAULT_PORT = 8750
DEFAULT_DRAIN_SECONDS = 3600


@click.command(cls=EnvironmentCommand)
@options.required_metrics
@click.option("--store", metavar="DIR", required=True, help="The report store: a folder or s3://.")
@service_options(DEFAULT_PORT)
@click.option(
    "--spool",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help=f"A local folder for this collector alone.  [default: STORE/{SPOOL_FOLDER}]",
)
@click.option(
    "--drain-every",
    type=click.IntRange(1, 86_400),
    metavar="SECONDS",
    default=DEFAULT_DRAIN_SECONDS,
    show_default=True,
    help="How often reports move from the spool to the store.",
)
@click.option(
    "--retire",
    metavar="METRIC",
    multiple=True,
    help="Tell devices to stop every version of this metric, for good. Repeatable.",
)
@click.option(
    "--key",
    "key_files",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="KEYFILE",
    multiple=True,
    help="Accept reports that are sealed with this key from `hushtally keygen`. Repeatable.",
)
@token_option("Accept batches only from a shuffler that has the secret in this file.")
def command(
    listener: Listener,
    metrics_files: tuple[str, ...],
    store: str,
    spool: Path | None,
    drain_every: int,
    retire: tuple[str, ...],
    key_files: tuple[Path, ...],
    token: str | None,
) -> None:
    """Collect reports from devices into a store.

    SIGTERM or Ctrl-C drains the spool and stops. SIGHUP reloads metrics, keys and certificate.

    \b
    Example:
      hushtally serve --metrics metrics.toml --store reports/
    """
    if key_files:
        require_extra("--key")
    location = locate(store)
    if spool is None and not location.is_local:
        raise InputError("A store that is not on local disk needs --spool DIR, a local folder.")
    spool_folder = spool or Path(location.path, SPOOL_FOLDER)
    settings = CollectorSettings(
        metrics_files, retire, location, spool_folder, drain_every, key_files, token
    )
    collect(settings, listener)
