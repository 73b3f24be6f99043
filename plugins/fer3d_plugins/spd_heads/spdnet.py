"""An SPD network, trained in each fold."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from fer3d import Covariances, Descriptors, Shape, SpdHead, Training, UserError
from fer3d_plugins.samples import pick

if TYPE_CHECKING:
    from fer3d_plugins.networks.spd import FactoredSpdNet

#: The scans from which the scale and the principal directions are estimated.
PCA_SCANS = 96


class SpdNet(SpdHead):
    """BiMap, ReEig and LogEig. The BiMaps start from PCA and train under a temporary softmax."""

    name = "spdnet"
    citation = "Huang and Van Gool (2017). A Riemannian Network for SPD Matrix Learning. AAAI"
    check_with = {"sizes": (8, 4)}

    sizes: tuple[PositiveInt, ...] = Field((250, 100, 50), min_length=1)
    """The matrices' side after each BiMap. BiMaps with no ReEig between train as their product."""
    rectify_between: bool = False
    """Put a ReEig after every BiMap, not only after the last. It is many times slower."""
    ridge: float = Field(2e-4, ge=0)
    """Added to each diagonal, as a share of the training covariances' mean trace."""
    threshold: float = Field(2.5e-4, gt=0)
    """ReEig raises eigenvalues to this, in the same unit. Below the ridge it never acts."""
    epochs: int = Field(1, ge=0)
    """Passes over the training set. With 0 the head is the PCA projection."""
    max_steps: int = Field(1000, ge=1)
    """Training ends after this many batches, which bounds its time on large sets."""
    batch_size: int = Field(16, ge=2, le=256)
    """Scans in a batch."""
    learning_rate: float = Field(3e-3, gt=0, le=1)
    """Adam's step size."""

    @model_validator(mode="after")
    def _shrinks(self) -> Self:
        if any(after > before for before, after in pairwise(self.sizes)):
            raise ValueError(f"sizes {list(self.sizes)} grow. List them from large to small.")
        return self

    def plan(self, shape: Shape) -> Shape:
        if shape.size is not None and self.sizes[0] > shape.size:
            raise UserError(
                f"spdnet's sizes start at {self.sizes[0]}, but the covariance matrices are only "
                f"{shape.size} x {shape.size}. Give smaller sizes."
            )
        return Shape(shape.scans, shape.count, self.sizes[-1] * (self.sizes[-1] + 1) // 2)

    def fit(self, training: Training[Covariances], /) -> None:
        chosen = pick(len(training.items), PCA_SCANS, training.seed).tolist()
        total = reduce(np.add, (_mean_matrix(training.items[index]) for index in chosen))
        pooled = total.astype(float) / len(chosen)
        self.plan(Shape(len(training.items), size=len(pooled)))
        if not np.trace(pooled) > 0:
            raise UserError("spdnet: the covariances are zero or not finite. Check the extractor.")
        sizes = self.sizes if self.rectify_between else self.sizes[-1:]
        directions = np.linalg.eigh(pooled)[1][:, ::-1][:, : sizes[0]]
        self.state["scale"] = np.array([1 / np.trace(pooled)])
        self._keep([directions, *(np.eye(before, after) for before, after in pairwise(sizes))])
        if self.epochs:
            self._train(training)

    def transform(self, items: Sequence[Covariances], /) -> list[Descriptors]:
        network = self._network().requires_grad_(False)
        return [Descriptors(network([item])[0][0].numpy(), item.positions) for item in items]

    def _keep(self, weights: Sequence[np.ndarray]) -> None:
        for layer, weight in enumerate(weights):
            self.state[f"bimap_{layer}"] = np.ascontiguousarray(weight, np.float32)

    def _network(self) -> "FactoredSpdNet":
        from fer3d_plugins.networks.spd import FactoredSpdNet

        layers = len(self.sizes) if self.rectify_between else 1
        weights = [self.state[f"bimap_{layer}"] for layer in range(layers)]
        return FactoredSpdNet(weights, self.state["scale"].item(), self.ridge, self.threshold)

    def _train(self, training: Training[Covariances]) -> None:
        from fer3d_plugins.networks.spd import Trainer

        network = self._network().to(self.torch_device())
        regions = len(training.items[0].positions)
        trainer = Trainer(network, regions, len(training.classes), self.learning_rate)
        batches = list(islice(self._batches(len(training.items), training.seed), self.max_steps))
        for done, batch in enumerate(batches, 1):
            items = [training.items[index] for index in batch.tolist()]
            if odd := {len(item.positions) for item in items} - {regions}:
                raise UserError(
                    f"spdnet: one scan has {regions} regions and another {min(odd)}, but training "
                    "needs the same number. Set epochs = 0, or use log_euclidean."
                )
            loss, clipped = trainer.step(items, training.labels[batch])
            training.log("loss", loss)
            training.log("clipped", clipped)
            training.progress(done, len(batches))
        self._keep([weight.detach().cpu().numpy() for weight in trainer.weights()])

    def _batches(self, count: int, seed: int) -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        for _ in range(self.epochs):
            yield from np.array_split(random.permutation(count), max(count // self.batch_size, 1))


def _mean_matrix(item: Covariances) -> np.ndarray:
    """The mean of the regions' covariances, for the price of one."""
    if item.observations is None or item.regions is None:
        return item.matrices().mean(0)
    shares = item.regions / item.regions.sum(1, keepdims=True)
    centred = item.observations - item.observations.mean(0)
    weighted, means = centred * np.sqrt(shares.sum(0))[:, None], shares @ centred
    return (weighted.T @ weighted - means.T @ means) / len(shares)
