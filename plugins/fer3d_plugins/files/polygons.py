"""Checked vertices and polygons, as a scan."""

from collections.abc import Sequence

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.jit import kernel

NO_TRIANGLES = np.empty((0, 3), np.int32)
#: Larger polygons are taken to be convex, since clipping ears takes cubic time at worst.
_MOST_CONCAVE_CORNERS = 32


def checked_vertices(vertices: np.ndarray) -> np.ndarray:
    limits.check_limit(len(vertices), limits.VERTICES, "vertices")
    sound = np.abs(vertices) <= limits.COORDINATE
    if not sound.all():
        bad = np.flatnonzero(~sound.all(axis=1))
        raise UserError(
            f"{len(bad)} of its {len(vertices)} vertices are NaN, infinite or beyond "
            f"{limits.COORDINATE:.0e}; the first is vertex {bad[0]}, counting from 0"
        )
    return vertices


def checked_indices(indices: np.ndarray, count: int) -> np.ndarray:
    """`indices` as integers, if each names one of `count` vertices."""
    if indices.size and not (indices.min() >= 0 and indices.max() < count):
        bad = indices[~((indices >= 0) & (indices < count))][0]
        raise UserError(
            f"vertex index {bad:.0f} (counting from 0) is out of range: there are {count} vertices"
        )
    whole = indices.astype(np.int32)
    if (whole != indices).any():
        raise UserError(f"vertex index {indices[whole != indices][0]} is not a whole number")
    return whole


def triangulate(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray, convex: bool = False
) -> np.ndarray:
    """Polygons, given as their `corners` end to end and their `sizes`. Convex ones become fans."""
    count = int(np.maximum(sizes - 2, 0).sum())
    limits.check_limit(count, limits.TRIANGLES, "triangles")
    corners = checked_indices(corners, len(vertices))
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    triangles, sizes = np.empty((count, 3), np.int32), np.array(sizes, np.int64)
    _fans(corners, sizes, triangles)
    if not convex:
        _clip_ears(np.array(vertices, order="C"), corners, sizes, triangles)
    return triangles


@kernel
def _fans(corners: np.ndarray, sizes: np.ndarray, triangles: np.ndarray) -> None:
    start, t = 0, 0
    for size in sizes:
        for k in range(start + 1, start + size - 1):
            triangles[t, 0], triangles[t, 1], triangles[t, 2] = (
                corners[start],
                corners[k],
                corners[k + 1],
            )
            t += 1
        start += size


@kernel
def _turn(vertices: np.ndarray, a: int, b: int, c: int, axis: int) -> float:
    """Twice the signed area of a triangle, seen along `axis`."""
    u, v = vertices[:, (axis + 1) % 3], vertices[:, (axis + 2) % 3]
    return (u[b] - u[a]) * (v[c] - v[a]) - (v[b] - v[a]) * (u[c] - u[a])


@kernel
def _clip_ears(
    vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray, triangles: np.ndarray
) -> None:
    """Split polygons again by cutting off ears, which for a convex one gives the same fan."""
    start, t = 0, 0
    for size in sizes:
        ring, first = corners[start : start + size], t
        start, t = start + size, t + max(size - 2, 0)
        if not 3 < size <= _MOST_CONCAVE_CORNERS:
            continue
        axis, area = 0, 0.0
        for view in range(3):
            seen = 0.0
            for k in range(1, size - 1):
                seen += _turn(vertices, ring[0], ring[k], ring[k + 1], view)
            if abs(seen) > abs(area):
                axis, area = view, seen
        for left in range(size, 2, -1):
            ear = 1
            for k in range(1, left + 1):
                a, b, c = ring[k - 1], ring[k % left], ring[(k + 1) % left]
                clear = area * _turn(vertices, a, b, c, axis) >= 0
                for other in ring[:left]:
                    if clear and other != a and other != b and other != c:
                        clear = (
                            area * _turn(vertices, a, b, other, axis) < 0
                            or area * _turn(vertices, b, c, other, axis) < 0
                            or area * _turn(vertices, c, a, other, axis) < 0
                        )
                if clear:
                    ear = k
                    break
            for k in range(3):
                triangles[first + size - left, k] = ring[(ear - 1 + k) % left]
            for k in range(ear % left, left - 1):
                ring[k] = ring[k + 1]


def polygon_scan(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> Scan:
    vertices = checked_vertices(vertices.astype(float, copy=False))
    return Scan(vertices, triangulate(vertices, corners, sizes))


class Assembly:
    """Gathers the shapes of a scene into one scan, within the limits."""

    def __init__(self) -> None:
        self._vertices: list[np.ndarray] = []
        self._triangles: list[np.ndarray] = []
        self._offsets: dict[tuple[int, bytes], int] = {}
        self._vertex_count = self._triangle_count = 0

    def add(self, key: int, vertices: np.ndarray, triangles: np.ndarray, place: np.ndarray) -> None:
        """Shapes that share a vertex list (`key`) and a 4 x 4 `place` share those vertices."""
        if (key, place.tobytes()) not in self._offsets:
            self._offsets[key, place.tobytes()] = self._vertex_count
            self._vertex_count += len(vertices)
            limits.check_limit(self._vertex_count, limits.VERTICES, "vertices")
            self._vertices.append(checked_vertices(vertices @ place[:3, :3].T + place[:3, 3]))
        self._triangle_count += len(triangles)
        limits.check_limit(self._triangle_count, limits.TRIANGLES, "triangles")
        mirrored = np.linalg.det(place) < 0
        offset = self._offsets[key, place.tobytes()]
        self._triangles.append((triangles[:, ::-1] if mirrored else triangles) + offset)

    def scan(self) -> Scan:
        return Scan(_joined(self._vertices), _joined(self._triangles))


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([NO_TRIANGLES, *parts])
