"""What all components share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, PrivateAttr

from fer3d.data.item import Item
from fer3d.errors import UserError, unknown

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]


class Component(BaseModel):
    """A named part of an experiment. Its fields are its parameters, documented by docstrings."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False
    )

    kind: ClassVar[str]
    #: What an experiment file calls it.
    name: ClassVar[str]
    #: The publication that reports should cite for it.
    citation: ClassVar[str] = ""
    #: Parameters that don't change any one scan's result, and so stay out of the store's keys.
    unkeyed: ClassVar[frozenset[str]] = frozenset()
    #: Parameters for `fer3d plugin check`: the required ones, and any that make it quick.
    check_with: ClassVar[dict[str, Any]] = {}

    _device: str = PrivateAttr("cpu")

    def fingerprint(self) -> Any:
        """JSON values for what else its results depend on, such as pretrained weights."""
        return None

    def prepare(self) -> None:
        """Fetch or verify what it needs. Called once, before any scan is worked on."""

    def citations(self) -> list[str]:
        """What a report should cite for it. Override this where that depends on its parameters."""
        return [self.citation] if self.citation else []

    def use_device(self, device: Device) -> None:
        if device not in get_args(Device):
            raise UserError(unknown("device", device, get_args(Device)))
        self._device = device
        if device == "cuda":
            self.torch_device()

    def torch_device(self) -> "torch.device":
        """The device that the user chose with `--device`."""
        import torch

        if self._device == "cuda" and not torch.cuda.is_available():
            raise UserError("--device cuda: torch finds no CUDA device. Use --device cpu or auto.")
        return torch.device(
            "cuda" if self._device != "cpu" and torch.cuda.is_available() else "cpu"
        )


@dataclass(frozen=True)
class Shape:
    """What is known of a stream's items before any is computed. None means not known."""

    #: Scans in the smallest training set.
    scans: int
    #: Points, regions or descriptors in one scan.
    count: int | None = None
    #: The length of a descriptor or vector, or the side of a covariance matrix.
    size: int | None = None


class Step(Component):
    """A link in a chain. It declares its types, so a wrong chain is refused before any work."""

    takes: ClassVar[tuple[type[Item], ...]]
    gives: ClassVar[type[Item]]

    def plan(self, shape: Shape) -> Shape:
        """The shape that it would give for `shape`. Raise `UserError` if it could not work."""
        return Shape(shape.scans)
