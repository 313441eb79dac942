"""The files in deploy/. docs/how-to/deploy.md says how far each is checked."""

import http.client
import json
import os
import shlex
import ssl
import subprocess
import time
import tomllib
from contextlib import closing

import click
import pytest

from hushtally.aggregator.commands import root
from hushtally.client import http_connection
from support.collector import Collector
from support.devices import DAY, App, event
from support.nginx import free_port, nginx
from support.programs import program
from support.reference import ROOT
from support.tls import make_certificate

DEPLOY = ROOT / "deploy"
UNITS = DEPLOY / "systemd"
PROGRAM = "/opt/hushtally/bin/hushtally"


def settings_in(text):
    lines = [line for line in text.splitlines() if "=" in line and not line.startswith("#")]
    return dict(line.split("=", 1) for line in lines)


def variables_taken(monkeypatch, arguments, variables):
    """Fails unless the command has all that it requires."""
    command = root.command.get_command(click.Context(root.command), arguments[0])
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        assert command.make_context(arguments[0], arguments[1:]).params["metrics_files"]
    return {option.envvar for option in command.params} & set(variables)


def test_systemd_accepts_the_units(tmp_path):
    units = [*UNITS.glob("*.service"), *UNITS.glob("*.timer")]
    for unit in units:
        (tmp_path / unit.name).write_text(unit.read_text().replace(PROGRAM, program("true")))
    command = [program("systemd-analyze"), "verify", *(tmp_path / unit.name for unit in units)]
    done = subprocess.run(command, capture_output=True, text=True)
    # An unknown key is only a warning, and warnings about the machine's own units may be there too.
    assert (len(units), done.returncode, "hushtally" in done.stderr) == (6, 0, False), done.stderr


def test_each_unit_s_command_takes_its_variables(monkeypatch):
    given, taken = set(), set()
    for unit in UNITS.glob("*.service"):
        settings = settings_in(unit.read_text())
        variables = settings_in((UNITS / os.path.basename(settings["EnvironmentFile"])).read_text())
        given |= set(variables)
        taken |= variables_taken(monkeypatch, shlex.split(settings["ExecStart"])[1:], variables)
    assert given == taken != set()


def test_compose_accepts_its_file_and_each_service_s_command_parses(monkeypatch):
    command = [program("docker-compose"), "-f", DEPLOY / "compose.yaml", "--profile", "*"]
    output = subprocess.check_output([*command, "config", "--format", "json"])
    services = json.loads(output)["services"]
    assert set(services) == {"collector", "run", "prune", "shuffler"}
    for service in services.values():
        build = service["build"]
        steps = (ROOT / build["context"] / build["dockerfile"]).read_text().splitlines()
        image = settings_in("\n".join(step[4:] for step in steps if step.startswith("ENV ")))
        own = service.get("environment", {})
        assert set(own) <= variables_taken(monkeypatch, service["command"], image | own)


def test_the_image_copies_all_that_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", project["project"]["readme"]}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    steps = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines()]
    copied = {source for step in steps if step[:1] == ["COPY"] for source in step[1:-1]}
    sent = {line[1:] for line in (DEPLOY / "Dockerfile.dockerignore").read_text().splitlines()}
    assert needed <= copied & sent


@pytest.mark.skipif(os.name != "posix", reason="needs nginx")
def test_behind_nginx_retries_reach_their_own_collector_and_no_address_is_logged(
    tmp_path, monkeypatch
):
    certificate, key = make_certificate(tmp_path)
    context = ssl.create_default_context(cafile=certificate)
    monkeypatch.setattr(http_connection, "_tls_context", lambda: context)
    app, port = App(tmp_path, event("a") + event("b") + event("c")), free_port()
    app.now = time.time() - 12 * DAY

    def status_of(path):
        with closing(http.client.HTTPSConnection("127.0.0.1", port, context=context)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status

    def lose_answer(connection, receive=http_connection.Connection.receive):
        receive(connection)
        raise ConnectionResetError

    def run_app():
        app.open(strict=False, transport=None, endpoint=f"https://127.0.0.1:{port}").close()
        app.wait()

    collectors = []
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        collectors.append(Collector(tmp_path / name, app.metrics_file))
    with collectors[0] as one, collectors[1] as two:
        replacements = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "127.0.0.1:8750": f"127.0.0.1:{one.port} max_fails=0; server 127.0.0.1:{two.port}",
            "/etc/ssl/telemetry.crt": certificate,
            "/etc/ssl/telemetry.key": key,
        }
        with nginx(tmp_path / "nginx", (DEPLOY / "nginx.conf").read_text(), replacements):
            # Each day's bundle is another, and holds the reports whose answers were lost.
            with monkeypatch.context() as patch:
                patch.setattr(http_connection.Connection, "receive", lose_answer)
                for _ in range(12):
                    run_app()
            run_app()
            assert [status_of(path) for path in ("/health", "/metrics", "/")] == [404] * 3
        assert (one.stop(), two.stop()) == (0, 0)
    assert app.query("SELECT * FROM outbox") == []
    assert len(one.rows()) + len(two.rows()) == 36
    assert [path.read_text() for path in (tmp_path / "nginx").glob("*.log")] == ["", ""]
