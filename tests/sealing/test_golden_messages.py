"""Format 1 of the key file, the messages and the shuffler's spool. Ports read these files too."""

import base64
import json
import sqlite3
from contextlib import closing
from datetime import date

from hushtally.aggregator.collector.claims import digest_of
from hushtally.aggregator.io.key_file import read_keys
from hushtally.aggregator.shuffler.labels import LabelChecker, parse_reports
from hushtally.aggregator.shuffler.pools import DATABASE, Pools
from hushtally.client import Report, load_metrics
from hushtally.client.sealed_uploads import padded_request
from hushtally.shared.oblivious.shuffling import shuffled_request
from support.collector import Collector, patched_program
from support.reference import ROOT
from support.sealing import post, stored_numbers

GOLDEN = ROOT / "tests/golden/sealed"
VECTORS = json.loads((GOLDEN / "vectors.json").read_text())
METRICS = load_metrics(GOLDEN / "metrics.toml")
DAY = date(2030, 1, 7)


def test_a_client_makes_the_same_plaintexts():
    (key,) = read_keys([GOLDEN / "example.key"])
    segments = {segment.name: segment for segment in METRICS["theme"].segments}
    padded = padded_request(VECTORS["upload"].encode(), segments)
    assert padded.hex() == VECTORS["padded_request"]
    assert key.open_request(bytes.fromhex(VECTORS["encapsulated_request"]))[0] == padded
    for number, sent in enumerate(parse_reports((GOLDEN / "shuffle.json").read_bytes())):
        report = Report("serial", METRICS["serial"].fingerprint, str(DAY), 0, bytes([number]))
        assert shuffled_request(report).hex() == VECTORS["shuffled_requests"][number]
        assert key.open_request(base64.b64decode(sent["sealed"]))[0] == shuffled_request(report)


def test_a_stored_spool_keeps_its_reports_and_knows_their_retries(tmp_path):
    with closing(sqlite3.connect(tmp_path / DATABASE)) as database:
        database.executescript((GOLDEN / "shuffler.sql").read_text())
    checker = LabelChecker([GOLDEN / "metrics.toml"])
    retries = parse_reports((GOLDEN / "shuffle.json").read_bytes())
    with closing(Pools(tmp_path)) as pools:
        assert pools.stage([checker.check(sent, DAY) for sent in retries]) == 0
        pools.commit()
        assert (pools.held(), [batch.reports for batch in pools.batches()]) == (3, [2])
        assert pools.release(*pools.names(), date(2030, 3, 1), was_listening=True) == 1


def test_the_collector_takes_a_batch_and_lists_digests_as_before(tmp_path):
    assert digest_of(bytes.fromhex("ab" * 16)).hex() == VECTORS["claim_digest"]
    setup = f"""
import datetime
from hushtally.aggregator.collector import intake
intake.utc_today = lambda: {DAY!r}
"""
    options, batch = ["--key", GOLDEN / "example.key"], (GOLDEN / "batch.bin").read_bytes()
    program = patched_program(setup)
    with Collector(tmp_path, GOLDEN / "metrics.toml", options=options, program=program) as server:
        assert post(server.port, "/v1/batches", batch)[0] == 204
        assert server.stop() == 0
    assert stored_numbers(server) == [0, 1]
    (listed,) = server.store.glob(f"_sealed/{DAY}_{METRICS['serial'].fingerprint}/*.ids")
    assert listed.read_bytes() == digest_of(bytes.fromhex(json.loads(batch.split(b"\n")[0])["id"]))
