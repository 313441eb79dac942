import math
from collections import Counter
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtally.shared.domain import MAX_TEXT_LENGTH, NONE, OTHER, Texts
from hushtally.shared.errors import InputError
from hushtally.shared.periods import parse_day, period_at, period_end, period_holding
from support.metrics import define_metric


class Hostile:
    def __eq__(self, other):
        raise RuntimeError

    __str__ = __hash__ = __eq__


@pytest.mark.parametrize(
    ("recorded", "text"),
    [
        (" cafe\u0301\n", "café"),
        ("café".encode(), "café"),
        ("a\ud800", "a?"),
        (7, "7"),
        ("", ""),
        ("x" * 10**6, "x" * MAX_TEXT_LENGTH),
        *((odd, NONE) for odd in (None, [1], Hostile(), 10**5000)),
    ],
    ids=range(10),
)
def test_anything_becomes_text(recorded, text):
    assert Texts().normalize(recorded) == text


@given(st.text(st.characters()))
def test_normalising_twice_changes_nothing(text):
    once = Texts().normalize(text)
    assert Texts().normalize(once) == once


def test_categories_and_booleans_fall_back():
    category = define_metric("m", kind="category", values=["a", "7"], epsilon=1).mechanism.domain
    assert list(map(category.normalize, [" a", 7, "A", None])) == ["a", "7", OTHER, NONE]
    boolean = define_metric("m", kind="boolean", epsilon=1).mechanism.domain
    assert set(map(boolean.normalize, [True, 1, np.True_, "TRUE", "yes"])) == {"true"}
    assert set(map(boolean.normalize, [False, 0.0, "false"])) == {"false"}
    assert set(map(boolean.normalize, [None, 2, math.nan, np.zeros(3), Hostile()])) == {NONE}


def test_hashes_meet_as_often_as_independent_ones_would():
    mechanism = define_metric("m", kind="string", epsilon=1, bits=16, hashes=4, cohorts=8).mechanism
    sizes = Counter(mechanism.true_bits(str(n), n % 8).bit_count() for n in range(10_000))
    for size, ways in ((1, 1), (2, 7), (3, 6), (4, 1)):
        expected = 10_000 * ways * math.perm(16, size) / 16**4
        assert abs(sizes[size] - expected) < 4 * math.sqrt(expected)


def test_periods_are_named_by_their_first_day_in_utc():
    assert period_at("day", 86_399) == "1970-01-01"
    assert period_holding("week", "2026-01-04") == "2025-12-29"
    assert period_holding("month", date(2024, 2, 29)) == "2024-02-01"
    assert period_end("month", date(2026, 1, 31)) == date(2026, 2, 1)
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        parse_day("20260131")
