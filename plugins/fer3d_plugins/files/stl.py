"""STL, as text or binary. It repeats a vertex for each triangle, so equal ones are merged."""

import re

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.numbers import read_numbers
from fer3d_plugins.files.polygons import checked_vertices
from fer3d_plugins.geometry.winding import first_coincident

_HEADER, _FACET = 84, 50


def read_stl(data: bytes) -> Scan:
    # A binary file may begin with "solid" too, but it has zero bytes.
    is_text = data[:_HEADER].lstrip()[:5].lower() == b"solid" and b"\0" not in data[:1000]
    corners = _text_corners(data) if is_text else _binary_corners(data)
    first = first_coincident(corners.astype(float, copy=False))
    kept = first == np.arange(len(first))
    return Scan(checked_vertices(corners[kept]), (np.cumsum(kept) - 1)[first].reshape(-1, 3))


def _binary_corners(data: bytes) -> np.ndarray:
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if not 0 <= len(data) - _HEADER - count * _FACET < _FACET:
        raise UserError(
            f"its header declares {count} triangles, which its {len(data)} bytes don't match, "
            "so it is truncated or no STL file"
        )
    limits.check_limit(count, limits.TRIANGLES, "triangles")
    facet = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])
    return np.frombuffer(data, facet, count, _HEADER)["corners"].reshape(-1, 3)


def _text_corners(data: bytes) -> np.ndarray:
    if not re.search(rb"(?i)end ?solid", data[-1000:]):
        raise UserError("it has no 'endsolid' line, so it is truncated")
    facets = max(data.count(b"endloop"), data.count(b"ENDLOOP"))
    limits.check_limit(9 * facets, limits.NUMBERS, "coordinates as text")
    numbers, count = bytearray(), 0
    for loop in re.finditer(rb"(?i)loop" + rb"\s++vertex((?:\s++\S++){3})" * 3, data):
        numbers += b"".join(loop.groups())
        count += 1
    if count != facets:
        raise UserError("one of its facets lacks three vertices of three numbers")
    corners = read_numbers(bytes(numbers), numbered_lines=False)
    if len(corners) != 9 * count:
        raise UserError("its vertices are not three numbers each")
    return corners.reshape(-1, 3)
