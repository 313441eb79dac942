"""`keygen`, and `serve --key` as a gateway and as the end of a shuffler's batches."""

import json
import os
import signal
import stat
import subprocess
from datetime import timedelta
from urllib.request import urlopen

import pytest

from hushtally.aggregator.io.key_file import read_keys
from hushtally.aggregator.io.locations import locate
from hushtally.aggregator.reports.losses import Losses, read_losses
from hushtally.client import load_metrics
from hushtally.shared.oblivious import GATEWAY_PATH, REQUEST_TYPE
from hushtally.shared.oblivious.binary_http import BinaryResponse
from hushtally.shared.oblivious.encapsulation import GatewayKey, seal_request
from hushtally.shared.oblivious.shuffling import shuffled_request
from support.collector import body_of, patched_program
from support.commands import hushtally
from support.sealing import (
    CROWD,
    Deployment,
    post,
    stored_numbers,
    through_gateway,
    today,
    upload_request,
)

SEALED = {"Content-Type": REQUEST_TYPE}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """For tests that store nothing."""
    site = Deployment(tmp_path_factory.mktemp("gateway"))
    with site.collector() as collector:
        yield site, collector
        assert collector.stop() == 0
        assert not collector.rows()
        assert "Traceback" not in collector.log.read_text()


def test_keygen_appends_to_metrics_toml_and_never_replaces_a_key(tmp_path):
    path, metrics = tmp_path / "a.key", tmp_path / "metrics.toml"
    printed = hushtally("keygen", "--out", path, "--key-id", 9).stdout
    metrics.write_text('[metrics.m]\nkind = "boolean"\nepsilon = 1' + printed)
    (key,) = read_keys([path, path])
    assert load_metrics(metrics)["m"].sealing.key == key.config
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "Name a new file" in hushtally("keygen", "--out", path, status=1).output
    hushtally("keygen", "--out", tmp_path / "b.key", "--key-id", 9)
    serve = ("serve", "--metrics", metrics, "--store", tmp_path / "store", "--port", 0)
    clash = hushtally(*serve, "--key", path, "--key", tmp_path / "b.key", status=1)
    assert "another --key-id" in clash.output
    assert "not a key file" in hushtally(*serve, "--key", metrics, status=1).output


