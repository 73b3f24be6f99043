import gzip
import re

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import scanfiles as files
from fer3d import UserError
from fer3d_plugins.files.numbers import read_numbers
from fer3d_plugins.files.scan import read_mesh, read_scan
from scanfiles import SAMPLES, TRIANGLES, VERTICES, area, normals, write

OBJ = files.obj()
WRITERS = {
    "a.obj": files.obj,
    "a.off": files.off,
    "a.wrl": files.wrl,
    "a.ply": files.ply,
    "a.glb": files.glb,
}


def assert_plain(scan):
    assert scan.vertices.tolist() == VERTICES.tolist()
    assert scan.triangles.tolist() == TRIANGLES


@pytest.mark.parametrize("name", [name for name in SAMPLES if name[-3:] not in ("stl", "bnt")])
def test_polygons_become_six_triangles_over_vertices_in_file_order(tmp_path, name):
    scan = read_scan(write(tmp_path / name, SAMPLES[name]))
    assert_plain(scan)
    assert area(scan) == pytest.approx(3)


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + OBJ,
        OBJ.replace(b" ", b"\t"),
        OBJ.replace(b"\n", b"\n   "),
        OBJ.replace(b"\n", b"\r\n"),
        OBJ.replace(b"\n", b"\r"),
        OBJ.replace(b"\n", b" # caf\xe9 v 1 2 3\n"),
        OBJ.replace(b"f 5 6", b"f 5 \\\r\n 6"),
        OBJ.replace(b"f 2 3 4", b"vt 0 0\nvt 1 1\nvn 0 0 1\nf 2/1 3/2/1 4//1"),
        OBJ.replace(b"f 2 3 4", b"f -12 -11 -10"),
        b"mtllib other.mtl\no face\n" + OBJ.replace(b"f 5", b"g b\nusemtl b\ns 1\nl 1 2\nf 5"),
        re.sub(rb"(v .*)", rb"\1 0.5 0.5 0.5", OBJ),
        OBJ.replace(b"9.0", b"+.9E+1").rstrip(),
    ],
)
def test_any_legal_obj_is_the_plain_one(tmp_path, text):
    assert_plain(read_scan(write(tmp_path / "SCAN.OBJ", text)))


def test_negative_obj_indices_count_from_the_latest_vertex(tmp_path):
    part = b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf -3 -2 -1\n"
    scan = read_mesh(write(tmp_path / "a.obj", part * 2))
    assert scan.triangles.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("start", range(6))
@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.ply", "a.wrl"])
def test_a_concave_polygon_keeps_its_area(tmp_path, name, start):
    corner = np.array([[0, 0, 0], [3, 0, 0], [3, 1, 0], [1, 1, 0], [1, 3, 0], [0, 3, 0]])
    data = WRITERS[name](Rotation.random(rng=start).apply(corner), [np.roll(range(6), start)])
    data = data.replace(b"coordIndex", b"convex FALSE coordIndex")
    assert area(read_mesh(write(tmp_path / name, data))) == pytest.approx(5)


@pytest.mark.parametrize("name", ["a.stl", "text.stl"])
def test_stl_vertices_are_merged_in_order_of_appearance(tmp_path, name):
    scan = read_mesh(write(tmp_path / name, SAMPLES[name]))
    assert scan.vertices.tolist() == VERTICES[1:].tolist()
    assert (scan.triangles + 1).tolist() == TRIANGLES


def test_off_with_colours_comments_and_counts_on_the_first_line(tmp_path):
    vertices = files.lines(VERTICES, after=" 255 0 0 255 # red")
    faces = files.counted(files.POLYGONS).replace("\n", " 0.5 0.5 0.5\r\n\r\n")
    assert_plain(read_mesh(write(tmp_path / "a.off", f"# A\n# B\nCOFF13 3 0\n{vertices}{faces}")))


@pytest.mark.parametrize("kind", ["obj", "ply", "off", "stl", "glb"])
def test_agrees_with_trimesh(tmp_path, kind):
    sphere = trimesh.creation.icosphere(2, 50)
    sphere.visual.vertex_colors = [200, 100, 50, 255]
    sphere.export(tmp_path / f"a.{kind}")
    scan = read_mesh(tmp_path / f"a.{kind}")
    assert len(scan.vertices) == len(sphere.vertices)
    np.testing.assert_allclose(scan.vertices[scan.triangles], sphere.triangles, atol=1e-5)


