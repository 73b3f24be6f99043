"""A surface through a point cloud of any shape and orientation.

Each point proposes the triangles of its Voronoi cell in its own tangent plane, and those that most
points agree on are kept first.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import cKDTree

from fer3d import UserError
from fer3d_plugins.geometry.winding import first_coincident
from fer3d_plugins.jit import kernel

#: A denser cloud is thinned: this is about a point a square millimetre on a bust.
_MOST_POINTS = 250_000
_NEIGHBOURS = 28
_PLANE_NEIGHBOURS = 14
_MOST_EDGES = 20


def cloud_triangles(vertices: np.ndarray) -> np.ndarray:
    """Outward triangles between `vertices`. Repeated and stray points stay unused."""
    random = np.random.default_rng(0)
    used = np.flatnonzero(first_coincident(vertices) == np.arange(len(vertices)))
    if len(used) > _MOST_POINTS:
        used = np.sort(random.choice(used, _MOST_POINTS, replace=False))
    points = vertices[used] - vertices[used].mean(axis=0)
    if np.linalg.matrix_rank(points, rtol=1e-6) < 2:
        raise UserError("it has no faces, and its points lie on one line")
    distances, near = cKDTree(points).query(points, min(_NEIGHBOURS, len(points)))
    normals, heights = _planes(points, near[:, :_PLANE_NEIGHBOURS])
    # Noise is taken out for choosing triangles, and a nudge breaks the ties of a regular grid.
    points -= 0.5 * heights[:, None] * normals
    points += 0.02 * distances[:, 1:2] * random.uniform(-1, 1, points.shape)
    normals *= _outward_signs(points, normals, near[:, :10])[:, None]
    across = np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    # A stray point's neighbours are far away, but it may reach little further than they do.
    reach = np.minimum(distances[:, -1], 2 * np.median(distances[near[:, :7], -1], axis=1))
    proposed = _proposals(points, across, np.cross(normals, across), near, reach)
    triangles = _by_votes(proposed, len(points))
    triangles = triangles[_without_overlaps(triangles, len(points))]
    if not len(triangles):
        raise UserError("it has no faces, and its points lie on no surface")
    return used[triangles]


def _planes(points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal of each point's neighbourhood, and the point's height above that plane."""
    patches = points[near]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][:, :, 0].copy()
    return normals, np.einsum("ij,ij->i", patches[:, 0], normals)


def _outward_signs(points: np.ndarray, normals: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Signs that make neighbours agree, passed along the flattest paths (Hoppe et al., 1992)."""
    count = len(points)
    a, b = np.repeat(np.arange(count), near.shape[1] - 1), near[:, 1:].ravel()
    steps = points[b] - points[a]
    # A step along the normal may cross to another sheet, as between the lips.
    climb = np.abs(np.einsum("ij,ij->i", steps, normals[a])) / (
        np.linalg.norm(steps, axis=1) + 1e-30
    )
    cost = 2 - np.abs(np.einsum("ij,ij->i", normals[a], normals[b])) + climb
    tree = csgraph.minimum_spanning_tree(sparse.csr_array((cost, (a, b)), (count, count)))
    a, b = tree.nonzero()
    # Each point stands twice, once for each sign, so a tree becomes two parts: one for each side.
    flip = count * (np.einsum("ij,ij->i", normals[a], normals[b]) < 0)
    links = np.r_[a, a + count], np.r_[b + flip, b + count - flip]
    sides = sparse.csr_array((np.ones(2 * len(a)), links), (2 * count, 2 * count))
    side = csgraph.connected_components(sides, directed=False)[1]
    outward = np.einsum("ij,ij->i", points, normals)
    score = np.bincount(side, np.r_[outward, -outward])
    plus, minus = side[:count], side[count:]
    return np.where((score[plus] > 0) | ((score[plus] == 0) & (plus < minus)), 1.0, -1.0)


@kernel
def _proposals(
    points: np.ndarray, across: np.ndarray, up: np.ndarray, near: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """For each corner of each point's cell, the three points that meet there, anticlockwise."""
    count, k = near.shape
    triangles, found = np.empty((count * k, 3), np.int32), 0
    x, y, half = np.empty(k), np.empty(k), np.empty(k)
    for i in range(count):
        for a in range(1, k):
            x[a] = y[a] = half[a] = 0
            for axis in range(3):
                step = points[near[i, a], axis] - points[i, axis]
                x[a] += step * across[i, axis]
                y[a] += step * up[i, axis]
                half[a] += step * step / 2
        for a in range(1, k):
            # The bisector is foot * (x, y) + t * (-y, x); the other neighbours bound t.
            square = x[a] ** 2 + y[a] ** 2
            foot, low, high, last = half[a] / square, -np.inf, np.inf, 0
            for b in range(1, k):
                turn = x[a] * y[b] - y[a] * x[b]
                room = half[b] - foot * (x[a] * x[b] + y[a] * y[b])
                if b != a and turn > 0 and room / turn < high:
                    high, last = room / turn, b
                elif b != a and turn < 0:
                    low = max(low, room / turn)
            if last and low < high and (foot**2 + high**2) * square < reach[i] ** 2:
                triangles[found, 0], triangles[found, 1] = i, near[i, a]
                triangles[found, 2] = near[i, last]
                found += 1
    return triangles[:found]


def _by_votes(proposed: np.ndarray, count: int) -> np.ndarray:
    """Each triangle once, the most often proposed first."""
    keys = np.sort(proposed, axis=1) @ np.array([count * count, count, 1])
    _, first, votes = np.unique(keys, return_index=True, return_counts=True)
    return proposed[first[np.argsort(-votes, kind="stable")]]


@kernel
def _without_overlaps(triangles: np.ndarray, count: int) -> np.ndarray:
    """Which triangles to keep, so that none runs along an edge the way an earlier one does."""
    ends, degrees = np.empty((count, _MOST_EDGES), np.int32), np.zeros(count, np.int32)
    kept = np.ones(len(triangles), np.bool_)
    for t in range(len(triangles)):
        for side in range(3):
            a, b = triangles[t, side], triangles[t, (side + 1) % 3]
            kept[t] &= degrees[a] < _MOST_EDGES
            for edge in range(degrees[a]):
                kept[t] &= ends[a, edge] != b
        if kept[t]:
            for side in range(3):
                a = triangles[t, side]
                ends[a, degrees[a]] = triangles[t, (side + 1) % 3]
                degrees[a] += 1
    return kept
