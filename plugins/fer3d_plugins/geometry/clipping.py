"""Cutting a mesh along a level of a function of its vertices."""

import numpy as np

from fer3d_plugins.geometry.topology import without_unused


def clip(
    vertices: np.ndarray, triangles: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The part where `level` is negative. Triangles are cut, so a coarse mesh gets a clean edge."""
    inside = (level < 0).astype(np.int8)[triangles]
    count = inside[:, 0] + inside[:, 1] + inside[:, 2]
    crossing = np.flatnonzero((count == 1) | (count == 2))
    tip_inside = count[crossing] == 1
    # Turn each crossing triangle so that the corner alone on its side comes first.
    alone = (inside[crossing] == tip_inside[:, None]).argmax(axis=1)
    a, b, c = (triangles[crossing, (alone + k) % 3].astype(np.int64) for k in range(3))

    tails, heads = np.concatenate([a, a]), np.concatenate([b, c])
    keys = np.minimum(tails, heads) * len(vertices) + np.maximum(tails, heads)
    edges, cut = np.unique(keys, return_inverse=True)
    low, high = np.divmod(edges, len(vertices))
    along = (level[low] / (level[low] - level[high]))[:, None]
    cuts = vertices[low] + along * (vertices[high] - vertices[low])
    ab, ac = cut.reshape(2, -1) + len(vertices)

    kept = [
        triangles.compress(count == 3, axis=0),
        np.column_stack([a, ab, ac])[tip_inside],
        np.column_stack([ab, b, c])[~tip_inside],
        np.column_stack([ab, c, ac])[~tip_inside],
    ]
    return without_unused(np.concatenate([vertices, cuts]), np.concatenate(kept, dtype=np.int32))
