"""A client with a [sealing] key: what it sends, to whom, and whose word it takes."""

import json
import subprocess
import sys
import time

import pytest

from hushtally.client import Response
from hushtally.shared.errors import InputError, MetricsError
from hushtally.shared.oblivious import GATEWAY_PATH
from hushtally.shared.oblivious.binary_http import BinaryRequest, BinaryResponse
from hushtally.shared.upload import reports_in
from support.devices import App
from support.http_server import post as built_in
from support.sealing import METRICS, Deployment, recording_server, stored_numbers

THEME = '[metrics.theme]\nkind = "category"\nvalues = ["light", "dark"]\nepsilon = 20\nsend = "now"'
SHUFFLER = b'{"shuffler": 1, "statuses": []}'
LINUX = {"segments": {"os": "linux"}, "strict": False}


def answering(site, status):
    def answer(request):
        _, context = site.key.open_request(request.body)
        return Response(200, None, context.seal(BinaryResponse(status).to_bytes()))

    return answer


def uploads(site, app):
    opened = (site.key.open_request(request.body)[0] for request in app.requests)
    return [BinaryRequest.from_bytes(plaintext).content for plaintext in opened]


def waiting_after_run(app, options, **values):
    with app.open(**options) as client:
        for name, value in values.items():
            client.record(name, value)
        client.flush()
        return len(client.pending()), client.problem


def test_a_report_queued_before_the_key_is_sealed_afresh_for_each_try(tmp_path):
    site, app = Deployment(tmp_path, THEME), App(tmp_path / "app", THEME)
    with app.open() as client:
        client.record("theme", "dark")
        client.close(0)
    app.declare(site.toml)
    for status, waiting in ((503, 1), (204, 0)):
        app.answer = answering(site, status)
        app.now += 600
        assert waiting_after_run(app, {"strict": False})[0] == waiting
    first, second = app.requests
    assert first.body[7:39] != second.body[7:39]
    assert len(set(uploads(site, app))) == 1
    assert first.headers == {"Content-Type": "message/ohttp-req", "User-Agent": "hushtally"}
    assert b"theme" not in first.body


@pytest.mark.parametrize("toml", [THEME, THEME + "\ncrowd = 10"], ids=["sealed", "shuffled"])
def test_a_sealed_report_is_not_sent_by_a_version_without_the_key(tmp_path, toml):
    app = App(tmp_path / "app", Deployment(tmp_path, toml).toml)
    with app.open() as client:
        client.record("theme", "dark")
        assert len(client.pending()) == 1
        client.close(0)
    app.declare('[metrics.other]\nkind = "boolean"\nepsilon = 1')
    app.run()
    assert not app.requests
    # This is all that the first release reads of the outbox.
    assert [reports_in(body) for (body,) in app.query("SELECT body FROM outbox")] == [[]]
    app.open().opt_out()
    assert not app.query("SELECT * FROM sealed")


@pytest.mark.parametrize(
    "response",
    [Response(status, None, b"{}") for status in (200, 204, 400, 410, 422)] + [Response(200)],
    ids=str,
)
def test_no_answer_in_the_clear_removes_a_report(tmp_path, response):
    site = Deployment(tmp_path, THEME)
    app = App(tmp_path / "app", site.toml)
    app.answer = lambda request: response
    waiting, problem = waiting_after_run(app, {"strict": False}, theme="dark")
    assert waiting == 1
    assert ("a transport must give" in problem) == (response.body is None)
    assert not app.query("SELECT * FROM retired")
    app.now += 600
    app.answer = answering(site, 410)
    assert waiting_after_run(app, {"strict": False})[0] == 0
    assert app.query("SELECT * FROM retired")


def test_a_metric_has_one_length_whatever_the_cohort_and_segments(tmp_path):
    values = ["a", "ж" * 30, "b" * 64]
    toml = f"[segments.os]\nvalues = {json.dumps(values)}\n"
    site = Deployment(tmp_path, toml + '[metrics.m]\nkind = "string"\nepsilon = 1\nsend = "now"')
    lengths, plain_lengths = set(), set()
    for device in range(12):
        app = App(tmp_path / str(device), site.toml)
        app.answer = answering(site, 204)
        assert waiting_after_run(app, {"segments": {"os": values[device % 3]}}, m="x")[0] == 0
        lengths.add(len(app.requests[0].body))
        plain_lengths.add(len(uploads(site, app)[0]))
    assert len(lengths) == 1 < len(plain_lengths)


