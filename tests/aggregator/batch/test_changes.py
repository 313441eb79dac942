from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom

from hushtally.aggregator import decode
from hushtally.aggregator.analysis.comparison import significant_changes
from hushtally.simulations.mechanisms import simulator_for
from hushtally.simulations.tallies import draw_tally
from support.metrics import define_metric
from support.numeric import number, simulator_of

VALUES = [f"value {rank}" for rank in range(20)]
SHARES = 1 / np.arange(1, 21) / np.sum(1 / np.arange(1, 21))
ALPHA = 0.05
TRIALS = 60
MOST_ALARMS = binom.ppf(0.999, TRIALS, ALPHA)


def simulator(**keys):
    metric = define_metric("m", kind="category", values=VALUES, **keys)
    return simulator_for(metric, [metric.mechanism.domain.normalize(each) for each in VALUES])


@pytest.mark.parametrize(("epsilon", "periods"), [(1.0, 1), (1.0, 7), (10.0, 1)])
def test_few_false_alarms_when_other_devices_report(epsilon, periods):
    rng, source = np.random.default_rng(1), simulator(epsilon=epsilon)

    def draw():
        return decode(draw_tally(source, rng.multinomial(20_000, SHARES), rng, periods)).fit

    series = pairwise(draw() for _ in range(TRIALS + 1))
    assert sum(bool(significant_changes(*pair, ALPHA)) for pair in series) <= MOST_ALARMS


def test_a_real_change_is_found_with_its_size():
    rng, source = np.random.default_rng(3), simulator(epsilon=2.0)
    counts = rng.multinomial(200_000, SHARES)
    before = decode(draw_tally(source, counts, rng)).fit
    counts[[0, 5]] += [-6000, 6000]
    changes = significant_changes(before, decode(draw_tally(source, counts, rng)).fit, ALPHA)
    sizes = {change.value: change.change for change in changes}
    assert sizes == pytest.approx({"value 0": -0.03, "value 5": 0.03}, abs=0.01)


@pytest.mark.parametrize("epsilon", [2, 8])
def test_a_mean_of_fresh_devices_from_one_population_seldom_changes(epsilon):
    rng, source = np.random.default_rng(4), simulator_of(number(epsilon=epsilon), range(0, 101, 5))
    draws = (rng.multinomial(5000, np.full(21, 1 / 21)) for _ in range(TRIALS + 1))
    series = pairwise(decode(draw_tally(source, counts, rng)).fit for counts in draws)
    assert sum(bool(significant_changes(*pair, ALPHA)) for pair in series) <= MOST_ALARMS
