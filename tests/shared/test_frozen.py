import dataclasses
import pickle

import pytest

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
