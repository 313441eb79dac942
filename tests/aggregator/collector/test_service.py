"""What the services share, seen through `hushtally serve`."""

import http.client
import json
import logging
import os
import signal
import socket
import ssl
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from hushtally.aggregator.commands import serve
from hushtally.aggregator.service.logs import service_log
from hushtally.aggregator.service.origins import checked_origin
from hushtally.client import Encoder, load_metrics
from support.collector import Collector, body_of, patched_program, wait_until
from support.commands import hushtally
from support.devices import PATIENCE_SECONDS, event
from support.tls import make_certificate

METRICS = Path(__file__).parents[2] / "golden" / "upload" / "metrics.toml"
HEAD = b"POST /v1/reports HTTP/1.1\r\nHost: a\r\nContent-Length: 50\r\n"
STALLS = [b"", HEAD, HEAD + b"\r\n", HEAD + b"\r\n{"]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def upload(file=METRICS, metric="theme", **changes):
    return body_of(Encoder(load_metrics(file)[metric], bytes(32)).encode(None)._replace(**changes))


def with_limits(**limits):
    module = "from hushtally.aggregator.service import connections"
    return patched_program(f"{module}; vars(connections).update({limits})")


def connect(collector, stack, sent):
    connection = socket.create_connection(("127.0.0.1", collector.port), PATIENCE_SECONDS)
    stack.enter_context(connection).sendall(sent)
    return connection


def read_until_closed(connection):
    data = b""
    with suppress(ConnectionResetError):
        while part := connection.recv(4096):
            data += part
    return data


def test_connections_that_stall_are_closed(tmp_path):
    program = with_limits(HEADER_SECONDS=1, BODY_SECONDS=1)
    with Collector(tmp_path, METRICS, program=program) as collector, ExitStack() as stack:
        after_an_answer = b"GET /health HTTP/1.1\r\n\r\n" + HEAD
        stalled = [connect(collector, stack, sent) for sent in [*STALLS, after_an_answer]]
        answers = [read_until_closed(connection) for connection in stalled]
        assert [answer[9:12] for answer in answers] == [b"", b"", b"408", b"408", b"200"]
        assert json.loads(answers[2].partition(b"\r\n\r\n")[2])["error"] == "too_slow"
        assert 'reason="too_slow"} 2.0' in collector.request("GET", "/metrics")[1]
    assert len(collector.log.read_text().splitlines()) == 2


def test_stalled_connections_make_room_for_working_ones(tmp_path):
    program = with_limits(MAX_CONNECTIONS=8, HEADER_SECONDS=600, BODY_SECONDS=600)
    with Collector(tmp_path, METRICS, program=program) as collector, ExitStack() as stack:
        for sent in STALLS * 3:
            connect(collector, stack, sent)
        wait_until(lambda: collector.request("GET", "/health")[0] == 200)
        endless_header = connect(collector, stack, HEAD + b"X: ")
        with suppress(ConnectionError):
            endless_header.sendall(b"x" * 70_000)
        assert read_until_closed(endless_header) == b""


def test_sighup_reloads_the_metrics_and_keeps_them_if_the_file_is_bad(tmp_path):
    file, later = tmp_path / "metrics.toml", tmp_path / "later.toml"
    file.write_text(event("a"))
    later.write_text('[segments.os]\nvalues = ["mac"]\n' + event("a") + event("b") + event("c"))
    with Collector(tmp_path, file) as collector:
        assert [collector.post(upload(later, name))[0] for name in "ab"] == [204, 409]
        file.write_text(later.read_text())
        assert "Reloaded the metrics" in collector.reload()
        assert collector.post(upload(later, "a", segments=(("os", "mac"),)))[0] == 204
        file.write_text("[metrics.a")
        assert "Could not reload" in collector.reload()
        assert collector.post(upload(later, "b"))[0] == 204
        series = collector.request("GET", "/metrics")[1]
        assert collector.stop() == 0
    assert "hushtally_last_reload_successful 0.0" in series
    for name, count in {"a": 2, "b": 1, "c": 0}.items():
        assert f'hushtally_metric_reports_accepted_total{{metric="{name}"}} {count}.0' in series
    assert sorted(row["os"] for row in collector.rows()) == ["(other)", "(other)", "mac"]


def test_a_partly_retired_metric_is_named_and_retire_stops_every_version(tmp_path):
    current, older = tmp_path / "current.toml", tmp_path / "older.toml"
    current.write_text(event("a", 2, "retired = true") + event("b", 2, "retired = true"))
    older.write_text(event("a") + event("b"))
    with Collector(tmp_path, current, older, options=["--retire", "b"]) as collector:
        bodies = [upload(older, "a"), upload(older, "b"), upload(older, "b", fingerprint="0")]
        assert [collector.post(body)[0] for body in bodies] == [204, 410, 410]
    (warning,) = [line for line in collector.log.read_text().splitlines() if "Warning" in line]
    assert load_metrics(older)["a"].fingerprint in warning
    assert "--retire a" in warning
    arguments = ["--metrics", older, "--store", tmp_path, "--port", 0, "--retire", "c"]
    assert "in no --metrics file" in hushtally("serve", *arguments, status=1).output


