"""Named datasets and pretrained models: the shipped `registry.toml`, and the workspace's."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from fer3d.errors import UserError, invalid, unknown
from fer3d.files import expanded
from fer3d.tomlfile import SHIPPED, read_toml


class NamedDataset(BaseModel):
    """A dataset's entry. Any other key is a parameter of its reader."""

    model_config = ConfigDict(extra="allow", frozen=True)

    reader: str
    path: Path | None = None
    licence: str = ""
    apply_at: str = ""


class PretrainedModel(BaseModel):
    """A network's entry. Its weights come from `file` if that is given, else from `source`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    library: Literal["timm", "torchvision"] = "timm"
    architecture: str
    #: A Hugging Face repository that holds `model.safetensors`, or a file's URL.
    source: str = ""
    file: Path | None = None
    #: The SHA-256 of the weights from `source`, or its first digits.
    checksum: str = Field("", pattern="^([0-9a-f]{8,64})?$")
    #: The module whose output is the feature map.
    layer: str
    channels: PositiveInt | None = None
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
    licence: str = ""
    citation: str = ""

    @field_validator("file")
    @classmethod
    def _from_any_folder(cls, file: Path | None) -> Path | None:
        return file and expanded(file).absolute()

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if not self.source and self.file is None:
            raise ValueError("it names no weights; add a `source` or a `file`.")
        return self


class Registry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    datasets: dict[str, NamedDataset] = {}
    models: dict[str, PretrainedModel] = {}

    def model(self, name: str) -> PretrainedModel:
        if name not in self.models:
            raise UserError(f"{unknown('model', name, self.models)} Add others to registry.toml.")
        return self.models[name]


def load_registry() -> Registry:
    """The shipped entries, and those of `./registry.toml`, which win key by key."""
    merged: dict[str, Any] = {}
    for path in (SHIPPED / "registry.toml", Path("registry.toml").resolve()):
        if not path.exists():
            continue
        merged = _merge(merged, read_toml(path))
        try:
            registry = Registry.model_validate(merged)
        except ValidationError as error:
            raise UserError(f"{path}: {invalid(error, Registry)}") from error
    return registry


def _merge(base: Any, update: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(update, dict)):
        return update
    return base | {key: _merge(base.get(key), value) for key, value in update.items()}
