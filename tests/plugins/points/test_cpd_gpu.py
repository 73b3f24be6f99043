import numpy as np
import pytest
import torch

from fer3d_plugins.points import cpd_gpu
from fer3d_plugins.points.cpd import MovingCloud


@pytest.mark.parametrize("outliers", [0.0, 0.2])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_torch_iterations_match_the_compiled_ones(device, outliers, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setattr(cpd_gpu, "PAIRS_AT_ONCE", 20_000)
    rng = np.random.default_rng(0)
    source = rng.normal(0, 40, (300, 3))
    target = (source + 8 * np.sin(source[:, ::-1] / 50) + rng.normal(0, 1, source.shape))[:250]
    cloud = MovingCloud(source, beta=2)
    compiled, in_torch = (
        cloud.register(target, outliers=outliers, gpu=gpu).move(cloud.lift(source))
        for gpu in (None, torch.device(device))
    )
    assert np.abs(compiled - source).max() > 5
    np.testing.assert_allclose(in_torch, compiled, atol=0.01)
