"""A number in ordered buckets, for its distribution and quantiles."""

from decimal import Context, Decimal
from itertools import pairwise

from hushtally.shared.arithmetic import exact
from hushtally.shared.domain import real_of
from hushtally.shared.guarantee import read_guarantee
from hushtally.shared.mechanisms import Mechanism, square_wave
from hushtally.shared.numeric_domains import MAX_MAGNITUDE, Buckets, read_range
from hushtally.shared.settings import Settings

_SPACING_KEYS = ("low", "high", "buckets", "scale")
KEYS = ("edges", *_SPACING_KEYS)

DEFAULT_BUCKETS = 32
MAX_BUCKETS = 256

_DIGITS = 30
# An edge is rounded at the second digit after the first digit of its bucket's width.
_PLACES_BELOW_WIDTH = 2


def build(settings: Settings) -> Mechanism:
    settings.choice("mechanism", ("square_wave",), "square_wave")
    edges = _listed_edges(settings) if "edges" in settings else _spaced_edges(settings)
    return square_wave.build(read_guarantee(settings), Buckets(edges=edges))


def _listed_edges(settings: Settings) -> tuple[float, ...]:
    settings.forbid(_SPACING_KEYS, "cannot go with edges, which already say it.")
    listed = settings.get("edges")
    edges = tuple(map(real_of, listed)) if isinstance(listed, list | tuple) else ()
    if not 2 < len(edges) <= MAX_BUCKETS + 1:
        raise settings.wrong("edges", f"a list of 3 to {MAX_BUCKETS + 1} numbers")
    if not all(abs(edge) <= MAX_MAGNITUDE for edge in edges):
        raise settings.wrong("edges", f"numbers from {-MAX_MAGNITUDE:g} to {MAX_MAGNITUDE:g}")
    if not _rising(edges):
        raise settings.error("edges", "must each be above the one before.")
    return edges


def _spaced_edges(settings: Settings) -> tuple[float, ...]:
    if not any(key in settings for key in _SPACING_KEYS):
        raise settings.error("edges", "is missing. List them, or give low, high and buckets.")
    low, high = read_range(settings)
    buckets = settings.integer("buckets", 2, MAX_BUCKETS, DEFAULT_BUCKETS)
    if settings.choice("scale", ("linear", "log"), "linear") == "linear":
        start, width = exact(low), (exact(high) - exact(low)) / buckets
        inner = [float(start + rank * width) for rank in range(1, buckets)]
    elif low > 0:
        inner = _log_edges(Decimal(repr(low)), Decimal(repr(high)), buckets)
    else:
        raise settings.error("low", 'must be above 0 with scale = "log".')
    if not _rising((low, *inner, high)):
        raise settings.error("buckets", "are too many for so narrow a range.")
    return (low, *inner, high)


def _log_edges(low: Decimal, high: Decimal, buckets: int) -> list[float]:
    """In decimal, which is the same on every platform, and rounded so that labels read well."""
    context = Context(prec=_DIGITS)
    ratio = context.exp(context.divide(context.ln(context.divide(high, low)), buckets))
    edges, lower = [], low
    for _ in range(1, buckets):
        upper = context.multiply(lower, ratio)
        place = context.subtract(upper, lower).adjusted() - _PLACES_BELOW_WIDTH
        edges.append(float(context.quantize(upper, Decimal(f"1e{place}"))))
        lower = upper
    return edges


def _rising(edges: tuple[float, ...]) -> bool:
    return all(lower < upper for lower, upper in pairwise(edges))
