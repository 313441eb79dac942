"""Under `sample_rate`, results are about all the active devices."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from hushtally.aggregator import compare, decode
from hushtally.aggregator.inference.population import population_size
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_sampled_tally
from support.commands import hushtally, hushtally_sim
from support.dashboard import opened
from support.devices import event
from support.metrics import define_metric

TRIALS = 150
COUNTS = np.array([24_000, 12_000, 3_960, 40])


def trials(values, periods=1, /, **keys):
    """At epsilon 8, nearly all of the error is sampling error."""
    simulator = simulator_for(define_metric("m", epsilon=8, **keys), values)
    rng = np.random.default_rng(1)
    return [decode(draw_sampled_tally(simulator, COUNTS, rng, periods)) for _ in range(TRIALS)]


def check(estimates, errors, truth):
    """The stated error is the real one, within three of its own standard errors."""
    real = np.sqrt(np.mean((np.array(estimates) - truth) ** 2))
    assert real == pytest.approx(np.mean(errors), rel=0.18)


@pytest.mark.parametrize(
    ("memoize", "periods", "rate"), [(False, 1, 0.01), (False, 8, 0.5), (True, 8, 0.02)]
)
def test_errors_of_shares_sums_and_devices_are_the_real_ones(memoize, periods, rate):
    keys = {"kind": "category", "values": list("abcd"), "memoize": memoize, "sample_rate": rate}
    results = trials(list("abcd"), periods, **keys)
    rows = [{row["value"]: row for row in each.to_arrow().to_pylist()} for each in results]
    check([row["a"]["share"] for row in rows], [row["a"]["std_error"] for row in rows], 0.6)
    for value, share in zip("abcd", COUNTS / COUNTS.sum(), strict=True):
        assert np.mean([row[value]["low"] <= share <= row[value]["high"] for row in rows]) > 0.9
    assert np.mean([row["a"]["count"] for row in rows]) == pytest.approx(24_000 * periods, rel=0.02)
    leads = [each.combine({"a": 1, "b": -1}) for each in results]
    check([lead.value for lead in leads], [lead.std_error for lead in leads], 0.3)
    spans = [(each.devices_high - each.devices_low) / 3.92 for each in results]
    check([each.devices for each in results], spans, 40_000 * periods)
    changes = [compare(*pair).to_arrow() for pair in zip(results[::2], results[1::2], strict=True)]
    assert np.mean([any(each["significant"].to_pylist()) for each in changes]) <= 0.08


def test_a_total_is_that_of_all_devices_with_the_error_of_their_number():
    values = [90.0, 70.0, 20.0, 0.0]
    results = trials(values, kind="number", low=0, high=100, memoize=False, sample_rate=0.02)
    rows = [each.to_arrow().to_pylist()[0] for each in results]
    total = COUNTS @ values
    check([row["total"] for row in rows], [row["total_std_error"] for row in rows], total)
    check([row["mean"] for row in rows], [row["std_error"] for row in rows], total / COUNTS.sum())


@pytest.mark.parametrize("rate", [0.001, 0.011, 0.5, 0.99])
def test_the_interval_of_active_devices_holds_at_every_size(rate):
    for devices in np.geomspace(1 / rate + 1, 2000 / rate, 25).astype(int).tolist():
        drawn = np.arange(min(devices, 2400) + 1)
        sizes = [population_size(count, rate) for count in drawn.tolist()]
        holds = [size.low <= devices <= size.high for size in sizes]
        assert stats.binom.pmf(drawn, devices, rate) @ holds >= 0.945


@pytest.mark.slow
def test_decode_run_and_the_dashboard_state_the_active_devices(tmp_path):
    file, people, store = tmp_path / "metrics.toml", tmp_path / "people.csv", tmp_path / "store"
    file.write_text(event("m", 4, "sample_rate = 0.02"))
    people.write_text("value,count\ntrue,30000\nfalse,70000\n")
    metric = ("--metrics", file, "--metric", "m")
    for day in (2, 3):
        period = f"--period=2026-03-0{day}"
        hushtally_sim("encode", people, *metric, "--out", store, "--seed", day, period)
    result = hushtally("decode", store, *metric, "--out", tmp_path / "both.json")
    both = json.loads((tmp_path / "both.json").read_text())
    assert both["devices_low"] < 200_000 < both["devices_high"] < 1.1 * both["devices_low"]
    assert f"Active device-periods: {both['devices']:,}" in result.output

    out = tmp_path / "out"
    hushtally("run", "--metrics", file, "--store", store, "--out", out, "--roll-up", "week")
    overview = pq.read_table(out / "overview.parquet").to_pylist()
    assert [row["devices"] for row in overview] == [50 * row["reports"] for row in overview]
    assert [row["devices"] for row in overview if row["span"] == "week"] == [both["devices"]]
    newest = next(row for row in overview if row["period"].day == 3)
    with opened(out / "index.html", "metric=m") as page:
        (tile,) = (text for text in page.texts(".tiles .panel") if "Active devices" in text)
        assert f"{newest['devices_low']:,} to {newest['devices_high']:,}. Sampled at 2%" in tile
