"""Every shipped component passes `fer3d plugin check`."""

from contextlib import chdir
from pathlib import Path

import pytest

import fer3d
from fer3d.testing import Checker
from scanfiles import bnt, obj, write, wrl

SHIPPED = [cls for cls, plugin in fer3d.Catalog().offers() if plugin == "fer3d_plugins"]
SMALL_BACKBONE = """
[models.small]
architecture = "test_resnet"
file = "small.safetensors"
layer = "layer2"
"""


def bu3dfe():
    for name in ("F0001_AN04WH", "F0001_NE00WH", "M0001_HA01AE"):
        write(Path("bu3dfe", f"{name}_F3D.wrl"), wrl())
    return {"path": "bu3dfe"}


def bosphorus():
    for name in ("bs000_E_HAPPY_0", "bs000_N_N_0", "bs001_E_FEAR_0"):
        write(Path("bosphorus", f"{name}.bnt"), bnt())
    return {"path": "bosphorus"}


def folder():
    write(Path("folder/manifest.csv"), "path,subject,label\na.obj,1,fear\nb.wrl,2,anger\n")
    write(Path("folder/a.obj"), obj())
    write(Path("folder/b.wrl"), wrl())
    return {"path": "folder"}


def cnn_covariance():
    import safetensors.torch
    import timm

    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), "small.safetensors")
    Path("registry.toml").write_text(SMALL_BACKBONE)
    return {"model": "small"}


#: Each writes the files that its component needs, and gives the parameters that name them.
FILES = {one.__name__: one for one in (bu3dfe, bosphorus, folder, cnn_covariance)}


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("contracts")), Checker() as checker:
        yield checker


def test_every_kind_has_a_shipped_component():
    assert len({cls.kind for cls in SHIPPED}) == 11


@pytest.mark.parametrize("component", SHIPPED, ids=lambda cls: f"{cls.kind}-{cls.name}")
def test_keeps_its_contract(checker, component):
    report = checker.check(component, FILES.get(component.name, dict)())
    assert not report.failures, report
    assert not report.skipped, report
    assert {"types", "determinism", "worker"} <= set(report.passed)
