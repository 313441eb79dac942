"""What a report's noisy bits say, in words."""

from collections.abc import Sequence
from itertools import groupby

from hushtally.shared.domain import NONE, OTHER, Listed
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.mechanisms.common.bit_vector import BitVector
from hushtally.shared.mechanisms.direct import Direct
from hushtally.shared.mechanisms.dither import Dither
from hushtally.shared.mechanisms.gaussian import Gaussian
from hushtally.shared.mechanisms.joint_listed import JointListed
from hushtally.shared.mechanisms.laplace import Laplace
from hushtally.shared.mechanisms.square_wave import SquareWave
from hushtally.shared.mechanisms.subset import Subset
from hushtally.shared.mechanisms.unary import Unary
from hushtally.shared.metric import Metric
from hushtally.shared.numeric_domains import Numbers
from hushtally.shared.report import Report

_MOST_LISTED = 12
_WORDS = {NONE: "no value", OTHER: "something else"}


def answer_in_words(metric: Metric, report: Report) -> str:
    bits = int.from_bytes(report.bits, "little")
    return _answer(metric.mechanism, report.cohort, bits, f" {metric.unit}".rstrip())


def _answer(mechanism: Mechanism, cohort: int, bits: int, unit: str) -> str:
    match mechanism:
        case Direct():
            return _one_of([mechanism.domain.labels[bits]])
        case Unary():
            return _one_of(_named_by(bits, mechanism.domain.labels))
        case JointListed():
            return _answer(mechanism.table, cohort, bits, unit)
        case Dither() | SquareWave():
            return _cell(mechanism, cohort, bits, unit)
        case Laplace():
            return _number(mechanism.domain, (bits - mechanism.reach) / mechanism.steps) + unit
        case Gaussian():
            scale = mechanism.domain.max_norm / mechanism.unit
            vector = (coordinate * scale for coordinate in mechanism.unpack(bits)[:-1])
            entries = zip(mechanism.domain.dimensions, vector, strict=True)
            return _joined([f"{name} = {entry:.3g}" for name, entry in entries], ", ")
        case Subset():
            return _subset(mechanism, bits)
        case BitVector():
            return f"a noisy hash of the text, with {bits.bit_count()} of {mechanism.bits} bits set"
    return "one noisy bit of a hash of the text"


def _subset(mechanism: Subset, bits: int) -> str:
    most = mechanism.max_items
    if size_bit := bits >> mechanism.universe:
        sizes = (f"up to {most}", f"{most + 1} to {2 * most}", f"over {2 * most}")
        return f"{sizes[size_bit.bit_length() - 1]} items, without saying which"
    if isinstance(listed := mechanism.domain.item, Listed):
        return _one_of(_named_by(bits, listed.labels))
    return f"a noisy hash of one item, with {bits.bit_count()} of {mechanism.universe} bits set"


def _cell(mechanism: Dither | SquareWave, cohort: int, cell: int, unit: str) -> str:
    levels = [level for level in range(mechanism.levels) if mechanism.cell(level, cohort) == cell]
    ranges = []
    for _, run in groupby(enumerate(levels), lambda pair: pair[1] - pair[0]):
        adjacent = [level for _, level in run]
        ranges.append(_range(mechanism, adjacent[0], adjacent[-1]) + unit)
    if mechanism.cell(mechanism.levels, cohort) == cell:
        ranges.append(NONE)
    return _one_of(ranges)


def _range(mechanism: Dither | SquareWave, first: int, last: int) -> str:
    if isinstance(mechanism, Dither):
        middle = (first + last) / 2 / (mechanism.levels - 1)
        return f"about {_number(mechanism.domain, middle)}"
    low, high = mechanism.domain.edges[first], mechanism.domain.edges[last + 1]
    if last == mechanism.levels - 1:
        return f"at least {low:,g}"
    return f"{low:,g} to under {high:,g}" if first else f"under {high:,g}"


def _number(domain: Numbers, fraction: float) -> str:
    return f"{domain.low + fraction * (domain.high - domain.low):,g}"


def _named_by(bits: int, labels: Sequence[str]) -> list[str]:
    return [label for index, label in enumerate(labels) if bits >> index & 1]


def _one_of(labels: Sequence[str]) -> str:
    return _joined([_WORDS.get(label, label) for label in labels], " or ") or "none of the values"


def _joined(parts: Sequence[str], separator: str) -> str:
    more = [f"{len(parts) - _MOST_LISTED:,} more"] if len(parts) > _MOST_LISTED else []
    return separator.join([*parts[:_MOST_LISTED], *more])
