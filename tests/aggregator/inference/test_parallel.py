"""Work that is split among threads gives what it gives in one piece."""

import numpy as np
import pytest

from hushtally.aggregator.inference.design import Design
from hushtally.aggregator.inference.moments import Bins, Moments


def test_bins_of_many_estimates_are_those_of_a_few_repeated():
    rng = np.random.default_rng(0)
    few = Moments(rng.normal(size=1000), rng.uniform(1, 2, 1000))
    copies = np.sort(np.arange(200_000) % 1000)
    small, large = Bins.of(few), Bins.of(Moments(few.value[copies], few.variance[copies]))
    assert np.array_equal(large.bin_of, small.bin_of[copies])
    assert np.array_equal(large.count, 200 * small.count)
    assert large.value == pytest.approx(small.value)


@pytest.mark.parametrize("bits", [4, 255, 256, 300])
def test_a_design_sets_each_distinct_position_once(bits):
    filters = np.random.default_rng(0).integers(bits - 4, bits, (3, 2, 50))
    design = Design(filters.astype(np.min_scalar_type(bits - 1)), bits)
    expected = (filters[:, None] == np.arange(bits)[:, None, None]).any(axis=2)
    assert np.array_equal(design.dense(), expected)
