"""`hushtally-sim audit --encoder`, on the TypeScript client. The benchmark does every mechanism."""

import json
import shlex
import sys

import pytest

from support.commands import hushtally_sim
from support.typescript import bundled

pytestmark = pytest.mark.slow
BOOLEAN = (
    "audit",
    "--kind",
    "boolean",
    "--epsilon",
    "1",
    "--jobs",
    "1",
    "--reports",
    "2",
    "--json",
)


def results(program, devices, status=0):
    encoder = shlex.join(["node", str(program)])
    return hushtally_sim(*BOOLEAN, "--devices", devices, "--encoder", encoder, status=status)


def test_the_bound_comes_near_the_claim_and_does_not_pass_it(tmp_path):
    document = json.loads(results(bundled("audit-encoder", tmp_path), "60000").stdout)
    one_report, lifetime = document["findings"]
    assert 0.85 <= one_report["lower_bound"] <= 1
    assert 1 <= lifetime["lower_bound"] <= 2


def test_it_catches_a_client_with_too_little_noise(tmp_path):
    program = bundled("audit-encoder", tmp_path)
    honest = "stream.happens(keep) ?"
    assert honest in program.read_text()
    program.write_text(program.read_text().replace(honest, "stream.happens(keep * 1.5) ?"))
    assert json.loads(results(program, "3000", status=1).stdout)["broken"]


@pytest.mark.parametrize("answer", ["", "[]", "[[[0, 1]]]"])
def test_a_program_that_breaks_the_protocol_is_named(tmp_path, answer):
    program = tmp_path / "wrong.py"
    program.write_text(f"input(); print({answer!r})")
    encoder = shlex.join([sys.executable, str(program)])
    assert "did not answer" in hushtally_sim(*BOOLEAN, "--encoder", encoder, status=1).stderr
