"""Making one well-joined, outward-facing surface of whatever triangles a file holds."""

import numpy as np

from fer3d_plugins.geometry.topology import pieces
from fer3d_plugins.jit import kernel


def first_coincident(vertices: np.ndarray) -> np.ndarray:
    """For each vertex, the index of the first one at exactly the same place."""
    # Adding 0 turns -0 into 0, so that equal places have equal bits.
    return _first_equal_row(np.ascontiguousarray(vertices + 0.0, dtype=float).view(np.int64))


def weld(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Triangles that name only the first of any coincident vertices, so that seams close.

    Repeated triangles go, and so do those that name a vertex twice.
    """
    triangles = first_coincident(vertices)[triangles]
    a, b, c = triangles.T
    low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    corners = np.stack([low, a + b + c, high], axis=1, dtype=np.int64)
    keep = (_first_equal_row(corners) == np.arange(len(corners))) & (a != b) & (b != c) & (c != a)
    return triangles.compress(keep, axis=0)


def wind_outward(vertices: np.ndarray, triangles: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Triangles that agree with their neighbours, each piece facing away from `inside`."""
    triangles = np.require(triangles, np.int32, ["C", "W", "E"])
    piece, against = pieces(triangles)
    facing = _facing(np.ascontiguousarray(vertices - inside), triangles)
    inward = np.bincount(piece, np.where(against, -facing, facing)) < 0
    flip = np.flatnonzero(inward[piece] != against)
    wound = triangles.copy()
    wound[flip] = triangles[flip, ::-1]
    return wound


@kernel
def _first_equal_row(rows: np.ndarray) -> np.ndarray:
    bits = 1
    while 1 << bits < 2 * len(rows):
        bits += 1
    table, first = np.zeros(1 << bits, np.int32), np.empty(len(rows), np.int32)
    for i in range(len(rows)):
        mixed = 0
        for k in range(3):
            mixed = (mixed ^ rows[i, k] ^ (rows[i, k] >> 32)) * 0x5851F42D4C957F2D
        slot = (mixed >> (64 - bits)) & (len(table) - 1)
        while table[slot]:
            j = table[slot] - 1
            if rows[i, 0] == rows[j, 0] and rows[i, 1] == rows[j, 1] and rows[i, 2] == rows[j, 2]:
                break
            slot = (slot + 1) & (len(table) - 1)
        if not table[slot]:
            table[slot] = i + 1
        first[i] = table[slot] - 1
    return first


@kernel
def _facing(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Each triangle's flux of r / |r|^2, which is positive out of any closed piece.

    It favours what is near the origin, so a face outvotes its shoulders.
    """
    flux = np.empty(len(triangles))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        volume, squared = 0.0, 1e-30
        for k in range(3):
            i, j = (k + 1) % 3, (k + 2) % 3
            volume += points[a, k] * (points[b, i] * points[c, j] - points[b, j] * points[c, i])
            squared += (points[a, k] + points[b, k] + points[c, k]) ** 2
        flux[t] = volume / squared
    return flux
