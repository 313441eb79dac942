"""The versions of each metric that are in the field, from one or more metrics.toml files."""

import os
from collections.abc import Iterable, Iterator, Mapping

from hushtally.shared.errors import InputError
from hushtally.shared.messages import shown, suggest
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import load_metrics

Versions = dict[str, Metric]
"""The definitions of one metric, by fingerprint. The first is the current one."""


class MetricCatalog(Mapping[str, Versions]):
    """Each metric's versions, by name. Where files share a fingerprint, the first file holds."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._definitions: dict[str, dict[str, list[Metric]]] = {}
        for metric in metrics:
            versions = self._definitions.setdefault(metric.name, {})
            versions.setdefault(metric.fingerprint, []).append(metric)

    @classmethod
    def load(cls, paths: Iterable[str | os.PathLike[str]]) -> "MetricCatalog":
        return cls(metric for path in paths for metric in load_metrics(path).values())

    def __getitem__(self, name: str) -> Versions:
        return {key: metrics[0] for key, metrics in self._definitions[name].items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def versions(self, name: str) -> Versions:
        """As indexing, with a helpful error for a name that a user mistyped."""
        if name not in self:
            raise InputError(f"No metric is named {shown(name)}. {suggest(name, self)}")
        return self[name]

    def definitions(self, name: str, fingerprint: str) -> list[Metric]:
        """The version as each file declares it. They may differ in period and segments."""
        return self._definitions[name][fingerprint]


def current_version(versions: Versions) -> Metric:
    return next(iter(versions.values()))
