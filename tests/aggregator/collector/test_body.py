import asyncio
import gzip
import tracemalloc
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtally.aggregator.collector.catalog import Catalog
from hushtally.aggregator.service.body import MAX_BODY_BYTES, read_body
from hushtally.aggregator.service.refusal import Reason, RefusalError
from support.collector import check_upload

GOLDEN = Path(__file__).parents[2] / "golden" / "upload"
BODY = (GOLDEN / "upload-1.json").read_bytes()
CATALOG = Catalog([GOLDEN / "metrics.toml"])


def read(*parts, **headers):
    """The body, or the reason for refusing it."""
    waiting = list(parts)

    async def receive():
        return {"type": "http.request", "body": waiting.pop(0), "more_body": waiting}

    scope = {"headers": [(b"content-" + name.encode(), text) for name, text in headers.items()]}
    try:
        return asyncio.run(read_body(scope, receive))
    except RefusalError as refusal:
        return refusal.reason


@pytest.mark.parametrize("encoding", [b"gzip", b"GZip ", b"x-gzip"])
def test_gzip_has_several_names_and_may_come_in_parts(encoding):
    zipped = gzip.compress(BODY)
    assert read(zipped[:5], b"", zipped[5:], encoding=encoding) == BODY


def test_a_length_may_have_any_number_of_digits():
    assert read(b"{}", length=b"0" * 5000 + b"2") == b"{}"
    assert read(b"{}", length=b"9" * 5000) is Reason.TOO_LARGE


def test_the_limit_is_exact_both_as_sent_and_expanded():
    full = bytes(MAX_BODY_BYTES)
    assert read(full) == read(gzip.compress(full), encoding=b"gzip") == full
    assert read(full, b"x") is Reason.TOO_LARGE
    assert read(gzip.compress(full + b"x"), encoding=b"gzip") is Reason.TOO_LARGE


def test_gzip_is_not_expanded_past_the_limit():
    zipped = gzip.compress(bytes(20 * MAX_BODY_BYTES), 1)
    tracemalloc.start()
    try:
        assert read(zipped, encoding=b"gzip") is Reason.TOO_LARGE
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_BODY_BYTES
    finally:
        tracemalloc.stop()


SPLICES = st.tuples(st.integers(0, len(BODY)), st.integers(0, 4), st.binary(max_size=2))


@settings(max_examples=150)
@given(SPLICES, st.booleans())
def test_a_damaged_body_is_refused_or_gives_whole_records(splice, zipped):
    start, length, insert = splice
    data = bytearray(gzip.compress(BODY, mtime=0) if zipped else BODY)
    data[start : start + length] = insert
    body = read(bytes(data), encoding=b"gzip" if zipped else b"identity")
    if isinstance(body, Reason):
        return
    assert body == (BODY if zipped else data)
    try:
        records = check_upload(body, CATALOG, date(2030, 1, 7)).records
    except RefusalError:
        return
    assert [len(record) for _, record in records] == [20, 20]
