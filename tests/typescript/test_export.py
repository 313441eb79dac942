import itertools
import json
import re

import pytest

from hushtally.aggregator.output.export.patterns import portable_pattern
from hushtally.client import load_metrics
from hushtally.shared.segments import Segment
from support.commands import hushtally
from support.devices import event
from support.programs import program
from support.reference import ROOT
from support.typescript import run

PATTERNS = [
    *(r"\d{1,2}\.\d{,2}", r"(?i)v[a-c]+|K", r"(?P<x>a|b.)\Z", r"\A[^\W\d]-?\s*", r"[]\-a^]{2}"),
    *(
        r"(?x) a b # c",
        r"a{,}\{",
        r"(?!a)\w+?(?<!1)",
        r"(?i:a)[^b]\b.",
        r"[é-😀]\D",
        r"a$|",
        r"(?i)[^k]",
    ),
]


def exported(folder, toml, out="metrics.json", status=0):
    (folder / "metrics.toml").write_text(toml, encoding="utf-8")
    return hushtally(
        "export", "--metrics", folder / "metrics.toml", "--out", folder / out, status=status
    )


def test_a_released_file_is_exported_whole_and_without_its_paths(tmp_path):
    source = ROOT / "tests/golden/format-1/metrics.toml"
    hushtally("export", "--metrics", source, "--out", tmp_path / "new/metrics.json")
    text = (tmp_path / "new/metrics.json").read_text()
    live = {name: m.fingerprint for name, m in load_metrics(source).items() if not m.retired}
    assert {each["name"]: each["fingerprint"] for each in json.loads(text)["metrics"]} == live
    assert "candidates" not in text
    assert (tmp_path / "new/metrics.d.json.ts").exists()


@pytest.mark.parametrize(
    ("toml", "out", "message"),
    [
        (event("a", more="crowd = 9"), "m.json", "no [sealing] key"),
        ('[budget]\nepsilon = 0.5\nwindow = "day"\n' + event("a"), "m.ts", "could never be sent"),
        ("[segments.s]\npattern = '(a)\\1'\n" + event("a"), "m.json", "[segments.s] 'pattern'"),
        (event("a"), "m.txt", "must end in .json"),
    ],
)
def test_what_no_client_could_use_is_refused(tmp_path, toml, out, message):
    assert message in exported(tmp_path, toml, out, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["metrics.toml"]


def test_patterns_allow_the_same_texts_in_javascript():
    letters = "abAVkK\u212a1٣.-] {é😀"
    texts = ["".join(t) for size in range(4) for t in itertools.product(letters, repeat=size)]
    compiled = [re.compile(pattern, re.ASCII) for pattern in PATTERNS]
    script = """const [patterns, texts] = JSON.parse(fs.readFileSync(0));
    const allowed = (pattern) => texts.filter((text) => new RegExp(pattern, "u").test(text));
    console.log(JSON.stringify(patterns.map(allowed)));"""
    given = json.dumps([[portable_pattern(pattern, "s") for pattern in compiled], texts])
    answers = json.loads(run(program("node"), "-e", script, input=given))
    for pattern, allowed in zip(compiled, answers, strict=True):
        assert allowed == list(filter(Segment("s", pattern=pattern).allows, texts)), pattern
        assert allowed
