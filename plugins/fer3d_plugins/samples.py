"""Bounded samples of training sets that may be larger than memory."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from fer3d import UserError

T = TypeVar("T")

#: The most that a fitted step keeps of its training data in one array.
SAMPLE_BYTES = 256 * 2**20


def pick(count: int, limit: int, seed: int) -> np.ndarray:
    """All indices below `count`, or `limit` of them at random, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:limit])


def rows_that_fit(width: int) -> int:
    """How many float32 rows of this width a sample may hold."""
    return max(SAMPLE_BYTES // (4 * width), 2)


def gather(
    items: Sequence[T], indices: Iterable[int], values: Callable[[T], np.ndarray]
) -> np.ndarray:
    """The chosen items' values as float32 rows, read one item at a time."""
    indices = list(indices)
    rows = np.empty((len(indices), len(values(items[0]))), np.float32)
    for row, index in zip(rows, indices, strict=True):
        row[:] = checked(values(items[int(index)]), len(row))
    return rows


def checked(values: np.ndarray, length: int) -> np.ndarray:
    """`values`, if they are finite and as many as the other scans'."""
    if len(values) != length:
        raise UserError(
            f"one scan gives {len(values)} values and another {length}. Use steps that give every "
            "scan the same number, such as the quantizer bag_of_features."
        )
    if not np.isfinite(values).all():
        raise UserError("a scan's values are not finite. Check the step that comes before.")
    return values
