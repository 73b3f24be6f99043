"""3 x 3 convolutions on the CPU by Winograd's F(4 x 4, 3 x 3), after Lavin and Gray (2016).

A 6 x 6 tile of the input gives 4 x 4 outputs for 36 products a channel pair, instead of 144. The
three inner routines are written as LLVM vector code, since numba can't keep a block of sums in
registers, and BLAS would pack the weights again at each call. Every output is summed in one fixed
order, so it doesn't depend on how the tiles are grouped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic
from torch import nn

from fer3d_plugins.jit import kernel

_TARGET = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
_AVX512 = "+avx512f" in (binding.get_host_cpu_features().flatten() if _TARGET is None else _TARGET)
#: The channels that a tile transform takes at once.
LANES = 16 if _AVX512 else 8
#: The block of sums that stays in registers: up to ROWS tiles by WIDTH output channels.
ROWS, WIDTH = 6, 64 if _AVX512 else 16
#: The tiles that are transformed together: few enough to stay in cache, and a whole 28 x 28 map.
GROUP = 49

_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24


def accelerate(network: nn.Module, last: nn.Module) -> None:
    """Swap the network's plain 3 x 3 layers for Winograd ones, for inference on the CPU.

    In a sequence, a layer takes over the ReLU and pooling that follow it, but none after `last`.
    """
    for parent in list(network.modules()):
        children = list(parent.named_children())
        chained = type(parent) is nn.Sequential and len(children) == len(parent)
        for index, (name, child) in enumerate(children):
            if not _is_plain_3x3(child):
                continue
            fused = 0
            for fits in (_is_relu, _is_halving) if chained else ():
                rest = children[index + fused :]
                if len(rest) < 2 or rest[0][1] is last or not fits(rest[1][1]):
                    break
                setattr(parent, rest[1][0], nn.Identity())
                fused += 1
            setattr(parent, name, WinogradConv(child, relu=fused > 0, pool=fused > 1))


def _is_plain_3x3(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and layer.kernel_size == (3, 3)
        and layer.stride == layer.padding == layer.dilation == (1, 1)
        and (layer.groups, layer.padding_mode) == (1, "zeros")
    )


def _is_relu(layer: nn.Module) -> bool:
    return type(layer) is nn.ReLU


def _is_halving(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.MaxPool2d
        and (layer.kernel_size, layer.stride, layer.padding, layer.dilation) == (2, 2, 0, 1)
        and not layer.ceil_mode
    )


class WinogradConv(nn.Module):
    """A 3 x 3 layer of stride 1 and padding 1, then perhaps a ReLU and 2 x 2 max pooling."""

    def __init__(self, layer: Any, relu: bool = False, pool: bool = False) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.out_channels, self.in_channels = layer.weight.shape[:2]
        self.relu, self.pool = relu, pool

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray]:
        """Transformed weights (36, panels, inputs, WIDTH) and biases, made on first use."""
        spare = -self.out_channels % WIDTH
        weight = np.pad(self.weight.detach().numpy(), [(0, spare), (0, 0), (0, 0), (0, 0)])
        taps = weight.reshape(-1, WIDTH, self.in_channels, 9).transpose(3, 0, 2, 1)
        panels = _aligned(36, *taps.shape[1:])
        np.matmul(np.kron(_G, _G).astype("f4"), taps.reshape(9, -1), out=panels.reshape(36, -1))
        bias = np.zeros(len(weight), np.float32)
        if self.bias is not None:
            bias[: self.out_channels] = self.bias.detach().numpy()
        del self.weight
        return panels, bias

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        panels, bias = self._packed
        images = batch.permute(0, 2, 3, 1)
        if spare := -self.in_channels % LANES:
            images = nn.functional.pad(images, (0, spare))
        count, rows, columns, channels = images.shape
        out = _aligned(count, rows >> self.pool, columns >> self.pool, len(bias))
        # The extra lanes keep the 36 positions out of each other's cache sets.
        spectra = _aligned(36, GROUP * channels + 16)
        sums = _aligned(36, GROUP * WIDTH + 16)
        floor = np.float32(0 if self.relu else -np.inf)
        _convolve(images.contiguous().numpy(), panels, bias, floor, self.pool, spectra, sums, out)
        return torch.from_numpy(out[..., : self.out_channels]).permute(0, 3, 1, 2)


def _aligned(*shape: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line."""
    size = int(np.prod(shape))
    buffer = np.empty(size + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][:size].reshape(shape)


