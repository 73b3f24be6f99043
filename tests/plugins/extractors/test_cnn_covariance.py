import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision

from fer3d import Image, Shape, UserError, load_registry
from fer3d_plugins.backbones.weights import weights_file
from fer3d_plugins.extractors.cnn_covariance import CnnCovariance, map_regions

pytestmark = pytest.mark.usefixtures("workspace")


def image(side, seed=0):
    return Image(np.random.default_rng(seed).random((side, side, 1), dtype=np.float32))


def normalised(image):
    pixels = torch.from_numpy(image.pixels).permute(2, 0, 1).expand(3, -1, -1)
    return torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(pixels)


def register(name, **keys):
    lines = [f"{key} = {value!r}" for key, value in keys.items()]
    Path("registry.toml").write_text("\n".join([f"[models.{name}]", *lines]))
    return CnnCovariance(model=name)


def assert_same_map(covariances, wanted):
    wanted = wanted.detach().numpy().reshape(covariances.observations.shape)
    assert np.abs(covariances.observations - wanted).max() < 1e-4 * np.abs(wanted).max()


@pytest.fixture(scope="module")
def alexnet():
    torch.manual_seed(0)
    with torch.device("meta"):
        features = torchvision.models.alexnet().features
    for layer in features.to_empty(device="cpu"):
        if isinstance(layer, torch.nn.Conv2d):
            layer.reset_parameters()
    return features


def test_pretrained_vgg16_matches_torchvision():
    extractor = CnnCovariance()
    extractor.prepare()
    with torch.device("meta"):
        stock = torchvision.models.vgg16()
    path = weights_file("vgg16", load_registry().model("vgg16"))
    stock.load_state_dict(safetensors.torch.load_file(path), strict=False, assign=True)
    found = extractor.apply(image(224))
    assert found.observations.shape == (196, 512)
    assert extractor.plan(Shape(9)) == Shape(9, len(found.regions), 512)
    assert_same_map(found, stock.features[:30](normalised(image(224))).permute(1, 2, 0))
    whole = np.cov(found.observations.T, bias=True)
    np.testing.assert_allclose(found.matrices()[0], whole, atol=1e-5 * whole.max())
    in_batch = extractor.apply_batch([image(224, seed=1), image(224)])[1]
    assert np.array_equal(in_batch.observations, found.observations)


@pytest.mark.parametrize("zipped", [True, False])
def test_alexnet_runs_from_a_supplied_file(alexnet, zipped, workspace, monkeypatch):
    tensors = alexnet.state_dict(prefix="features.")
    torch.save(tensors, "alex net.pth", _use_new_zipfile_serialization=zipped)
    extractor = pickle.loads(pickle.dumps(register("alexnet", file="alex net.pth")))
    monkeypatch.chdir(workspace.parent)
    extractor.prepare()
    found = extractor.apply(image(224))
    assert found.observations.shape == (13 * 13, 256)
    assert_same_map(found, alexnet[:12](normalised(image(224))).permute(1, 2, 0))


@pytest.mark.parametrize(
    ("architecture", "layer", "options", "as_map"),
    [
        ("test_resnet", "layer4", {}, lambda out: out.permute(1, 2, 0)),
        ("test_convnext", "stages", {}, lambda out: out.permute(1, 2, 0)),
        ("test_vit", "norm", {"img_size": 64}, lambda out: out[1:]),
        ("test_mambaout", "stages", {}, lambda out: out),
    ],
)
def test_any_timm_backbone_needs_only_an_entry(architecture, layer, options, as_map):
    torch.manual_seed(0)
    stock = timm.create_model(architecture, **options).eval()
    for parameter in stock.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    safetensors.torch.save_file(stock.state_dict(), "net.safetensors")
    extractor = register("net", architecture=architecture, layer=layer, file="net.safetensors")
    wanted = as_map(stock.forward_features(normalised(image(64))[None])[0])
    assert_same_map(extractor.apply(image(64)), wanted)


def test_the_fingerprint_covers_weights_layer_and_normalisation_but_no_path():
    for name, contents in (("a", "same"), ("b", "same"), ("c", "other")):
        Path(name).write_text(contents)
    first = register("alexnet", file="a").fingerprint()
    assert register("alexnet", file="b").fingerprint() == first
    for change in ({"file": "c"}, {"layer": "features.9"}, {"std": [1, 1, 1]}):
        assert register("alexnet", **{"file": "a"} | change).fingerprint() != first


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"layer": "features.111"}, "Did you mean 'features.11'"),
        ({"architecture": "alexnut"}, "torchvision has no 'alexnut'"),
        ({"architecture": "vgg11"}, r"no tensor 'features\.0\.weight' of shape \(64, 3, 3, 3\)"),
        ({"channels": 100}, "gives 256 channels, not 100"),
    ],
)
def test_a_wrong_entry_is_explained(alexnet, keys, message):
    torch.save(alexnet.state_dict(prefix="features."), "net.pth")
    with pytest.raises(UserError, match=message):
        register("alexnet", file="net.pth", **keys).apply(image(64))


def test_an_unknown_model_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'vgg16'"):
        CnnCovariance(model="vgg-16")


class TouchesAFile:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_a_weights_file_runs_no_code():
    torch.save({"features.0.weight": TouchesAFile()}, "net.pth")
    with pytest.raises(UserError, match=r"net\.pth: it is damaged, or holds more than tensors"):
        register("alexnet", file="net.pth").apply(image(64))
    assert not Path("touched").exists()


@pytest.mark.parametrize(("rows", "columns"), [(14, 14), (13, 13), (7, 2)])
def test_windows_cover_the_same_fractions_of_any_map(rows, columns):
    positions, regions = map_regions(rows, columns, windows=3, size=0.5)
    np.testing.assert_allclose(regions.mean(1), [1] + [0.25] * 9, atol=1e-6)
    np.testing.assert_allclose(regions[[1, 3, 7, 9]].sum(0), 1, atol=1e-6)
    assert positions[3].tolist() == [0.75, 0.25]
    assert regions[3].reshape(rows, columns)[0, -1] == 1
