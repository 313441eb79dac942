import dataclasses
import pickle
import pprint

import pytest

from hushtally.client import Metric
from support.metrics import define_metric


def test_a_metric_still_behaves_as_a_frozen_dataclass():
    metric, same = (define_metric("m", kind="number", low=0, high=1, epsilon=1) for _ in "ab")
    assert len({metric, same, pickle.loads(pickle.dumps(metric))}) == 1
    assert metric != define_metric("m", kind="number", low=0, high=2, epsilon=1)
    assert repr(metric).startswith("Metric(name='m', kind='number', description=''")
    assert [field.name for field in dataclasses.fields(metric.mechanism.domain)][:2] == [
        "low",
        "high",
    ]
    renamed = dataclasses.replace(metric, name="n")
    assert (renamed.mechanism, renamed.fingerprint != metric.fingerprint) == (
        metric.mechanism,
        True,
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        metric.name = "n"
    with pytest.raises(TypeError):
        dataclasses.replace(metric, nmae="n")


def test_a_metric_can_be_built_by_position_printed_matched_and_extended():
    metric = define_metric("m", kind="boolean", epsilon=1)
    assert Metric("m", "boolean", metric.mechanism) == metric
    with pytest.raises(TypeError):
        Metric("m", "boolean", metric.mechanism, name="n")
    with pytest.raises(dataclasses.FrozenInstanceError):
        del metric.name
    assert "name='m'" in pprint.pformat({"m": metric, "part": metric.mechanism}, width=20)
    assert Metric.__match_args__[:2] == ("name", "kind")
    fields = {field.name: (field.type, field.default) for field in dataclasses.fields(metric)}
    assert fields["period"] == (str, "day")

    @dataclasses.dataclass(frozen=True)
    class Owned(Metric):
        owner: str = "nobody"

    assert Owned("m", "boolean", metric.mechanism, owner="me").fingerprint == metric.fingerprint


def test_a_metric_that_was_pickled_before_it_had_a_field_has_the_default():
    metric, earlier = (define_metric("m", kind="boolean", epsilon=1) for _ in "ab")
    for added in ("sample_rate", "crowd", "_frame"):
        del vars(earlier)[added]
    assert {pickle.loads(pickle.dumps(earlier))} == {metric}
