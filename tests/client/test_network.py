"""The built-in HTTP, against real collectors and against what stands in their way."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
import types
import urllib.request
from email.utils import formatdate
from urllib.parse import urlsplit

import pytest

from hushtally.client import Request, http_connection, proxies, timing
from support.collector import Collector
from support.devices import DAY, PATIENCE_SECONDS, App, event
from support.http_server import accept_all, http_server, post
from support.release import released_program
from support.tls import make_certificate

HTML = {"Content-Type": "text/html"}


@pytest.fixture(autouse=True)
def no_outside_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def app_with(folder, metrics, days=1):
    """So many reports are due for each metric, and the clock is right."""
    app = App(folder, "".join(event(f"m{number}") for number in range(metrics)))
    app.now = (time.time() // DAY - days) * DAY
    for _ in range(days):
        app.open().close(0)
        app.wait()
    return app


@pytest.fixture
def app(tmp_path):
    return app_with(tmp_path, 6)


@pytest.fixture
def server():
    with http_server() as server:
        yield server


def connect(app, url):
    return app.open(strict=False, transport=None, endpoint=url)


def test_what_is_due_leaves_in_one_request_that_says_nothing_of_the_device(tmp_path, server):
    app = app_with(tmp_path, 100)
    assert connect(app, f"{server.url}/telemetry/").flush() == 100
    (request,) = server.seen
    assert (request.path, request.headers["User-Agent"]) == ("/telemetry/v1/reports", "hushtally")
    assert len(set(request.ids)) == 100
    assert {name.lower() for name in request.headers} == {
        *("host", "accept-encoding", "connection", "content-length", "content-type"),
        *("user-agent", "idempotency-key"),
    }


def test_bundles_are_the_same_size_whatever_was_recorded(tmp_path, server):
    for name, value in (("quiet", None), ("busy", True)):
        app = App(tmp_path / name, event("a") + event("b"))
        for _ in range(3):
            with connect(app, server.url) as client:
                if value:
                    client.record("a", value)
            app.wait()
    assert len(server.seen) == 4
    assert len({len(request.body) for request in server.seen}) == 1
    assert len({request.headers["Idempotency-Key"] for request in server.seen}) == 4


@pytest.mark.parametrize("is_released", [False, True])
def test_a_real_collector_answers_each_report_and_stores_it_once(tmp_path, is_released):
    app = app_with(tmp_path, 40, days=10)
    known = tmp_path / "known.toml"
    live = "".join(event(f"m{number}") for number in range(2, 40))
    known.write_text(live + event("m1", more="retired = true"))
    program = {"program": released_program(tmp_path / "release")} if is_released else {}
    with Collector(tmp_path, known, **program) as collector:
        client = connect(app, collector.url)
        assert client.flush() == 380
        assert ("metric_reports" in collector.request("GET", "/metrics")[1]) != is_released
        assert collector.stop() == 0
    assert len(collector.rows()) == 380
    assert [report.metric for report in client.pending()] == ["m0"] * 10
    assert client.status().dropped == {"retired": 10}


def test_a_collector_without_bundles_is_remembered_until_it_has_them(app, server):
    def sizes_of_a_run():
        server.seen.clear()
        assert connect(app, server.url).flush() == 6
        app.wait()
        return [len(request.ids) for request in server.seen]

    server.answer = lambda request: (204, {}, b"")
    assert sizes_of_a_run() == [6, 1, 1, 1, 1, 1]
    assert sizes_of_a_run() == [1] * 6
    assert all([request.headers["Idempotency-Key"]] == request.ids for request in server.seen)
    server.answer = accept_all
    assert (sizes_of_a_run(), sizes_of_a_run()) == ([1] * 6, [6])


def test_a_bare_204_from_where_bundles_were_taken_must_be_a_collector_s(app, server):
    def run(answer):
        server.answer = answer
        sent = connect(app, server.url).flush()
        app.wait()
        return sent

    def rolled_back(request):
        return (400, {}, b'{"error": "malformed"}') if request.body == b"{}" else (204, {}, b"")

    assert run(accept_all) == 6
    assert run(lambda request: (204, {}, b"")) == 0
    assert run(rolled_back) == 12


def test_a_report_is_always_retried_under_the_same_key(app, server):
    server.answer = lambda request: None
    for _ in range(4):
        connect(app, server.url).flush()
        app.wait()
    server.answer = accept_all
    assert connect(app, server.url).flush() == 30
    tries = {(i, seen.headers["Idempotency-Key"]) for seen in server.seen for i in seen.ids}
    assert len(tries) == 30
    assert app.query("SELECT * FROM routes") == []


@pytest.mark.parametrize(
    "answer",
    [
        (200, HTML, b"<h1>Sign in</h1>"),
        (200, {}, b""),
        (200, {}, json.dumps({"id": "0" * 32, "answers": [{"status": 204}] * 6}).encode()),
        (202, {}, b"[" * 100_000),
        (302, {"Location": "/sign-in"}, b""),
        (400, HTML, b"<h1>Bad Request</h1>"),
        (410, HTML, b"<h1>Gone</h1>"),
        (410, {}, b'{"error": "malformed"}'),
        (413, HTML, b""),
        (422, {}, b'{"error": {"code": 422}}'),
    ],
    ids=lambda answer: str(answer[0]),
)
def test_only_the_collector_s_own_answer_removes_a_report(app, server, answer, caplog):
    server.answer = lambda request: answer
    client = connect(app, server.url)
    assert (client.flush(), len(client.pending())) == (0, 6)
    assert f"other server answered {answer[0]}" in client.problem
    assert not [record for record in caplog.records if record.levelno > logging.INFO]
    server.answer = accept_all
    app.wait()
    assert connect(app, server.url).flush() == 12


def test_a_bundle_that_a_proxy_finds_too_large_is_split_and_that_is_remembered(tmp_path, server):
    app = app_with(tmp_path, 40)
    too_large = (413, {"Connection": "close"}, b"")
    server.answer = lambda request: too_large if len(request.body) > 2000 else accept_all(request)
    assert connect(app, server.url).flush() == 40
    app.wait()
    server.seen.clear()
    assert connect(app, server.url).flush() == 40
    assert max(len(request.body) for request in server.seen) <= 2000


@pytest.mark.parametrize("announced", [{"Connection": "close"}, {}])
def test_a_server_that_takes_one_request_for_each_connection_gets_all(tmp_path, server, announced):
    def answer_and_close(request):
        request.connection.close_connection = True
        return 204, announced, b""

    server.answer = answer_and_close
    assert connect(app_with(tmp_path, 20), server.url).flush() == 20


def test_after_a_flush_with_no_answer_a_little_is_sent_at_a_time(tmp_path, server):
    app = app_with(tmp_path, 50)
    server.answer = lambda request: None
    connect(app, server.url).flush()
    server.answer, server.seen[:] = accept_all, []
    app.now += 100
    assert connect(app, server.url).flush() == 50
    assert len(server.seen) > len({request.connection for request in server.seen}) == 1
    app.wait()
    connect(app, server.url).flush()
    assert len(server.seen[-1].ids) == 50


@pytest.mark.parametrize("error", ["bad_period", "implausible", "wrong_route"])
def test_each_final_refusal_drops_the_report(tmp_path, server, error):
    server.answer = lambda request: (422, {}, json.dumps({"error": error}).encode())
    client = connect(app_with(tmp_path, 1), server.url)
    client.flush()
    assert client.status()[:2] == (0, {"refused": 1})


@pytest.mark.parametrize(("status", "runs"), [(404, 1), (308, 1), (407, 1), (502, 4)])
def test_a_lasting_failure_is_a_warning_and_shows_in_later_runs(app, server, caplog, status, runs):
    server.answer = lambda request: (status, HTML, b"")
    for _ in range(runs):
        assert not caplog.records
        app.wait()
        connect(app, server.url).flush()
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert str(status) in connect(app, server.url).status().problems["upload"]
    server.answer = accept_all
    app.wait()
    client = connect(app, server.url)
    client.flush()
    assert "upload" not in client.status().problems


def test_with_no_thread_the_deadline_holds_while_an_answer_trickles(app, server, monkeypatch):
    sent, start = [], threading.Thread.start

    def trickle(request):
        for byte in b"HTTP/1.1 204 No Content\r\nX: " + b"x" * 600:
            request.connection.wfile.write(bytes([byte]))
            sent.append(byte)
            time.sleep(0.05)

    def refuse(thread):
        if thread.name == "hushtally":
            raise RuntimeError("can't create new thread at interpreter shutdown")
        start(thread)

    server.answer = trickle
    client = connect(app, server.url)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    client.close(0.5)
    assert "deadline" in client.problem
    assert len(sent) < 300


def test_a_host_that_lets_sigpipe_end_it_survives_a_closed_connection(tmp_path):
    app = app_with(tmp_path, 1)
    script = f"""
