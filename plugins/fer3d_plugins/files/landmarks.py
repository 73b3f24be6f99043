"""Landmark files, mapped onto fer3d's names."""

from pathlib import Path

from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.files import landmark_geometry as geometry
from fer3d_plugins.files.contents import blaming, read_text
from fer3d_plugins.files.numbers import read_numbers


def read_landmarks(path: Path, scan: Scan) -> geometry.Points:
    with blaming(path, "Give this scan's own landmark file, or none."):
        numbers = read_numbers(read_text(path).encode())
        if len(numbers) != 4 * 83:
            raise UserError(f"it has {len(numbers) // 4} rows, but a .bnd file has 83")
        rows = numbers.reshape(83, 4)[:68, 1:].copy()
        geometry.check_on_surface(rows, scan)
        points = dict(zip(LANDMARK_NAMES, rows, strict=False))
        points = geometry.settle_contours(geometry.settle_sides(points))
        points |= geometry.find_nose_tip(points, scan.vertices)
        return {name: points[name] for name in LANDMARK_NAMES if name in points}
