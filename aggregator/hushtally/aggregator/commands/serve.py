"""`hushtally serve`."""

import secrets
from pathlib import Path

import click

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.collector.server import collect, listen
from hushtally.aggregator.commands import options
from hushtally.aggregator.io.locations import Location, locate, whole_file
from hushtally.aggregator.reports.listing import SPOOL_FOLDER
from hushtally.shared.errors import InputError

DEFAULT_PORT = 8750
DEFAULT_DRAIN_SECONDS = 3600


@click.command()
@options.metrics
@click.option("--store", metavar="DIR", required=True, help="The report store: a folder or s3://.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    metavar="N",
    default=DEFAULT_PORT,
    show_default=True,
    help="0 picks a free one.",
)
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
def command(
    metrics_files: tuple[str, ...],
    store: str,
    host: str,
    port: int,
    spool: Path | None,
    drain_every: int,
) -> None:
    """Collect reports from devices into a store.

    Put a TLS proxy in front of it. SIGTERM or Ctrl-C drains the spool and stops.

    \b
    Example:
      hushtally serve --metrics metrics.toml --store reports/
    """
    if not metrics_files:
        raise click.UsageError("Name the metrics with --metrics FILE.")
    catalog = Catalog(metrics_files)
    location = locate(store)
    if spool is None and not location.is_local:
        raise InputError("A store that is not on local disk needs --spool DIR, a local folder.")
    with listen(host, port) as listener:
        _check_writable(location)
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        def announce() -> None:
            drains = f"Reports reach {location} every {drain_every:,} s, and on stopping."
            click.echo(f"Listening on http://{address}\n{drains}", err=True)

        spool_folder = spool or Path(location.path, SPOOL_FOLDER)
        collect(catalog, location, spool_folder, listener, drain_every, announce)
    click.echo("Stopped. Every accepted report is in the store.", err=True)


def _check_writable(store: Location) -> None:
    """A wrong store should show now, and not at the first drain."""
    probe = store / f".{secrets.token_hex(8)}.probe"
    try:
        with whole_file(probe):
            pass
        store.filesystem.delete_file(probe.path)
    except OSError as error:
        raise InputError(
            f"The store {store} cannot be written: {error.strerror or error}"
        ) from None
