"""Frozen dataclasses that cost an app's start-up nothing.

Importing `dataclasses`, and the six methods that it compiles for each class, were a quarter of it.
"""

from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, dataclass_transform

_REQUIRED = object()


class _DataclassFields:
    """Made when `dataclasses.fields` or `dataclasses.replace` asks for them."""

    def __get__(self, instance: object, owner: type["Frozen"]) -> Any:
        from dataclasses import make_dataclass

        fields = vars(make_dataclass(owner.__name__, owner._defaults))["__dataclass_fields__"]
        owner.__dataclass_fields__ = fields
        return fields


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Frozen:
    """Annotations are fields. Those that begin with _ are neither compared nor shown."""

    _defaults: ClassVar[dict[str, object]] = {}
    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        names = (name for name, kind in cls.__annotations__.items() if "ClassVar" not in str(kind))
        cls._defaults = cls._defaults | {name: getattr(cls, name, _REQUIRED) for name in names}
        cls.__dataclass_fields__ = _DataclassFields()  # type: ignore[assignment]

    def __init__(self, **named: object) -> None:
        values = self._defaults | named
        if len(values) > len(self._defaults) or _REQUIRED in values.values():
            raise TypeError(f"{type(self).__name__} takes {', '.join(self._defaults)}.")
        vars(self).update(values)

    def __setattr__(self, name: str, value: object) -> None:
        from dataclasses import FrozenInstanceError

        raise FrozenInstanceError(f"cannot assign to field {name!r}")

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
    return type(instance)(**{name: vars(instance)[name] for name in instance._defaults} | changes)


def _compared(instance: Frozen) -> dict[str, object]:
    return {name: vars(instance)[name] for name in instance._defaults if name[0] != "_"}
