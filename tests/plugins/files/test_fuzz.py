"""However a file is damaged, the outcome is a valid result or a UserError."""

import contextlib
import gzip
import json
import os
import random
import re

import numpy as np
import pytest

import scanfiles as files
from fer3d import LANDMARK_NAMES, Scan, UserError
from fer3d_plugins.files.landmarks import read_landmarks
from fer3d_plugins.files.manifest import read_manifest
from fer3d_plugins.files.scan import read_scan
from scanfiles import SAMPLES, lines, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROUNDS = int(os.environ.get("FER3D_FUZZ_ROUNDS", 150))
WORDS = [
    *b'-1 0 1 2 3 0.5 1e999 1e300 1e-300 nan 4294967296 null true [] {} ""'.split(),
    *b'[ ] { } " # , ; / \\ . - USE DEF PROTO list \x00 \xff'.split(),
]
POINTS = files.head()[1].round(2)
NAMED = dict(zip(LANDMARK_NAMES[::4], POINTS[::4].tolist(), strict=True))
SCENE = f"""PROTO P [ field SFBool b TRUE ] {{ Group {{}} }} DEF a Transform {{ scale 1 2 3
rotation 0 1 0 1 children Switch {{ whichChoice 0 choice {files.shape(fields="convex FALSE")} }} }}
LOD {{ level [ USE a ] }} WorldInfo {{ title "x" }}"""
NODES = [{"children": [1], "rotation": [0, 0, 0, 1], "scale": [1, 2, 3]}, {"mesh": 0}]
MESHES = SAMPLES | {
    "scene.wrl": SCENE.encode(),
    "a.wrz": gzip.compress(files.wrl(), mtime=0),
    "scene.glb": files.glb(nodes=NODES),
    "cloud.obj": files.obj(POINTS[:20], []),
}
LANDMARKS = {
    "a.bnd": files.bnd(POINTS),
    "a.pse": lines([1, *point] for point in POINTS[[0, 4, 8, 12, 39, 44, 68, 41]]).encode(),
    "a.lm3": files.lm3({"Nose tip": POINTS[68], "Left mouth corner": POINTS[48]}),
    "a.json": json.dumps(NAMED).encode(),
    "five.txt": lines(POINTS[[0, 8, 68, 48, 54]]).encode(),
    "indices.txt": b"0\n8\n68\n48\n54\n",
    "a.csv": ("name,x,y,z\n" + lines(([k, *p] for k, p in NAMED.items()), between=",")).encode(),
}


def mutants(data):
    chance = random.Random(0)
    for _ in range(ROUNDS):
        mutant = bytearray(data)
        for _ in range(chance.choice([1, 1, 2, 4])):
            at, size = chance.randint(0, len(mutant)), chance.choice([1, 2, 8, 10_000])
            words = [word.span() for word in re.finditer(rb"[-.\w]+", mutant)] or [(0, 0)]
            start, stop = chance.choice(words)
            match chance.randrange(6):
                case 0:
                    mutant[at : at + 1] = chance.randbytes(1)
                case 1:
                    del mutant[at : at + size]
                case 2:
                    mutant[at:at] = mutant[start : start + size]
                case 3:
                    mutant[start:stop] = mutant[slice(*chance.choice(words))]
                case _:
                    mutant[start:stop] = chance.choice(WORDS).ljust(stop - start)
        yield bytes(mutant)


@pytest.mark.parametrize("name", MESHES)
def test_meshes(tmp_path, name):
    assert len(read_scan(write(tmp_path / name, MESHES[name])).triangles)
    for mutant in mutants(MESHES[name]):
        with contextlib.suppress(UserError):
            scan = read_scan(write(tmp_path / name, mutant))
            assert scan.vertices.shape[1:] == scan.triangles.shape[1:] == (3,)
            assert np.isfinite(scan.vertices).all()
            assert 0 <= scan.triangles.min() <= scan.triangles.max() < len(scan.vertices)


@pytest.mark.parametrize("name", LANDMARKS)
def test_landmarks(tmp_path, name):
    nose = files.head()[0].vertices
    scan = Scan(np.r_[POINTS, nose[np.linalg.norm(nose, axis=1) < 15]], np.array([[0, 8, 68]]))
    assert read_landmarks(write(tmp_path / name, LANDMARKS[name]), scan)
    for mutant in mutants(LANDMARKS[name]):
        with contextlib.suppress(UserError):
            found = read_landmarks(write(tmp_path / name, mutant), scan)
            assert found.keys() <= set(LANDMARK_NAMES)
            assert np.isfinite(list(found.values())).all()
            assert np.shape(list(found.values()))[1:] == (3,)


def test_manifests(tmp_path):
    for name in ("a.obj", "scans/b.obj", "a.txt"):
        write(tmp_path / name, "")
    text = b'path,subject,label,intensity,landmarks\na.obj,1,sad,2,a.txt\n"scans/b.obj",2,fear,,\n'
    for mutant in mutants(text):
        with contextlib.suppress(UserError):
            entries, faults = read_manifest(write(tmp_path / "manifest.csv", mutant))
            assert entries or faults
            assert all(e.subject and e.label and e.files[0].is_file() for e in entries)