@kernel
def _convolve(
    images: np.ndarray,
    panels: np.ndarray,
    bias: np.ndarray,
    floor: np.float32,
    pool: bool,
    spectra: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    count, rows, columns, channels = images.shape
    down, across = (rows + 3) // 4, (columns + 3) // 4
    tiles = count * down * across
    for first in range(0, tiles, GROUP):
        size = min(GROUP, tiles - first)
        for tile in range(size):
            image, place = divmod(first + tile, down * across)
            top, left = place // across * 4, place % across * 4
            for channel in range(0, channels, LANES):
                at = tile * channels + channel
                _transform_input(images, image, top - 1, left - 1, channel, spectra, at)
        blocks = (size + ROWS - 1) // ROWS
        for panel in range(panels.shape[1]):
            for position in range(36):
                # While one panel is in use, each block fetches its share of the next.
                ahead = (position + 1) % 36 * panels.shape[1] + panel + (position + 1) // 36
                for block in range(blocks):
                    start, stop = block * size // blocks, (block + 1) * size // blocks
                    fetch = (ahead * WIDTH + block * 16) * panels.shape[2]
                    _multiply(spectra, channels, panels, position, panel, start, stop, fetch, sums)
            for tile in range(size):
                image, place = divmod(first + tile, down * across)
                top, left = place // across * 4, place % across * 4
                for lane in range(0, WIDTH, LANES):
                    at, channel = tile * WIDTH + lane, panel * WIDTH + lane
                    _transform_output(sums, at, bias, floor, pool, out, image, top, left, channel)


@dataclass(frozen=True)
class _Value:
    """An LLVM integer or vector of floats, with Python's operators."""

    code: ir.IRBuilder
    raw: Any

    def _apply(self, integer: str, real: str, other: "_Value | int") -> "_Value":
        right = other.raw if isinstance(other, _Value) else self.raw.type(other)
        if isinstance(self.raw.type, ir.IntType):
            return _Value(self.code, getattr(self.code, integer)(self.raw, right))
        return _Value(self.code, getattr(self.code, real)(self.raw, right, flags=["contract"]))

    def __add__(self, other: "_Value | int") -> "_Value":
        return self._apply("add", "fadd", other)

    def __sub__(self, other: "_Value | int") -> "_Value":
        return self._apply("sub", "fsub", other)

    def __mul__(self, other: "_Value | int") -> "_Value":
        return self._apply("mul", "fmul", other)

    def below(self, limit: "_Value") -> Any:
        """Whether 0 <= self < limit."""
        return self.code.icmp_unsigned("<", self.raw, limit.raw)

    def larger(self, other: "_Value") -> "_Value":
        smaller = self.code.fcmp_ordered("<", self.raw, other.raw)
        return _Value(self.code, self.code.select(smaller, other.raw, self.raw))

    def spread(self, lanes: int) -> "_Value":
        """A vector with this float in every lane."""
        empty, index = _vector(lanes)(ir.Undefined), ir.IntType(32)
        single = self.code.insert_element(empty, self.raw, index(0))
        first = ir.VectorType(index, lanes)(None)
        return _Value(self.code, self.code.shuffle_vector(single, empty, first))


def _vector(lanes: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), lanes)


class _Array:
    """A contiguous float32 array in LLVM code, addressed by flat index."""

    def __init__(self, code: ir.IRBuilder, array: Any) -> None:
        self.code, self.data = code, array.data
        self.shape = [_Value(code, size) for size in cgutils.unpack_tuple(code, array.shape)]

    def address(self, index: _Value) -> Any:
        return self.code.gep(self.data, [index.raw])

    def load(self, index: _Value, lanes: int = LANES) -> _Value:
        pointer = self.code.bitcast(self.address(index), _vector(lanes).as_pointer())
        return _Value(self.code, self.code.load(pointer, align=4))

    def store(self, index: _Value, value: _Value) -> None:
        pointer = self.code.bitcast(self.address(index), value.raw.type.as_pointer())
        self.code.store(value.raw, pointer, align=4)

    def prefetch(self, index: _Value) -> None:
        """Ask for a cache line. An index past the end does no harm."""
        pointer, flag = self.code.bitcast(self.address(index), cgutils.voidptr_t), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        fetch = cgutils.get_or_insert_function(self.code.module, signature, "llvm.prefetch.p0")
        self.code.call(fetch, [pointer, flag(0), flag(2), flag(1)])

    def pixel(self, image: _Value, row: _Value, column: _Value) -> tuple[_Value, Any]:
        """Where a pixel of a channels-last batch starts, and whether it lies in the image."""
        _, rows, columns, channels = self.shape
        inside = self.code.and_(row.below(rows), column.below(columns))
        return ((image * rows + row) * columns + column) * channels, inside


