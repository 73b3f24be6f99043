"""Bosphorus's range images (.bnt). Seen cells become vertices, and neighbours triangles."""

import struct

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files.polygons import checked_vertices

_HEADER = struct.Struct("<HHdH")
_PLANES = 5


def read_bnt(data: bytes) -> Scan:
    if len(data) < _HEADER.size:
        raise UserError("it is truncated inside its header")
    rows, columns, unseen, name_length = _HEADER.unpack_from(data)
    start, count = _HEADER.size + name_length + 4, _PLANES * rows * columns
    if len(data) < start + 8 * count or int.from_bytes(data[start - 4 : start], "little") != count:
        raise UserError(
            f"its header declares {rows} x {columns} cells, which its {len(data)} bytes don't "
            "match, so it is truncated or no .bnt file"
        )
    planes = np.frombuffer(data, "<f8", 3 * rows * columns, start).reshape(3, rows, columns)
    seen = (planes != unseen).all(axis=0)
    vertices = checked_vertices(np.stack([plane[seen] for plane in planes], axis=1))
    index = np.full((rows, columns), -1, np.int32)
    index[seen] = np.arange(len(vertices))
    # Anticlockwise from the lower left, since the bottom row is stored first.
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    # A square that lacks an end of its diagonal keeps the triangle of its other three corners.
    halves = (a, b, np.where(c < 0, d, c), np.where(a < 0, b, a), c, d)
    whole = [(halves[k] | halves[k + 1] | halves[k + 2]) >= 0 for k in (0, 3)]
    triangles = np.stack(halves, axis=-1).reshape(-1, 3)
    return Scan(vertices, triangles.compress(np.stack(whole, axis=-1).ravel(), axis=0))
