"""Normals and areas of a triangle mesh."""

import math

import numpy as np

from fer3d_plugins.jit import kernel


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Unit normals (n, 3), weighted by area, on the side where triangles wind anticlockwise.

    A vertex that touches no area gets zeros.
    """
    return normals_and_areas(vertices, triangles)[0]


def normals_and_areas(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`vertex_normals`, and each vertex's area: a third of that of its triangles."""
    normals, areas = np.zeros((len(vertices), 3)), np.zeros(len(vertices))
    vertices = np.require(vertices, np.float64, ["C", "W", "E"])
    _accumulate(vertices, np.require(triangles, np.int32, ["C", "W", "E"]), normals, areas)
    return normals, areas


@kernel
def _accumulate(
    vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray, areas: np.ndarray
) -> None:
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, ay, az = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        ux, uy, uz = vertices[b, 0] - ax, vertices[b, 1] - ay, vertices[b, 2] - az
        vx, vy, vz = vertices[c, 0] - ax, vertices[c, 1] - ay, vertices[c, 2] - az
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        share = math.sqrt(x * x + y * y + z * z) / 6
        for corner in (a, b, c):
            normals[corner, 0] += x
            normals[corner, 1] += y
            normals[corner, 2] += z
            areas[corner] += share
    for i in range(len(normals)):
        length = math.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2)
        if length > 0:
            for k in range(3):
                normals[i, k] /= length
