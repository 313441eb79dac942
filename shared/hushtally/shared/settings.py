"""Checked access to one table of metrics.toml. Every error names the file, table and key."""

from collections.abc import Collection, Mapping
from typing import Any

from hushtally.shared.errors import MetricsError
from hushtally.shared.messages import shown, suggest


class Settings:
    """A getter that is given no default requires its key."""

    def __init__(self, table: Mapping[str, Any], source: str, path: str = "") -> None:
        self._table = table
        self._source = source
        self._path = path

    def __contains__(self, key: str) -> bool:
        return key in self._table

    def names(self) -> list[str]:
        return list(self._table)

    def with_default(self, key: str, value: object) -> "Settings":
        return Settings({key: value, **self._table}, self._source, self._path)

    def error(self, key: str, problem: str) -> MetricsError:
        place = f"[{self._path}] " if self._path else ""
        return MetricsError(f"{self._source}: {place}{shown(key)} {problem}")

    def allow_only(self, known: Collection[str]) -> None:
        for key in self._table:
            if key not in known:
                raise self.error(key, f"is not a known key here. {suggest(key, known)}")

    def forbid(self, keys: Collection[str], reason: str) -> None:
        for key in keys:
            if key in self._table:
                raise self.error(key, reason)

    def get(self, key: str, default: object = None) -> Any:
        if key not in self._table and default is None:
            raise self.error(key, "is missing.")
        return self._table.get(key, default)

    def table(self, key: str) -> "Settings":
        """The table under a key: an empty one if the key is absent."""
        table = self.get(key, {})
        if not isinstance(table, Mapping):
            raise self.wrong(key, "a table")
        return Settings(table, self._source, f"{self._path}.{key}" if self._path else key)

    def number(self, key: str, low: float, high: float, default: float | None = None) -> float:
        value = self.get(key, default)
        if type(value) is bool or not isinstance(value, int | float) or not low <= value <= high:
            raise self.wrong(key, f"a number from {low:g} to {high:g}")
        return float(value)

    def integer(self, key: str, low: int, high: int, default: int | None = None) -> int:
        value = self.get(key, default)
        if type(value) is not int or not low <= value <= high:
            raise self.wrong(key, f"a whole number from {low:,} to {high:,}")
        return value

    def flag(self, key: str, default: bool) -> bool:
        value = self.get(key, default)
        if not isinstance(value, bool):
            raise self.wrong(key, "true or false")
        return value

    def text(self, key: str, default: str | None = None) -> str:
        value = self.get(key, default)
        if not isinstance(value, str):
            raise self.wrong(key, "text in quotes")
        return value

    def texts(self, key: str) -> list[str]:
        values = self.get(key)
        if not isinstance(values, list | tuple) or not all(isinstance(v, str) for v in values):
            raise self.wrong(key, 'a list of texts in quotes, such as ["a", "b"]')
        return list(values)

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.text(key, default)
        if value not in choices:
            raise self.error(key, f"cannot be {shown(value)}. {suggest(value, choices)}")
        return value

    def wrong(self, key: str, wanted: str) -> MetricsError:
        return self.error(key, f"must be {wanted}, not {shown(self._table.get(key))}.")
