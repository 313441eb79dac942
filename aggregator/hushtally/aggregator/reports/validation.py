"""Whether a report fits its metric: one at a time for the collector, and in columns for readers.

Readers leave out the test of plausibility, which would slow the tally.
"""

from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.errors import DamagedFileError
from hushtally.shared.mechanisms import Mechanism
from hushtally.shared.metric import Metric


class ReportFault(Enum):
    COHORT = auto()
    SIZE = auto()
    IMPLAUSIBLE = auto()


def fault_of(mechanism: Mechanism, cohort: int, bits: bytes) -> ReportFault | None:
    if not 0 <= cohort < mechanism.cohorts:
        return ReportFault.COHORT
    number, size = int.from_bytes(bits, "little"), mechanism.bits
    if len(bits) != (size + 7) >> 3 or number >> size:
        return ReportFault.SIZE
    return None if mechanism.is_plausible(number) else ReportFault.IMPLAUSIBLE


def checked_columns(batch: pa.RecordBatch, metric: Metric) -> tuple[Integers, ByteRows]:
    """Cohorts and bits that fit the metric. Cohorts stay 32 bits wide, which spares a copy."""
    mechanism = metric.mechanism
    cohorts, bits = _plain(batch, "cohort"), _plain(batch, "bits")
    numbers = cohorts.cast(pa.int32() if cohorts.type == pa.int32() else pa.int64()).to_numpy()
    # Read without a sign, a negative number is huge, so one pass checks both ends.
    if numbers.view(f"u{numbers.itemsize}").max() >= mechanism.cohorts:
        raise DamagedFileError(
            f"has a report in cohort {numbers.min() if numbers.min() < 0 else numbers.max()}, "
            f"and the cohorts of {metric.name} are 0 to {mechanism.cohorts - 1}."
        )
    rows = _byte_rows(bits, metric)
    spare_bits = -mechanism.bits % 8
    if spare_bits and rows[:, -1].max() >> (8 - spare_bits):
        raise DamagedFileError(f"has a report with more than the {mechanism.bits} bits declared.")
    return numbers.astype(np.int32, copy=False), rows


def _plain(batch: pa.RecordBatch, name: str) -> pa.Array:
    column = batch[name]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.null_count:
        raise DamagedFileError(f"has a report with no value in '{name}'.")
    return column


def _byte_rows(bits: pa.Array, metric: Metric) -> ByteRows:
    width = metric.mechanism.width
    if "binary" not in str(bits.type):
        raise DamagedFileError(f"has 'bits' of type {bits.type}, where bytes are needed.")
    if pa.types.is_fixed_size_binary(bits.type):
        found = [bits.type.byte_width]
    else:
        bits = bits.cast(pa.binary())
        found = list(pc.min_max(pc.binary_length(bits)).as_py().values())
    for length in found:
        if length != width:
            raise DamagedFileError(
                f"has a report {length} bytes wide, and those of {metric.name} are {width}."
            )
    fixed = bits.cast(pa.binary(width))
    data = np.frombuffer(fixed.buffers()[1], np.uint8, len(fixed) * width, fixed.offset * width)
    return data.reshape(-1, width)
