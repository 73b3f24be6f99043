"""Batches of a training set that may be larger than memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

Arguments = tuple[np.ndarray, ...]
#: Inputs are kept in memory up to this many bytes. The rest are read again at each use.
CACHE_BYTES = 64 << 20


def collate(rows: Sequence[Arguments], device: torch.device) -> list[torch.Tensor]:
    return [torch.from_numpy(np.stack(column)).to(device) for column in zip(*rows, strict=True)]


class Batches:
    """Turns items into a module's arguments, and remembers as many as fit."""

    def __init__(
        self, items: Sequence[Any], convert: Callable[[Any], Arguments], device: torch.device
    ) -> None:
        self._items, self._convert, self._device = items, convert, device
        self._kept: dict[int, Arguments] = {}
        self._room = CACHE_BYTES

    def take(self, indices: Iterable[int]) -> list[torch.Tensor]:
        return collate([self._row(int(index)) for index in indices], self._device)

    def sample(self, indices: np.ndarray, most: int = 1024) -> list[torch.Tensor]:
        """The first of `indices`, as many as are cheap to hold at once."""
        size = sum(array.nbytes for array in self._row(int(indices[0])))
        return self.take(indices[: min(most, max(CACHE_BYTES // 2 // size, 2))])

    def _row(self, index: int) -> Arguments:
        if index in self._kept:
            return self._kept[index]
        row = self._convert(self._items[index])
        self._room -= sum(array.nbytes for array in row)
        if self._room >= 0:
            self._kept[index] = row
        return row


def shuffled(indices: np.ndarray, size: int, seed: int, step: int) -> Iterator[np.ndarray]:
    """Endless full batches from batch number `step` on, in a new order at each epoch."""
    size = max(min(size, len(indices)), 2)
    indices = np.resize(indices, max(len(indices), size))
    per_epoch = len(indices) // size
    epoch, first = divmod(step, per_epoch)
    while True:
        order = np.random.default_rng([seed, epoch]).permutation(indices)
        yield from order[: per_epoch * size].reshape(per_epoch, size)[first:]
        epoch, first = epoch + 1, 0
