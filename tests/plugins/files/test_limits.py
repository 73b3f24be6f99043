import gzip
import struct
import tracemalloc

import numpy as np
import pytest

import scanfiles as files
from fer3d import UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.scan import read_mesh, read_scan
from scanfiles import SAMPLES, shape, write

DOUBLINGS = "".join(f"DEF n{k + 1} Group {{ children [ USE n{k} USE n{k} ] }}" for k in range(40))
HUGE = [{"bufferView": 0, "componentType": 5126, "count": 3_000_000, "type": "VEC3"}] * 2
BOASTS = {
    "a.ply": (files.ply().replace(b"vertex 13", b"vertex 3999999"), "declares 3999999"),
    "b.ply": (files.ply().replace(b"face 3", b"face 99999999999999"), "limit"),
    "a.off": (files.off().replace(b"13 3", b"2000000000 3"), "declares 2000000000"),
    "a.stl": (files.stl()[:80] + b"\xff" * 4 + files.stl()[84:], "declares 4294967295"),
    "a.bnt": (b"\xff" * 4 + files.bnt()[4:], "declares 65535 x 65535"),
    "a.glb": (files.glb(accessors=HUGE), "declares 3000000"),
    "loop.glb": (files.glb(nodes=[{"children": [0]}]), "nested"),
    "deep.glb": (b"glTF" + struct.pack("<III4s", 2, 0, 10**5, b"JSON") + b"[" * 10**5, "not valid"),
    "deep.wrl": ("Group { children [ " * 10_000, "nested"),
    "doubling.wrl": ("DEF n0 Group {}" + DOUBLINGS, "counting each USE"),
}


@pytest.mark.parametrize("name", BOASTS)
def test_a_small_file_that_claims_much_is_refused_in_little_memory(tmp_path, name):
    data, cause = BOASTS[name]
    read_mesh(write(tmp_path / "compiles.off", files.off()))
    tracemalloc.start()
    with pytest.raises(UserError, match=cause):
        read_scan(write(tmp_path / name, data))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_nesting_up_to_the_limit_is_read(tmp_path):
    def nested(depth):
        return write(tmp_path / "a.wrl", "Group { children [ " * depth + shape() + "] }" * depth)

    assert len(read_mesh(nested(limits.NESTING)).triangles) == 6
    with pytest.raises(UserError, match="nested"):
        read_mesh(nested(limits.NESTING + 1))


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.ply").open("wb") as file:
        file.truncate(limits.MESH_BYTES + 1)
    with pytest.raises(UserError, match="600,000,000 bytes"):
        read_mesh(tmp_path / "a.ply")


def test_gzip_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MESH_BYTES", 100_000)
    with pytest.raises(UserError, match="once unpacked"):
        read_mesh(write(tmp_path / "a.wrl", gzip.compress(files.wrl() + b" " * 100_000)))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("limit", ["VERTICES", "TRIANGLES"])
def test_every_format_keeps_to_the_limits(tmp_path, monkeypatch, name, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(UserError, match="limit"):
        read_mesh(write(tmp_path / name, SAMPLES[name]))


def test_two_million_triangles(tmp_path):
    grid = read_mesh(write(tmp_path / "a.bnt", files.bnt(np.zeros((1001, 1001)))))
    scan = read_scan(write(tmp_path / "a.glb", files.glb(grid.vertices, grid.triangles)))
    assert scan.triangles.shape == (2_000_000, 3)
    assert np.array_equal(scan.triangles, grid.triangles)
