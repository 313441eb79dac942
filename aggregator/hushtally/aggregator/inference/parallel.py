"""Array work on all cores. NumPy and SciPy release the interpreter's lock while they compute."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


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
