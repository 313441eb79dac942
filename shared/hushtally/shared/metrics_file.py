"""Reading and checking metrics.toml. docs/reference/metrics.md is its reference."""

import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hushtally.shared.budget import Budget, read_budget
from hushtally.shared.costs import frame_of
from hushtally.shared.domain import NONE, Domain, Value
from hushtally.shared.errors import MetricsError
from hushtally.shared.frozen import replace
from hushtally.shared.kinds import KINDS, kind_named
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import DEFAULT_MAX_VALUES, LARGEST_MAX_VALUES, Metric
from hushtally.shared.periods import PERIODS
from hushtally.shared.permanent_events import warn_of_permanent_events
from hushtally.shared.sampling import MIN_SAMPLE_RATE, sampling_window
from hushtally.shared.sealing import Sealing, read_crowd, read_sealing
from hushtally.shared.segments import Segment, read_segments
from hushtally.shared.settings import Settings
from hushtally.shared.text_encoding import encoding_of

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

MAX_FILE_BYTES = 1 << 20
MAX_METRICS = 1000
MAX_UNIT_LENGTH = 32

METRIC_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,62}[A-Za-z0-9_])?")
_COMMON_KEYS = (
    *("kind", "description", "mechanism", "epsilon", "lifetime_epsilon", "memoize", "max_values"),
    *("period", "default", "keep", "send", "priority", "segments", "retired", "crowd"),
    *("sample_rate", "unit"),
)
_NUMERIC_KEEPS = ("sum", "max", "min")


def load_metrics(path: "str | os.PathLike[str] | Traversable") -> dict[str, Metric]:
    """Read the metrics.toml at `path`, which may be a package resource, or raise MetricsError."""
    source = os.fspath(path) if isinstance(path, os.PathLike) else str(path)
    metrics = read_metrics(read_toml(path, source), source)
    warn_of_permanent_events(metrics.values(), source)
    return metrics


def read_metrics(parsed: Mapping[str, Any], source: str) -> dict[str, Metric]:
    """From the tables of a metrics.toml at this path."""
    document = Settings(parsed, source)
    document.allow_only(("metrics", "segments", "budget", "sealing"))
    tables = document.table("metrics")
    if not 0 < len(tables.names()) <= MAX_METRICS:
        raise MetricsError(f"{source}: declare 1 to {MAX_METRICS:,} tables like [metrics.NAME].")
    segments = read_segments(document.table("segments"))
    folder = os.path.dirname(os.path.abspath(source))
    budget = read_budget(document.table("budget")) if "budget" in document else None
    sealing = read_sealing(document.table("sealing")) if "sealing" in document else None
    metrics = [
        _read_metric(name, tables, segments, folder, budget, sealing) for name in tables.names()
    ]
    if any(metric.sample_rate < 1 for metric in metrics):
        frame = frame_of(metrics, sampling_window(budget))
        metrics = [replace(metric, _frame=frame) for metric in metrics]
    if budget or any(metric.crowd for metric in metrics):
        file = tuple(metrics)
        metrics = [replace(metric, _file=file) for metric in metrics]
    return {metric.name: metric for metric in metrics}


def define_metric(name: str, /, **keys: Any) -> Metric:
    """One metric from the keys that metrics.toml would give it."""
    return _read_metric(name, Settings({name: keys}, "metric definition"), {}, "", None, None)


