"""Binary HTTP messages (RFC 9292). Both framings are read, and the known-length one is written."""

import re
from typing import NamedTuple

from hushtally.shared.oblivious import MessageError

Fields = tuple[tuple[bytes, bytes], ...]

MAX_PARTS = 1024
"""Fields, chunks and informational responses in one message. Each costs far more than its bytes."""

_REQUEST, _RESPONSE, _INDETERMINATE = 0, 1, 2
_INFORMATIONAL, _FINAL = range(100, 200), range(200, 600)
_TOKEN = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_FORBIDDEN_IN_VALUES = re.compile(rb"[\0\r\n]")


class BinaryRequest(NamedTuple):
    method: bytes
    scheme: bytes
    authority: bytes
    path: bytes
    fields: Fields = ()
    content: bytes = b""
    trailers: Fields = ()

    def to_bytes(self) -> bytes:
        control = b"".join(map(_prefixed, self[:4]))
        return _integer(_REQUEST) + control + _sections(self.fields, self.content, self.trailers)

    @classmethod
    def from_bytes(cls, data: bytes) -> "BinaryRequest":
        reader = _Parser(data, _REQUEST)
        method, scheme, authority, path = reader.text(), reader.text(), reader.text(), reader.text()
        if not _TOKEN.fullmatch(method):
            raise MessageError("The method is not a token.")
        return cls(method, scheme, authority, path, *reader.sections())


class BinaryResponse(NamedTuple):
    status: int
    fields: Fields = ()
    content: bytes = b""
    trailers: Fields = ()

    def to_bytes(self) -> bytes:
        sections = _sections(self.fields, self.content, self.trailers)
        return _integer(_RESPONSE) + _integer(self.status) + sections

    @classmethod
    def from_bytes(cls, data: bytes) -> "BinaryResponse":
        """Informational responses are passed over."""
        reader = _Parser(data, _RESPONSE)
        while (status := reader.integer()) in _INFORMATIONAL:
            reader.count_part()
            reader.fields()
        if status not in _FINAL:
            raise MessageError("The status is not from 100 to 599.")
        return cls(status, *reader.sections())


def _integer(value: int) -> bytes:
    """QUIC's variable-length form: the top two bits give the length."""
    scale = (value >= 1 << 6) + (value >= 1 << 14) + (value >= 1 << 30)
    size = 1 << scale
    return (value | scale << (8 * size - 2)).to_bytes(size, "big")


def _prefixed(data: bytes) -> bytes:
    return _integer(len(data)) + data


def _sections(fields: Fields, content: bytes, trailers: Fields) -> bytes:
    return _field_section(fields) + _prefixed(content) + _field_section(trailers)


def _field_section(fields: Fields) -> bytes:
    return _prefixed(b"".join(_prefixed(name) + _prefixed(value) for name, value in fields))


class _Parser:
    def __init__(self, data: bytes, expected: int) -> None:
        self._data = data
        self._at = 0
        self._parts = 0
        framing = self.integer()
        if framing not in (expected, expected | _INDETERMINATE):
            raise MessageError("The framing indicator is not the one expected.")
        self._is_known_length = framing == expected

    def integer(self) -> int:
        if self._at >= len(self._data):
            raise MessageError("The message is cut short.")
        first = self._data[self._at]
        if first < 1 << 6:
            self._at += 1
            return first
        size = 1 << (first >> 6)
        return int.from_bytes(self._take(size), "big") & ((1 << (8 * size - 2)) - 1)

    def text(self) -> bytes:
        return self._take(self.integer())

    def sections(self) -> tuple[Fields, bytes, Fields]:
        """A message may end before any section, if the rest are empty."""
        size = len(self._data)
        fields = self.fields() if self._at < size else ()
        content = self._content() if self._at < size else b""
        trailers = self.fields() if self._at < size else ()
        if self._data.count(0, self._at) != size - self._at:
            raise MessageError("The padding is not all zeros.")
        return fields, content, trailers

    def fields(self) -> Fields:
        fields = []
        if self._is_known_length:
            length = self.integer()
            end = self._at + length
            while self._at < end:
                fields.append(self._field(self.text()))
            if self._at != end:
                raise MessageError("A field runs past the end of its section.")
        else:
            while name := self.text():
                fields.append(self._field(name))
        return tuple(fields)

    def count_part(self) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise MessageError(f"The message has over {MAX_PARTS:,} fields and chunks.")

    def _field(self, name: bytes) -> tuple[bytes, bytes]:
        self.count_part()
        value = self.text()
        if not _TOKEN.fullmatch(name) or _FORBIDDEN_IN_VALUES.search(value):
            raise MessageError("A field has a character that HTTP does not allow.")
        return name.lower(), value

    def _content(self) -> bytes:
        if self._is_known_length:
            return self.text()
        chunks = []
        while chunk := self.text():
            self.count_part()
            chunks.append(chunk)
        return b"".join(chunks)

    def _take(self, count: int) -> bytes:
        start, self._at = self._at, self._at + count
        if self._at > len(self._data):
            raise MessageError("The message is cut short.")
        return self._data[start : self._at]
