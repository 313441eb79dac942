import pytest

from hushtally.aggregator import Result, compare, decode, load_metrics, tally
from hushtally.aggregator.batch.cache import Cache, CacheEntry, CacheKey
from hushtally.aggregator.batch.windows import Window
from hushtally.aggregator.io.locations import locate
from support.reference import ROOT

METRICS = load_metrics(ROOT / "tests/golden/format-1/metrics.toml")


@pytest.mark.parametrize("name", ["classic", "edges", "dither", "prefixes", "joint_listed"])
def test_a_cached_fit_keeps_its_tables_and_covariance(tmp_path, name):
    stored = tally(ROOT / "tests/golden/results-1/tallies.parquet", METRICS[name])
    estimates = decode(stored, ["a", "b", "b"])
    key, cache = CacheKey(Window(name, "", "2026-01-01", ()), "key"), Cache(locate(tmp_path))
    cache.put(key, CacheEntry([Result(estimates), Result(estimates, segments={"os": "é"})]))
    _, result = cache.get(key).groups
    cached, values = result.estimates, estimates.to_arrow()["value"][:2]
    assert (cached.summary(), cached.tables) == (estimates.summary(), estimates.tables)
    assert cached.combine(values) == estimates.combine(values)
    assert compare(cached, estimates).to_arrow() == compare(estimates, estimates).to_arrow()
