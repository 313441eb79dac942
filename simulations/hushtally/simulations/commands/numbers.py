"""Counts, numbers and probabilities as people type them on a command line."""

import math
import re
from typing import Any

import click

from hushtally.aggregator.io.candidates import MAX_CANDIDATES
from hushtally.aggregator.io.numbers import parse_number
from hushtally.shared.messages import shown

_MULTIPLES = {"k": 10**3, "m": 10**6, "b": 10**9}
_GROUPED_NUMBER = re.compile(r"\d{1,3}(,\d{3})+")


class CountType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A whole number, as 200000, 200,000, 2e5 or 200k."""

    name = "count"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).strip().lower()
        multiple = _MULTIPLES.get(text[-1:], 1)
        number = parse_number(text[:-1] if multiple > 1 else text)
        count = round((number or 0) * multiple, 6)
        # 200.000 is 200 to some and 200,000 to others.
        if re.fullmatch(r"\d+\.\d+", text) or count % 1 or not self._least <= count <= self._most:
            wanted = f"a whole number from {self._least:,} to {self._most:,}"
            self.fail(f"{shown(value)} is not {wanted}.", param, ctx)
        return int(count)


class NumberType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A finite number above zero, as 0.01 or 1%."""

    name = "number"

    def __init__(self, least: float = 0, most: float = math.inf) -> None:
        self._least, self._most = least, most

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = parse_number(str(value))
        if number is None or number <= 0:
            self.fail(f"{shown(value)} is not a number above 0.", param, ctx)
        if not self._least <= number <= self._most:
            self.fail(f"{shown(value)} is not from {self._least:g} to {self._most:g}.", param, ctx)
        return number


class ProbabilityType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "probability"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = parse_number(str(value))
        if number is None or not 0 <= number <= 1:
            self.fail(f"{shown(value)} is not a probability from 0 to 1.", param, ctx)
        return number


class Candidates(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """How many there are, or a file of them."""

    name = "count|file"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> int | str:
        if parse_number(str(value).lower().rstrip("".join(_MULTIPLES))) is None:
            return str(value)
        return CountType(1, MAX_CANDIDATES).convert(value, param, ctx)


def split_counts(text: str) -> list[str]:
    """The items of a list of devices, in which 200,000 is one number."""
    return [text] if _GROUPED_NUMBER.fullmatch(text) else text.split(",")