@pytest.mark.parametrize(
    ("path", "used"),
    [("", GATEWAY_PATH), ("/v1/reports", GATEWAY_PATH), ("/", "/"), ("/relay/a", "/relay/a")],
)
def test_a_relay_may_have_any_path(tmp_path, path, used):
    site = Deployment(tmp_path, THEME)
    app = App(tmp_path / "app", site.toml)
    app.answer = answering(site, 204)
    waiting_after_run(app, {"endpoint": f"https://relay.example{path}"}, theme="dark")
    assert app.requests[0].url == f"https://relay.example{used}"


@pytest.mark.parametrize("status", [200, 204, 404, 410, 415])
def test_a_crowds_report_goes_to_nothing_but_a_shuffler(tmp_path, status):
    app = App(tmp_path / "app", Deployment(tmp_path).toml)
    with recording_server(lambda exchange: (status, b"", {})) as server:
        options = LINUX | {"endpoint": server.url, "transport": None}
        assert waiting_after_run(app, options, serial=3)[0] == 1
    assert [json.loads(seen.body) for seen in server.seen] == [{"format": 1, "reports": []}]


@pytest.mark.parametrize(("status", "waiting"), [(204, 0), (422, 0), (409, 1), (429, 1), (410, 1)])
def test_a_shuffler_can_delay_or_drop_but_not_retire(tmp_path, status, waiting):
    app = App(tmp_path / "app", Deployment(tmp_path).toml)
    answers = [SHUFFLER, SHUFFLER.replace(b"[]", b"[%d]" % status)]
    app.answer = lambda request: Response(200, None, answers.pop(0))
    assert waiting_after_run(app, LINUX, serial=3)[0] == waiting
    assert not answers
    assert not app.query("SELECT * FROM retired")


def test_a_cohort_lasts_from_the_record_to_the_report_and_no_longer(tmp_path):
    toml = '[metrics.m]\nkind = "string"\nepsilon = 20\ncrowd = 10'
    app = App(tmp_path / "app", Deployment(tmp_path, toml).toml)
    for _ in range(9):
        with app.open() as client:
            client.record("m", "x")
            reports = client.pending()
            client.close(0)
        app.wait()
    assert len({report.cohort for report in reports}) > 2
    for report in reports:
        bits = int.from_bytes(report.bits, "little")
        assert not bits & ~app.metrics["m"].mechanism.true_bits("x", report.cohort)


def test_a_mixed_file_at_a_collector_delivers_only_what_has_no_crowd(tmp_path):
    site = Deployment(tmp_path)
    app = App(tmp_path / "app", site.toml)
    app.now = time.time()
    with site.collector() as collector:
        options = LINUX | {"endpoint": collector.url, "transport": built_in}
        waiting, problem = waiting_after_run(app, options, serial=3, theme="dark")
        assert (waiting, "the endpoint is none" in problem) == (1, True)
        other = App(tmp_path / "other", Deployment(tmp_path / "site", THEME).toml)
        options = {"endpoint": collector.url, "transport": None, "strict": False}
        assert "has no --key" in waiting_after_run(other, options, theme="dark")[1]
        assert collector.stop() == 0
    assert (stored_numbers(collector), stored_numbers(collector, "theme")) == ([], [1])


def test_a_client_that_could_not_seal_is_refused(tmp_path, monkeypatch):
    for toml in (METRICS, THEME + "\n[sealing]"):
        with pytest.raises(MetricsError, match="hushtally keygen"):
            App(tmp_path / "app", toml).open(segments={"os": "linux"} if "os]" in toml else {})
    app = App(tmp_path / "app", Deployment(tmp_path, THEME).toml)
    monkeypatch.setitem(sys.modules, "pyhpke", None)
    with pytest.raises(InputError, match=r"pip install 'hushtally\[sealed\]'"):
        app.open()


def test_a_run_with_nothing_to_send_imports_no_cryptography(tmp_path):
    program = f"""
import sys
from hushtally.client import Client, load_metrics
metrics = load_metrics({str(Deployment(tmp_path, THEME).metrics_file)!r})
folder = {str(tmp_path / "state")!r}
Client(metrics, state_dir=folder, endpoint="http://127.0.0.1:1", consent=True).close()
assert not {{"pyhpke", "cryptography"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
