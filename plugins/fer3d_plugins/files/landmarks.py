"""Landmark files, mapped onto fer3d's names."""

import difflib
import re
from pathlib import Path

import numpy as np

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.files import landmark_geometry as geometry
from fer3d_plugins.files import landmark_schemes as schemes
from fer3d_plugins.files import limits
from fer3d_plugins.files.contents import blaming, read_text
from fer3d_plugins.files.landmark_geometry import Points
from fer3d_plugins.files.landmark_rows import Row, json_rows, lm3_rows, table_rows
from fer3d_plugins.files.polygons import checked_indices

_NAMES = {name: name for name in LANDMARK_NAMES} | schemes.BOSPHORUS
#: In millimetres. Points further from the mean face's are in an order that we don't know.
_MOST_MISFIT = 15.0


def read_landmarks(path: Path, scan: Scan) -> Points:
    """Those of the file's points that fer3d has names for, checked against `scan`."""
    remedy = "Correct it, or give no landmark file to have them placed automatically."
    with blaming(path, remedy), np.errstate(all="ignore"):
        points = _points(read_text(path, limits.LANDMARK_BYTES), path.suffix.lower(), scan.vertices)
        if not points:
            raise UserError("it holds no landmark that fer3d knows")
        geometry.check_on_surface(np.array(list(points.values())), scan)
        if "nose_tip" not in points:
            points |= geometry.find_nose_tip(points, scan.vertices)
        return {name: points[name] for name in LANDMARK_NAMES if name in points}


def _points(text: str, suffix: str, vertices: np.ndarray) -> Points:
    if "\0" in text:
        raise UserError("it is not plain UTF-8 text")
    if suffix == ".lm3":
        return _by_name(lm3_rows(text), vertices)
    rows = json_rows(text) if re.match(r"\s*[{\[]", text) else table_rows(text)
    if suffix == ".pse":
        rows = [row for row in rows if not row.name.startswith("n")]  # The pose's normal.
    if scheme := {".bnd": schemes.BU3DFE, ".pse": schemes.BU3DFE_POSE}.get(suffix):
        if len(rows) != len(scheme):
            raise UserError(f"it has {len(rows)} rows, but a {suffix} file has {len(scheme)}")
        return _by_position(scheme, _coordinates(rows, vertices))
    if any(row.name in _NAMES for row in rows):
        _refuse_misspellings(rows)
        return _by_name(rows, vertices)
    if len(rows) == 1 and len(rows[0].numbers) in schemes.BY_COUNT:
        rows = [Row("", [index]) for index in rows[0].numbers]
    return _by_count(rows, vertices)


def _by_name(rows: list[Row], vertices: np.ndarray) -> Points:
    rows = [row for row in rows if row.name in _NAMES and row.numbers]
    names = [_NAMES[row.name] for row in rows]
    for row in rows:
        if names.count(_NAMES[row.name]) > 1:
            raise UserError(f"it gives {row.name} more than once")
    return _by_position(tuple(names), _coordinates(rows, vertices))


def _refuse_misspellings(rows: list[Row]) -> None:
    absent = sorted(set(LANDMARK_NAMES) - {_NAMES.get(row.name) for row in rows})
    for row in rows:
        if row.name not in _NAMES:
            for near in difflib.get_close_matches(row.name, absent, n=1, cutoff=0.9):
                raise UserError(f"it has the unknown name {row.name!r}, perhaps for {near!r}")


def _by_count(rows: list[Row], vertices: np.ndarray) -> Points:
    if len(rows) not in schemes.BY_COUNT:
        raise UserError(
            f"it has {len(rows)} rows of numbers and no known names such as nose_tip. Without "
            "names it needs 5, 68 (iBUG), 69 (fer3d) or 83 (BU-3DFE) rows"
        )
    coordinates = _coordinates(rows, vertices)
    readings = [_by_position(scheme, coordinates) for scheme in schemes.BY_COUNT[len(rows)]]
    if geometry.misfit(points := min(readings, key=geometry.misfit)) < _MOST_MISFIT:
        return points
    raise UserError(
        f"its {len(rows)} points don't have the shape of a face in the order that fer3d expects "
        "(five are the inner eye corners, the nose tip and the mouth corners; vertex indices count "
        "from 0). Rows of name,x,y,z may come in any order"
    )


def _by_position(scheme: schemes.Scheme, coordinates: np.ndarray) -> Points:
    given = np.isfinite(coordinates).all(axis=1)
    points = {name: coordinates[k] for k, name in enumerate(scheme) if name and given[k]}
    if scheme is schemes.FIVE:
        points = geometry.settle_five(points)
    points = geometry.settle_sides(points)
    return geometry.settle_contours(points) if scheme is schemes.BU3DFE else points


def _coordinates(rows: list[Row], vertices: np.ndarray) -> np.ndarray:
    """From x y z, from an index then x y z, or from a vertex index alone. NaN marks a gap."""
    widths = {len(row.numbers) for row in rows} or {3}
    if widths not in ({1}, {3}, {4}):
        raise UserError(
            f"its rows have {' or '.join(map(str, sorted(widths)))} numbers, but all need x y z, "
            "or an index and x y z, or a vertex index"
        )
    table = np.array([row.numbers for row in rows]).reshape(-1, *widths)
    if widths == {1}:
        return vertices[checked_indices(table[:, 0], len(vertices))]
    if widths == {4} and (table[:, 0] % 1 > 0).any():
        raise UserError("its rows have 4 numbers, and the first is no index. Add a header: x,y,z")
    if (np.abs(table) > limits.COORDINATE).any():
        raise UserError(f"it has a number beyond {limits.COORDINATE:.0e}")
    return table[:, -3:]
