"""Wavefront OBJ: `v` and `f` lines. Materials, textures and normals never split a vertex."""

from fer3d import Scan
from fer3d_plugins.files.numbers import read_obj_lines
from fer3d_plugins.files.polygons import polygon_scan


def read_obj(data: bytes) -> Scan:
    return polygon_scan(*read_obj_lines(data))
