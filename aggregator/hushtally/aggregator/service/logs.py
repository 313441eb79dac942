"""A service's log on standard error, as text or JSON. No line holds a sender's address."""

import json
import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

_OWN = "hushtally"


@contextmanager
def service_log(as_json: bool) -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if as_json else _TextFormatter())
    root, own = logging.getLogger(), logging.getLogger(_OWN)
    handlers, level = own.handlers, own.level
    own.handlers = []
    own.setLevel(logging.INFO)
    root.addHandler(handler)
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        root.removeHandler(handler)
        own.handlers = handlers
        own.setLevel(level)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = f"{record.levelname.title()}: " if record.levelno > logging.INFO else ""
        return "\n".join([label + _message(record), *_traceback(record)])


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
        }
        if lines := _traceback(record):
            entry["traceback"] = "\n".join(lines)
        return json.dumps(entry)


def _message(record: logging.LogRecord) -> str:
    """After its first line, asyncio describes the connection, with the peer's address."""
    message = record.getMessage()
    return message if record.name.partition(".")[0] == _OWN else message.partition("\n")[0]


def _traceback(record: logging.LogRecord) -> list[str]:
    """Without the error's text, which may quote a request."""
    kind, _, frames = record.exc_info or (None, None, None)
    return [*map(str.rstrip, traceback.format_tb(frames)), kind.__name__] if kind else []
