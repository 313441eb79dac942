"""The keys of the sketches, discovery and joint counts, and what becomes of any recorded value."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.domain import NONE
from hushtally.shared.errors import MetricsError
from hushtally.shared.pairs import Pair
from hushtally.shared.short_texts import ShortTexts
from support.metrics import define_metric
from support.text import BOOLEAN, BROWSERS, STRING, SYSTEMS, discovery, joint, sketch

MANY = {"kind": "category", "values": list(map(str, range(63)))}
awkward_texts = st.text() | st.text("a …é\u0301日😀\0", max_size=12)


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: sketch("cmss"), "Did you mean 'cms'"),
        (lambda: sketch("hcms", bits=1000), "'bits' must be a power of two"),
        (lambda: sketch("cms", cohorts=8), "'cohorts' does not apply"),
        (lambda: sketch("cms", f=0.5), "'f' needs mechanism"),
        (lambda: sketch("hcms", bits=32_768, hashes=2049), "'hashes' .* 1 to 2,048"),
        (lambda: discovery(max_length=3), "'max_length' .* 4 to 128"),
        (lambda: discovery(max_length=129), "'max_length' .* 4 to 128"),
        (lambda: discovery(mechanism="cms"), "'mechanism' cannot be 'cms'"),
        (lambda: discovery(candidates="words.txt"), "'candidates' is not a known key"),
        (lambda: define_metric("m", kind="joint", epsilon=1, first=STRING), "'second' is missing"),
        (lambda: joint("string"), "'first' must be a table"),
        (lambda: joint({"kind": "number"}), r"\[m.first\] 'kind' cannot be 'number'"),
        (lambda: joint(STRING | {"values": ["a"]}), "'values' needs kind"),
        (lambda: joint(bits=64), "'bits' does not apply"),
        (lambda: joint(candidates="browsers.txt"), "'candidates' is for string parts"),
        (lambda: joint(STRING, cohorts=12), "'cohorts' must be a multiple of 8"),
        (lambda: joint(default=["Safari", "Plan 9"]), "'default' must be one of"),
        (lambda: joint(default="Safari"), "'default' must be one of"),
    ],
)
def test_a_wrong_key_is_named(define, message):
    with pytest.raises(MetricsError, match=message):
        define()


def test_all_that_changes_how_a_report_reads_changes_the_fingerprint():
    metrics = [
        *(sketch(name) for name in ("rappor", "cms", "hcms")),
        *(sketch(name, **{key: 64}) for name in ("cms", "hcms") for key in ("bits", "hashes")),
        *(discovery(max_length=length) for length in (15, 16)),
        *(joint(), joint(SYSTEMS, BROWSERS), joint(mechanism="unary"), joint(BOOLEAN)),
        *(joint(STRING), joint(SYSTEMS, STRING), joint(STRING, BROWSERS), joint(STRING, STRING)),
    ]
    assert len({metric.fingerprint for metric in metrics}) == len(metrics)


def test_a_table_is_hashed_once_it_is_too_large_to_list():
    fewer = MANY | {"values": MANY["values"][1:]}
    assert joint(fewer, fewer).mechanism.bits == 4096
    assert joint(MANY, fewer).mechanism.name == "joint_hashed"


@pytest.mark.parametrize(
    ("recorded", "value", "cut_off"),
    [
        (" abcde ", "abcde", False),
        ("abcdef", "abcde…", True),
        ("привет", "пр…", True),
        ("ab😀", "ab…", True),
        ("a…", "a…", False),
        ("cafe\u0301", "café", False),
        (b"a\xff", "a\ufffd", False),
        ("\ud800", "?", False),
        (math.nan, "nan", False),
        (None, NONE, False),
        (NONE, NONE, False),
        (["a"], NONE, False),
    ],
)
def test_discovery_cuts_between_characters_and_marks_the_cut(recorded, value, cut_off):
    domain = ShortTexts(max_length=5)
    assert (domain.normalize(recorded), domain.is_cut_off(value)) == (value, cut_off)


@given(awkward_texts | st.none(), st.integers(4, 9))
def test_each_value_has_a_spelling_of_its_own(recorded, max_length):
    domain = ShortTexts(max_length=max_length)
    value = domain.normalize(recorded)
    assert domain.normalize(value) == value
    assert 0 < len(domain.spell(value)) <= max_length + 1
    assert domain.value_spelled(domain.spell(value)) == value


@pytest.mark.parametrize(
    "spelling", [b" a", b"\xd0", b"a\xff", b"\xfea", b"e\xcc\x81", b"\xff" * 6]
)
def test_bytes_that_no_device_spells_are_no_value(spelling):
    assert ShortTexts(max_length=5).value_spelled(spelling) is None


@pytest.mark.parametrize(
    ("recorded", "label"),
    [
        ((" Safari", 1), "Safari | true"),
        (["Lynx", "no"], "(other) | false"),
        ((math.inf, math.nan), "(other) | (none)"),
        ((None, True), "(none) | true"),
        *((other, NONE) for other in [None, (None, None), "ab", ("Safari",), (1, 2, 3), {1, 2}]),
    ],
)
def test_each_part_of_a_pair_follows_the_rule_of_its_kind(recorded, label):
    assert str(joint(BROWSERS, BOOLEAN).mechanism.domain.normalize(recorded)) == label


@given(st.lists(st.tuples(*[st.text(r"a |\\", max_size=4)] * 2), unique=True, min_size=20))
def test_no_two_pairs_share_a_label(pairs):
    assert len({str(Pair(*pair)) for pair in pairs}) == len(pairs)
