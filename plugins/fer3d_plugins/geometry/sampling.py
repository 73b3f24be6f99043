"""Choosing points that are spread out."""

import numpy as np

from fer3d_plugins.jit import kernel


def farthest_points(points: np.ndarray, count: int, first: int = 0) -> np.ndarray:
    """`count` indices into `points` (n, 3): `first`, then always the farthest from those chosen."""
    return _farthest(np.require(points, np.float64, ["C", "W", "E"]), int(count), int(first))


@kernel
def _farthest(points: np.ndarray, count: int, latest: int) -> np.ndarray:
    chosen, nearest = np.empty(count, np.int64), np.full(len(points), np.inf)
    for n in range(count):
        chosen[n] = latest
        x, y, z = points[latest, 0], points[latest, 1], points[latest, 2]
        farthest = -1.0
        for i in range(len(points)):
            squared = (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2
            nearest[i] = min(nearest[i], squared)
            if nearest[i] > farthest:
                farthest, latest = nearest[i], i
    return chosen
