"""How many cores this process may use, and work spread over them."""

import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# Python's lock leaves nothing to gain from more.
MOST_THREADS = 4
Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For work that NumPy, SciPy, OpenCV or a decoder does outside Python's lock."""
    threads = ThreadPoolExecutor(min(MOST_THREADS, core_count()))
    try:
        # Threads that each silence a library can restore one another's filters, and stay silent.
        with warnings.catch_warnings():
            return list(threads.map(work, items))
    finally:
        threads.shutdown(cancel_futures=True)
