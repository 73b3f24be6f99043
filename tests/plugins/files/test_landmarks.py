import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import scanfiles as files
from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.files.landmarks import read_landmarks
from fer3d_plugins.files.scan import read_scan
from fer3d_plugins.head.model import mirror_name
from scanfiles import bnd, lines, lm3, write

HEAD, POINTS = files.head()
POINTS = POINTS.round(3)
NAMED = dict(zip(LANDMARK_NAMES, POINTS.tolist(), strict=True))
FIVE = ["right_eye_inner", "left_eye_inner", "nose_tip", "mouth_right", "mouth_left"]
ROWS = [NAMED[name] for name in FIVE]
NAMED_ROWS = [[name, *NAMED[name]] for name in reversed(FIVE)]
CSV = lines(ROWS, between=",")


def read(tmp_path, name, data, scan=HEAD):
    found = read_landmarks(write(tmp_path / name, data), scan)
    return {name: point.tolist() for name, point in found.items()}


def only(names):
    return {name: NAMED[name] for name in names}


def test_bnd_with_double_tabs_and_a_blank_line_has_every_name(tmp_path):
    found = read(tmp_path, "a.BND", bnd(POINTS) + b"\r\n")
    assert tuple(found) == LANDMARK_NAMES
    assert np.linalg.norm(np.subtract(found.pop("nose_tip"), NAMED["nose_tip"])) < 3
    assert found == only(LANDMARK_NAMES[:68])


def test_bnd_with_82_rows_is_refused_with_both_counts(tmp_path):
    with pytest.raises(UserError, match=r"a\.bnd.*82.*83"):
        read(tmp_path, "a.bnd", bnd(POINTS).split(b"\n", 1)[1])


@pytest.mark.parametrize("start", range(8))
@pytest.mark.parametrize("direction", [1, -1])
def test_brows_and_open_lips_may_start_anywhere_and_run_either_way(tmp_path, start, direction):
    points = POINTS.copy()
    points[65:68, 1] -= 8
    listed = points.copy()
    for ring in (slice(16, 26), slice(26, 36), slice(60, 68)):
        listed[ring] = np.roll(points[ring][::direction], start, axis=0)
    assert list(read(tmp_path, "a.bnd", bnd(listed)).values())[:68] == points[:68].tolist()


def test_closed_lips_that_cross_keep_their_order(tmp_path):
    points = POINTS.copy()
    points[65:68, 1] = points[63:60:-1, 1] + 1
    assert list(read(tmp_path, "a.bnd", bnd(points)).values())[:68] == points[:68].tolist()


def test_sides_are_settled_by_geometry(tmp_path):
    swapped = [NAMED[mirror_name(name)] for name in LANDMARK_NAMES]
    assert read(tmp_path, "a.bnd", bnd(swapped)) == read(tmp_path, "a.bnd", bnd(POINTS))
    for order in ([1, 0, 2, 4, 3], [0, 1, 2, 4, 3], [1, 0, 2, 3, 4]):
        assert read(tmp_path, "a.csv", lines(ROWS[k] for k in order)) == only(FIVE)


@pytest.mark.parametrize("unit", [1e-3, 1, 40])
def test_the_nose_tip_follows_pose_and_unit_and_ignores_spikes(tmp_path, unit):
    tip = read(tmp_path, "a.bnd", bnd(POINTS))["nose_tip"]
    spiked = HEAD.vertices.copy()
    spiked[cKDTree(spiked).query([tip, [4, 6, -2], [-8, 0, -4]])[1], 2] += [15, 30, 8]

    def move(points):
        return unit * (Rotation.random(rng=3).apply(points) + 200)

    found = read(tmp_path, "a.bnd", bnd(move(POINTS)), replace(HEAD, vertices=move(spiked)))
    assert np.linalg.norm(found["nose_tip"] - move(tip)) < 0.7 * unit


@pytest.mark.parametrize("unit", [1e-3, 1])
def test_another_meshs_landmarks_are_refused_but_a_few_stray_points_are_not(tmp_path, unit):
    scan = HEAD.moved(lambda points: unit * points)
    with pytest.raises(UserError, match=r"a\.bnd.*another mesh.*median distance"):
        read(tmp_path, "a.bnd", bnd(unit * (POINTS + np.array([0, 0, 8]))), scan)
    with pytest.raises(UserError, match="another mesh"):
        read(tmp_path, "a.bnd", bnd(POINTS / 1000 if unit == 1 else POINTS), scan)
    stray = POINTS.copy()
    stray[60:68, 2] += 10
    assert len(read(tmp_path, "a.bnd", bnd(unit * stray), scan)) == 69


def test_landmarks_may_lie_inside_large_triangles(tmp_path):
    plane = Scan(np.array([[-99, -99, 0], [99, -99, 0], [0, 199, 0]]), np.array([[0, 1, 2]]))
    flat = {name: [*point[:2], 0] for name, point in only(FIVE).items()}
    assert read(tmp_path, "a.json", json.dumps(flat), plane) == flat


def test_pse(tmp_path):
    names = [LANDMARK_NAMES[k] for k in (0, 4, 8, 12, 39, 44, 68)]
    text = lines([7, *NAMED[name]] for name in [*names, "right_nostril_inner"]) + "n 0 0 1\n"
    assert read(tmp_path, "a.pse", text) == only(names)


