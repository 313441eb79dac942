"""`hushtally keygen`."""

import secrets
from pathlib import Path

import click

from hushtally.shared.oblivious import require_extra


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="KEYFILE",
    required=True,
    help="A new file for the private key.",
)
@click.option(
    "--key-id",
    type=click.IntRange(0, 255),
    metavar="N",
    help="Keys that are in use together need different ids.  [default: a random one]",
)
def command(out: Path, key_id: int | None) -> None:
    """Make a key for sealed reports, and print the [sealing] table for metrics.toml.

    \b
    Example:
      hushtally keygen --out collector.key >> metrics.toml
    """
    require_extra("Making a key")
    from hushtally.aggregator.io.key_file import write_new_key

    key = write_new_key(out, secrets.randbelow(256) if key_id is None else key_id)
    # The file that this is appended to may not end its last line.
    click.echo(f'\n[sealing]\nkey = "{key.config.text}"')
    click.echo(
        f"The private key, with id {key.config.key_id}, is in {out}. "
        "Give it to `hushtally serve --key`, and to nobody else. "
        "If metrics.toml has a [sealing] table already, put the printed key in that one.",
        err=True,
    )
