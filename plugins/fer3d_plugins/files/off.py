"""OFF as text, with or without colours and normals."""

import re

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.numbers import read_rows
from fer3d_plugins.files.polygons import polygon_scan


def read_off(data: bytes) -> Scan:
    header = re.match(rb"(?:\s++|#[^\r\n]*+)*+(?:ST)?[CN]{0,2}OFF", data)
    if not header:
        raise UserError("it doesn't begin with OFF")
    numbers, starts, lengths = read_rows(data, header.end(), limits.VERTICES + limits.TRIANGLES)
    if not len(starts) or lengths[0] < 2:
        raise UserError("its header has no counts of vertices and faces")
    points, faces = numbers[starts[0] : starts[0] + 2]
    if min(points, faces) < 0 or points % 1 or 1 + points + faces != len(starts):
        raise UserError(
            f"its header declares {points:.0f} vertices and {faces:.0f} faces, but "
            f"{len(starts) - 1} rows follow, so it is truncated or damaged"
        )
    limits.check_limit(points, limits.VERTICES, "vertices")
    vertex_rows, face_rows = slice(1, 1 + int(points)), slice(1 + int(points), None)
    sizes = numbers[starts[face_rows]]
    whole = (sizes >= 0) & (sizes < lengths[face_rows]) & (sizes % 1 == 0)
    if (lengths[vertex_rows] < 3).any() or not whole.all():
        raise UserError("a vertex or a face lacks some of its numbers")
    sizes = sizes.astype(int)
    limits.check_limit(sizes.sum() / 3, limits.TRIANGLES, "triangles")
    corners = np.repeat(starts[face_rows] + 1 + sizes - np.cumsum(sizes), sizes)
    corners += np.arange(len(corners))
    return polygon_scan(numbers[starts[vertex_rows, None] + np.arange(3)], numbers[corners], sizes)