@pytest.mark.parametrize("suffix", [".parquet", ".probe"])
def test_a_kill_during_a_write_leaves_no_draft_for_good(tmp_path, suffix):
    with Collector(tmp_path, METRICS) as collector:
        assert collector.post(upload())[0] == 204
    killer = f"""
import os
replace = os.replace
os.replace = lambda a, b: os.kill(os.getpid(), 9) if b.endswith({suffix!r}) else replace(a, b)
"""
    killed = Collector(tmp_path, METRICS, program=patched_program(killer))
    with suppress(AssertionError):  # It may die before it is seen to be ready.
        killed.start()
    assert killed.process.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    assert list(collector.store.rglob("*.draft"))
    assert collector.start().stop() == 0
    assert (list(collector.store.rglob(".*")), len(collector.rows())) == ([], 1)


def test_tls_with_a_renewed_certificate_and_a_json_log(tmp_path):
    certificate, key = make_certificate(tmp_path)
    options = ["--tls-cert", certificate, "--tls-key", key, "--log-format", "json"]

    def post(version=ssl.TLSVersion.MAXIMUM_SUPPORTED):
        context = ssl.create_default_context(cafile=certificate)
        context.maximum_version = version
        secure = http.client.HTTPSConnection("127.0.0.1", collector.port, context=context)
        with closing(secure):
            secure.request("POST", "/v1/reports", upload())
            return secure.getresponse().status, secure.sock.session.has_ticket

    program = with_limits(HEADER_SECONDS=2)
    collector = Collector(tmp_path, METRICS, options=options, program=program)
    with collector, ExitStack() as stack:
        silent, plain = connect(collector, stack, b""), connect(collector, stack, HEAD)
        assert post() == (204, False)
        with pytest.raises((ssl.SSLError, ConnectionError)):  # It would resume sessions by id.
            post(ssl.TLSVersion.TLSv1_2)
        make_certificate(tmp_path)
        with pytest.raises(ssl.SSLCertVerificationError):
            post()
        collector.reload()
        wait_until(lambda: "Reloaded the certificate" in collector.log.read_text())
        key.write_text("damaged")
        collector.reload()
        wait_until(lambda: "Could not reload the certificate" in collector.log.read_text())
        assert post() == (204, False)
        assert b"HTTP" not in read_until_closed(silent) + read_until_closed(plain)
        assert collector.stop() == 0
    first, *others = map(json.loads, collector.log.read_text().splitlines())
    assert first["message"] == f"Listening on https://127.0.0.1:{collector.port}"
    assert {entry["level"] for entry in others} == {"info", "warning"}
    assert "127.0.0.1" not in str(others)


def test_a_fatal_error_is_json_too(tmp_path):
    arguments = ["--metrics", METRICS, "--store", tmp_path, "--tls-cert", tmp_path / "none"]
    entry = json.loads(hushtally("serve", *arguments, "--log-format", "json", status=1).output)
    assert (entry["level"], "No such file" in entry["message"]) == ("error", True)


@pytest.mark.parametrize("as_json", [False, True])
def test_a_library_s_error_is_logged_without_the_peer(capsys, as_json):
    peer = "203.0.113.9"
    with service_log(as_json):
        logging.getLogger("asyncio").error("Fatal error\nraddr=%s", peer, exc_info=OSError(peer))
    logged = capsys.readouterr().err
    assert ("Fatal error" in logged, "OSError" in logged, peer in logged) == (True, True, False)


def test_every_flag_has_a_variable_and_a_flag_wins(monkeypatch):
    given = {
        "METRICS": "my app.toml:old.toml",
        "STORE": "s3://bucket/reports",
        "HOST": "::",
        "PORT": "1",
        "TLS_CERT": "a.crt",
        "TLS_KEY": "a.key",
        "ALLOW_ORIGIN": "https://a.test https://b.test:8443",
        "LOG_FORMAT": "json",
        "DRAIN_EVERY": "7",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"HUSHTALLY_{name}", value)
    assert all(option.envvar.startswith("HUSHTALLY_") for option in serve.command.params)
    found = serve.command.make_context("serve", ["--port", "2"]).params
    assert found["metrics_files"] == ("my app.toml", "old.toml")
    assert found["origins"] == ("https://a.test", "https://b.test:8443")
    assert (found["port"], found["drain_every"], found["tls_key"]) == (2, 7, Path("a.key"))


def test_only_allowed_origins_get_cors_headers_and_only_for_uploads(tmp_path):
    def cors(method, path, origin="https://app.test", body=None, **more):
        status, _, headers = collector.request(method, path, body, {"Origin": origin} | more)
        prefix = "access-control-"
        return status, {k.removeprefix(prefix): v for k, v in headers.items() if prefix in k}

    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type,idempotency-key",
    }
    with Collector(tmp_path, METRICS) as collector:
        assert cors("POST", "/v1/reports", body=upload()) == (204, {})
        assert cors("OPTIONS", "/v1/reports", **preflight) == (405, {})
    options = ["--allow-origin", "https://App.test:443/", "--allow-origin", "app://main"]
    with Collector(tmp_path, METRICS, options=options) as collector:
        status, headers = cors("OPTIONS", "/v1/reports", **preflight)
        assert (status, headers["allow-origin"]) == (200, "https://app.test")
        status, headers = cors("POST", "/v1/reports", "app://main", upload(fingerprint="0"))
        assert (status, headers["allow-origin"]) == (409, "app://main")
        assert "Retry-After" in headers["expose-headers"]
        assert "allow-credentials" not in headers
        assert "allow-origin" not in cors("POST", "/v1/reports", "https://b.test", upload())[1]
        assert cors("GET", "/metrics") == (200, {})


@pytest.mark.parametrize("text", ["app.test", "https://app.test/page", "https://*.app.test", ""])
def test_what_no_browser_sends_as_an_origin_is_refused(text):
    with pytest.raises(Exception, match="is not an origin"):
        checked_origin(text)
