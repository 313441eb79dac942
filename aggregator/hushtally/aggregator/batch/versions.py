"""The job remembers each version of a metric that it is given, so that old files can be dropped."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.shared.errors import InputError, MetricsError
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import read_metrics, read_toml
from hushtally.shared.permanent_events import warn_of_permanent_events

VERSIONS_FORMAT = 1


class MetricsFile(NamedTuple):
    path: str
    """Absolute. Candidates are found from there."""
    tables: dict[str, Any]
    metrics: list[Metric]


class DeclaredMetrics(MetricCatalog):
    """The metrics of the given files, each with its versions in the earlier files too."""

    def __init__(self, given: Sequence[MetricsFile], earlier: Sequence[MetricsFile] = ()) -> None:
        self._given = given
        metrics = [metric for file in given for metric in file.metrics]
        names = {metric.name for metric in metrics}
        super().__init__([*metrics, *(m for f in earlier for m in f.metrics if m.name in names)])

    @classmethod
    def load(cls, paths: Iterable[str | os.PathLike[str]]) -> "DeclaredMetrics":
        files = []
        for path in [os.fspath(each) for each in paths]:
            files.append(_metrics_file(path, read_toml(path, path)))
            warn_of_permanent_events(files[-1].metrics, path)
        return cls(files)

    def with_remembered(self, state: Location, *, remember: bool) -> "DeclaredMetrics":
        location = state / "metrics.json"
        stored = _read(location)
        seen: set[str] = set()
        needed = []
        for file in (*self._given, *stored):
            if not seen.issuperset(fingerprints := [each.fingerprint for each in file.metrics]):
                seen.update(fingerprints)
                needed.append(file)
        if remember and _text(needed) != _text(stored):
            location.write(_text(needed).encode())
        return DeclaredMetrics(self._given, needed)


def _metrics_file(path: str, tables: dict[str, Any]) -> MetricsFile:
    return MetricsFile(os.path.abspath(path), tables, list(read_metrics(tables, path).values()))


def _text(files: Sequence[MetricsFile]) -> str:
    rows = [{"path": file.path, "tables": file.tables} for file in files]
    return json.dumps({"format": VERSIONS_FORMAT, "files": rows}, indent=1)


def _read(location: Location) -> list[MetricsFile]:
    try:
        document = json.loads(location.read())
        if document["format"] == VERSIONS_FORMAT:
            return [_metrics_file(row["path"], row["tables"]) for row in document["files"]]
    except FileNotFoundError:
        return []
    except (MetricsError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{location}: is damaged. Restore it, or delete it and give one run every metrics.toml."
        ) from None
    raise InputError(f"{location}: is in a later format. Upgrade Hushtally to read it.")
