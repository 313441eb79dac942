"""A segment's Python regular expression, in the syntax of ECMAScript with the `u` flag."""

import re
import string
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from hushtally.shared.errors import MetricsError

# Only Python's own parser reads a pattern just as the collector does.
_parser = import_module("re._parser")

# A segment's text is printable, so it has no line break and no space other than U+0020.
_ANCHORS = {
    **dict.fromkeys(("AT_BEGINNING", "AT_BEGINNING_STRING"), "^"),
    **dict.fromkeys(("AT_END", "AT_END_STRING"), "$"),
    "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B",
}
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def portable_pattern(pattern: re.Pattern[str], segment: str) -> str:
    """It is anchored, and allows the same printable texts."""
    try:
        parsed = _parser.parse(pattern.pattern, pattern.flags)
        return f"^{_sequence(parsed, pattern.flags)}$"
    except NotImplementedError:
        raise MetricsError(
            f"[segments.{segment}] 'pattern' cannot be exported. Write it without back references, "
            "conditions, atomic groups and possessive quantifiers."
        ) from None


def _sequence(nodes: Iterable[tuple[Any, Any]], flags: int) -> str:
    return "".join(_node(str(kind), content, flags) for kind, content in nodes)


def _node(kind: str, content: Any, flags: int) -> str:
    match kind:
        case "LITERAL" if not flags & re.IGNORECASE:
            return _character(content)
        case "LITERAL" | "NOT_LITERAL":
            return f"[{'^' * (kind == 'NOT_LITERAL')}{_member('LITERAL', content, flags)}]"
        case "IN":
            return f"[{''.join(_member(str(name), each, flags) for name, each in content)}]"
        case "ANY":
            return "."
        case "AT":
            return _ANCHORS[str(content)]
        case "BRANCH":
            return f"(?:{'|'.join(_sequence(branch, flags) for branch in content[1])})"
        case "SUBPATTERN" if not content[1] & re.UNICODE:
            _, added, removed, inner = content
            return _sequence(inner, (flags | added) & ~removed)
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, inner = content
            limit = "" if most == _parser.MAXREPEAT else most
            return f"(?:{_sequence(inner, flags)}){{{least},{limit}}}"
        case "ASSERT" | "ASSERT_NOT":
            direction, inner = content
            opening = "<" * (direction < 0) + ("=" if kind == "ASSERT" else "!")
            return f"(?{opening}{_sequence(inner, flags)})"
    raise NotImplementedError(kind)


def _member(kind: str, content: Any, flags: int) -> str:
    """One member of a character class."""
    if kind == "NEGATE":
        return "^"
    if kind == "CATEGORY":
        escape = _CATEGORIES[str(content).rpartition("_")[2]]
        return escape.upper() if "NOT" in str(content) else escape
    first, last = content if kind == "RANGE" else (content, content)
    text = _character(first) + (f"-{_character(last)}" if last > first else "")
    if flags & re.IGNORECASE:
        text += "".join(c for c in string.ascii_letters if first <= ord(c.swapcase()) <= last)
    return text


def _character(code: int) -> str:
    return chr(code) if chr(code).isascii() and chr(code).isalnum() else rf"\u{{{code:x}}}"
