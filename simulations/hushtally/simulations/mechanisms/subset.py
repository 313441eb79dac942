"""Sets for many devices."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.random import Generator

from hushtally.aggregator.arrays import ByteRows, Integers
from hushtally.aggregator.mechanisms.common.hashing import digests, positions
from hushtally.aggregator.mechanisms.subset import fresh_rates, subset_rates
from hushtally.shared.arithmetic import CERTAIN
from hushtally.shared.domain import NONE, Listed, Value
from hushtally.shared.item_sets import items_of
from hushtally.shared.mechanisms.subset import SIZE_CLASSES, SIZE_THRESHOLD, Subset
from hushtally.simulations.mechanisms import (
    CountModel,
    Responses,
    Simulator,
    listed_indices,
    made_up_texts,
    totals_by,
)
from hushtally.simulations.mechanisms.common.true_shares import TrueShares
from hushtally.simulations.mechanisms.direct import respond, respond_in_total

_SIZE_RATE = SIZE_THRESHOLD / CERTAIN
_ENTRIES_PER_STEP = 1 << 20


class SubsetSimulator(Simulator[Subset]):
    """A value is a set, or a lone item. A response is a row of the places of its set bits."""

    def permanent(self, held: Integers, cohorts: Integers, rng: Generator) -> Responses:
        mechanism, devices = self.mechanism, len(held)
        subsets = self._uniform(devices, rng)
        held_bits = self._held_bits(held, cohorts, rng)
        # Rejection sampling of a uniform subset among those that have one of the held bits.
        pending = np.flatnonzero(rng.random(devices) < mechanism.permanent_keep / CERTAIN)
        while len(pending):
            own = held_bits[pending]
            drawn = self._uniform(len(pending), rng, rng.permuted(own, axis=1)[:, 0])
            subsets[pending] = drawn
            overlap = sum((drawn == bits[:, None]).sum(axis=1) for bits in own.T)
            pending = pending[rng.random(len(pending)) * overlap >= 1]
        gives_size = rng.random(devices) < _SIZE_RATE
        classes = self._size_classes[held[gives_size]]
        subsets[gives_size] = self._size_bits(classes, mechanism.size_response.permanent_keep, rng)
        return subsets

    def fresh(self, responses: Responses, cohorts: Integers, rng: Generator) -> ByteRows:
        mechanism, subsets = self.mechanism, responses.copy()
        gives_size = responses[:, 0] >= mechanism.universe
        redrawn = rng.random(len(subsets)) >= mechanism.fresh_keep / CERTAIN
        subsets[redrawn] = self._uniform(int(redrawn.sum()), rng)
        classes = responses[gives_size, 0] - mechanism.universe
        subsets[gives_size] = self._size_bits(classes, mechanism.size_response.fresh_keep, rng)
        rows = np.zeros((len(subsets), mechanism.width), np.uint8)
        flat, starts = rows.reshape(-1), np.arange(len(subsets)) * mechanism.width
        for bits in subsets.T:
            flat[starts + (bits >> 3)] |= (1 << (bits & 7)).astype(np.uint8)
        return rows

    def draw_sums(
        self, counts: Integers, periods: int, rng: Generator
    ) -> tuple[Integers, Integers]:
        """Each sum has its exact distribution. Their slight correlation is left out."""
        mechanism = self.mechanism
        giving_size = rng.binomial(counts, _SIZE_RATE)
        devices, ones = self._true_ones(counts - giving_size, rng)
        for (unheld, held), times in (
            (mechanism.permanent_rates(), 1),
            (fresh_rates(mechanism), periods),
        ):
            zeros = devices[:, None] - ones
            ones = rng.binomial(ones * times, float(held))
            ones += rng.binomial(zeros * times, float(unheld))

        sizes = self._spread(totals_by(self._size_classes, giving_size, SIZE_CLASSES), rng).T
        sizes = respond_in_total(sizes, mechanism.size_response.permanent_keep, rng)
        sizes = respond_in_total(sizes * periods, mechanism.size_response.fresh_keep, rng)
        return devices * periods + sizes.sum(axis=1), np.hstack([ones, sizes])

    def count_model(self, periods: int) -> CountModel:
        return CountModel(subset_rates(self.mechanism, periods), 1 - _SIZE_RATE)

    def std_error(self, shares: TrueShares, devices: int, periods: int) -> float:
        mechanism = self.mechanism
        reports = max(1, round(devices * periods * (1 - _SIZE_RATE)))
        if_absent, slope = subset_rates(mechanism, periods).share_variance(reports)
        variance = if_absent + slope * shares.total / shares.count
        if mechanism.is_hashed:
            # Other items fill a candidate's bits too, as much as any bit.
            variance += slope * shares.total / mechanism.item_bits
        return math.sqrt(variance + self.device_variance(shares) * _SIZE_RATE / devices)

    def evidence(self, cohort: int, bits: int) -> float:
        mechanism = self.mechanism

        def suggests(value: Value) -> bool:
            codes = mechanism.codes(value)
            size_bit = mechanism.universe + mechanism.size_class(len(codes))
            return any(bits >> bit & 1 for bit in (*mechanism.held_bits(codes, cohort), size_bit))

        return suggests(self.values[0]) - suggests(self.values[1])

    def truth(self, counts: Integers) -> dict[str, float]:
        """The shares that are left after the cut to `max_items`."""
        totals: dict[str, float] = defaultdict(float)
        for items, share in zip(self._sets, (counts / counts.sum()).tolist(), strict=True):
            for item in items:
                totals[item] += share * min(1, self.mechanism.max_items / len(items))
        return dict(totals)

    def candidates(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self._sets)))

    def curator_error(self, devices: int) -> float | None:
        return self.mechanism.max_items * (super().curator_error(devices) or 0)

    @classmethod
    def examples(cls, mechanism: Subset, count: int) -> list[Value]:
        """Sets of different sizes: a full one, a small one, an empty one, and some that are cut."""
        most, listed = mechanism.max_items, mechanism.domain.item
        items = made_up_texts(count + 2 * most + 1)
        if isinstance(listed, Listed):
            items = [label for label in listed.labels if label != NONE]
        small = [items[-1:]] if most > 1 else []
        sets = [items[:most], *small, [], items[: most + 1], items[: 2 * most + 1]]
        sets += [[item] for item in items]
        return list(dict.fromkeys(map(mechanism.domain.normalize, sets)))[:count]

    @cached_property
    def _sets(self) -> list[tuple[str, ...]]:
        return list(map(items_of, self.values))

    @cached_property
    def _sizes(self) -> Integers:
        return np.array(list(map(len, self._sets)), np.int64)

    @property
    def _size_classes(self) -> Integers:
        return np.digitize(self._sizes, self.mechanism.max_items * np.array([1, 2]), right=True)

    @cached_property
    def _codes(self) -> Responses:
        """Of the items of all sets, end to end: their indices, or their two hash words."""
        items = list(chain.from_iterable(self._sets))
        if isinstance(listed := self.mechanism.domain.item, Listed):
            return listed_indices(listed, items)
        return np.array(digests(items))

    def _item_bits(self, held: Integers, cohorts: Integers) -> tuple[Integers, Integers, Integers]:
        """For each item of each device: the device, the item's place in its set, and its bit."""
        sizes = self._sizes[held]
        devices = np.repeat(np.arange(len(held)), sizes)
        places = np.arange(len(devices)) - (np.cumsum(sizes) - sizes)[devices]
        entries = (np.cumsum(self._sizes) - self._sizes)[held][devices] + places
        if not self.mechanism.is_hashed:
            return devices, places, self._codes[entries]
        starts, strides = self._codes[:, entries]
        return (
            devices,
            places,
            positions(starts, strides, cohorts[devices], self.mechanism.item_bits),
        )

    def _held_bits(self, held: Integers, cohorts: Integers, rng: Generator) -> Integers:
        """[device, max_items]: cut at random, and padded."""
        most, padding = self.mechanism.max_items, self.mechanism.item_bits
        rows = np.full((len(held), most), padding)
        step = max(1, _ENTRIES_PER_STEP // int(self._sizes.max(initial=1)))
        for first in range(0, len(held), step):
            part = slice(first, first + step)
            devices, places, bits = self._item_bits(held[part], cohorts[part])
            bits = bits[np.argsort(devices + rng.random(len(devices)))]
            kept = places < most
            rows[first + devices[kept], places[kept]] = bits[kept]
        rows.sort(axis=1)
        rows[:, 1:][rows[:, 1:] == rows[:, :-1]] = padding  # Items whose hashes collide.
        is_padding = rows == padding
        rows += is_padding * (np.cumsum(is_padding, axis=1) - 1)
        return rows

    def _uniform(self, devices: int, rng: Generator, first: Integers | None = None) -> Responses:
        """Uniform subsets, among those that have the bit `first` if it is given."""
        universe, size = self.mechanism.universe, self.mechanism.subset_size
        subsets = rng.integers(universe, size=(devices, size), dtype=np.int32)
        if first is not None:
            subsets[:, 0] = first
        pending = np.arange(devices)
        while len(pending):
            rows = np.sort(subsets[pending], axis=1)
            repeated = rows[:, 1:] == rows[:, :-1]
            rows[:, 1:][repeated] = rng.integers(universe, size=int(repeated.sum()))
            subsets[pending] = rows
            pending = pending[repeated.any(axis=1)]
        return subsets

    def _size_bits(self, classes: Integers, keep: int, rng: Generator) -> Integers:
        return self.mechanism.universe + respond(classes, keep, SIZE_CLASSES, rng)[:, None]

    def _spread(self, counts: Integers, rng: Generator) -> Integers:
        """[count, cohort]"""
        cohorts = self.mechanism.cohorts
        return rng.multinomial(counts, np.full(cohorts, 1 / cohorts))

    def _true_ones(self, counts: Integers, rng: Generator) -> tuple[Integers, Integers]:
        """The devices in each cohort, and how many of them hold each bit."""
        mechanism = self.mechanism
        most, universe = mechanism.max_items, mechanism.universe
        devices = np.zeros(mechanism.cohorts, np.int64)
        ones = np.zeros((mechanism.cohorts, universe), np.int64)
        present = np.flatnonzero(counts)
        step = max(1, _ENTRIES_PER_STEP // (mechanism.cohorts * int(self._sizes.max(initial=1))))
        for first in range(0, len(present), step):
            spread = self._spread(counts[present[first : first + step]], rng)
            devices += spread.sum(axis=0)
            rows, cohorts = np.nonzero(spread)
            held, alike = present[first + rows], spread[rows, cohorts]
            group, _, bits = self._item_bits(held, cohorts)
            group, bits = np.divmod(np.unique(group * universe + bits), universe)
            kept = most / np.maximum(self._sizes[held[group]], most)
            np.add.at(ones, (cohorts[group], bits), rng.binomial(alike[group], kept))
            padded = most - np.bincount(group, minlength=len(held))
            for place in range(most):
                column = totals_by(cohorts, alike * (padded > place), mechanism.cohorts)
                ones[:, mechanism.item_bits + place] += column
        return devices, ones


IMPLEMENTATION = SubsetSimulator