@pytest.mark.parametrize(
    "text",
    [
        "{metric}",
        "# Mine\n[sealing]\ndelta = 1e-7\n\n{metric}",
        '{metric}\n[sealing]\nkey = "..."  # Mine\ndelta = 1e-7',
        "sealing.delta = 1e-7  # Mine\n{metric}",
        "sealing = {{ delta = 1e-7 }}\n{metric}",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_keygen_sets_and_rotates_the_key_in_metrics_toml(tmp_path, text, encoding, newline):
    metrics = tmp_path / "metrics.toml"
    text = text.format(metric='[metrics.m]\nkind = "boolean"\nepsilon = 1')
    metrics.write_text(text, encoding, newline=newline)
    keygen = ("keygen", "--metrics", metrics, "--out")
    hushtally(*keygen, tmp_path / "a.key", "--key-id", 9)
    clash = hushtally(*keygen, tmp_path / "b.key", "--key-id", 9, status=1)
    assert "another --key-id" in clash.output
    said = hushtally(*keygen, tmp_path / "b.key").output
    old, new = read_keys([tmp_path / "a.key", tmp_path / "b.key"])
    assert old.config.text in said
    assert load_metrics(metrics)["m"].sealing == (new.config, 1e-7 if "delta" in text else 1e-6)
    edited = metrics.read_bytes().decode()
    assert ("# Mine" in edited) == ("# Mine" in text)
    assert edited.count(newline) == edited.count("\n")


def test_keygen_edits_no_other_file(tmp_path):
    (other := tmp_path / "pyproject.toml").write_text("[project]\n")
    hushtally("keygen", "--metrics", other, "--out", tmp_path / "a.key", status=1)
    assert (list(tmp_path.iterdir()), other.read_text()) == ([other], "[project]\n")


def test_without_the_extra_a_command_says_what_to_install(tmp_path):
    program = patched_program("import sys; sys.modules['pyhpke'] = None")
    serve = ["serve", "--metrics", "m", "--store", "s", "--port", "0", "--key", "k"]
    for arguments in (["keygen", "--out", "k"], serve):
        done = subprocess.run([*program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert "pip install 'hushtally[sealed]'" in done.stderr


def test_errors_before_decryption_are_plain(running):
    site, collector = running
    sealed, _ = seal_request(site.key.config, b"\x00")
    unknown = [seal_request(GatewayKey(n, os.urandom(32)).config, b"\x00")[0] for n in (1, 2)]
    other_suite = sealed[:6] + b"\x03" + sealed[7:]
    for message in (*unknown, other_suite, sealed[:-1] + bytes([sealed[-1] ^ 1])):
        status, body, headers = post(collector.port, GATEWAY_PATH, message, SEALED)
        assert (status, headers["Content-Type"]) == (400, "application/problem+json")
        assert json.loads(body)["type"].endswith("#ohttp-key")
    assert post(collector.port, GATEWAY_PATH, b"", SEALED)[0] == 400
    assert post(collector.port, GATEWAY_PATH, sealed)[0] == 415
    assert post(collector.port, GATEWAY_PATH, sealed + bytes(1 << 20), SEALED)[0] == 413


def test_errors_after_decryption_are_sealed_and_of_one_length(running):
    site, collector = running
    theme = site.report(0, "theme")
    good = upload_request(body_of(theme))
    cases = [
        (b"\x07", 400),
        (upload_request(b"{").to_bytes(), 400),
        (good._replace(path=b"/metrics").to_bytes(), 404),
        (good._replace(method=b"GET").to_bytes(), 405),
        (good._replace(fields=((b"expect", b"100-continue"),)).to_bytes(), 417),
        (upload_request(body_of(theme._replace(fingerprint="0"))).to_bytes(), 409),
        (upload_request(body_of(theme._replace(period="2001-01-01"))).to_bytes(), 422),
    ]
    lengths = set()
    for plaintext, expected in cases:
        sealed, context = seal_request(site.key.config, plaintext)
        status, body, headers = post(collector.port, "/", sealed, SEALED)
        assert (status, headers["Content-Type"]) == (200, "message/ohttp-res")
        assert BinaryResponse.from_bytes(context.open(body)).status == expected
        lengths.add(len(body))
    assert len(lengths) == 1


def test_a_crowds_report_is_taken_by_no_other_route(running):
    site, collector = running
    report = site.report(5)
    assert collector.post(body_of(report))[1]["error"] == "wrong_route"
    wrapped = upload_request(body_of(report)).to_bytes()
    assert through_gateway(collector, site.key, wrapped).status == 422
    assert through_gateway(collector, site.key, shuffled_request(report)).status == 404


def test_a_batch_that_is_small_damaged_or_mislabelled_is_refused_whole(running):
    site, collector = running
    messages = [site.sealed(site.report(number)) for number in range(CROWD)]
    whole, theme = site.batch(messages), site.metrics["theme"]
    for body, error in [
        (site.batch(messages[1:]), "small_batch"),
        (whole[:-1], "malformed"),
        (whole + b"\0", "malformed"),
        (b"", "malformed"),
        (b"[" * 100_000, "malformed"),
        (site.batch(messages, id="../" * 10 + "ab"), "malformed"),
        (site.batch(messages, reports=1_000_000), "too_large"),
        (site.batch(messages, key="AAAA"), "unknown_key"),
        (site.batch(messages, fingerprint="0"), "unknown_version"),
        (site.batch(messages, metric="theme", fingerprint=theme.fingerprint), "wrong_route"),
        (site.batch(messages, period=str(today() - timedelta(days=37))), "bad_period"),
        (site.batch(messages, period="9999-12-31"), "bad_period"),
    ]:
        assert json.loads(post(collector.port, "/v1/batches", body)[1])["error"] == error


def test_bad_reports_spoil_no_batch_and_the_smaller_crowd_is_noted(tmp_path):
    site = Deployment(tmp_path)
    good = [site.sealed(site.report(number)) for number in range(CROWD - 2)]
    bad = [
        os.urandom(len(good[0])),
        site.sealed(site.report(1, period=today() - timedelta(days=1))),
        site.sealed(site.report(1)._replace(fingerprint="ab" * 16)),
        site.sealed(site.report(1)._replace(cohort=1)),
        site.sealed(site.report(1020)),
    ]
    (tmp_path / "token").write_text("s" * 32 + "\r\n")
    batch, secret = site.batch(bad + good), {"Authorization": "Bearer " + "s" * 32}
    with site.collector("--token-file", tmp_path / "token") as collector:
        assert post(collector.port, "/v1/batches", batch)[0] == 403
        assert post(collector.port, "/v1/dropped", b"{}")[0] == 403
        site.move_to_day(35)  # Too late for a device, but not for a shuffler.
        assert [post(collector.port, "/v1/batches", batch, secret)[0] for _ in "ab"] == [204, 204]
        assert collector.stop() == 0
    assert stored_numbers(collector) == list(range(CROWD - 2))
    (losses,) = read_losses([locate(collector.store)]).values()
    assert losses == Losses(dropped=0, invalid=5, smallest_batch=CROWD - 2)


def test_retries_are_stored_once_across_keys_collectors_and_kills(tmp_path):
    site, newer = Deployment(tmp_path), Deployment(tmp_path / "newer", key_id=2)
    bodies = [body_of(site.report(number % 2, "theme")) for number in range(30)]
    requests = [upload_request(body).to_bytes() for body in bodies]
    batch = site.batch([site.sealed(site.report(number)) for number in range(CROWD)])
    first, second = (site.collector("--key", newer.key_file, name=name) for name in "ab")
    with first, second:
        with urlopen(first.url + GATEWAY_PATH) as answer:
            assert answer.headers["Content-Type"] == "application/ohttp-keys"
            listed = answer.read()
        assert listed == b"".join(b"\x00\x29" + s.key.config.to_bytes() for s in (site, newer))
        replayed, _ = seal_request(site.key.config, requests[0])
        for collector, key, share in (
            (first, site.key, requests[:20]),
            (first, newer.key, requests[:5]),
            (second, newer.key, requests[10:]),
        ):
            assert {through_gateway(collector, key, each).status for each in share} == {204}
            assert post(collector.port, GATEWAY_PATH, replayed, SEALED)[0] == 200
            assert post(collector.port, "/v1/batches", batch)[0] == 204
        assert collector.post(body_of(site.report(2, "theme")))[0] == 204
        second.stop(signal.SIGKILL)
        assert first.stop() == 0
        assert second.start().stop() == 0
    assert stored_numbers(first, "theme") == [0] * 15 + [1] * 15 + [2]
    assert stored_numbers(first) == list(range(CROWD))
    stored = b"".join(path.read_bytes() for path in first.store.rglob("*") if path.is_file())
    for upload_id in (json.loads(body)["id"] for body in bodies):
        assert upload_id.encode() not in stored
        assert bytes.fromhex(upload_id)[:8] not in stored
