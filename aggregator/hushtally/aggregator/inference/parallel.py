"""Array work on all cores. NumPy and SciPy release the interpreter's lock while they compute."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
R = TypeVar("R")

# So few that a formula's intermediate arrays stay in the processor's cache.
_PART_ITEMS = 1 << 16


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def map_on_threads(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """In the order of the items, so that no result depends on the number of cores."""
    if len(items) < 2 or (cores := usable_cores()) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(cores) as pool:
        yield from pool.map(function, items)


def by_parts(formula: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """The formula's results for consecutive parts of these arrays, joined."""
    if len(arrays[0]) <= _PART_ITEMS:
        return formula(*arrays)
    parts = spans(len(arrays[0]), _PART_ITEMS)
    results = map_on_threads(lambda part: formula(*(array[part] for array in arrays)), parts)
    return np.concatenate(list(results))
