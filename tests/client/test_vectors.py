import json

import pytest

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
