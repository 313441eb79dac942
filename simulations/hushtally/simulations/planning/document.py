"""A metrics.toml that is edited with its comments and layout kept."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from hushtally.shared.errors import InputError
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import read_metrics
from hushtally.shared.text_encoding import encoding_of
from hushtally.simulations.definition import Definition, toml_value
from hushtally.simulations.mechanisms import Keys


@dataclass(frozen=True)
class MetricsDocument:
    source: str
    original: str
    tables: Keys
    """As TOML gives them, with any changes."""

    @classmethod
    def read(cls, source: str) -> "MetricsDocument":
        """Of a file that `load_metrics` accepts."""
        data = Path(source).read_bytes()
        return cls.parse(data.decode(encoding_of(data)), source)

    @classmethod
    def parse(cls, text: str, source: str) -> "MetricsDocument":
        return cls(source, text, tomllib.loads(text))

    def definition(self, name: str) -> Definition:
        return Definition(name, self.tables["metrics"][name])

    def metrics(self) -> dict[str, Metric]:
        return read_metrics(self.tables, self.source)

    def with_metrics(self, keys: Mapping[str, Keys]) -> "MetricsDocument":
        """Each named metric gets exactly these keys."""
        return self.with_table("metrics", {**self.tables["metrics"], **keys})

    def with_table(self, name: str, keys: Keys) -> "MetricsDocument":
        return replace(self, tables={**self.tables, name: keys})

    def moved_to(self, out: str) -> "MetricsDocument":
        """With paths that lead to the same files from another folder."""
        here, there = (os.path.dirname(os.path.abspath(path)) for path in (self.source, out))
        moved = {}
        for name, keys in self.tables["metrics"].items():
            if here != there and (path := keys.get("candidates")) and not os.path.isabs(path):
                folder, file = os.path.split(os.path.join(here, path))
                # Real paths, since ".." from a linked folder does not lead back through the link.
                route = os.path.relpath(os.path.realpath(folder), os.path.realpath(there))
                moved[name] = {**keys, "candidates": Path(route, file).as_posix()}
        return replace(self.with_metrics(moved), source=out)

    def text(self) -> str:
        document = tomlkit.parse(self.original.replace("\r\n", "\n").rstrip("\n") + "\n")
        before = tomllib.loads(self.original)
        metrics: Any = document["metrics"]
        for name, keys in self.tables["metrics"].items():
            _edit(metrics, name, before["metrics"][name], keys)
        for name, keys in self.tables.items():
            if name not in before:
                document[name] = keys
            elif name != "metrics":
                _edit(document, name, before[name], keys)
        text = document.as_string()
        if not _reads_as(text, self.tables):
            raise InputError(f"{self.source}: cannot be edited. Write metrics as [metrics.NAME].")
        return text.replace("\n", "\r\n") if "\r\n" in self.original else text


def _edit(parent: Any, name: str, before: Keys, after: Keys) -> None:
    # tomlkit's view of a table of dotted keys lasts for one change, so each looks it up again.
    table = parent[name]
    lines, is_table = [], type(table) is Table
    for key in [key for key in before if key not in after]:
        if is_table and (comment := table.value.item(key).trivia.comment):
            lines.append(f"# {key} = {toml_value(before[key])}  {comment}")
        del parent[name][key]
    kept = [key for key in ("epsilon", *after) if key in before and key in after]
    has_lines = is_table and kept and not isinstance(before[kept[0]], dict)
    for key, value in after.items():
        if key not in before and has_lines:
            lines.append(f"{key} = {toml_value(value)}")
        elif key not in before or before[key] != value:
            parent[name][key] = value
    if has_lines:
        # tomlkit would add them last, below the comments that introduce the next table.
        trivia = table.value.item(kept[0]).trivia
        trivia.trail += "".join(f"{trivia.indent}{line}\n" for line in lines)


def _reads_as(text: str, tables: Keys) -> bool:
    try:
        return tomllib.loads(text) == tables
    except tomllib.TOMLDecodeError:
        return False
