import copy

import numpy as np
import pytest
import torch
from torch_geometric.nn import PointNetConv

from fer3d import PointSet
from fer3d_plugins.classifiers.pointnet import PointNet2
from fer3d_plugins.networks import pooling
from fer3d_plugins.networks.batches import collate
from fer3d_plugins.networks.point_networks import SetAbstraction


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(pooling, "BLOCK", 2000)
    torch.manual_seed(0)


def assert_same_step(ours, peer, found, expected, inputs):
    """The same values, gradients and running statistics."""
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    slope = torch.randn_like(found)
    torch.testing.assert_close(
        torch.autograd.grad(found, [inputs, *ours.parameters()], slope),
        torch.autograd.grad(expected, [inputs, *peer.parameters()], slope),
        atol=2e-3,
        rtol=1e-3,
    )
    for (name, buffer), other in zip(ours.named_buffers(), peer.buffers(), strict=True):
        if "running" in name:
            torch.testing.assert_close(buffer, other, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mean", [False, True])
@pytest.mark.parametrize("training", [True, False])
def test_pooling_equals_the_plain_mlp(mean, training):
    pool = pooling.PooledMlp([4, 8, 16, 20], mean).train(training)
    for norm in pool.mlp.norms:  # Negative scales turn a maximum into a minimum.
        torch.nn.init.normal_(norm.module.weight)
        torch.nn.init.normal_(norm.module.bias)
    peer = copy.deepcopy(pool.mlp)
    points = (torch.randn(7, 30, 4) + 1).requires_grad_()
    dense = peer(points.flatten(0, 1)).view(7, 30, 20)
    expected = dense.mean(1) if mean else dense.amax(1)
    assert_same_step(pool.mlp, peer, pool(list(points.split(3))), expected, points)


def test_set_abstraction_equals_pointnetconv():
    classifier = PointNet2(levels=[[8, 12]], centres=[10], neighbours=6)
    clouds = [PointSet(points) for points in np.random.default_rng(0).normal(size=(5, 40, 3))]
    places, groups = collate([classifier.inputs(cloud) for cloud in clouds], torch.device("cpu"))
    features = torch.randn(5, 40, 2, requires_grad=True)
    level = SetAbstraction(2, [8, 12])
    peer = PointNetConv(copy.deepcopy(level.pool.mlp), add_self_loops=False)
    peer.local_nn.load_state_dict(level.pool.mlp.state_dict())
    members = (groups + 40 * torch.arange(5)[:, None, None]).flatten(0, 1)
    edges = torch.stack([members.flatten(), torch.arange(50).repeat_interleave(6)])
    flat = places.flatten(0, 1)
    expected = peer((features.flatten(0, 1), None), (flat, flat[members[:, 0]]), edges)
    centres, found = level(places, features, groups)
    torch.testing.assert_close(centres.flatten(0, 1), flat[members[:, 0]])
    assert_same_step(level.pool.mlp, peer.local_nn, found.flatten(0, 1), expected, features)


def test_groups_are_the_nearest_points_to_spread_out_centres():
    line = np.c_[np.arange(17.0) ** 1.01, np.zeros((17, 2))]
    _, groups = PointNet2(levels=[[4]], centres=[3], neighbours=3).inputs(PointSet(line))
    assert groups.tolist() == [[0, 1, 2], [16, 15, 14], [8, 7, 9]]
