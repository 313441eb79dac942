import pytest

from hushtally.aggregator.output.dashboard.versions import VersionStart, definition_changes
from support.metrics import define_metric

CATEGORY = {"kind": "category", "values": ["a", "b"], "epsilon": 1.0}
HISTOGRAM = {"kind": "histogram", "low": 0, "high": 8, "buckets": 4, "epsilon": 1.0}


@pytest.mark.parametrize(
    ("keys", "edit", "words"),
    [
        (CATEGORY, {"values": ["b", "a"]}, "values reordered"),
        (CATEGORY, {"values": ["a", "c"]}, "added c; removed b"),
        (CATEGORY, {"values": list("abcdefg")}, "added c, d, e and 2 more"),
        (CATEGORY, {"epsilon": 1.5}, "epsilon 1 to 1.5"),
        (CATEGORY, {"sample_rate": 0.02}, "sample rate 100% to 2%"),
        (CATEGORY, {"kind": "set", "max_items": 2}, "kind category to set"),
        (HISTOGRAM, {"high": 16}, "new buckets"),
    ],
)
def test_a_change_of_definition_is_put_in_words(keys, edit, words):
    old, new = define_metric("m", **keys), define_metric("m", **(keys | edit))
    [change] = definition_changes(
        [VersionStart(old, "2026-01-01"), VersionStart(new, "2026-02-01")]
    )
    assert change["period"] == "2026-02-01"
    assert change["text"].startswith(words)
