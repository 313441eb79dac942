"""Which reports leave a pool, and when."""

import os
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from hushtally.aggregator.shuffler import pools as pools_module
from hushtally.aggregator.shuffler.labels import PoolLabel, SealedReport
from hushtally.aggregator.shuffler.pools import Pools
from hushtally.aggregator.shuffler.release import PoolTraffic, batch_sizes
from hushtally.aggregator.shuffler.senders import SenderLimit

START = date(2030, 1, 1)


def label(crowd, name="m"):
    return PoolLabel(name, "f", str(START), "{}", "key", 8, crowd, str(START + timedelta(days=30)))


def add(pools, label, numbers):
    reports = [SealedReport(os.urandom(16), label.period, label, n.to_bytes(8)) for n in numbers]
    pools.stage(reports)
    pools.commit()


def release(pools, day, was_listening=True):
    today = START + timedelta(days=day)
    return sum(pools.release(pool, today, was_listening=was_listening) for pool in pools.names())


def contents(pools):
    joined = (b"".join(pools.pieces_of(batch)) for batch in pools.batches())
    return [np.frombuffer(data, ">u8").tolist() for data in joined]


@settings(derandomize=True)
@given(st.integers(0, 10**7), st.integers(2, 10**6), st.booleans())
def test_no_batch_and_no_reserve_is_under_the_crowd(held, crowd, keep_reserve):
    sizes = batch_sizes(held, crowd, keep_reserve=keep_reserve)
    assert all(crowd <= size <= max(2 * crowd, 20_000) for size in sizes)
    wanted = held - crowd * keep_reserve
    assert sum(sizes) == (wanted if wanted >= crowd else 0)


@pytest.mark.parametrize("crowds", [1.2, 2, 5, 5.9])
@pytest.mark.parametrize("crowd", [20, 10_000])
@pytest.mark.parametrize("releases_a_day", [1, 24])
@pytest.mark.parametrize("daily_decay", [1, 0.9, 0.5])
def test_reports_that_trickle_in_get_through(crowds, crowd, releases_a_day, daily_decay):
    generator, total, fractions = np.random.default_rng(1), int(crowds * crowd), []
    weights = daily_decay ** (np.arange(30 * releases_a_day) / releases_a_day)
    for counts in generator.multinomial(total, weights / weights.sum(), size=20).tolist():
        arrivals, held = PoolTraffic(), 0
        for count in counts:
            arrivals, held = arrivals.after_interval(count), held + count
            held -= sum(batch_sizes(held, crowd, keep_reserve=not arrivals.have_stopped))
        fractions.append(1 - (held if held < crowd else 0) / total)
    assert np.mean(fractions) >= 0.98
    # Among a few dozen reports, a long silence can come by accident.
    assert min(fractions) >= 0.95 or total <= 40


def test_stragglers_join_the_reserve_through_restarts(tmp_path):
    for day in range(31):
        with closing(Pools(tmp_path)) as pools:
            add(pools, label(100), range(day * 19, day * 19 + 19) if day < 30 else ())
            assert release(pools, day) == 0
            # Time in which the shuffler was not running is no sign that arrivals have stopped.
            assert release(pools, day, was_listening=False) == 0
            batches = contents(pools)
    assert len(batches) > 3
    assert min(map(len, batches)) >= 100
    assert sorted(number for batch in batches for number in batch) == list(range(570))


def test_a_pool_larger_than_memory_is_shuffled_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(pools_module, "BUCKET_BYTES", 8 * 3000)
    monkeypatch.setattr(pools_module, "PIECE_BYTES", 8 * 700)
    with closing(Pools(tmp_path)) as pools:
        for start in range(0, 35_000, 500):
            add(pools, label(10), [*range(start, start + 500), 0])
        release(pools, 30)
        batches = contents(pools)
    assert sorted(number for batch in batches for number in batch) == list(range(35_000))
    assert len(batches) == 3
    for batch in batches:
        assert abs(np.mean(batch) - 17_500) < 500
        assert abs(np.corrcoef(batch, range(len(batch)))[0, 1]) < 0.05


def test_every_order_is_as_likely(tmp_path):
    with closing(Pools(tmp_path)) as pools:
        labels = [label(3, f"m{index}") for index in range(240)]
        numbers = [n.to_bytes(8) for n in range(3)]
        pools.stage([SealedReport(os.urandom(16), "", each, n) for each in labels for n in numbers])
        pools.commit()
        release(pools, 30)
        orders = Counter(map(tuple, contents(pools)))
    assert chisquare([orders[order] for order in permutations(range(3))]).pvalue > 1e-7


def test_the_collector_is_told_one_count_for_all_segments_and_a_retry_is_the_same(tmp_path):
    with closing(Pools(tmp_path)) as pools:
        for size in (1, 2, 3):
            add(pools, label(10)._replace(segments=str(size)), range(size))
        release(pools, 30)
        (notice,) = pools.notices()
        add(pools, label(10), range(4))
        release(pools, 30)
        assert notice in pools.notices()
        assert sorted(each.dropped for each in pools.notices()) == [4, 6]


def test_one_sender_cannot_fill_a_crowd_by_sending_every_day():
    senders, monthly = SenderLimit(None, ()), label(10_000)._replace(expires="2030-03-03")
    days = [START + timedelta(days=day) for day in range(61)]
    taken = [sum(senders.admits("192.0.2.1", monthly, day) for _ in range(110)) for day in days]
    assert taken == [100] * 5 + [0] * 56
    assert senders.admits("192.0.2.2", monthly, days[-1])
