"""`hushtally keygen`."""

import secrets
from contextlib import suppress
from pathlib import Path

import click
import tomlkit

from hushtally.aggregator.io.locations import locate
from hushtally.shared.errors import InputError, MetricsError
from hushtally.shared.metrics_file import read_metrics, read_toml
from hushtally.shared.oblivious import require_extra
from hushtally.shared.sealing import KeyConfig, read_sealing
from hushtally.shared.settings import Settings
from hushtally.shared.text_encoding import encoding_of


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="KEYFILE",
    required=True,
    help="A new file for the private key.",
)
@click.option(
    "--metrics",
    "metrics_file",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Put the public key in this metrics.toml, in place of any earlier one.  "
    "[default: print a [sealing] table]",
)
@click.option(
    "--key-id",
    type=click.IntRange(0, 255),
    metavar="N",
    help="Keys that are in use together need different ids.  [default: a random one]",
)
def command(out: Path, metrics_file: Path | None, key_id: int | None) -> None:
    """Make a key pair for sealed reports.

    \b
    Example:
      hushtally keygen --out collector.key --metrics metrics.toml
    """
    require_extra("Making a key")
    from hushtally.aggregator.io.key_file import write_new_key

    earlier = _key_in(metrics_file) if metrics_file else None
    if key_id is None:
        key_id = secrets.choice([n for n in range(256) if not earlier or n != earlier.key_id])
    elif earlier and key_id == earlier.key_id:
        raise InputError(f"The key in {metrics_file} has the id {key_id}. Give another --key-id.")
    key = write_new_key(out, key_id).config
    click.echo(
        f"The private key, with id {key_id}, is in {out}. "
        "Give it to `hushtally serve --key`, and to nobody else.",
        err=True,
    )
    if metrics_file:
        _set_key(metrics_file, key)
        click.echo(f"The public key is in {metrics_file}.", err=True)
    else:
        # The file that this is appended to may not end its last line.
        click.echo(f'\n[sealing]\nkey = "{key.text}"')
        click.echo(
            "metrics.toml can have only one [sealing] table. If it has one, move the printed key "
            "into it, or let `hushtally keygen --metrics metrics.toml` edit the file.",
            err=True,
        )
    if earlier:
        click.echo(
            f"It replaces {earlier.text}. While apps use that key, keep giving the collector its "
            "key file, and any shuffler the earlier metrics.toml too.",
            err=True,
        )


def _key_in(path: Path) -> KeyConfig | None:
    """Refuses a file that is not a metrics.toml. A placeholder counts as no key."""
    source = str(path)
    tables = read_toml(path, source)
    read_metrics({**tables, "sealing": {}}, source)
    sealing = Settings(tables, source).table("sealing")
    with suppress(MetricsError):
        return read_sealing(sealing).key
    return None


def _set_key(path: Path, key: KeyConfig) -> None:
    """Keeps the file's comments, line endings and permissions."""
    data, mode = path.read_bytes(), path.stat().st_mode
    text = data.decode(encoding_of(data))
    document = tomlkit.parse(text.replace("\r\n", "\n").rstrip("\n") + "\n")
    document.setdefault("sealing", {})["key"] = key.text
    edited = document.as_string().replace("\n", "\r\n" if "\r\n" in text else "\n")
    locate(path.resolve()).write(edited.encode())
    path.chmod(mode)