import signal, socket, threading
from hushtally.client import Client, http_connection, load_metrics
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
listener = socket.create_server(("127.0.0.1", 0))
# Writing to a connection that has ended raises the signal.
http_connection.Connection._open_channel = lambda self: self._socket.shutdown(socket.SHUT_RDWR)
Client(load_metrics("metrics.toml"), state_dir={str(app.state_dir)!r}, consent=True,
       endpoint=f"http://127.0.0.1:{{listener.getsockname()[1]}}").close(60)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


@pytest.fixture
def secure(app, tmp_path, monkeypatch):
    """A collector with TLS, on a device that has no trusted roots."""
    certificate, key = make_certificate(tmp_path)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    options = ["--tls-cert", certificate, "--tls-key", key]
    with Collector(tmp_path, app.metrics_file, options=options) as collector:
        collector.certifi = types.SimpleNamespace(where=lambda: str(certificate))
        yield collector
    http_connection._tls_context.cache_clear()


def test_certifi_stands_in_for_missing_roots_also_through_a_proxy(
    app, secure, server, monkeypatch, caplog
):
    def flush(url, certifi):
        monkeypatch.setitem(sys.modules, "certifi", certifi)
        http_connection._tls_context.cache_clear()
        app.now += 100
        return connect(app, url).flush()

    assert flush(secure.url, None) == 0
    assert "install certifi" in caplog.text
    assert flush(secure.url, secure.certifi) == 6
    app.wait()
    server.tunnel_port = secure.port
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("//", "//me:p%40ss@"))
    assert flush("https://other.test", secure.certifi) == 0
    assert flush("https://collector.test", secure.certifi) == 6
    request = server.seen[-1]
    assert request.path == "collector.test:443"
    assert request.headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_plain_http_goes_through_a_proxy_unless_it_is_exempt(app, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removeprefix("http://"))
    assert connect(app, "http://collector.test:81").flush() == 6
    assert server.seen[0].path == "http://collector.test:81/v1/reports"
    monkeypatch.setenv("no_proxy", ".test")
    assert proxies.proxy_for(urlsplit("http://collector.test:81")) is None


