"""What the commands of the services share: their options, their variables and their log."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from hushtally.aggregator.commands.group import Decorator, together
from hushtally.aggregator.service.logs import service_log
from hushtally.aggregator.service.origins import checked_origin
from hushtally.aggregator.service.server import Listener, listen
from hushtally.aggregator.service.tls import ServerCertificate
from hushtally.shared.errors import HushtallyError
from hushtally.shared.text_encoding import encoding_of

_TOKEN = re.compile(r"[!-~]{16,512}")
_TOKEN_FILE_BYTES = 4096

log = logging.getLogger(__name__)

CommandFunction = Callable[..., None]


def service_options(default_port: int) -> Decorator:
    """Adds the options of every service. The function gets one `listener` in their place."""
    file = click.Path(dir_okay=False, path_type=Path)
    shared = [
        click.option(
            "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
        ),
        click.option(
            "--port",
            type=click.IntRange(0, 65_535),
            metavar="N",
            default=default_port,
            show_default=True,
            help="0 picks a free one.",
        ),
        click.option("--tls-cert", type=file, help="Serve HTTPS with this PEM certificate chain."),
        click.option("--tls-key", type=file, help="Its private key, if that is in another file."),
        click.option(
            "--allow-origin",
            "origins",
            metavar="ORIGIN",
            multiple=True,
            help="Let web pages of this origin upload, as https://app.example.org. Repeatable.",
        ),
        click.option(
            "--log-format",
            type=click.Choice(["text", "json"]),
            default="text",
            show_default=True,
            help="Of the log on standard error.",
        ),
    ]

    def decorate(function: CommandFunction) -> CommandFunction:
        @wraps(function)
        def run(
            host: str,
            port: int,
            tls_cert: Path | None,
            tls_key: Path | None,
            origins: tuple[str, ...],
            log_format: str,
            **own: Any,
        ) -> None:
            if tls_key and not tls_cert:
                raise click.UsageError("--tls-key needs --tls-cert.")
            with _logging(as_json=log_format == "json"):
                allowed = tuple(map(checked_origin, origins))
                certificate = ServerCertificate(tls_cert, tls_key) if tls_cert else None
                with listen(host, port) as socket:
                    function(listener=Listener(socket, host, certificate, allowed), **own)

        return together(*shared)(run)

    return decorate


def token_option(meaning: str) -> Decorator:
    """--token-file, by which a collector knows its shuffler. The function gets the `token`."""

    def read(context: click.Context, option: click.Parameter, path: Path | None) -> str | None:
        if path is None:
            return None
        with open(path, "rb") as file:
            data = file.read(_TOKEN_FILE_BYTES)
        token = data.decode(encoding_of(data), "replace").strip()
        if not _TOKEN.fullmatch(token):
            raise click.BadParameter("it must hold one line, as from `openssl rand -hex 32`.")
        return token

    kind = click.Path(dir_okay=False, exists=True, path_type=Path)
    return click.option("--token-file", "token", type=kind, callback=read, help=meaning)


@contextmanager
def _logging(as_json: bool) -> Iterator[None]:
    with service_log(as_json):
        try:
            yield
        except (HushtallyError, OSError) as error:
            if not as_json:
                raise
            log.error("%s", error)
            raise click.exceptions.Exit(1) from None
