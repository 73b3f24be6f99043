"""The midpoint of the shortest path over a face between two of its points."""

import math

import numpy as np

from fer3d_plugins.geometry.raster import Window, rasterize
from fer3d_plugins.jit import kernel

#: The path is sought through this many cross-sections, each sampled at this many places.
SECTIONS, PLACES = 15, 201
#: How far the path may stray to either side, as a share of the distance between its ends.
STRAY = 0.25


def geodesic_midpoint(
    vertices: np.ndarray, triangles: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray | None:
    """Halfway along the shortest path over the surface seen from +z, or None if there is none.

    The path crosses triangles freely: along edges alone, its middle would be millimetres off and
    would depend on the triangulation. It bridges a gap that it cannot go round.
    """
    length = float(np.linalg.norm(end - start))
    if not np.hypot(*(end - start)[:2]) > 0:
        return None
    along = (end - start) / length
    across = np.array([along[1], -along[0], 0]) / np.hypot(*along[:2])
    axes = np.array([across, along, np.cross(across, along)])
    margin, side = length / (SECTIONS + 1) / 2, STRAY * length
    window = Window(-side, side, margin, length - margin, SECTIONS, PLACES)
    depth = rasterize((vertices - start) @ axes.T, triangles, window).depth
    sections = np.dstack([*window.centres(), depth])[::-1][np.isfinite(depth).any(axis=1)[::-1]]
    if not len(sections):
        return None
    path = _shortest_path(np.ascontiguousarray(sections), length)
    walked = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    return start + np.array([np.interp(walked[-1] / 2, walked, axis) for axis in path.T]) @ axes


@kernel
def _shortest_path(sections: np.ndarray, length: float) -> np.ndarray:
    """From the origin to (0, length, 0) through one place of each section, skipping NaN."""
    count, places, _ = sections.shape
    cost, previous = np.empty(places), np.zeros((count, places), np.int64)
    for j in range(places):
        cost[j] = math.sqrt(
            sections[0, j, 0] ** 2 + sections[0, j, 1] ** 2 + sections[0, j, 2] ** 2
        )
    x, z, best = np.empty(places), np.empty(places), np.empty(places)
    for row in range(1, count):
        for j in range(places):
            x[j], z[j], best[j] = sections[row, j, 0], sections[row, j, 2], np.inf
        came_from, gap = previous[row], (sections[row, 0, 1] - sections[row - 1, 0, 1]) ** 2
        for i in range(places):
            from_x, from_z, so_far = sections[row - 1, i, 0], sections[row - 1, i, 2], cost[i]
            for j in range(places):
                total = so_far + math.sqrt(gap + (x[j] - from_x) ** 2 + (z[j] - from_z) ** 2)
                better = total < best[j]
                best[j] = total if better else best[j]
                came_from[j] = i if better else came_from[j]
        cost, best = best, cost
    place, shortest = 0, np.inf
    for j in range(places):
        last = sections[count - 1, j]
        total = cost[j] + math.sqrt(last[0] ** 2 + (last[1] - length) ** 2 + last[2] ** 2)
        if total < shortest:
            place, shortest = j, total
    path = np.zeros((count + 2, 3))
    path[count + 1, 1] = length
    for row in range(count - 1, -1, -1):
        for axis in range(3):
            path[row + 1, axis] = sections[row, place, axis]
        place = previous[row, place]
    return path
