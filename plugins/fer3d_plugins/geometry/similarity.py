"""Least-squares rigid and similarity fits between paired points (Umeyama, 1991)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Similarity:
    """Call it on points, as rows, to get `scale * points @ rotation.T + translation`."""

    rotation: np.ndarray
    translation: np.ndarray
    scale: float = 1.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ (self.scale * self.rotation.T) + self.translation

    def inverse(self) -> "Similarity":
        translation = -(self.translation @ self.rotation) / self.scale
        return Similarity(self.rotation.T, translation, 1 / self.scale)


def fit_similarity(
    source: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    rigid: bool = False,
) -> Similarity:
    """The move that brings `source` (n, 3) nearest to `target`. It never reflects."""
    weights = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = weights @ source, weights @ target
    centred = source - source_centre
    left, singular, right = np.linalg.svd(((target - target_centre).T * weights) @ centred)
    signs = np.array([1.0, 1.0, np.sign(np.linalg.det(left @ right))])
    rotation = (left * signs) @ right
    scale = 1.0 if rigid else float(singular @ signs / (weights @ (centred**2).sum(axis=1)))
    return Similarity(rotation, target_centre - scale * rotation @ source_centre, scale)
