"""Whatever is typed into metrics.toml gives a metric that works, or one message."""

import tomllib
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from hushtally.client import Encoder, MetricsError, load_metrics
from hushtally.shared.kinds import KINDS
from support.metrics import define_metric
from support.reference import ROOT

SOUND = (ROOT / "tests/golden/format-1/metrics.toml").read_bytes()
TABLES = [
    {key: value for key, value in table.items() if key != "segments"}
    for table in tomllib.loads(SOUND.decode())["metrics"].values()
]
KEYS = sorted({key for table in TABLES for key in table})
EDGES = [0, 1, 2, 3, 20, 40, 0.001, 0.5, 0.999999999999, 5e-324, 1e-12, 1e15, 2**63, 10**400]

scalars = st.one_of(
    st.sampled_from(EDGES),
    st.sampled_from([*KINDS, *(table[key] for table in TABLES for key in table)]),
    *(st.integers(-2, 300), st.floats(), st.booleans(), st.text(max_size=3), st.dates()),
)
values = st.one_of(
    scalars,
    st.lists(scalars, max_size=4),
    st.dictionaries(st.sampled_from(KEYS), scalars, max_size=2),
)


@settings(max_examples=400)
@given(st.sampled_from(TABLES), st.data())
def test_any_keys_give_a_working_metric_or_a_message(table, data):
    keys = st.one_of(st.sampled_from(sorted(set(table) - {"kind"})), st.sampled_from(KEYS))
    changes = data.draw(st.dictionaries(keys, values, min_size=1, max_size=2))
    try:
        metric = define_metric("m", **table | changes)
    except MetricsError:
        return
    assert 0 < metric.epsilon <= metric.lifetime_epsilon
    report = Encoder(metric, bytes(32)).encode(data.draw(values))
    assert len(report.bits) == metric.mechanism.width


@given(st.integers(0, len(SOUND)), st.integers(0, 30), st.binary(max_size=4))
def test_any_damage_gives_metrics_or_a_message(tmp_path, start, length, inserted):
    file = tmp_path / "metrics.toml"
    file.write_bytes(SOUND[:start] + inserted + SOUND[start + length :])
    with suppress(MetricsError):
        assert load_metrics(file)
