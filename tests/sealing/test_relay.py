"""The nginx relay of deploy/, between a real client and a real collector."""

import ssl
import subprocess
import sys
from urllib.request import Request, urlopen

from hushtally.shared.oblivious import GATEWAY_PATH
from support.nginx import free_port, nginx
from support.reference import ROOT
from support.sealing import Deployment, passed_on, recording_server, stored_numbers
from support.tls import make_certificate

THEME = '[metrics.theme]\nkind = "category"\nvalues = ["light", "dark"]\nepsilon = 20\nsend = "now"'
APP = """
import sys
from hushtally.client import Client, load_metrics
metrics, state, endpoint = sys.argv[1:]
with Client(load_metrics(metrics), state_dir=state, endpoint=endpoint, consent=True) as client:
    client.record("theme", "dark")
    assert client.flush(60) == 1, client.problem
"""


def test_the_relay_delivers_and_passes_on_nothing_of_the_sender(tmp_path, monkeypatch):
    site, port = Deployment(tmp_path, THEME), free_port()
    certificate, key = make_certificate(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.minimum_version = ssl.TLSVersion.TLSv1_3
    tls.load_cert_chain(certificate, key)
    with (
        site.collector() as collector,
        recording_server(lambda exchange: passed_on(exchange, collector.port), tls) as front,
        nginx(
            tmp_path / "nginx",
            (ROOT / "deploy/nginx-relay.conf").read_text(),
            {
                "telemetry.example.org:443": f"127.0.0.1:{front.server_port}",
                "telemetry.example.org": "collector.test",
                "listen 443": f"listen 127.0.0.1:{port}",
                "/etc/ssl/relay.crt": certificate,
                "/etc/ssl/relay.key": key,
                "/etc/ssl/certs/ca-certificates.crt": certificate,
            },
        ),
    ):
        relay = f"https://127.0.0.1:{port}"
        app = [sys.executable, "-c", APP, site.metrics_file, tmp_path / "state", relay]
        subprocess.run(app, check=True)
        telling = {"Cookie": "id=7", "X-Forwarded-For": "203.0.113.9", "User-Agent": "telltale"}
        replay = Request(f"{relay}{GATEWAY_PATH}?device=7", front.seen[0].body, telling)
        with urlopen(replay) as answer:
            assert answer.headers["Content-Type"] == "message/ohttp-res"
            assert answer.headers.get_all("Access-Control-Allow-Origin") == ["*"]
        with urlopen(Request(f"{relay}/", front.seen[0].body)) as answer:
            assert answer.headers["Content-Type"] == "message/ohttp-res"
        with urlopen(Request(relay + GATEWAY_PATH, method="OPTIONS")) as preflight:
            assert preflight.headers["Access-Control-Allow-Origin"] == "*"
            assert preflight.headers["Access-Control-Allow-Headers"] == "Content-Type"
        assert collector.stop() == 0
    assert stored_numbers(collector, "theme") == [1]
    assert [(seen.path, sorted(seen.headers)) for seen in front.seen] == [
        (GATEWAY_PATH, ["Content-Length", "Content-Type", "Host"])
    ] * 3
    assert "127.0.0.1" not in "".join(log.read_text() for log in tmp_path.glob("nginx/*.log"))
