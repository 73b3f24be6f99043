"""VGG-16, the SPD network and PointNet++. Errors are relative, in the Euclidean norm."""

import copy
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.inputs import face
from benchmarks.race import Peer, Race
from fer3d import EXPRESSIONS, Covariances, load_registry
from fer3d_plugins.backbones.network import load_network
from fer3d_plugins.classifiers.pointnet import PointNet2
from fer3d_plugins.extractors.cnn_covariance import CnnCovariance
from fer3d_plugins.networks.batches import collate
from fer3d_plugins.networks.spd import FactoredSpdNet, Trainer, orthonormal
from fer3d_plugins.representations.depth import Depth
from fer3d_plugins.representations.level_curves import LevelCurves
from fer3d_plugins.spd_heads.spdnet import SpdNet

CLASSES = len(EXPRESSIONS)


def cnn() -> Iterator[Race]:
    import onnx  # noqa: F401 (torch's exporter would hide its absence)
    import onnxruntime

    extractor, images = CnnCovariance(), [Depth().apply(face(number)) for number in range(4)]
    extractor.prepare()
    model, size = load_registry().model(extractor.model), images[0].pixels.shape[:2]
    layers: Any = load_network(extractor.model, model, (size[0], size[1])).features
    stock = layers[: int(model.layer.removeprefix("features.")) + 1].eval()
    pixels = (np.array([image.pixels for image in images]) - model.mean) / model.std
    batch = torch.from_numpy(pixels).float().permute(0, 3, 1, 2)
    planes, exported = batch.contiguous(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(stock, (planes[:1],), exported, input_names=["image"], dynamo=False)  # type: ignore[arg-type]
        frozen = torch.jit.optimize_for_inference(torch.jit.trace(copy.deepcopy(stock), planes))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.getvalue(), options, ["CPUExecutionProvider"])
    stock.to(memory_format=torch.channels_last)

    def by_onnx_runtime() -> np.ndarray:
        return np.vstack([session.run(None, {"image": x[None]})[0] for x in planes.numpy()])

    def error(ours: list[Covariances], maps: Any) -> float:
        rows = np.asarray(maps).reshape(*maps.shape[:2], -1).mT
        return _relative([item.observations for item in ours], rows)

    peers = [
        Peer("ONNX Runtime", by_onnx_runtime),
        Peer("torch, channels last", partial(torch.inference_mode()(stock), batch)),
        Peer("torch, frozen for oneDNN", partial(torch.inference_mode()(frozen), planes)),
    ]
    work = f"VGG-16, {len(images)} images of {size[0]} x {size[1]}"
    yield Race(
        work, lambda: [extractor.apply(x) for x in images], peers, error, 1e-4, repeats=5, target=2
    )


def spd() -> Iterator[Race]:
    """The default batch and regions, then a batch of 32 with only the whole map."""
    CnnCovariance().prepare()
    images = [Depth().apply(face(number)) for number in range(32)]
    yield _spd_race([CnnCovariance().apply(image) for image in images[: SpdNet().batch_size]])
    yield _spd_race([CnnCovariance(windows=0).apply(image) for image in images])


def _spd_race(items: list[Covariances]) -> Race:
    """Each side's answer is its gradient for the softmax layer, and for the BiMaps' product."""
    from spd_learn.modules import BiMap, LogEig, ReEig

    head, labels = SpdNet(), np.arange(len(items)) % CLASSES
    covariances = torch.from_numpy(np.vstack([item.matrices() for item in items])).float()
    side, pooled = covariances.shape[-1], covariances.mean(0)
    scale, directions = 1 / pooled.trace().item(), torch.linalg.eigh(pooled)[1].flip(1)
    start = directions[:, : head.sizes[-1]]
    network = FactoredSpdNet([start.contiguous().numpy()], scale, head.ridge, head.threshold)
    trainer = Trainer(network, len(items[0].positions), CLASSES, head.learning_rate)
    # From its usual start at zero, the softmax layer would pass no gradient to the BiMaps.
    trainer.softmax.data.normal_(std=0.01, generator=torch.Generator().manual_seed(0))

    def across(gradient: Any) -> Tensor:
        """The part that turns the subspace: the rest depends on how weights stay orthonormal."""
        return directions[:, start.shape[1] :].T @ gradient[:, : start.shape[1]]

    def ours() -> list[Any]:
        trainer.step(items, labels)
        return [trainer.softmax.grad, network.weights[0].grad]

    # A QR after each update spares spd_learn the cost of its orthogonal parametrisation.
    bimaps = [BiMap(*sides, parametrized=False) for sides in pairwise([side, *head.sizes])]
    for bimap in bimaps:
        rows, columns = bimap.weight.shape[1:]
        bimap.weight.data[0] = (directions if rows == side else torch.eye(rows))[:, :columns]
    layers = nn.Sequential(*bimaps, ReEig(head.threshold), LogEig())
    softmax = trainer.softmax.detach().clone().requires_grad_()
    optimiser = torch.optim.Adam([*layers.parameters(), softmax], head.learning_rate)
    matrices = scale * covariances + head.ridge * torch.eye(side)

    def by_spd_learn() -> list[Any]:
        descriptors = layers(matrices).reshape(len(items), -1)
        logits = (descriptors - descriptors.mean(0)) @ softmax * trainer.gain
        _update(optimiser, logits, torch.from_numpy(labels))
        for bimap in bimaps:
            bimap.weight.data[0] = orthonormal(bimap.weight.data[0])
        return [softmax.grad, bimaps[0].weight.grad[0]]

    def error(found: list[Tensor], expected: list[Tensor]) -> float:
        return _relative([found[0], across(found[1])], [expected[0], across(expected[1])])

    work = f"a step on {len(items)} scans, {len(matrices)} matrices of {side} x {side}"
    return Race(work, ours, [Peer("spd_learn", by_spd_learn)], error, 2e-2, repeats=5, target=20)