@pytest.mark.parametrize("count_line", [b"landmarks:", b"Landmarks"])
def test_lm3_by_name_with_the_viewers_left(tmp_path, count_line):
    ours = {
        "Left mouth corner": "mouth_right",
        "Outer right eye corner": "left_eye_outer",
        "Inner left eyebrow": "right_brow_upper_1",
        "Right nose peak": "left_nose_wing",
        "Lower lip inner middle": "inner_lower_lip_2",
    }
    data = lm3({"Left ear lobe": [0, 0, 0]} | {key: NAMED[name] for key, name in ours.items()})
    data = data.replace(b"landmarks:", count_line).replace(b"\r\n\r\n", b"\r\n*\r\n2 notes\r\n\r\n")
    assert read(tmp_path, "a.lm3", data) == only(ours.values())
    with pytest.raises(UserError, match="declares 6 landmarks, but holds 5"):
        read(tmp_path, "a.lm3", data.rsplit(b"Lower", 1)[0])


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n,,\r\n"),
        CSV.replace(",", ", "),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "\t").replace(".", ","),
        CSV.replace(",", "   ").replace(".", ",").replace("-", "\N{MINUS SIGN}"),
        lines(([str(x).replace(".", ",") for x in row] for row in ROWS), '"', '"', '","'),
        f"Scan 12, picked in 2024\n# by hand\n\nX (mm),Y (mm),Z (mm)\n{CSV}",
        f"version: 1\nn_points: 5\n{{\n{lines(ROWS)}}}\n",
        lines([k, *row] for k, row in enumerate(ROWS)),
        lines(([f"p{k}", *row] for k, row in enumerate(ROWS)), between=","),
        ",x,y,z\n" + lines(([k, *row] for k, row in enumerate(ROWS)), between=","),
        "z;score;x;y\n" + lines(([z, 0.5, x, y] for x, y, z in ROWS), between=";"),
        lines(NAMED_ROWS, between=","),
        lines([*NAMED_ROWS, ["chin", 0, -70, -20]]).title().replace("_", " "),
        "name,x,y,z\nleft_eye_outer,,,\nupper_lip_1,NA,NA,NA\n" + lines(NAMED_ROWS, between=","),
        json.dumps(only(FIVE), indent=2),
        json.dumps(ROWS),
        "name,x,y,z,note\n" + lines(NAMED_ROWS, after=",checked", between=","),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert read(tmp_path, "a.csv", text) == only(FIVE)


@pytest.mark.parametrize("count", [68, 69])
def test_our_own_order(tmp_path, count):
    found = read(tmp_path, "a.txt", lines(POINTS[:count]))
    assert (len(found), list(found.values())[:count]) == (69, POINTS[:count].tolist())


def test_ibug(tmp_path):
    brows, eyes = [20, 19, 18, 17, 16, 26, 27, 28, 29, 30], [4, 3, 1, 0, 7, 5, 8, 9, 11, 12, 13, 15]
    known = [*brows, 68, *eyes, *range(48, 68)]
    rows = np.full((68, 3), 50.0)
    rows[[*range(17, 27), 30, *range(36, 68)]] = POINTS[known]
    assert read(tmp_path, "a.txt", lines(rows)) == only(LANDMARK_NAMES[k] for k in known)


@pytest.mark.parametrize("form", ["column", "row", "named"])
def test_vertex_indices_survive_unused_vertices_seams_and_materials(tmp_path, form):
    vertices = np.array([[0, 0, 0], *ROWS, [1, 1, 1]])
    faces = "vt 0 0\nvt 1 1\nusemtl a\nf 2/1 4/1 3/1\nusemtl b\nf 4/2 5/2 6/2\n"
    mesh = write(tmp_path / "a.obj", lines(vertices, "v ") + faces)
    text = {
        "column": "vertex\n1\n2\n3\n4\n5\n",
        "row": "1,2,3,4,5",
        "named": lines(zip(FIVE, range(1, 6), strict=True), between=","),
    }[form]
    scan = read_scan(mesh, write(tmp_path / "a.txt", text))
    assert (scan.vertices.tolist(), scan.points(FIVE).tolist()) == (vertices.tolist(), ROWS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines(POINTS[:7]), "7 rows"),
        (lines(row[:2] for row in ROWS), "2 numbers"),
        (lines([*row, 0.9] for row in ROWS), "Add a header"),
        (lines(np.random.default_rng(0).permutation(POINTS)), "shape of a face"),
        (lines(POINTS[[2, 10, 68, 48, 54]]), "inner eye corners"),
        (lines(NAMED_ROWS).replace("mouth_left", "mouth_lft"), "perhaps for 'mouth_left'"),
        (lines(NAMED_ROWS * 2), "more than once"),
        (lines([*ROWS, [1, "2O", 3]]), "line 6"),
        (lines([["left_eye_outer", 1.5, "#REF!", 3.5], *NAMED_ROWS]), "line 1"),
        ("1\n2\n3\n4\n9999999", "out of range"),
        (CSV.encode("utf-16"), "UTF-8"),
        ('{"nose_tip": "here"}', r"\[x, y, z\]"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(UserError, match=f"a.txt.*{cause}"):
        read(tmp_path, "a.txt", text)


@pytest.mark.parametrize(
    ("mesh", "marks", "tip"),
    [("james.obj", "james.ibug68.txt", 37), ("demo_face.obj", "demo_face.five.csv", 2)],
)
def test_published_landmarks_of_real_scans(shared, mesh, marks, tip):
    folder = shared / "data" / "scans"
    points = read_scan(folder / mesh, folder / marks).points(FIVE)
    rows = np.loadtxt((folder / marks).read_text().replace(",", " ").splitlines())
    assert points[2].tolist() == rows[tip].tolist()
    assert points[0, 0] < points[2, 0] < points[1, 0]
    assert points[3, 0] < points[2, 0] < points[4, 0]
