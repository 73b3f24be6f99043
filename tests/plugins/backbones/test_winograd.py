import copy
import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fer3d_plugins.backbones.winograd import WinogradConv, accelerate

pytestmark = pytest.mark.usefixtures("inference")


@pytest.fixture(scope="module")
def inference():
    with torch.no_grad():
        yield


def assert_near(found, wanted):
    assert found.shape == wanted.shape
    assert (found - wanted).abs().max() <= 1e-4 * wanted.abs().max()


@given(
    st.tuples(st.integers(1, 3), st.integers(1, 70), st.integers(2, 45), st.integers(2, 45)),
    st.integers(1, 140),
    st.booleans(),
    st.integers(0, 2),
)
def test_any_shape_matches_torch(shape, outputs, bias, fused):
    torch.manual_seed(0)
    layer, images = nn.Conv2d(shape[1], outputs, 3, padding=1, bias=bias), torch.randn(shape)
    stock = nn.Sequential(layer, nn.ReLU(), nn.MaxPool2d(2))[: fused + 1]
    assert_near(WinogradConv(layer, fused > 0, fused > 1)(images), stock(images))


def test_results_do_not_depend_on_the_batch():
    torch.manual_seed(0)
    layer, images = WinogradConv(nn.Conv2d(32, 80, 3, padding=1)), torch.randn(16, 32, 13, 14)
    assert torch.equal(layer(images), torch.cat([layer(image[None]) for image in images]))


def test_only_plain_layers_are_swapped():
    torch.manual_seed(0)
    others = [{"stride": 2}, {"groups": 2}, {"dilation": 2}, {"padding_mode": "reflect"}]
    stock = nn.Sequential(
        *(nn.Conv2d(4, 4, 3, padding=1, **options) for options in [*others, {}]),
        nn.ReLU(),
        nn.MaxPool2d(2, ceil_mode=True),
    )
    fast, images = copy.deepcopy(stock), torch.randn(1, 4, 22, 22)
    accelerate(fast, fast[-1])
    assert [isinstance(layer, WinogradConv) for layer in fast[:5]] == [False] * 4 + [True]
    assert_near(fast(images), stock(images))


@pytest.mark.parametrize("last", [0, 1, 2])
def test_nothing_after_the_wanted_layer_is_fused(last):
    torch.manual_seed(0)
    stock = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    fast, images = copy.deepcopy(stock), torch.randn(1, 3, 8, 8)
    accelerate(fast, fast[last])
    assert_near(fast[: last + 1](images), stock[: last + 1](images))


def test_the_code_for_narrow_vectors_matches_too(tmp_path):
    script = """
import torch
from fer3d_plugins.backbones.winograd import WIDTH, WinogradConv
layer, images = torch.nn.Conv2d(20, 40, 3, padding=1), torch.randn(2, 20, 30, 31)
assert WIDTH == 16 and (WinogradConv(layer)(images) - layer(images)).abs().max() < 1e-4
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, check=True)