def test_glb_nodes_are_placed_as_trimesh_places_them(tmp_path):
    turn = Rotation.random(rng=0).as_quat().tolist()
    shear = [1, 0, 0, 0, 0.5, 1, 0, 0, 0, 0, 2, 0, 7, 8, 9, 1]
    nodes = [
        {"children": [1, 2], "rotation": turn, "scale": [1, 2, 3], "translation": [4, 5, 6]},
        {"mesh": 0},
        {"mesh": 0, "matrix": shear},
    ]
    path = write(tmp_path / "a.glb", files.glb(nodes=nodes))
    scan, expected = read_mesh(path), trimesh.load_scene(path, process=False).to_mesh()
    assert area(scan) == pytest.approx(expected.area)
    np.testing.assert_allclose(np.sort(scan.vertices, 0), np.sort(expected.vertices, 0), atol=1e-9)


@pytest.mark.parametrize(("mode", "order"), [(5, [4, 5, 7, 6]), (6, [4, 5, 6, 7])])
def test_glb_strips_and_fans(tmp_path, mode, order):
    meshes = [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1, "mode": mode}]}]
    scan = read_mesh(write(tmp_path / "a.glb", files.glb(VERTICES, order, meshes=meshes)))
    assert normals(scan).tolist() == [[0, 0, 0.5]] * 2


def test_glb_never_follows_a_uri(tmp_path):
    write(tmp_path / "other.bin", bytes(1000))
    with pytest.raises(UserError, match="never followed"):
        read_mesh(write(tmp_path / "a.glb", files.glb(buffers=[{"uri": "other.bin"}])))
    assert_plain(read_mesh(write(tmp_path / "a.glb", files.glb(images=[{"uri": "absent.png"}]))))


@pytest.mark.parametrize("unseen", range(4))
def test_bnt_drops_unseen_cells_and_faces_the_sensor(tmp_path, unseen):
    depth = np.zeros((3, 3))
    depth[unseen // 2 * 2, unseen % 2 * 2] = np.nan
    scan = read_mesh(write(tmp_path / "a.bnt", files.bnt(depth)))
    assert scan.vertices[:, 1::-1].tolist() == np.argwhere(depth == 0).tolist()
    assert normals(scan).tolist() == [[0, 0, 0.5]] * 7


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("damage", ["empty", "junk", "words", "truncated"])
def test_damage_is_refused_by_name(tmp_path, name, damage):
    data = {
        "empty": b"",
        "junk": np.random.default_rng(0).bytes(2000),
        "words": b"This is no mesh.\n" * 20,
        "truncated": SAMPLES[name][:-12],
    }[damage]
    with pytest.raises(UserError, match=re.escape(name)):
        read_scan(write(tmp_path / name, data))


@pytest.mark.parametrize("name", WRITERS)
def test_nan_and_a_wrong_index_are_named(tmp_path, name):
    vertices = VERTICES.copy()
    vertices[2, 1] = np.nan
    with pytest.raises(UserError, match=f"{name}.*NaN.*vertex 2"):
        read_mesh(write(tmp_path / name, WRITERS[name](vertices, TRIANGLES)))
    with pytest.raises(UserError, match=f"{name}.*index 13.*out of range"):
        read_mesh(write(tmp_path / name, WRITERS[name](VERTICES, [[0, 1, 13]])))


@pytest.mark.parametrize("name", ["a.obj", "a.off", "a.wrl", "text.ply", "text.stl"])
def test_decimal_commas_are_refused(tmp_path, name):
    with pytest.raises(UserError, match=name):
        read_mesh(write(tmp_path / name, re.sub(rb"(?<=\d)\.(?=\d)", b",", SAMPLES[name])))


def test_what_is_no_mesh_file_is_named(tmp_path):
    for path, cause in [
        (tmp_path / "absent.obj", "No such file"),
        (tmp_path, "folder"),
        (write(tmp_path / "a.fbx", OBJ), r"must end in one of \.obj"),
        (write(tmp_path / "a.wrl", gzip.compress(files.wrl())[:-9]), "gzip"),
    ]:
        with pytest.raises(UserError, match=cause):
            read_scan(path)


@given(st.lists(st.floats(-1e30, 1e30)), st.sampled_from(["{!r}", "{:.6e}", "{:+.25f}", "{:G}"]))
def test_numbers_agree_with_python(values, form):
    words = [form.format(value) for value in values]
    found = read_numbers(", ".join(words).encode())
    np.testing.assert_allclose(found, list(map(float, words)), rtol=1e-15, atol=1e-280)
