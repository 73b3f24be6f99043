import igl
import numpy as np
import pytest
import trimesh

from fer3d_plugins.geometry.local_fits import principal_curvatures, smooth
from surfaces import flat, sheet


def sphere(subdivisions=4):
    mesh = trimesh.creation.icosphere(subdivisions, radius=50)
    return np.array(mesh.vertices), np.array(mesh.faces), 0.02


def torus():
    mesh = trimesh.creation.torus(40, 15, major_sections=100, minor_sections=40)
    from_axis = np.hypot(*mesh.vertices[:, :2].T)
    exact = np.column_stack([np.full(len(from_axis), 1 / 15), (from_axis - 40) / (15 * from_axis)])
    return np.array(mesh.vertices), np.array(mesh.faces), exact


@pytest.mark.parametrize("subdivisions", [3, 4, 5, 7])
def test_a_sphere_has_the_same_curvature_at_any_density(subdivisions):
    vertices, triangles, exact = sphere(subdivisions)
    np.testing.assert_allclose(principal_curvatures(vertices, triangles, 5), exact, rtol=0.03)


@pytest.mark.parametrize("surface", [sphere, torus])
def test_no_less_accurate_than_libigl_over_the_same_ball(surface):
    vertices, triangles, exact = surface()
    ours = principal_curvatures(vertices, triangles, 3 * igl.avg_edge_length(vertices, triangles))
    theirs = np.column_stack(igl.principal_curvature(vertices, triangles, 3, False)[2:4])
    assert np.linalg.norm(ours - exact) <= np.linalg.norm(np.sort(theirs)[:, ::-1] - exact)
    np.testing.assert_allclose(ours - exact, 0, atol=4e-3)


def test_mean_curvature_has_vtks_value_and_sign():
    filters = pytest.importorskip("vtkmodules.vtkFiltersGeneral")
    from vtkmodules.util import numpy_support
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

    vertices, triangles, _ = torus()
    points, cells, mesh = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(vertices, deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtkIdTypeArray(triangles.ravel(), deep=True))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    curvatures = filters.vtkCurvatures()
    curvatures.SetInputData(mesh)
    curvatures.SetCurvatureTypeToMean()
    curvatures.Update()
    theirs = numpy_support.vtk_to_numpy(curvatures.GetOutput().GetPointData().GetScalars())
    ours = principal_curvatures(vertices, triangles, 5).mean(axis=1)
    np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_an_open_cylinder_with_an_unused_vertex_and_a_triangle_of_no_area():
    vertices, triangles = sheet(lambda x, y: np.sqrt(40**2 - x**2), 1.5, side=45)
    vertices, triangles = np.vstack([vertices, [9e9, 0, 0]]), np.vstack([triangles, [0, 1, 2]])
    curvatures = principal_curvatures(vertices, triangles, 5)
    np.testing.assert_allclose(curvatures[:-1] - [1 / 40, 0], 0, atol=1e-3)
    assert curvatures[-1].tolist() == [0, 0]


def test_a_lone_triangle_is_flat():
    np.testing.assert_allclose(
        principal_curvatures(np.eye(3), np.array([[0, 1, 2]]), 5), 0, atol=1e-9
    )


def test_the_far_side_of_a_thin_part_is_ignored():
    vertices, triangles = sheet(flat, 1, side=20)
    both = np.vstack([vertices, vertices - [0, 0, 1]])
    triangles = np.vstack([triangles, triangles[:, ::-1] + len(vertices)])
    np.testing.assert_allclose(smooth(both, triangles, 3), both, atol=1e-12)


@pytest.mark.parametrize("spacing", [0.3, 0.8, 1.5])
def test_smoothing_damps_a_ripple_alike_at_any_density(spacing):
    from scipy.special import jv

    vertices, triangles = sheet(lambda x, y: 0.1 * np.cos(0.6 * x), spacing, side=30, jitter=0.1)
    middle = np.abs(vertices[:, :2]).max(axis=1) < 11
    before, after = vertices[middle, 2], smooth(vertices, triangles, 3)[middle, 2]
    transfer = 48 * jv(3, 0.6 * 3) / (0.6 * 3) ** 3  # Of the weight (1 - r^2)^2 over a disc.
    assert before @ after / (before @ before) == pytest.approx(transfer, abs=0.02)
