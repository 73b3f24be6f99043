"""The training loop of `TorchClassifier`."""

import math
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from fer3d import Training, UserError
from fer3d_plugins.networks.batches import Arguments, Batches, shuffled
from fer3d_plugins.networks.checkpoint import Groups, read_checkpoint, write_checkpoint

if TYPE_CHECKING:
    from fer3d_plugins.classifiers.torch_classifier import TorchClassifier

WARM_UP = 0.1


def train(
    classifier: "TorchClassifier",
    training: Training[Any],
    convert: Callable[[Any], Arguments],
    shape: tuple[int, ...],
) -> dict[str, np.ndarray]:
    """The weights of a trained module. `convert` gives its arguments for an item."""
    device = classifier.torch_device()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        trainer = _Trainer(classifier, training, Batches(training.items, convert, device), shape)
        if training.checkpoint and (saved := read_checkpoint(training.checkpoint)):
            trainer.restore(saved)
        while not trainer.finished():
            trainer.run_interval()
            if training.checkpoint:
                write_checkpoint(training.checkpoint, trainer.snapshot())
    for name, values in trainer.curves.items():
        for value in values:
            training.log(name, value)
    training.progress(classifier.steps, classifier.steps)
    weights = trainer.best or trainer.network.state_dict()
    return {name: value.cpu().numpy() for name, value in weights.items()}


class _Trainer:
    """Every random draw follows from the seed and the step, so resuming changes nothing."""

    def __init__(
        self,
        settings: "TorchClassifier",
        training: Training[Any],
        batches: Batches,
        shape: tuple[int, ...],
    ) -> None:
        self.settings, self.training, self.batches = settings, training, batches
        self.step = 0
        self.curves: dict[str, list[float]] = {}
        self.best: dict[str, torch.Tensor] = {}
        self.taught, self.held_out = np.arange(len(training.records)), np.arange(0)
        if settings.validation:
            self.taught, self.held_out = training.inner_splits(round(1 / settings.validation))[0]
        device = settings.torch_device()
        self.labels = torch.from_numpy(training.labels).to(device)
        self._seed()
        self.network = settings.network(shape, len(training.classes)).to(device)
        with torch.no_grad():
            order = np.random.default_rng(training.seed).permutation(self.taught)
            sample = batches.sample(order)
            settings.adapt(self.network, sample, self.labels[order[: len(sample[0])]])
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=settings.weight_decay, fused=True
        )

    def finished(self) -> bool:
        losses = self.curves.get("validation_loss")
        stalled = losses and len(losses) - 1 - np.argmin(losses) >= self.settings.patience
        return bool(stalled) or self.step >= self.settings.steps

    def run_interval(self) -> None:
        """Train up to the next check, and make it."""
        settings = self.settings
        count = min(settings.check_every, settings.steps - self.step)
        order = shuffled(self.taught, settings.batch_size, self.training.seed, self.step)
        self._seed()
        self.network.train()
        self._record("training", [self._learn(indices) for indices in islice(order, count)])
        if len(self.held_out):
            self.network.eval()
            starts = range(0, len(self.held_out), settings.batch_size)
            with torch.no_grad():
                parts = [self._score(self.held_out[k : k + settings.batch_size]) for k in starts]
            self._record("validation", parts)
            losses = self.curves["validation_loss"]
            if np.argmin(losses) == len(losses) - 1:
                self.best = {k: value.clone() for k, value in self.network.state_dict().items()}

    def snapshot(self) -> Groups:
        moments = self.optimiser.state_dict()["state"]
        return {
            "progress": {"step": torch.tensor(self.step)},
            "network": self.network.state_dict(),
            "best": self.best,
            "curves": {k: torch.tensor(v, dtype=torch.float64) for k, v in self.curves.items()},
            **{f"adam.{number}": values for number, values in moments.items()},
        }

    def restore(self, saved: Groups) -> None:
        self.step, self.best = int(saved["progress"]["step"]), saved.get("best", {})
        self.curves = {name: values.tolist() for name, values in saved["curves"].items()}
        self.network.load_state_dict(saved["network"])
        moments = {
            int(k.removeprefix("adam.")): v for k, v in saved.items() if k.startswith("adam.")
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})

    def _seed(self) -> None:
        torch.manual_seed(
            np.random.SeedSequence([self.training.seed, self.step]).generate_state(1)[0]
        )

    def _learn(self, indices: np.ndarray) -> torch.Tensor:
        self.optimiser.param_groups[0]["lr"] = self._rate()
        self.optimiser.zero_grad()
        totals = self._score(indices)
        (totals[0] / len(indices)).backward()
        self.optimiser.step()
        self.step += 1
        self.training.progress(self.step, self.settings.steps)
        return totals.detach()

    def _score(self, indices: np.ndarray) -> torch.Tensor:
        """The summed loss, the number right and the number of scans."""
        logits, labels = self.network(*self.batches.take(indices)), self.labels[indices]
        loss = cross_entropy(
            logits, labels, reduction="sum", label_smoothing=self.settings.label_smoothing
        )
        return torch.stack([loss, (logits.argmax(1) == labels).sum(), loss.new_tensor(len(labels))])

    def _rate(self) -> float:
        rate, done = self.settings.learning_rate, (self.step + 0.5) / self.settings.steps
        if self.settings.schedule == "constant":
            return rate
        return rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))

    def _record(self, side: str, totals: list[torch.Tensor]) -> None:
        loss, right, count = torch.stack(totals).sum(0).tolist()
        if not math.isfinite(loss):
            raise UserError(
                f"classifier {self.settings.name}: the {side} loss is {loss} by step {self.step}. "
                "Lower learning_rate, and check that the stream's values are finite."
            )
        self.curves.setdefault(f"{side}_loss", []).append(loss / count)
        self.curves.setdefault(f"{side}_accuracy", []).append(right / count)