def test_a_forked_child_does_not_ask_macos_for_its_proxies(monkeypatch):
    url = urlsplit("https://forked.test")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"https": "http://system.test:1"})
    assert proxies.proxy_for(url).host == "system.test"
    monkeypatch.setattr(timing, "is_forked_child", lambda: True)
    for name in ("getproxies", "proxy_bypass"):
        monkeypatch.delattr(urllib.request, name)
    assert proxies.proxy_for(url).host == "system.test"
    monkeypatch.setenv("https_proxy", "http://variable.test:1")
    assert proxies.proxy_for(url).host == "variable.test"


def test_retry_after_is_read_and_no_redirect_is_followed(server):
    def answer_to(status, headers):
        server.answer = lambda request: (status, headers, b"")
        return post(Request(server.url, {}, b"{}", PATIENCE_SECONDS))

    assert answer_to(503, {"Retry-After": "120"}) == (503, 120)
    assert answer_to(503, {"Retry-After": "soon"}) == (503, None)
    in_an_hour = formatdate(time.time() + 3600, usegmt=True)
    assert 3000 < answer_to(429, {"Retry-After": in_an_hour}).retry_after <= 3600
    assert answer_to(302, {"Location": f"{server.url}/elsewhere"}) == (302, None)
    assert len(server.seen) == 4
