import gzip

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import scanfiles as files
from fer3d import UserError
from fer3d_plugins.files.scan import read_mesh
from scanfiles import TRIANGLES, VERTICES, area, normals, shape, write

SHAPE = shape()


def read(tmp_path, body):
    return read_mesh(write(tmp_path / "a.wrl", f"#VRML V2.0 utf8\n{body}"))


def vtk_corners(path):
    """Each polygon's corners in world coordinates, as VTK imports them."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOImport import vtkVRMLImporter

    importer = vtkVRMLImporter()
    importer.SetFileName(str(path))
    importer.Update()
    actor = importer.GetRenderer().GetActors().GetLastActor()
    actor.GetMapper().Update()
    mesh = actor.GetMapper().GetInput()
    matrix = np.reshape(actor.GetMatrix().GetData(), (4, 4))
    points = vtk_to_numpy(mesh.GetPoints().GetData()) @ matrix[:3, :3].T + matrix[:3, 3]
    return points[vtk_to_numpy(mesh.GetPolys().GetConnectivityArray())]


def test_agrees_with_vtk(tmp_path):
    head, _ = files.head()
    scene = f"""Transform {{ translation 1 2 3 rotation 0 0.6 0.8 0.7 scale 2 2 2
        children [ {shape(head.vertices.round(4), head.triangles[::9])} ] }}"""
    scan = read(tmp_path, scene)
    expected = vtk_corners(tmp_path / "a.wrl")
    np.testing.assert_allclose(scan.vertices[scan.triangles.ravel()], expected, atol=1e-3)


@pytest.mark.parametrize(
    "body",
    [
        SHAPE.replace(",", ""),
        SHAPE.replace(" ", " , ").replace("\n", "\r\n"),
        SHAPE.replace("\n", " # ] } point [ 1 2 3\n"),
        SHAPE.replace(" {", "\n{").replace(" [", "\n["),
        SHAPE.replace(" {", "{").replace(" [\n", "[").replace("\n", " "),
        SHAPE.replace("12 -1,", "12"),
        shape(fields="texCoord TextureCoordinate { point [ 0 0, 1 1 ] } texCoordIndex [ 0 1 0 ]"),
        f'WorldInfo {{ info [ "a \\" # }} point [" ] }} Group {{ children {SHAPE} }}',
        f"Switch {{ whichChoice 1 choice [ Shape {{ geometry Box {{}} }} {SHAPE} {SHAPE} ] }}",
        f"Switch {{ choice [ DEF hidden {SHAPE} ] }} USE hidden",
        f"LOD {{ range [ 50 ] level [ {SHAPE} {SHAPE} ] }}",
        f"Collision {{ proxy {SHAPE} children [ {SHAPE} ] }}",
        f"PROTO Unused [ field SFFloat size 1 ] {{ {SHAPE} }} {SHAPE} ROUTE a.b TO c.d",
        f'Anchor {{ url "other.wrl" children [ {SHAPE} ] }} Viewpoint {{ position 0 0 600 }}',
        "Shape { appearance NULL geometry IndexedLineSet { coordIndex [ 0 1 ] } }" + SHAPE,
    ],
)
def test_scenes_that_show_the_plain_shape(tmp_path, body):
    scan = read(tmp_path, body)
    assert scan.vertices.tolist() == VERTICES.tolist()
    assert scan.triangles.tolist() == TRIANGLES


@pytest.mark.parametrize("name", ["a.wrl", "a.wrz", "a.WRL.gz"])
def test_gzip(tmp_path, name):
    scan = read_mesh(write(tmp_path / name, gzip.compress(files.wrl())))
    assert scan.triangles.tolist() == TRIANGLES


def test_transforms_compose_as_the_standard_says(tmp_path):
    scan = read(
        tmp_path,
        f"""Transform {{ translation 0 0 10 children Transform {{ children [ {SHAPE} ]
        center 1 2 3 rotation 0 2 0 0.5 scale 2 3 4 scaleOrientation 1 0 0 0.3 translation 5 6 7
        }} }}""",
    )
    turn, axes = Rotation.from_rotvec([0, 0.5, 0]), Rotation.from_rotvec([0.3, 0, 0])
    scaled = axes.apply(axes.inv().apply(VERTICES - [1, 2, 3]) * [2, 3, 4])
    np.testing.assert_allclose(scan.vertices, turn.apply(scaled) + np.array([6, 8, 20]))


def test_use_shows_a_shape_again_and_shares_a_vertex_list(tmp_path):
    scan = read(tmp_path, f"DEF one {SHAPE} Transform {{ scale 2 2 2 children [ USE one ] }}")
    assert scan.vertices.tolist() == [*VERTICES.tolist(), *(2 * VERTICES).tolist()]
    assert area(scan) == pytest.approx(3 + 12)
    second = "Shape { geometry IndexedFaceSet { coord USE points coordIndex [ 0 1 2 ] } }"
    scan = read(tmp_path, SHAPE.replace("coord ", "coord DEF points ") + second)
    assert (len(scan.vertices), scan.triangles.tolist()) == (13, [*TRIANGLES, [0, 1, 2]])


def test_the_front_survives_clockwise_faces_and_mirrors(tmp_path):
    assert (normals(read(tmp_path, shape(fields="ccw FALSE")))[:, 2] < 0).all()
    mirrored = read(tmp_path, f"Transform {{ scale -1 1 1 children {SHAPE} }}")
    assert (normals(mirrored)[:, 2] > 0).all()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (SHAPE + 'Inline { url "other.wrl" }', "Inline.*never followed"),
        (f"PROTO Face [] {{ {SHAPE} }} Face {{}}", "PROTO"),
        ("DEF self Group { children [ USE self ] }", "USE 'self' before"),
        (SHAPE.replace("9.0 9.0 9.0", "9 9"), "38 numbers"),
        (SHAPE.replace("9.0 9.0 9.0", "9 x 9"), "line 4 has 'x'"),
        (f"Transform {{ scale 2 children {SHAPE} }}", "scale"),
        ("Shape { geometry Sphere {} }", "0 vertices"),
    ],
)
def test_refusals(tmp_path, body, cause):
    write(tmp_path / "other.wrl", files.wrl())
    with pytest.raises(UserError, match=cause):
        read(tmp_path, body)
