"""Checked vertices and polygons, as a scan."""

from collections.abc import Sequence

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits

NO_TRIANGLES = np.empty((0, 3), np.int32)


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


def triangulate(vertices: np.ndarray, corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Polygons, given as their `corners` end to end and their `sizes`, split into fans."""
    counts = np.maximum(sizes - 2, 0)
    limits.check_limit(counts.sum(), limits.TRIANGLES, "triangles")
    corners = checked_indices(corners, len(vertices))
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    first = np.repeat(np.cumsum(sizes) - sizes, counts)
    second = first + np.arange(1, len(first) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.stack([corners[first], corners[second], corners[second + 1]], axis=1)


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
