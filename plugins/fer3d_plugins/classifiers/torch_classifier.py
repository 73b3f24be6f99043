"""The base of classifiers that train a torch module."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from fer3d import Classifier, Image, Item, PointSet, Training, UserError, Vector

if TYPE_CHECKING:
    from torch import Tensor, nn


class TorchClassifier(Classifier):
    """Trains any torch module on one stream. A subclass sets `name` and overrides `network`.

    It gets early stopping by subject, checkpoints, learning curves, CUDA and bounded memory.
    """

    takes: ClassVar[tuple[type[Item], ...]] = (Vector, Image, PointSet)
    max_streams = 1
    check_with = {"steps": 4, "batch_size": 4, "check_every": 2}

    steps: int = Field(2000, ge=1, le=100_000_000)
    """The most batches to train on, whatever the size of the training set."""
    batch_size: int = Field(32, ge=2, le=65_536)
    """Scans in a batch."""
    learning_rate: float = Field(0.001, gt=0, le=10)
    """Adam's rate, or its peak under a one-cycle schedule."""
    schedule: Literal["constant", "one_cycle"] = "constant"
    """One cycle raises the rate over the first tenth of `steps`, then lowers it to nothing."""
    weight_decay: float = Field(0.0, ge=0, le=100)
    """Decoupled weight decay, as in AdamW."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The share of each label that is spread over all classes."""
    validation: float = Field(0.125, ge=0, le=0.5)
    """About this share of training subjects is held out to stop early and choose the weights.
    With 0 all subjects train, and the last weights are kept."""
    check_every: int = Field(100, ge=1)
    """Steps between validations, checkpoints and points of the learning curves."""
    patience: int = Field(10, ge=1)
    """Stop after this many validations without a lower loss."""

    @abstractmethod
    def network(self, shape: tuple[int, ...], classes: int, /) -> "nn.Module":
        """A new module from a batch of `inputs` to logits. `shape` is that of one scan's first."""

    def inputs(self, item: Any, /) -> tuple[np.ndarray, ...]:
        """The module's arguments for one scan: (d,), (channels, rows, columns) or (n, 3)."""
        if isinstance(item, Image):
            return (item.pixels.transpose(2, 0, 1).astype(np.float32),)
        return ((item.points if isinstance(item, PointSet) else item.values).astype(np.float32),)

    def adapt(self, network: "nn.Module", sample: Sequence["Tensor"], labels: "Tensor", /) -> None:
        """Override this to set a new module's buffers from a large training batch."""

    def fit(self, training: Training[Mapping[str, Any]], /) -> None:
        from fer3d_plugins.networks.trainer import train

        shape = self._arguments(training.items[0])[0].shape
        weights = train(self, training, lambda item: self._arguments(item, shape), shape)
        self.state.update({f"network.{name}": value for name, value in weights.items()})
        self.state.update(shape=np.array(shape), classes=np.array([len(training.classes)]))

    def predict(self, items: Sequence[Mapping[str, Any]], /) -> np.ndarray:
        import torch

        from fer3d_plugins.networks.batches import collate

        shape, classes = tuple(self.state["shape"].tolist()), int(self.state["classes"][0])
        network, device = self.network(shape, classes), self.torch_device()
        network.load_state_dict(
            {name: torch.tensor(self.state[f"network.{name}"]) for name in network.state_dict()}
        )
        network.to(device).eval()
        scores = np.empty((len(items), classes))
        with torch.no_grad():
            # One at a time, so that not even rounding depends on the batch.
            for number, item in enumerate(items):
                arguments = collate([self._arguments(item, shape)], device)
                scores[number] = network(*arguments)[0].cpu().numpy()
        return scores

    def _arguments(
        self, item: Mapping[str, Any], shape: tuple[int, ...] | None = None
    ) -> tuple[np.ndarray, ...]:
        ((stream, value),) = item.items()
        arguments = self.inputs(value)
        if shape is not None and arguments[0].shape != shape:
            raise UserError(
                f"classifier {self.name} needs inputs of one size, but stream {stream} gives both "
                f"{shape} and {arguments[0].shape}. Use a representation of a fixed size."
            )
        return arguments
