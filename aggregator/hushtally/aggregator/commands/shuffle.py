"""`hushtally shuffle`."""

import math
from ipaddress import ip_network
from pathlib import Path

import click

from hushtally.aggregator.commands import options
from hushtally.aggregator.commands.environment import EnvironmentCommand
from hushtally.aggregator.commands.service import service_options, token_option
from hushtally.aggregator.service.server import Listener
from hushtally.aggregator.shuffler.app import ShufflerSettings, shuffle
from hushtally.aggregator.shuffler.forwarding import Forwarder
from hushtally.aggregator.shuffler.senders import (
    CROWD_FRACTION,
    DAYS_OF_LIMIT,
    LOCAL,
    MIN_DEFAULT_LIMIT,
    Network,
    SenderLimit,
)

DEFAULT_PORT = 8751
DAY_SECONDS = 86_400


@click.command(cls=EnvironmentCommand)
@options.required_metrics
@click.option("--forward", metavar="URL", required=True, help="The collector's address.")
@click.option(
    "--spool",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    required=True,
    help="A local folder for this shuffler alone, where reports wait.",
)
@service_options(DEFAULT_PORT)
@click.option(
    "--release-every",
    type=click.FloatRange(0.05, DAY_SECONDS),
    metavar="SECONDS",
    default=DAY_SECONDS,
    show_default=True,
    help="How often batches are formed and forwarded.",
)
@click.option(
    "--sender-limit",
    type=click.IntRange(1, 1 << 31),
    metavar="N",
    help="Reports of one metric and period that one address may send in a day. In all, "
    f"it may send {DAYS_OF_LIMIT} times as many.  "
    f"[default: 1/{CROWD_FRACTION} of the crowd and at least {MIN_DEFAULT_LIMIT}; "
    "no limit for 127.0.0.1]",
)
@click.option(
    "--trusted-proxy",
    "proxies",
    type=ip_network,
    metavar="NETWORK",
    multiple=True,
    help="Trust X-Forwarded-For from this address or network. Repeatable.",
)
# Not every private address: Docker's port mapping or a load balancer gives the public one of those.
@click.option(
    "--monitor-from",
    "monitors",
    type=ip_network,
    metavar="NETWORK",
    multiple=True,
    default=LOCAL,
    help="Show /metrics only to this address or network, which must hold no proxy. Repeatable.  "
    "[default: this machine]",
)
@token_option("A file with the secret that the collector's --token-file holds.")
def command(
    listener: Listener,
    metrics_files: tuple[str, ...],
    forward: str,
    spool: Path,
    release_every: float,
    sender_limit: int | None,
    proxies: tuple[Network, ...],
    monitors: tuple[Network, ...],
    token: str | None,
) -> None:
    """Hold sealed reports, and forward them only in shuffled crowds.

    Someone other than the collector's operator runs it, with no key. SIGTERM or Ctrl-C stops
    it and keeps what it holds. SIGHUP reloads the metrics and the certificate.

    \b
    Example:
      hushtally shuffle --metrics metrics.toml --forward https://collector.example.org --spool held/
    """
    if math.isnan(release_every):
        raise click.UsageError("--release-every must be a number of seconds.")
    forwarder, senders = Forwarder(forward, token), SenderLimit(sender_limit, proxies)
    settings = ShufflerSettings(metrics_files, forwarder, spool, release_every, senders, monitors)
    shuffle(settings, listener)
