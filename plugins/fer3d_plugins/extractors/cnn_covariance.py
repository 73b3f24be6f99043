"""Covariances of a pretrained network's feature map."""

from typing import Any

import numpy as np
from pydantic import Field, PrivateAttr

from fer3d import Covariances, Extractor, Image, PretrainedModel, Shape, load_registry
from fer3d_plugins.backbones import weights


class CnnCovariance(Extractor):
    """Covariances of a pretrained network's channels, over the whole map and over windows of it."""

    name = "cnn_covariance"
    citation = (
        "Hariri, Farah and Vishwakarma (2021). Deep and Shallow Covariance Feature Quantization "
        "for 3D Facial Expression Recognition. arXiv:2105.05708."
    )
    takes = (Image,)
    gives = Covariances

    model: str = "vgg16"
    """A model's name in registry.toml."""
    windows: int = Field(2, ge=0, le=8)
    """Windows along each side of the map, evenly spread. With 0 there is only the whole map."""
    window_size: float = Field(0.6, ge=0.05, le=1)
    """A window's side, as a fraction of the map's."""

    _entry: PretrainedModel = PrivateAttr()

    def model_post_init(self, context: Any, /) -> None:
        self._entry = load_registry().model(self.model)

    def fingerprint(self) -> Any:
        keyed = {"library", "architecture", "layer", "mean", "std"}
        return self._entry.model_dump(mode="json", include=keyed) | {
            "checksum": weights.checksum(self.model, self._entry)
        }

    def citations(self) -> list[str]:
        return list(filter(None, [self.citation, self._entry.citation]))

    def prepare(self) -> None:
        weights.verify(self.model, self._entry)

    def plan(self, shape: Shape) -> Shape:
        return Shape(shape.scans, 1 + self.windows**2, self._entry.channels)

    def apply(self, image: Image, /) -> Covariances:
        from fer3d_plugins.backbones.network import backbone

        size = image.pixels.shape[0], image.pixels.shape[1]
        network = backbone(self.model, self._entry, size, self.torch_device())
        features = network.feature_map(image.pixels)
        rows, columns, channels = features.shape
        positions, regions = map_regions(rows, columns, self.windows, self.window_size)
        return Covariances(positions, features.reshape(-1, channels), regions)


def map_regions(
    rows: int, columns: int, windows: int, size: float
) -> tuple[np.ndarray, np.ndarray]:
    """Centres (x, y from the top left, 0 to 1) and cell weights of the whole map, then each window.

    A cell's weight is the share of it that the window covers, so windows fit a map of any size.
    """
    starts = np.linspace(0, 1 - size, windows) if windows > 1 else np.full(windows, (1 - size) / 2)

    def cover(start: float, cells: int) -> np.ndarray:
        edges = np.arange(cells + 1)
        return np.diff(np.clip(edges, start * cells, (start + size) * cells)).round(6)

    centres = [(x + size / 2, y + size / 2) for y in starts for x in starts]
    regions = [np.outer(cover(y, rows), cover(x, columns)).ravel() for y in starts for x in starts]
    return np.array([(0.5, 0.5), *centres]), np.array([np.ones(rows * columns), *regions], "f4")
