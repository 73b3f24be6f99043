"""Finding, fetching and verifying a registry entry's weights, without importing torch."""

import os
import shutil
import tempfile
import urllib.request
from functools import cache
from http.client import HTTPException
from pathlib import Path

from fer3d import PretrainedModel, UserError, file_digest

HUB_FILE = "model.safetensors"
TIMEOUT_SECONDS = 10


def weights_file(name: str, model: PretrainedModel) -> Path:
    """The file that holds the weights. It opens a connection only if they aren't cached."""
    if model.file is not None:
        if not model.file.is_file():
            raise UserError(
                f"models.{name}.file: {model.file} is not a file. Correct it in registry.toml."
            )
        return model.file
    try:
        return _from_url(model) if "://" in model.source else _from_hub(model.source)
    # The hub's client raises its HTTP library's own errors too, which differ between versions.
    except Exception as error:
        raise UserError(
            f"the weights of {name} could not be fetched from {model.source} ({error}).\n"
            "Download them on another machine, and name the file in a registry.toml in this "
            f'folder:\n\n    [models.{name}]\n    file = "path/to/the/weights"'
        ) from error


def verify(name: str, model: PretrainedModel) -> None:
    """Fetch the weights if need be, and refuse a download with another checksum."""
    path = weights_file(name, model)
    if model.file is None and not _digest(path).startswith(model.checksum):
        raise UserError(
            f"{path}: its SHA-256 is {_digest(path)}, but models.{name}.checksum is "
            f"{model.checksum}. Delete {path.resolve()} to fetch it again, or correct the entry."
        )


def checksum(name: str, model: PretrainedModel) -> str:
    """What identifies the weights, wherever they lie."""
    if model.file is None and model.checksum:
        return model.checksum
    found = _digest(weights_file(name, model))
    return model.checksum if model.checksum and found.startswith(model.checksum) else found


def _digest(path: Path) -> str:
    status = path.stat()
    return _digest_once(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _digest_once(path: Path, *version: int) -> str:
    return file_digest(path)


def _from_hub(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, HUB_FILE)
    if isinstance(cached, str):
        return Path(cached)
    return Path(huggingface_hub.hf_hub_download(repository, HUB_FILE))


def _from_url(model: PretrainedModel) -> Path:
    """Shares torch's own cache, so weights that torchvision has fetched are found."""
    caches = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"))
    folder = Path(os.environ.get("TORCH_HOME", caches / "torch")).expanduser() / "hub/checkpoints"
    path = folder / model.source.rsplit("/", 1)[-1]
    if not path.is_file():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            part = Path(scratch, path.name)
            with (
                urllib.request.urlopen(model.source, timeout=TIMEOUT_SECONDS) as response,
                part.open("wb") as file,
            ):
                shutil.copyfileobj(response, file)
                if file.tell() < int(response.headers.get("Content-Length", 0)):
                    raise HTTPException("the download broke off")
            part.replace(path)
    return path