def _vector_code(write: Callable[..., None]) -> Any:
    """Make a function that writes LLVM code callable from a kernel, which it is inlined into."""

    def generate(context: Any, code: ir.IRBuilder, signature: Any, packed: Any) -> None:
        arguments = zip(signature.args[0], cgutils.unpack_tuple(code, packed[0]), strict=True)
        write(
            *(
                _Array(code, context.make_array(kind)(context, code, raw))
                if isinstance(kind, numba.types.Array)
                else _Value(code, raw)
                for kind, raw in arguments
            )
        )

    @intrinsic
    def call(typing: Any, *kinds: Any) -> Any:
        return numba.void(numba.types.StarArgTuple.from_types(kinds)), generate

    return call


def _both_ways(
    transform: Callable[[Sequence[_Value]], list[_Value]], tile: Callable[[int, int], _Value]
) -> list[list[_Value]]:
    """Transform a 6 x 6 tile down its columns, then along its rows."""
    columns = [transform([tile(row, column) for row in range(6)]) for column in range(6)]
    return [transform(row) for row in zip(*columns, strict=True)]


def _to_spectrum(d: Sequence[_Value]) -> list[_Value]:
    a, b, c, e = d[4] - d[2] * 4, d[3] - d[1] * 4, d[4] - d[2], d[3] - d[1]
    return [(d[0] - d[2]) * 4 + c, a + b, a - b, c + e * 2, c - e * 2, d[5] - d[3] - e * 4]


def _from_spectrum(m: Sequence[_Value]) -> list[_Value]:
    a, b, c, e = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [m[0] + a + c, b + e * 2, a + c * 4, b + e * 8 + m[5]]


@_vector_code
def _transform_input(
    images: _Array,
    image: _Value,
    top: _Value,
    left: _Value,
    channel: _Value,
    spectra: _Array,
    at: _Value,
) -> None:
    code = images.code

    def padded(row: int, column: int) -> _Value:
        start, inside = images.pixel(image, top + row, left + column)
        value = images.load(
            _Value(code, code.select(inside, start.raw, start.raw.type(0))) + channel
        )
        return _Value(code, code.select(inside, value.raw, value.raw.type(None)))

    spectrum = _both_ways(_to_spectrum, padded)
    for row, column in product(range(6), repeat=2):
        spectra.store(spectra.shape[1] * (row * 6 + column) + at, spectrum[row][column])


@_vector_code
def _multiply(
    spectra: _Array,
    channels: _Value,
    panels: _Array,
    position: _Value,
    panel: _Value,
    start: _Value,
    stop: _Value,
    fetch: _Value,
    sums: _Array,
) -> None:
    """At one position, multiply the tiles from `start` to `stop` by one panel of weights."""
    code, depth = sums.code, panels.shape[2]
    source = position * spectra.shape[1] + start * channels
    weights = (position * panels.shape[1] + panel) * depth * WIDTH
    target = position * sums.shape[1] + start * WIDTH
    for height in range(1, ROWS + 1):
        with code.if_then(code.icmp_signed("==", (stop - start).raw, start.raw.type(height))):
            totals = [cgutils.alloca_once_value(code, _vector(WIDTH)(None)) for _ in range(height)]
            with cgutils.for_range(code, depth.raw) as loop:
                k = _Value(code, loop.index)
                panels.prefetch(fetch + k * 16)
                weight = panels.load(weights + k * WIDTH, WIDTH)
                for row, total in enumerate(totals):
                    value = _Value(code, code.load(spectra.address(source + channels * row + k)))
                    added = value.spread(WIDTH) * weight + _Value(code, code.load(total))
                    code.store(added.raw, total)
            for row, total in enumerate(totals):
                sums.store(target + row * WIDTH, _Value(code, code.load(total)))


@_vector_code
def _transform_output(
    sums: _Array,
    at: _Value,
    bias: _Array,
    floor: _Value,
    pool: _Value,
    out: _Array,
    image: _Value,
    top: _Value,
    left: _Value,
    channel: _Value,
) -> None:
    code = out.code
    tile = _both_ways(_from_spectrum, lambda i, j: sums.load(sums.shape[1] * (i * 6 + j) + at))
    offset, lowest = bias.load(channel), floor.spread(LANES)

    def write(row: _Value, column: _Value, value: _Value) -> None:
        start, inside = out.pixel(image, row, column)
        with code.if_then(inside, likely=True):
            out.store(start + channel, (value + offset).larger(lowest))

    with code.if_else(pool.raw) as (pooled, whole):
        with pooled:
            row, column = (_Value(code, code.lshr(v.raw, v.raw.type(1))) for v in (top, left))
            for i, j in product(range(2), repeat=2):
                a, b = (tile[2 * i + k][2 * j].larger(tile[2 * i + k][2 * j + 1]) for k in (0, 1))
                write(row + i, column + j, a.larger(b))
        with whole:
            for i, j in product(range(4), repeat=2):
                write(top + i, left + j, tile[i][j])
