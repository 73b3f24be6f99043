"""Triangulating a closed outline in space."""

import numpy as np

from fer3d_plugins.jit import kernel


def area_vector(outline: np.ndarray) -> np.ndarray:
    """The normal of any surface that spans `outline` (n, 3), times its projected area."""
    centred = outline - outline[0]
    products = centred[:-1].T @ centred[1:]
    return (products - products.T)[[1, 2, 0], [2, 0, 1]] / 2


def triangulate(outline: np.ndarray) -> np.ndarray:
    """n - 2 triangles that span `outline` and wind as it does, by clipping the shortest ear."""
    centred = outline - outline.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, 1:]
    flat = centred @ axes
    if flat[:, 0] @ np.roll(flat[:, 1], -1) < flat[:, 1] @ np.roll(flat[:, 0], -1):
        flat[:, 0] *= -1
    return _clip_ears(flat)


@kernel
def _turn(flat: np.ndarray, a: int, b: int, c: int) -> float:
    x, y = flat[a, 0], flat[a, 1]
    return (flat[b, 0] - x) * (flat[c, 1] - y) - (flat[b, 1] - y) * (flat[c, 0] - x)


@kernel
def _ear_cost(flat: np.ndarray, after: np.ndarray, a: int, b: int, c: int) -> float:
    """The new edge's squared length. False ears come last, for an outline that crosses itself."""
    cost = (flat[a, 0] - flat[c, 0]) ** 2 + (flat[a, 1] - flat[c, 1]) ** 2
    if _turn(flat, a, b, c) <= 1e-3 * cost:
        return 1e9 * (cost + 1)
    other = after[c]
    while other != a:
        if min(_turn(flat, a, b, other), _turn(flat, b, c, other), _turn(flat, c, a, other)) >= 0:
            return 1e9 * (cost + 1)
        other = after[other]
    return cost


@kernel
def _clip_ears(flat: np.ndarray) -> np.ndarray:
    count = len(flat)
    before, after, cost = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count)
    for i in range(count):
        before[i], after[i] = (i + count - 1) % count, (i + 1) % count
    for i in range(count):
        cost[i] = _ear_cost(flat, after, before[i], i, after[i])
    triangles = np.empty((count - 2, 3), np.int32)
    for t in range(count - 2):
        b = 0
        for i in range(count):
            if cost[i] < cost[b]:
                b = i
        a, c = before[b], after[b]
        triangles[t, 0], triangles[t, 1], triangles[t, 2] = a, b, c
        after[a], before[c], cost[b] = c, a, np.inf
        cost[a] = _ear_cost(flat, after, before[a], a, c)
        cost[c] = _ear_cost(flat, after, a, c, after[c])
    return triangles
