"""A pretrained network, run as far as one layer."""

import math
import sys
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

from fer3d import PretrainedModel, UserError, unknown
from fer3d_plugins.backbones.weights import checksum, weights_file
from fer3d_plugins.backbones.winograd import accelerate


class _Reached(Exception):
    """Carries the wanted layer's output out of the forward pass, and so ends it."""


def _stop(layer: nn.Module, inputs: Any, output: Any) -> None:
    raise _Reached(output)


class Backbone:
    """The network of a registry entry, for images of one `size` (rows, columns)."""

    def __init__(
        self, name: str, model: PretrainedModel, size: tuple[int, int], device: torch.device
    ) -> None:
        self.name, self.model, self.device = name, model, device
        self.network = load_network(name, model, size).to(device)
        if device.type == "cpu":
            accelerate(self.network, self.network.get_submodule(model.layer))
        self.network.get_submodule(model.layer).register_forward_hook(_stop)

    def feature_map(self, pixels: np.ndarray) -> np.ndarray:
        """(rows, columns, channels) float32, for `pixels` (rows, columns, 1 or 3) from 0 to 1.

        Images go one at a time, as torch's layers round differently in batches of other sizes.
        """
        mean, std = np.array([self.model.mean, self.model.std], dtype=np.float32)
        image = torch.from_numpy((pixels.astype(np.float32)[None] - mean) / std)
        exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        try:
            with torch.inference_mode(), exact:
                self.network(image.to(self.device).permute(0, 3, 1, 2))
        except _Reached as reached:
            return self._as_map(reached.args[0], pixels.shape[0] / pixels.shape[1])
        except (RuntimeError, AssertionError) as error:
            raise UserError(
                f"{self.name} failed on an image of {pixels.shape[0]} x {pixels.shape[1]} pixels "
                f"({error}). Give the representation a size that the network takes."
            ) from error
        raise self._bad_layer("is never run")

    def _as_map(self, output: Any, aspect: float) -> np.ndarray:
        if not isinstance(output, torch.Tensor) or output.ndim not in (3, 4):
            raise self._bad_layer("gives no feature map")
        found = output[0].cpu().numpy()
        if found.ndim == 3 and getattr(self.network, "output_fmt", "NCHW") != "NHWC":
            found = found.transpose(1, 2, 0)
        elif found.ndim == 2:
            patches = found[getattr(self.network, "num_prefix_tokens", 0) :]
            rows = round(math.sqrt(len(patches) * aspect))
            if len(patches) % rows:
                raise self._bad_layer(f"gives {len(patches)} tokens, which form no grid")
            found = patches.reshape(rows, -1, found.shape[1])
        if self.model.channels not in (None, found.shape[2]):
            raise self._bad_layer(f"gives {found.shape[2]} channels, not {self.model.channels}")
        return np.ascontiguousarray(found)

    def _bad_layer(self, cause: str) -> UserError:
        return UserError(
            f"models.{self.name}.layer: {self.model.layer!r} {cause}. Correct it in registry.toml."
        )


_loaded: dict[tuple, Backbone] = {}


def backbone(
    name: str, model: PretrainedModel, size: tuple[int, int], device: torch.device
) -> Backbone:
    """The network, kept for the next call. A process holds one at a time, to bound its memory."""
    key = (model, checksum(name, model), size, device)
    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = Backbone(name, model, size, device)
    return _loaded[key]


def load_network(name: str, model: PretrainedModel, size: tuple[int, int]) -> nn.Module:
    """The stock network with its weights, less the top-level parts after the entry's layer."""
    network = _without_weights(name, model, size)
    layers = [layer for layer, _ in network.named_modules() if layer]
    if model.layer not in layers:
        near = [layer for layer in layers if layer.count(".") <= max(model.layer.count("."), 1)]
        raise UserError(f"models.{name}.layer: {unknown('layer', model.layer, near)}")
    path = weights_file(name, model)
    stored = _map_tensors(path)
    # timm renames older checkpoints' tensors, and fits position embeddings to the image.
    if adapt := getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", None):
        stored = adapt(stored, network)
    parts = list(network.named_children())
    for part, module in parts[[part for part, _ in parts].index(model.layer.split(".")[0]) + 1 :]:
        if any(True for _ in module.parameters()):
            setattr(network, part, None)
    tensors = {}
    for key, wanted in network.state_dict().items():
        if key.endswith("num_batches_tracked"):
            continue
        if not isinstance(stored.get(key), torch.Tensor) or stored[key].shape != wanted.shape:
            raise UserError(
                f"{path}: it has no tensor {key!r} of shape {tuple(wanted.shape)}, which "
                f"{model.architecture} needs. Correct models.{name} in registry.toml."
            )
        tensors[key] = stored[key].to(wanted.dtype, copy=True)
    network.load_state_dict(tensors, strict=False, assign=True)
    return network.eval().requires_grad_(False)


def _without_weights(name: str, model: PretrainedModel, size: tuple[int, int]) -> nn.Module:
    """The architecture, with parameters that take no memory and can't be run until loaded."""
    options: dict[str, Any] = {}
    if model.library == "timm":
        import timm

        create, names = timm.create_model, timm.list_models()
        if getattr(timm.models.get_pretrained_cfg(model.architecture), "fixed_input_size", False):
            options["img_size"] = size
    else:
        import torchvision

        create, names = torchvision.models.get_model, torchvision.models.list_models()
    if model.architecture.split(".")[0] not in names:
        raise UserError(
            f"models.{name}.architecture: {model.library} has no {model.architecture!r}. "
            "Correct it in registry.toml."
        )
    # Buffers stay real, since networks compute some of them instead of storing them.
    with nn.modules.module.register_module_parameter_registration_hook(_to_meta):
        return create(model.architecture, **options)


def _to_meta(module: nn.Module, key: str, parameter: nn.Parameter) -> Any:
    return nn.Parameter(parameter.to("meta"), parameter.requires_grad)


def _map_tensors(path: Path) -> dict[str, torch.Tensor]:
    """A file's tensors, mapped so that only those in use are read. No code in it is run."""
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with warnings.catch_warnings(action="ignore"):
            return dict(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)))
    # torch's reader raises errors of almost any type for a damaged file.
    except Exception as error:
        raise UserError(
            f"{path}: it is damaged, or holds more than tensors. Supply a .safetensors file, or a "
            "state dict saved by torch."
        ) from error
