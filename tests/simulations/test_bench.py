import inspect
import subprocess
from importlib import import_module

import pytest

from hushtally.simulations.benchmarks.harness import Bench, Figure, UnavailableError
from hushtally.simulations.commands.bench import TOPICS
from support.commands import hushtally_sim

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("topic", TOPICS)
def test_every_topic_imports_without_its_peers(topic):
    module = import_module(f"hushtally.simulations.benchmarks.{topic}")
    assert list(inspect.signature(module.run).parameters) == ["bench"]


def test_a_quick_run_needs_no_reference_data_and_no_peers():
    result = hushtally_sim("bench", "encoder", "tally", "--quick")
    assert "Skipped the rest of encoder: needs --peers." in result.stderr
    assert "Skipped the rest of tally" not in result.stderr
    assert "| Tally speed over a bare read" in result.stdout
    assert "| Peak memory" in result.stdout


@pytest.mark.parametrize(("quick", "status"), [((), 1), (("--quick",), 0)])
def test_a_missed_target_fails_a_full_run(monkeypatch, quick, status):
    figures = [Figure("Met", 2, at_least=2), Figure("Slow", 3, at_most=2)]
    monkeypatch.setattr("hushtally.simulations.benchmarks.encoder.run", lambda _: figures)
    rows = hushtally_sim("bench", "encoder", *quick, status=status).stdout.splitlines()
    assert rows[-2:] == ["| Met | 2 | ≥ 2 |  |", "| Slow | 3 (missed) | ≤ 2 |  |"]


def test_a_peer_that_dies_in_silence_is_skipped(tmp_path, monkeypatch):
    killed = subprocess.CompletedProcess([], -9, "", "")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: killed)
    with pytest.raises(UnavailableError, match="exit status -9"):
        Bench(tmp_path, None, tmp_path / "python").run_peer("pure_ldp_client")
