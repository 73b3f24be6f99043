"""Symmetric positive definite matrices as flat vectors."""

from collections.abc import Callable
from functools import cache

import numpy as np


def map_eigenvalues(matrices: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * change(values)[..., None, :]) @ vectors.mT


def flat_logarithms(matrices: np.ndarray, floor: float) -> np.ndarray:
    """Matrix logarithms, with eigenvalues raised to `floor`, as rows of d(d+1)/2 values.

    Distances between the rows are log-Euclidean distances between the matrices.
    """
    logarithms = map_eigenvalues(matrices, lambda values: np.log(np.maximum(values, floor)))
    places, factors = upper_triangle(matrices.shape[-1])
    return (logarithms.reshape(len(matrices), -1)[:, places] * factors).astype(np.float32)


@cache
def upper_triangle(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Its flat indices, and factors that count each entry off the diagonal twice in a norm."""
    rows, columns = np.triu_indices(side)
    return rows * side + columns, np.where(rows == columns, 1, np.sqrt(2))
