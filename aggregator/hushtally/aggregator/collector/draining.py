"""Turning a spooled file into a Parquet file in which the order of arrival is lost."""

import json

import numpy as np

from hushtally.aggregator.arrays import Integers
from hushtally.aggregator.collector.checking import COHORT_BYTES
from hushtally.aggregator.collector.claims import DIGEST, claim
from hushtally.aggregator.collector.spool import Spool, SpooledFile
from hushtally.aggregator.io.locations import Location
from hushtally.aggregator.reports.writing import ReportBatch, secret_order, write_report_file
from hushtally.shared.domain import OTHER


def write_shuffled(spool: Spool, file: SpooledFile, store: Location) -> int:
    """Gives the number of reports written."""
    record = np.dtype([("cohort", f"<i{COHORT_BYTES}"), ("bits", np.uint8, (file.width,))])
    data, digests = bytearray(), bytearray()
    codes: dict[str, int] = {}
    piece_codes, piece_sizes = [], []
    for segments, joined, piece_digests in spool.pieces_of(file):
        data += joined
        piece_codes.append(codes.setdefault(segments, len(codes)))
        piece_sizes.append(len(joined) // record.itemsize)
        digests += piece_digests or bytes(piece_sizes[-1] * DIGEST.itemsize)
    arrived = np.frombuffer(data, record)
    order = secret_order(arrived["cohort"])
    order = order[claim(store, file.key, spool.name, np.frombuffer(digests, DIGEST))[order]]
    if not len(order):
        return 0
    records = arrived[order]
    columns = _segment_columns(list(codes), np.repeat(piece_codes, piece_sizes)[order])
    batch = ReportBatch(records["cohort"], records["bits"], columns)
    write_report_file(store, file.key, [batch], file.name)
    return len(records)


def _segment_columns(combinations: list[str], codes: Integers) -> dict[str, list[str]]:
    parsed = [json.loads(combination) for combination in combinations]
    # A reload may have added or removed a segment while the file was filling.
    return {
        name: np.array([values.get(name, OTHER) for values in parsed], object)[codes].tolist()
        for name in sorted(set().union(*parsed))
    }