def read_toml(path: "str | os.PathLike[str] | Traversable", source: str) -> dict[str, Any]:
    import tomllib  # Apps count import time, also where telemetry is off.

    try:
        with open(path, "rb") if isinstance(path, str | os.PathLike) else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        cause = error.strerror or "No such file"
        if getattr(sys, "frozen", False):
            cause += ". A frozen app must bundle it, as with PyInstaller's --add-data"
        raise MetricsError(f"{source}: cannot be read: {cause}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise MetricsError(f"{source}: is over the limit of {MAX_FILE_BYTES:,} bytes.")
    try:
        return tomllib.loads(data.decode(encoding_of(data)))
    except UnicodeError:
        raise MetricsError(f"{source}: is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise MetricsError(f"{source}: is not valid TOML: {error}.") from None


def _read_metric(
    name: str,
    tables: Settings,
    segments: Mapping[str, Segment],
    folder: str,
    budget: Budget | None,
    sealing: Sealing | None,
) -> Metric:
    if not METRIC_NAME.fullmatch(name):
        raise tables.error(name, "must be named with up to 64 letters, digits, _, - and dots.")
    settings = tables.table(name)
    if "kind" not in settings:
        # A misspelt key is the likelier fault, and makes the better message.
        settings.allow_only([*_COMMON_KEYS, *(key for k in KINDS for key in kind_named(k).KEYS)])
    kind_name = settings.choice("kind", KINDS)
    kind = kind_named(kind_name)
    settings.allow_only((*_COMMON_KEYS, *kind.KEYS))
    crowd, settings = read_crowd(settings)
    mechanism = kind.build(settings)
    if not mechanism.guarantee.memoize:
        settings.forbid(["max_values"], "caps permanent responses, and this metric has none.")
    keep, send = _read_timing(settings, kind_name)
    candidates = settings.text("candidates", "")
    return Metric(
        name=name,
        kind=kind_name,
        mechanism=mechanism,
        description=settings.text("description", ""),
        period=settings.choice("period", PERIODS, "day"),
        default=_read_default(settings, mechanism.domain),
        keep=keep,
        send=send,
        max_values=settings.integer("max_values", 2, LARGEST_MAX_VALUES, DEFAULT_MAX_VALUES),
        priority=settings.integer("priority", -1000, 1000, 0),
        segments=_choose_segments(settings, segments),
        retired=settings.flag("retired", False),
        candidates=os.path.join(folder, candidates) if candidates else None,
        candidates_column=_read_candidates_column(settings),
        budget=budget,
        sample_rate=settings.number("sample_rate", MIN_SAMPLE_RATE, 1, default=1),
        unit=_read_unit(settings),
        crowd=crowd,
        sealing=sealing or (Sealing() if crowd else None),
    )


def _read_candidates_column(settings: Settings) -> str | int | None:
    if "candidates_column" not in settings:
        return None
    column: str | int = settings.get("candidates_column")
    if not ((type(column) is int and column > 0) or (isinstance(column, str) and column.strip())):
        raise settings.wrong("candidates_column", "a column's name in quotes, or a number from 1")
    return column


def _read_unit(settings: Settings) -> str:
    unit = settings.text("unit", "").strip()
    if len(unit) > MAX_UNIT_LENGTH or not unit.isprintable():
        raise settings.wrong("unit", f"one line of up to {MAX_UNIT_LENGTH} characters")
    return unit


def _read_timing(settings: Settings, kind: str) -> tuple[str, str]:
    keeps = ("first", "last", "sample", "any", "union", *_NUMERIC_KEEPS)
    keep = settings.choice("keep", keeps, "union" if kind == "set" else "first")
    send = settings.choice("send", ("after_period", "after_run", "now"), "after_period")
    if keep == "any" and kind != "boolean":
        raise settings.error("keep", 'can be "any" only for a boolean.')
    if keep == "union" and kind != "set":
        raise settings.error("keep", 'can be "union" only for a set.')
    if keep in _NUMERIC_KEEPS and kind not in ("number", "histogram"):
        raise settings.error("keep", f'can be "{keep}" only for a number or a histogram.')
    if send == "now" and keep != "first":
        raise settings.error("keep", 'must be "first" with send = "now", which cannot wait.')
    if send == "now":
        reason = "a report that comes early would show that something was recorded."
        settings.forbid(["default"], f'cannot go with send = "now": {reason}')
    return keep, send


def _read_default(settings: Settings, domain: Domain) -> Value:
    if "default" not in settings:
        return NONE
    if not domain.holds(settings.get("default")):
        raise settings.wrong("default", "one of this metric's values")
    return domain.normalize(settings.get("default"))


def _choose_segments(settings: Settings, declared: Mapping[str, Segment]) -> tuple[Segment, ...]:
    chosen = settings.texts("segments") if "segments" in settings else list(declared)
    for name in chosen:
        if name not in declared:
            problem = f"names {shown(name)}, which is not under [segments]."
            raise settings.error("segments", f"{problem} {suggest(name, declared)}")
    return tuple(declared[name] for name in sorted(set(chosen)))
