"""Text of a bounded number of bytes, and how discovery spells it."""

from hushtally.shared.domain import NONE, Domain, text_of

CUT_MARK = "…"

# These bytes never occur in UTF-8, so no text is spelled like them.
PADDING = b"\xff"
RESERVED_SPELLINGS = {NONE: b"\xfe", "": b"\xfd"}
_RESERVED_VALUES = {spelling: value for value, spelling in RESERVED_SPELLINGS.items()}


class ShortTexts(Domain):
    """Longer text keeps the whole characters that fit in `max_length` bytes, and gains a mark."""

    max_length: int

    def _normalize(self, recorded: object) -> str:
        text = text_of(recorded)
        data = text.encode()
        if text == NONE or len(data) <= self.max_length:
            return text
        return data[: self.max_length].decode(errors="ignore") + CUT_MARK

    def is_cut_off(self, value: str) -> bool:
        # A cut drops at most three bytes of a character, and the mark adds three.
        return value.endswith(CUT_MARK) and len(value.encode()) >= self.max_length

    def spell(self, value: str) -> bytes:
        """One or more bytes that stand for this value alone: over `max_length` if it is cut off."""
        if self.is_cut_off(value):
            return value.removesuffix(CUT_MARK).encode().ljust(self.max_length + 1, PADDING)
        return RESERVED_SPELLINGS.get(value) or value.encode()

    def value_spelled(self, spelling: bytes) -> str | None:
        """The inverse of `spell`. None for bytes that spell no value."""
        value = _RESERVED_VALUES.get(spelling, spelling.rstrip(PADDING).decode(errors="replace"))
        if len(spelling) > self.max_length:
            value += CUT_MARK
        return value if self.normalize(value) == value and self.spell(value) == spelling else None

    def parameters(self) -> dict[str, object]:
        return {"max_length": self.max_length}
