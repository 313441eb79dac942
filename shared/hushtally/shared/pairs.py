"""The values of a joint metric: one value from each of two domains."""

from typing import NamedTuple

from hushtally.shared.domain import NONE, Domain, Listed, Value

PARTS = ("first", "second")


class Pair(NamedTuple):
    first: str
    second: str

    def __repr__(self) -> str:
        """As an app writes it."""
        return repr(tuple(self))

    def __str__(self) -> str:
        """A label that no other pair has."""
        if self == _NO_PAIR:
            return NONE
        return " | ".join(text.replace("\\", "\\\\").replace("|", "\\|") for text in self)


_NO_PAIR = Pair(NONE, NONE)


def pair_of(value: Value) -> Pair:
    """The parts of a normalised value. NONE has NONE for both."""
    return Pair(*value) if isinstance(value, tuple) else _NO_PAIR


class Pairs(Domain):
    parts: tuple[Domain, Domain]

    @property
    def size(self) -> int | None:
        first, second = (part.size for part in self.parts)
        return first * second if first and second else None

    @property
    def cells(self) -> int:
        return len(self.parts)

    def _normalize(self, recorded: object) -> Value:
        pair = Pair(*(str(part.normalize(item)) for part, item in self._by_part(recorded)))
        return NONE if pair == _NO_PAIR else pair

    def holds(self, recorded: object) -> bool:
        return super().holds(recorded) and all(
            part.holds(item) for part, item in self._by_part(recorded)
        )

    def has_right_type(self, recorded: object) -> bool:
        if isinstance(recorded, tuple | list) and len(recorded) == len(self.parts):
            return all(part.has_right_type(item) for part, item in self._by_part(recorded))
        return super().has_right_type(recorded)

    def _by_part(self, recorded: object) -> list[tuple[Domain, object]]:
        if isinstance(recorded, tuple | list) and len(recorded) == len(self.parts):
            return list(zip(self.parts, recorded, strict=True))
        return [(part, None) for part in self.parts]

    def parameters(self) -> dict[str, object]:
        return {
            name: part.labels if isinstance(part, Listed) else "string"
            for name, part in zip(PARTS, self.parts, strict=True)
        }
