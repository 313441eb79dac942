"""Frozen dataclasses that add nothing to an app's start-up time.

Importing `dataclasses`, and compiling six methods for each class, would take a quarter of the
client's import time.
"""

from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

_REQUIRED = object()


class _DataclassAttribute:
    """Taken from a real dataclass with the same fields, when `dataclasses` or `pprint` asks."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type["Frozen"]) -> Any:
        from dataclasses import MISSING, field, make_dataclass

        types = {
            name: kind
            for base in reversed(owner.__mro__)
            for name, kind in getattr(base, "__annotations__", {}).items()
        }
        fields = []
        for name, value in owner._defaults.items():
            default, is_public = MISSING if value is _REQUIRED else value, name[0] != "_"
            options = field(default=default, compare=is_public, repr=is_public)
            fields.append((name, types[name], options))
        optional = [value is not _REQUIRED for value in owner._defaults.values()]
        kw_only = optional != sorted(optional)
        real = make_dataclass(owner.__name__, fields, frozen=True, kw_only=kw_only)
        setattr(owner, self._name, vars(real)[self._name])
        return vars(real)[self._name]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Frozen:
    """Annotations are fields. Those that begin with _ are neither compared nor shown."""

    _defaults: ClassVar[dict[str, object]] = {}
    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        names = (name for name, kind in cls.__annotations__.items() if "ClassVar" not in str(kind))
        cls._defaults = cls._defaults | {name: getattr(cls, name, _REQUIRED) for name in names}
        for name in ("__dataclass_fields__", "__dataclass_params__", "__match_args__"):
            setattr(cls, name, _DataclassAttribute(name))

    def __init__(self, *ordered: object, **named: object) -> None:
        given = dict(zip(self._defaults, ordered, strict=False)) | named
        values = self._defaults | given
        fits = len(values) == len(self._defaults) and len(given) == len(ordered) + len(named)
        if not fits or any(value is _REQUIRED for value in values.values()):
            raise TypeError(f"{type(self).__name__} takes {', '.join(self._defaults)}.")
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> None:
        from dataclasses import FrozenInstanceError

        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        from dataclasses import FrozenInstanceError

        raise FrozenInstanceError(f"cannot delete field {name!r}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _compared(self) == _compared(other)

    def __hash__(self) -> int:
        return hash(tuple(_compared(self).values()))

    def __repr__(self) -> str:
        values = _compared(self).items()
        shown = (f"{name}={value!r}" for name, value in values if not isinstance(value, Frozen))
        return f"{type(self).__name__}({', '.join(shown)})"


F = TypeVar("F", bound=Frozen)


def replace(instance: F, /, **changes: object) -> F:
    return type(instance)(**_values(instance) | changes)


def _compared(instance: Frozen) -> dict[str, object]:
    return {name: value for name, value in _values(instance).items() if name[0] != "_"}


def _values(instance: Frozen) -> dict[str, object]:
    """One that an earlier version pickled has the class's defaults for the fields added since."""
    return {name: getattr(instance, name) for name in instance._defaults}
