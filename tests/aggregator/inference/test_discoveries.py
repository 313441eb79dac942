import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from hushtally.aggregator.inference.differences import discoveries


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from(["bh", "by"]))
def test_the_step_up_rule_agrees_with_scipy(seed, count, method):
    p_values = np.random.default_rng(seed).choice(np.geomspace(1e-4, 1, 30), count)
    expected = false_discovery_control(p_values, method=method) <= 0.05
    assert discoveries(p_values, np.ones(count), 0.05, method).tolist() == expected.tolist()
