"""Arithmetic on vectors of three floats, for compiled code, where tuples cost no allocation."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numpy as np
from numba import njit

Vector = tuple[float, float, float]
Function = TypeVar("Function", bound=Callable)


def compiled(function: Function) -> Function:
    """Compile a function on its first call, to code that lets other threads run.

    The code is kept on disk. Numba renews it only when the function's own file changes, so delete
    this package's `__pycache__` after editing a function that is called from another file.
    """
    dispatcher = njit(function, nogil=True, fastmath=True, error_model="numpy")
    # Where no folder can be written, each run compiles afresh.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def as_vector(array: np.ndarray) -> Vector:
    return float(array[0]), float(array[1]), float(array[2])


@compiled
def vector_at(table: np.ndarray, row: int, column: np.int64) -> Vector:
    return (
        np.float64(table[row, column]),
        np.float64(table[row, column + 1]),
        np.float64(table[row, column + 2]),
    )


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def plus(a: Vector, times: float, b: Vector) -> Vector:
    """Give a + times * b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled
def blend(a: Vector, b: Vector, share: float) -> Vector:
    """Give the vector that is `share` of the way from `a` to `b`."""
    return plus(a, share, plus(b, -1.0, a))


@compiled
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@compiled
def sized(a: Vector, size: float) -> Vector:
    """Give the vector of length `size` in the direction of `a`."""
    times = size / (length(a) + 1e-12)
    return times * a[0], times * a[1], times * a[2]
