"""Count the cores that this process may use, and spread work over them."""

import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# The GIL leaves little to gain from more threads. The number is a judgement.
MOST_THREADS = 4
Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to each item in a few threads, and give the results in order.

    It helps only with work that NumPy, SciPy, OpenCV or a decoder does outside Python's GIL.
    """
    threads = ThreadPoolExecutor(min(MOST_THREADS, core_count()))
    try:
        # Threads that each silence a library can restore one another's filters, and stay silent.
        with warnings.catch_warnings():
            return list(threads.map(work, items))
    finally:
        threads.shutdown(cancel_futures=True)
