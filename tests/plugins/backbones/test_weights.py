import subprocess
import sys
import urllib.error
import urllib.request

import huggingface_hub
import pytest

from fer3d import PretrainedModel, UserError, file_digest, load_registry
from fer3d_plugins.backbones import weights


@pytest.fixture(autouse=True)
def empty_cache(workspace, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(workspace / "torch"))


@pytest.fixture
def published(workspace):
    path = workspace / "published.pth"
    path.write_bytes(b"some weights")
    return path


def entry(**keys):
    return PretrainedModel(architecture="alexnet", layer="features.11", **keys)


def test_a_download_is_cached_and_then_verified(published):
    model = entry(source=published.as_uri(), checksum=file_digest(published)[:8])
    weights.verify("net", model)
    published.unlink()
    weights.verify("net", model)
    weights.weights_file("net", model).write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"SHA-256 .* models\.net\.checksum .* Delete"):
        weights.verify("net", model)


def test_weights_that_cannot_be_fetched_say_how_to_supply_them(workspace, monkeypatch):
    def unreachable(*args, **kwargs):
        raise urllib.error.URLError("no route")

    monkeypatch.setattr(urllib.request, "urlopen", unreachable)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    for model in (load_registry().model("alexnet"), entry(source="nobody/nothing")):
        with pytest.raises(UserError, match=r"(?s)no route.*\[models\.alexnet\]\s+file = "):
            weights.verify("alexnet", model)
    assert not list((workspace / "torch/hub/checkpoints").iterdir())


def test_the_checksum_follows_the_bytes_and_not_the_place(published, workspace):
    short = file_digest(published)[:8]
    from_source = weights.checksum("net", entry(source="a/b", checksum=short))
    local = entry(source="a/b", checksum=short, file=published)
    assert weights.checksum("net", local) == from_source
    published.write_bytes(b"other weights")
    assert weights.checksum("net", local) == file_digest(published)


def test_a_missing_file_is_named():
    with pytest.raises(UserError, match=r"models\.net\.file: .*absent\.pth is not a file"):
        weights.verify("net", entry(file="absent.pth"))


def test_cached_weights_need_no_connection_and_no_torch():
    weights.verify("vgg16", load_registry().model("vgg16"))
    script = """
import sys
def refuse(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(refuse)
from fer3d_plugins.extractors.cnn_covariance import CnnCovariance
CnnCovariance().prepare()
CnnCovariance().fingerprint()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
