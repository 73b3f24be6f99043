"""A scan from a mesh file and, if there is one, a landmark file."""

import codecs
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fer3d import Scan, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.bnt import read_bnt
from fer3d_plugins.files.contents import blaming, gunzip, read_bytes
from fer3d_plugins.files.glb import read_glb
from fer3d_plugins.files.landmarks import read_landmarks
from fer3d_plugins.files.obj import read_obj
from fer3d_plugins.files.off import read_off
from fer3d_plugins.files.ply import read_ply
from fer3d_plugins.files.stl import read_stl
from fer3d_plugins.files.vrml import read_vrml

_READERS: dict[str, Callable[[bytes], Scan]] = {
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
    ".off": read_off,
    ".glb": read_glb,
    ".bnt": read_bnt,
    ".wrl": read_vrml,
    ".wrz": read_vrml,
    ".vrml": read_vrml,
}
_REMEDY = "Export the scan again, or restore it."


def read_scan(path: Path, landmarks: Path | None = None) -> Scan:
    """The scan in its file's own frame, unit and vertex order. A point cloud gets a surface."""
    scan = read_mesh(path)
    if not len(scan.triangles):
        from fer3d_plugins.files.cloud import cloud_triangles

        with blaming(path, _REMEDY):
            scan = replace(scan, triangles=cloud_triangles(scan.vertices))
    return replace(scan, landmarks=read_landmarks(landmarks, scan)) if landmarks else scan


def read_mesh(path: Path) -> Scan:
    """The file as stored: a point cloud has no triangles."""
    with blaming(path, _REMEDY), np.errstate(all="ignore"):
        data = read_bytes(path, limits.MESH_BYTES)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix not in _READERS:
            raise UserError(f"its name must end in one of {' '.join(_READERS)}")
        if data.startswith(b"\x1f\x8b\x08"):
            data = gunzip(data)
        scan = _READERS[suffix](data.removeprefix(codecs.BOM_UTF8))
        limits.check_limit(len(scan.triangles), limits.TRIANGLES, "triangles")
        if len(scan.vertices) < 3:
            raise UserError(f"it holds no {suffix} mesh: {len(scan.vertices)} vertices were found")
        return scan
