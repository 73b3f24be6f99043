"""Unfinished training on disk: named tensors, whole or absent."""

import hashlib
import uuid
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

Groups = dict[str, dict[str, torch.Tensor]]


def write_checkpoint(path: Path, groups: Mapping[str, Mapping[str, torch.Tensor]]) -> None:
    # Cloned, since safetensors refuses tensors that share memory, as tied weights do.
    tensors = {
        f"{group}/{name}": value.detach().cpu().contiguous().clone()
        for group, members in groups.items()
        for name, value in members.items()
    }
    temporary = path.with_name(f"{path.name}.{uuid.uuid4().hex}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.write_bytes(save(tensors | {"checksum": _checksum(tensors)}))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def read_checkpoint(path: Path) -> Groups:
    """What was written, or nothing if it is missing or damaged: training then starts again."""
    try:
        tensors = load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return {}
    if tensors.pop("checksum", torch.empty(0)).tolist() != _checksum(tensors).tolist():
        return {}
    groups: Groups = {}
    for key, value in tensors.items():
        group, name = key.split("/", 1)
        groups.setdefault(group, {})[name] = value
    return groups


def _checksum(tensors: Mapping[str, torch.Tensor]) -> torch.Tensor:
    return torch.tensor(list(hashlib.sha256(save(dict(tensors))).digest()), dtype=torch.uint8)
