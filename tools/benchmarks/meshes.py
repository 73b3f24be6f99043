"""Depth maps, curvatures and reading."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.inputs import face_of_size
from benchmarks.race import Peer, Race
from benchmarks.surfaces import analytic_surfaces
from fer3d import Image, Scan
from fer3d_plugins.files.scan import read_scan
from fer3d_plugins.geometry.raster import Window
from fer3d_plugins.representations.curvature import Surface
from fer3d_plugins.representations.depth import Depth

#: Triangles in a fine scan, of 37,000 vertices, and in a cropped BU-3DFE scan, of 8,000.
FINE, BU3DFE = 74_000, 15_600


def depth() -> Iterator[Race]:
    yield _depth_race(face_of_size(FINE))
    yield _depth_race(face_of_size(BU3DFE))


def _depth_race(scan: Scan) -> Race:
    import embreex  # noqa: F401 (trimesh would hide its absence)
    from trimesh import Trimesh
    from trimesh.ray.ray_pyembree import RayMeshIntersector

    step = Depth()
    x, y = Window.square(0, step.centre, step.span, step.pixels).centres()
    origins = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, 100)])
    directions = np.tile([0.0, 0.0, -1.0], (x.size, 1))

    def by_embree() -> np.ndarray:
        mesh = Trimesh(scan.vertices, scan.triangles, process=False)
        caster = RayMeshIntersector(mesh, scale_to_box=False)
        hits, rays, _ = caster.intersects_location(origins, directions, multiple_hits=False)
        heights = np.full(x.size, np.nan)
        heights[rays] = hits[:, 2]
        return heights

    def millimetres_apart(image: Image, heights: np.ndarray) -> float:
        """The surface takes greys from 0.1 to 1, and the background 0."""
        per_grey = (step.far + step.near) / 0.9
        greys = np.nan_to_num(np.clip(0.1 + (heights + step.far) / per_grey, 0.1, 1))
        return np.abs(image.pixels.ravel() - greys).max() * per_grey

    work = f"{len(scan.triangles):,} triangles"
    peers = [Peer("trimesh with Embree", by_embree)]
    return Race(
        work, lambda: step.apply(scan), peers, millimetres_apart, 0.01, repeats=31, target=20
    )


def curvature() -> Iterator[Race]:
    scan = face_of_size(FINE)
    yield _curvature_race(scan, edges=5)
    yield _curvature_race(scan, edges=2)


def _curvature_race(scan: Scan, edges: int) -> Race:
    """libigl's ball has a radius of a whole number of mean edge lengths, so ours gets that too."""
    import igl

    def step_for(mesh: Scan) -> Surface:
        return Surface(radius=edges * igl.avg_edge_length(mesh.vertices, mesh.triangles))

    def by_libigl(mesh: Scan) -> np.ndarray:
        found = igl.principal_curvature(mesh.vertices, mesh.triangles, edges, useKring=False)
        return np.column_stack([np.maximum(*found[2:4]), np.minimum(*found[2:4])])

    def typical_gap(ours: np.ndarray, theirs: np.ndarray) -> float:
        return np.median(np.abs(ours - theirs)) / np.median(np.abs(theirs))

    step = step_for(scan)
    work = f"{len(scan.vertices):,} vertices, radius {step.radius:.1f} mm"
    peers = [Peer("libigl", lambda: by_libigl(scan))]
    race = Race(work, lambda: step.curvatures(scan), peers, typical_gap, 0.15, repeats=5, target=5)
    for name, mesh, exact in analytic_surfaces():
        ours, theirs = (
            float(np.sqrt(np.mean((found - exact)[np.isfinite(exact)] ** 2)))
            for found in (step_for(mesh).curvatures(mesh), by_libigl(mesh))
        )
        race.notes[f"RMS error on a {name}, per mm"] = {"fer3d": ours, "libigl": theirs}
        if not ours <= theirs:
            race.faults.append(f"on a {name} our error is {ours:.2g}, and libigl's {theirs:.2g}")
    return race


def read() -> Iterator[Race]:
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOImport import vtkVRMLImporter

    def by_vtk() -> Any:
        importer = vtkVRMLImporter()
        importer.SetFileName(str(path))
        importer.Update()
        return importer.GetRenderer().GetActors().GetLastActor().GetMapper().GetInput()

    def corners_apart(ours: Scan, theirs: Any) -> float:
        """Compares triangles' corners, since VTK may split textured vertices."""
        points = vtk_to_numpy(theirs.GetPoints().GetData())
        corners = vtk_to_numpy(theirs.GetPolys().GetConnectivityArray())
        if len(corners) != ours.triangles.size:
            return np.inf
        return np.abs(ours.vertices[ours.triangles.ravel()] - points[corners]).max()

    with tempfile.TemporaryDirectory() as folder:
        path, scan = Path(folder, "face.wrl"), face_of_size(BU3DFE)
        path.write_text(_as_bu3dfe(scan))
        work = f"{len(scan.vertices):,} vertices, {path.stat().st_size / 1e6:.1f} MB"
        yield Race(
            work,
            lambda: read_scan(path),
            [Peer("VTK", by_vtk)],
            corners_apart,
            1e-4,
            repeats=21,
            target=2,
        )


def _as_bu3dfe(scan: Scan) -> str:
    """One face set with texture coordinates, an indented row for each point and each polygon."""

    def rows(form: str, values: np.ndarray) -> str:
        return ",\n".join(" " * 10 + form.format(*row) for row in values.tolist())

    polygons = rows("{} {} {} -1", scan.triangles)
    return f"""#VRML V2.0 utf8
Shape {{
  geometry IndexedFaceSet {{
    coord Coordinate {{ point [\n{rows("{:.4f} {:.4f} {:.4f}", scan.vertices)}\n] }}
    coordIndex [\n{polygons}\n]
    texCoord TextureCoordinate {{ point [\n{rows("{:.5f} {:.5f}", scan.vertices / 250 + 0.5)}\n] }}
    texCoordIndex [\n{polygons}\n]
  }}
}}
"""
