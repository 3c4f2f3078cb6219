"""How far two engines' outputs may differ, and how far they do."""

import math

import numpy as np

from engine import Array, Feeds


def tolerance(feeds: Feeds, expected: list[Array]) -> float:
    """As a share of each output's largest magnitude."""
    half = any(array.dtype == np.float16 for array in [*feeds.values(), *expected])
    return 1e-2 if half else 1e-3


def output_error(actual: Array, expected: Array) -> float:
    """Infinite unless shape, type, integers, NaNs and infinities all match exactly."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    distance = float(np.abs(actual[finite] - wanted).max(initial=0))
    largest = float(np.abs(wanted).max(initial=0))
    if distance == 0:
        return 0.0
    return distance / largest if largest > 0 and math.isfinite(distance) else math.inf


def worst_error(actual: list[Array], expected: list[Array]) -> float:
    if len(actual) != len(expected):
        return math.inf
    return max(map(output_error, actual, expected))


def same_bits(first: list[Array], second: list[Array]) -> bool:
    return [(a.shape, a.tobytes()) for a in first] == [(b.shape, b.tobytes()) for b in second]
