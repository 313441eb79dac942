"""A metric's keys, open to change: what `plan` searches over and `run` sweeps."""

import pkgutil
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import tomlkit

from hushtally.aggregator.model.catalog import MetricCatalog
from hushtally.shared.bit_noise import RAPPOR_KEYS
from hushtally.shared.errors import MetricsError
from hushtally.shared.kinds import KINDS
from hushtally.shared.metric import Metric
from hushtally.shared.metrics_file import define_metric, read_toml
from hushtally.shared.pairs import PARTS
from hushtally.simulations import mechanisms
from hushtally.simulations.mechanisms import Keys

TRIAL_EPSILON = 1.0
"""Stands in where a metric must be built before its epsilon is known."""

EXAMPLE_VALUES = 10

_DEFAULT_LIFETIME_RATIO = 2
_MECHANISMS = [
    module.name for module in pkgutil.iter_modules(mechanisms.__path__) if not module.ispkg
]


@dataclass(frozen=True)
class Definition:
    name: str
    keys: Keys
    made_up: tuple[str, ...] = ()
    """The keys that hold examples, because the kind requires them and nobody gave them."""

    @property
    def has_epsilon(self) -> bool:
        return any(key in self.keys for key in ("epsilon", *RAPPOR_KEYS))

    @cached_property
    def mechanism(self) -> str:
        """As metrics.toml names it, which for listed pairs is the mechanism of their table."""
        if "mechanism" in self.keys:
            return str(self.keys["mechanism"])
        metric = self.metric()
        same = (each for each in self.with_each_mechanism() if each.metric() == metric)
        return next((each.mechanism for each in same), metric.mechanism.name)

    def changed(self, keys: Mapping[str, object]) -> "Definition":
        """With these keys set, and without the earlier ones that they rule out."""
        dropped: list[str] = []
        if "epsilon" in keys:
            dropped += RAPPOR_KEYS
        if any(key in keys for key in RAPPOR_KEYS):
            dropped += ["epsilon", "lifetime_epsilon"]
        if keys.get("memoize") is False or "crowd" in keys:
            dropped += ["lifetime_epsilon", "max_values"]
        kept = {key: value for key, value in self.keys.items() if key not in dropped}
        made_up = tuple(key for key in self.made_up if key not in keys)
        return Definition(self.name, {**kept, **keys}, made_up)

    def without(self, *keys: str) -> "Definition":
        return replace(self, keys={key: self.keys[key] for key in self.keys if key not in keys})

    def with_noise(self, epsilon: float, lifetime_ratio: float | None) -> "Definition":
        """With a lifetime epsilon of so many times epsilon, or else with no permanent noise."""
        keys: Keys = {"epsilon": epsilon}
        if lifetime_ratio is None:
            keys["memoize"] = False
        elif lifetime_ratio != _DEFAULT_LIFETIME_RATIO or "lifetime_epsilon" in self.keys:
            keys["lifetime_epsilon"] = round(epsilon * lifetime_ratio, 9)
        return self.changed(keys)

    def metric(self) -> Metric:
        return self._metric

    @cached_property
    def _metric(self) -> Metric:
        # Segments are declared elsewhere in the file, and change neither noise nor decoding.
        keys = {key: value for key, value in self.keys.items() if key != "segments"}
        if not self.has_epsilon:
            keys["epsilon"] = min(TRIAL_EPSILON, _as_number(keys.get("lifetime_epsilon")))
        return define_metric(self.name, **keys)

    def is_valid(self) -> bool:
        try:
            self.metric()
        except MetricsError:
            return False
        return True

    def completed(self, count: int = EXAMPLE_VALUES) -> "Definition":
        """With examples, for about `count` values, in place of required keys that are missing."""
        if self.is_valid():
            return self
        examples = _example_keys(self.keys.get("kind", ""), count)
        missing = {key: value for key, value in examples.items() if key not in self.keys}
        completed = replace(self, keys=self.keys | missing, made_up=tuple(missing))
        completed.metric()
        return completed

    def with_each_mechanism(self) -> Iterator["Definition"]:
        """One for each mechanism that these keys allow."""
        if "mechanism" in self.keys:
            yield self
            return
        for name in _MECHANISMS:
            named = self.changed({"mechanism": name})
            if named.is_valid():
                yield named

    def toml(self) -> str:
        """The table as it would stand in metrics.toml."""
        first = [key for key in ("kind", "mechanism", "epsilon") if key in self.keys]
        lines = [f"[metrics.{tomlkit.key(self.name).as_string()}]"]
        for key in dict.fromkeys([*first, *self.keys]):
            note = "  # an example: put in your own" if key in self.made_up else ""
            lines.append(f"{key} = {toml_value(self.keys[key])}{note}")
        return "\n".join(lines)


def one_for_each_mechanism() -> list[Definition]:
    """Examples, each named after its kind and mechanism, and without an epsilon."""
    plain = [Definition("example", {"kind": kind}).completed() for kind in KINDS]
    named = [each for definition in plain for each in definition.with_each_mechanism()]
    strings = {part: {"kind": "string"} for part in PARTS}
    first: dict[str, Definition] = {}
    for each in [*named, Definition("example", {"kind": "joint", **strings})]:
        first.setdefault(each.metric().mechanism.name, each)
    return [replace(each, name=f"{each.keys['kind']}.{each.mechanism}") for each in first.values()]


def read_definition(metrics_file: str, name: str) -> Definition:
    # Any fault in the file gets its usual message.
    MetricCatalog.load([metrics_file]).versions(name)
    return Definition(name, read_toml(metrics_file, metrics_file)["metrics"][name])


def parse_value(text: str) -> object:
    """A TOML value. Text needs no quotes, which a shell would take away."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def toml_value(value: object) -> str:
    """On one line."""
    line = tomlkit.array()
    line.append(value)
    return line.as_string()[1:-1]


def _as_number(value: object) -> float:
    return value if isinstance(value, int | float) and value > 0 else float("inf")


def _example_keys(kind: str, count: int) -> Keys:
    for name in _MECHANISMS:
        implementation = import_module(f"{mechanisms.__name__}.{name}").IMPLEMENTATION
        if (keys := implementation.example_keys(kind, count)) is not None:
            return dict(keys)
    return {}
