"""The kinds of metric. Each is a module here that turns its keys into a mechanism."""

from typing import Protocol

from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.settings import Settings

KINDS = (
    "string",
    "category",
    "boolean",
    "number",
    "histogram",
    "vector",
    "discovery",
    "joint",
    "set",
)


class Kind(Protocol):
    @property
    def KEYS(self) -> tuple[str, ...]:  # noqa: N802
        """The keys that this kind adds to those of every metric."""

    def build(self, settings: Settings) -> Mechanism: ...


def kind_named(name: str) -> Kind:
    # On demand, so that an app pays only for the kinds that it declares, and spelled out, so that
    # PyInstaller and its like find them.
    match name:
        case "string":
            from hushtally.shared.kinds import string

            return string
        case "category":
            from hushtally.shared.kinds import category

            return category
        case "boolean":
            from hushtally.shared.kinds import boolean

            return boolean
        case "number":
            from hushtally.shared.kinds import number

            return number
        case "histogram":
            from hushtally.shared.kinds import histogram

            return histogram
        case "vector":
            from hushtally.shared.kinds import vector

            return vector
        case "discovery":
            from hushtally.shared.kinds import discovery

            return discovery
        case "joint":
            from hushtally.shared.kinds import joint

            return joint
        case "set":
            from hushtally.shared.kinds import item_set

            return item_set
    raise KeyError(name)
