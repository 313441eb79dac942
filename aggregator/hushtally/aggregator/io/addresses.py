"""Addresses such as s3://bucket/folder. One may hold keys, so no message here repeats any of it."""

import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from pyarrow import fs

from hushtally.shared.errors import InputError

_S3_ADDRESS = re.compile(
    r"(?:(?P<key>[^:/@?]+):(?P<secret>[^@]+)@)?"
    r"(?P<path>[A-Za-z0-9][A-Za-z0-9._-]*(?:/[^?]*)?)"
    r"(?:\?(?P<query>.*))?"
)
_S3_OPTIONS = ("region", "endpoint_override", "scheme", "send_keys")
_ENDPOINT = re.compile(r"(?:(?P<scheme>https?)://)?(?P<host>[\w.:\[\]-]+(?:/[^@?]*?)?)/?")
# Arrow's own limits, of 1 and 3 seconds, fail a whole job for one slow answer.
_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 60
_ATTEMPTS = 4
_DEFAULT_REGION = "us-east-1"


def open_address(address: str) -> tuple[Any, str]:
    """An Arrow file system, and the path in it."""
    scheme, _, rest = address.partition("://")
    if scheme.lower() == "file":
        from urllib.request import url2pathname  # Slow to import.

        host, slash, path = rest.partition("/")
        if host.lower() not in ("", "localhost"):
            raise InputError("A file address must read file:///PATH or file://localhost/PATH.")
        path = os.path.abspath(url2pathname(slash + "/".join(filter(None, path.split("/")))))
        return fs.LocalFileSystem(), path.replace(os.sep, "/")
    if scheme.lower() != "s3":
        raise InputError("An address must be a local path, or start with s3://.")
    parts = _S3_ADDRESS.fullmatch(rest)
    if parts is None:
        raise InputError("An S3 address must read s3://BUCKET/FOLDER.")
    path = "/".join(filter(None, unquote(parts["path"]).split("/")))
    given = dict(parse_qsl(parts["query"] or "", keep_blank_values=True))
    options = _s3_options(given, bucket=path.partition("/")[0])
    keys = {}
    if parts["key"]:
        keys = {"access_key": unquote(parts["key"]), "secret_key": unquote(parts["secret"])}
    if given.get("send_keys") == "true":
        return S3(options | keys), path
    return S3(options, keys), path


class S3(fs.S3FileSystem):  # type: ignore[misc]
    """Arrow's own pickle would hand the keys to a cluster, and would lose the retries."""

    def __init__(self, options: dict[str, str], private: dict[str, str] | None = None) -> None:
        self._options, self.withholds_keys = options, bool(private)
        super().__init__(
            **options,
            **(private or {}),
            connect_timeout=_CONNECT_SECONDS,
            request_timeout=_REQUEST_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(_ATTEMPTS),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return S3, (self._options,)


def _s3_options(given: dict[str, str], bucket: str) -> dict[str, str]:
    """From the address, or else from the variables that the AWS tools read."""
    if not given.keys() <= set(_S3_OPTIONS) or given.get("scheme", "http") not in ("http", "https"):
        raise InputError(
            "After its ?, an S3 address takes only region, endpoint_override, scheme "
            "(http or https) and send_keys."
        )
    region = given.get("region") or _variable("AWS_REGION", "AWS_DEFAULT_REGION")
    url = given.get("endpoint_override") or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if not url:
        return {"region": region or _region_of(bucket), "scheme": given.get("scheme", "https")}
    endpoint = _ENDPOINT.fullmatch(url)
    if endpoint is None:
        raise InputError("The S3 endpoint must read http://HOST:PORT or https://HOST.")
    return {
        "region": region or _DEFAULT_REGION,
        "endpoint_override": endpoint["host"],
        "scheme": given.get("scheme") or endpoint["scheme"] or "https",
    }


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@lru_cache
def _region_of(bucket: str) -> str:
    try:
        return str(fs.resolve_s3_region(bucket))
    except (OSError, ValueError):
        raise InputError(
            "The S3 bucket's region could not be found. Check its name, or set AWS_REGION."
        ) from None
