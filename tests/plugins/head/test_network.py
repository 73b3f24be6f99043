import numpy as np
import torch
from torch.nn import functional

from fer3d_plugins.geometry.raster import rasterize
from fer3d_plugins.head import network
from fer3d_plugins.head.model import load_head, mean_landmarks


def test_numpy_layers_match_torch():
    rng = np.random.default_rng(0)
    with np.load(network.WEIGHTS) as weights:
        for name, (inputs, _, side, stride) in network.LAYERS.items():
            maps = rng.standard_normal((2, 14, 12, inputs), np.float32)
            expected = functional.conv2d(
                torch.tensor(maps).permute(0, 3, 1, 2),
                torch.tensor(weights[name]).float().permute(3, 2, 0, 1),
                torch.tensor(weights[f"{name}_bias"]),
                stride,
                (side - 1) // 2,
            ).permute(0, 2, 3, 1)
            expected = expected if name == "maps" else expected.relu()
            np.testing.assert_allclose(network._convolve(name, maps), expected, atol=1e-3)


def test_it_is_sure_of_a_face_and_doubts_it_upside_down():
    head = load_head()
    depth = rasterize(head.to_surface @ head.mean, head.triangles, network.VIEW).depth
    sighting = network.sight_landmarks(depth)
    assert np.linalg.norm(sighting.points - mean_landmarks(), axis=1).mean() < 1.5
    assert sighting.doubt.max() < 7
    assert network.sight_landmarks(depth[::-1]).doubt.min() > 30