def pointnet() -> Iterator[Race]:
    """Both sides group at each step, as a run does once its clouds outgrow the cache."""
    classifier, curves = PointNet2(), LevelCurves(points=3200)
    clouds = [curves.apply(face(number)) for number in range(classifier.batch_size)]
    labels = torch.arange(len(clouds)) % CLASSES

    def grouped() -> list[Tensor]:
        return collate([classifier.inputs(cloud) for cloud in clouds], torch.device("cpu"))

    def stepper(network: nn.Module, forward: Callable[..., Tensor]) -> Callable[[], list[Tensor]]:
        optimiser = torch.optim.AdamW(
            network.parameters(), weight_decay=classifier.weight_decay, fused=True
        )

        def step() -> list[Tensor]:
            logits = forward(*grouped())
            _update(optimiser, logits, labels)
            return [logits.detach()]

        return step

    torch.manual_seed(0)
    network, batch = classifier.network(clouds[0].points.shape, CLASSES), grouped()
    classifier.adapt(network, batch, labels)
    twin = copy.deepcopy(network)
    peers = [Peer("torch-geometric", stepper(twin, _with_pointnetconv(twin)))]
    work = f"a step on {len(clouds)} clouds of {curves.points:,} points"
    race = Race(work, stepper(network, network), peers, _relative, 1e-3, repeats=3, target=2)
    gap = race.notes["gradient error"] = _gradient_error(
        network, [x[:8] for x in batch], labels[:8]
    )
    if not gap < 1e-2:
        race.faults.append(f"the gradients disagree by {gap:.3g}")
    yield race


def _gradient_error(network: nn.Module, batch: list[Tensor], labels: Tensor) -> float:
    """Against torch-geometric in float64, since its float32 gradient is the less exact one."""

    def gradient(module: nn.Module, logits: Tensor) -> list[Tensor]:
        parts = torch.autograd.grad(cross_entropy(logits, labels), list(module.parameters()))
        return [torch.cat([part.flatten() for part in parts])]

    ours, exact = copy.deepcopy(network), copy.deepcopy(network).double()
    expected = gradient(exact, _with_pointnetconv(exact)(batch[0].double(), *batch[1:]))
    return _relative(gradient(ours, ours(*batch)), expected)


def _with_pointnetconv(network: Any) -> Callable[..., Tensor]:
    """The forward pass of a `PointNetwork`, with its weights, in torch-geometric's layers."""
    from torch_geometric.nn import PointNetConv

    convolutions = []
    for level in network.levels:
        # Set afterwards, as the constructor would draw new weights.
        convolutions.append(PointNetConv(add_self_loops=False))
        convolutions[-1].local_nn = level.pool.mlp

    def forward(points: Tensor, *levels: Tensor) -> Tensor:
        places, features = (values.flatten(0, 1) for values in network.encoder(points))
        for convolution, groups in zip(convolutions, levels, strict=True):
            firsts = torch.arange(0, len(places), len(places) // len(points))
            members = (groups + firsts[:, None, None]).flatten(0, 1)
            owners = torch.arange(len(members)).repeat_interleave(members.shape[1])
            centres, edges = places[members[:, 0]], torch.stack([members.flatten(), owners])
            places, features = centres, convolution((features, None), (places, centres), edges)
        rows = network.pool.mlp(torch.cat([features, places], 1))
        return network.head(rows.unflatten(0, (len(points), -1)).max(1).values)

    return forward


def _update(optimiser: torch.optim.Optimizer, logits: Tensor, labels: Tensor) -> None:
    optimiser.zero_grad()
    cross_entropy(logits, labels).backward()
    optimiser.step()


def _relative(found: Iterable[Any], expected: Iterable[Any]) -> float:
    """The worst over pairs of arrays."""
    pairs = zip(map(np.asarray, found), map(np.asarray, expected), strict=True)
    return float(np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs]))
