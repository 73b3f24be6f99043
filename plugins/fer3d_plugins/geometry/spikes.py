"""A median filter that moves only the vertices that stand out from the surface around them."""

import math

import numpy as np

from fer3d_plugins.geometry.topology import vertex_neighbours
from fer3d_plugins.jit import kernel

# Bounds the work for each vertex on the very densest meshes.
_MOST_RINGS = 8


def remove_spikes(
    vertices: np.ndarray, triangles: np.ndarray, height: float, width: float
) -> np.ndarray:
    """The vertices, with spikes taller than `height` and up to `width` across laid flat."""
    sample = vertices[triangles[:: len(triangles) // 500 + 1]]
    spacing = float(np.median(np.linalg.norm(sample - sample[:, [1, 2, 0]], axis=2)))
    rings = math.ceil(min(width / max(spacing, 1e-9), _MOST_RINGS))
    starts, neighbours = vertex_neighbours(triangles, len(vertices))
    vertices = np.array(vertices, dtype=float, order="C")
    suspects = _suspects(vertices, starts, neighbours, 0.75 * height, height + 2 * spacing)
    for _ in range(2 * rings + 2):  # A wide spike wears away from its rim inward.
        vertices, suspects = _median_pass(vertices, starts, neighbours, suspects, rings, height)
        if not suspects.any():
            break
    return vertices


@kernel
def _suspects(
    vertices: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, offset: float, edge: float
) -> np.ndarray:
    """Vertices that lie `offset` from the mean of their neighbours, or `edge` from any of them."""
    suspect = np.zeros(len(vertices), np.bool_)
    for v in range(len(vertices)):
        x = y = z = longest = 0.0
        for i in range(starts[v], starts[v + 1]):
            j = neighbours[i]
            dx, dy = vertices[j, 0] - vertices[v, 0], vertices[j, 1] - vertices[v, 1]
            dz = vertices[j, 2] - vertices[v, 2]
            x, y, z = x + dx, y + dy, z + dz
            longest = max(longest, dx * dx + dy * dy + dz * dz)
        limit = offset * (starts[v + 1] - starts[v])
        suspect[v] = x * x + y * y + z * z > limit * limit or longest > edge * edge
    return suspect


@kernel
def _median(values: np.ndarray, count: int) -> float:
    """Of the first `count` values, which it sorts. `np.median` takes seconds to compile."""
    for i in range(1, count):
        value, j = values[i], i
        while j and values[j - 1] > value:
            values[j] = values[j - 1]
            j -= 1
        values[j] = value
    return (values[(count - 1) // 2] + values[count // 2]) / 2


@kernel
def _median_pass(
    vertices: np.ndarray,
    starts: np.ndarray,
    neighbours: np.ndarray,
    suspects: np.ndarray,
    rings: int,
    height: float,
) -> tuple[np.ndarray, np.ndarray]:
    result, again = vertices.copy(), np.zeros(len(vertices), np.bool_)
    room = 16 * rings * (rings + 1)
    near, values = np.empty(room + 1, np.int32), np.empty(room)
    met_from, median = np.zeros(len(vertices), np.int32), np.empty(3)
    for v in range(len(vertices)):
        if not suspects[v]:
            continue
        near[0], met_from[v] = v, v + 1
        done = count = 0
        for _ in range(rings):
            ring_end = count + 1
            for n in range(done, ring_end):
                for i in range(starts[near[n]], starts[near[n] + 1]):
                    if met_from[neighbours[i]] != v + 1 and count < room:
                        count += 1
                        near[count], met_from[neighbours[i]] = neighbours[i], v + 1
            done = ring_end
        for k in range(3):
            for n in range(count):
                values[n] = vertices[near[n + 1], k]
            median[k] = _median(values, count)
        x, y, z = vertices[v, 0] - median[0], vertices[v, 1] - median[1], vertices[v, 2] - median[2]
        offset = math.sqrt(x * x + y * y + z * z)
        if offset <= height:
            continue
        # A slope, a cliff or a border spreads the neighbours along the offset; a spike doesn't.
        level = close = beyond = 0
        for n in range(1, count + 1):
            dx, dy = vertices[near[n], 0] - median[0], vertices[near[n], 1] - median[1]
            dz = vertices[near[n], 2] - median[2]
            along = (dx * x + dy * y + dz * z) / offset
            level += height + 2 * abs(along) < offset
            # On an uneven mesh the offset may run along the surface, toward a neighbour.
            beyond += along > offset + height / 2
            # The tip of a coarse nose is blunter than this.
            close += dx * dx + dy * dy + dz * dz < 2 * offset * offset
        if count > 2 and 2 * min(level, close) > count and beyond <= count // 10:
            for k in range(3):
                result[v, k] = median[k]
            for i in range(starts[v], starts[v + 1]):
                again[neighbours[i]] = True
    return result, again
