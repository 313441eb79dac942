import json

import pytest

from hushtally.client import Encoder
from hushtally.client.randomness import keyed_stream
from support.encoding import SeededEncoder
from support.metrics import define_metric
from support.reference import ROOT
from support.vectors import make_case

FILES = sorted((ROOT / "tests/golden/vectors").glob("*.json"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_encoder_still_makes_its_vectors(file):
    cases = json.loads(file.read_text(encoding="utf-8"))
    assert cases
    for case in cases:
        values = [report["value"] for report in case["reports"]]
        assert make_case(case["name"], case["keys"], values) == case


def test_every_mechanism_has_vectors():
    folder = ROOT / "shared/hushtally/shared/mechanisms"
    mechanisms = {file.stem for file in folder.glob("[!_]*.py")}
    assert mechanisms == {file.stem for file in FILES}


def test_an_ordinary_encoder_takes_fresh_noise_from_the_system(monkeypatch):
    metric = define_metric("m", kind="string", epsilon=1)
    seeded = SeededEncoder(metric, bytes(32), keyed_stream(b"fresh")).encode("a")
    monkeypatch.setattr("os.urandom", keyed_stream(b"fresh"))
    assert Encoder(metric, bytes(32)).encode("a").bits == seeded.bits
