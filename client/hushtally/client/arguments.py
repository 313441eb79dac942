"""Checking what an app gives a client, so that a mistake shows at once."""

import os
import re
from collections.abc import Mapping, Sequence

from hushtally.client.delivery import Uploader
from hushtally.client.folders import app_folder
from hushtally.client.transport import PlainUploader, SealedUploader, Transport
from hushtally.shared.costs import check_budget
from hushtally.shared.domain import OTHER, normalize_text
from hushtally.shared.errors import InputError, MetricsError
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric
from hushtally.shared.upload import UPLOAD_PATH

MAX_SECONDS = 86_400
_MAX_PORT = 65_535
_APP = r"\w(?:[\w .+-]{0,62}[\w+])?"
_ENDPOINT = r"https?://(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::(?P<port>\d{1,5}))?(?:/[\w.~%/+=:@-]*)?"


def require(holds: bool, message: str) -> None:
    if not holds:
        raise InputError(message)


def is_seconds(seconds: object) -> bool:
    return isinstance(seconds, int | float) and 0 <= seconds <= MAX_SECONDS


def checked_metrics(metrics: object) -> list[Metric]:
    named = metrics if isinstance(metrics, Mapping) else {}
    require(
        bool(named) and all(isinstance(m, Metric) and m.name == name for name, m in named.items()),
        'metrics must be what load_metrics("metrics.toml") returns, or some of its entries.',
    )
    declared = list(named.values())
    budgets = {metric.budget for metric in declared}
    require(len(budgets) == 1, "These metrics come from files that differ in their [budget].")
    if budget := budgets.pop():
        check_budget(declared, budget)
    return declared


def checked_folder(app: object, state_dir: object) -> str:
    require(
        (app is None) != (state_dir is None),
        'Give either app="mytool", for the user\'s own state folder, or state_dir.',
    )
    if app is not None:
        if not isinstance(app, str) or not re.fullmatch(_APP, app):
            raise InputError(
                "app must be the app's name: up to 64 letters, digits, spaces, dots, _, + and -."
            )
        return app_folder(app)
    path = os.fspath(state_dir) if isinstance(state_dir, os.PathLike) else state_dir
    if not isinstance(path, str) or not path or "\0" in path:
        raise InputError("state_dir must be the path of a folder that lasts between runs.")
    return path


def checked_uploader(
    metrics: Sequence[Metric], endpoint: str | None, transport: Transport | None
) -> Uploader:
    url = UPLOAD_PATH if transport and endpoint is None else upload_url(endpoint)
    if not any(metric.sealing for metric in metrics):
        return PlainUploader(url, transport)
    keys = {metric.sealing and metric.sealing.key for metric in metrics}
    require(len(keys) == 1, "These metrics come from files that differ in their [sealing] key.")
    if not (key := keys.pop()):
        raise MetricsError(
            "Metrics with a crowd or [sealing] are never sent in the clear, and metrics.toml has "
            "no [sealing] key. `hushtally keygen` makes one."
        )
    # An app that does not seal should not pay for importing these.
    from hushtally.shared.oblivious import GATEWAY_PATH, SHUFFLE_PATH, require_extra

    require_extra("[sealing] in metrics.toml")
    base = url.removesuffix(UPLOAD_PATH)
    # A relay is one resource, which may have any path.
    has_path = (endpoint or "").count("/") > 2 and UPLOAD_PATH not in (endpoint or "")
    is_relay = has_path and not any(metric.crowd for metric in metrics)
    gateway = endpoint if endpoint and is_relay else base + GATEWAY_PATH
    segments = {segment.name: segment for metric in metrics for segment in metric.segments}
    return SealedUploader(key, segments, gateway, base + SHUFFLE_PATH, transport)


def upload_url(endpoint: object) -> str:
    address = re.fullmatch(_ENDPOINT, endpoint, re.ASCII) if isinstance(endpoint, str) else None
    if not address or int(address["port"] or 0) > _MAX_PORT:
        # The text is not repeated, since it may hold a password.
        raise InputError(
            "endpoint must be the collector's address, such as https://telemetry.example.org, "
            "with no user name or query."
        )
    return address[0].rstrip("/").removesuffix(UPLOAD_PATH) + UPLOAD_PATH


def checked_segments(metrics: Sequence[Metric], given: object) -> dict[str, str]:
    """A value that is not allowed becomes "(other)": it may come from the device it runs on."""
    if not isinstance(given, Mapping):
        raise InputError('segments must be a mapping, such as {"platform": "linux"}.')
    declared = {segment.name: segment for metric in metrics for segment in metric.segments}
    for name in given:
        if name not in declared:
            problem = f"No metric has the segment {shown(name)}."
            raise InputError(f"{problem} {suggest(str(name), declared)}")
    values = {}
    for name, segment in declared.items():
        require(
            isinstance(given.get(name), str),
            f'The segment {name} needs text: pass segments={{"{name}": "..."}}.',
        )
        text = normalize_text(given[name])
        values[name] = text if segment.allows(text) else OTHER
    return values
