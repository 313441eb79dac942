"""Short numbers for metrics.toml."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context


def round_down(number: float, digits: int = 3) -> float:
    return _rounded(number, digits, ROUND_FLOOR)


def round_up(number: float, digits: int = 3) -> float:
    return _rounded(number, digits, ROUND_CEILING)


def _rounded(number: float, digits: int, rounding: str) -> float:
    # Twelve digits first, so that 0.3 / 3 counts as 0.1.
    return float(Context(prec=digits, rounding=rounding).create_decimal(f"{number:.12g}"))
