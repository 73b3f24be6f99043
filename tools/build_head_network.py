"""Train the landmark network on views of the head model, and write its shipped weights.

Needs `pip install anny==0.6.2`. It takes about 15 minutes on one core that has bfloat16.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from head_views import face_view, faceless_view
from torch import nn
from torch.nn import functional

from fer3d_plugins.head import network
from fer3d_plugins.head.model import mean_landmarks
from fer3d_plugins.head.network import CELLS, LAYERS, MIRRORED, VIEW

BATCH = 16
FACELESS_SHARE = 0.07
#: Batches draw on this many recent views, since a view costs more to make than to learn from.
POOL = 4000
NEW_VIEWS = 4


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        for name, (inputs, outputs, side, stride) in LAYERS.items():
            last = name == "maps"
            steps: list[nn.Module] = [
                nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=last)
            ]
            if not last:
                steps += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
            self.layers[f"{name}_layer"] = nn.Sequential(*steps)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return network.forward(
            image,
            lambda name, maps: self.layers[f"{name}_layer"](maps),
            lambda maps: functional.interpolate(maps, scale_factor=2),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights for numpy, with batch normalisation folded in."""
        self.eval()
        arrays = {}
        for name in LAYERS:
            steps: Any = self.layers[f"{name}_layer"]
            convolution, *rest = steps
            if rest:
                convolution = nn.utils.fuse_conv_bn_eval(convolution, rest[0])
            state = convolution.state_dict()
            arrays[name] = state["weight"].permute(2, 3, 1, 0).half().numpy()
            arrays[f"{name}_bias"] = state["bias"].numpy()
        return arrays


def example(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and the landmarks, which are NaN if it shows no face."""
    if rng.random() < FACELESS_SHARE:
        depth, points = faceless_view(rng), np.full((len(MIRRORED), 3), np.nan)
    else:
        depth, points = face_view(rng)
    return network.channels(depth[None])[0].astype(np.float16), points


def batch(
    pool: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    images, points = map(
        np.array, zip(*(pool[k] for k in rng.integers(len(pool), size=BATCH)), strict=True)
    )
    flipped = slice(BATCH // 2)
    points[flipped] = points[flipped, MIRRORED] * [-1, 1, 1]
    image = torch.from_numpy(images).float()
    image[flipped] = image[flipped].flip(2) * torch.tensor([-1, 1, 1, 1])
    return image.permute(0, 3, 1, 2), torch.from_numpy(points).float()


def losses(maps: torch.Tensor, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The heat maps' cross-entropy, and the landmarks' mean error in millimetres.

    A landmark's target shares it among its four nearest cells. With no face, the target is even.
    """
    heat, lift = maps.flatten(2).float().contiguous().chunk(2, dim=1)
    face = points[:, 0, 0].isfinite()
    points = points.nan_to_num()
    x, y = (torch.from_numpy(grid).float() for grid in CELLS.centres())
    cell = (VIEW.right - VIEW.left) / CELLS.columns
    across = (1 - (points[..., 0, None] - x[0]).abs() / cell).relu()
    down = (1 - (points[..., 1, None] - y[:, 0]).abs() / cell).relu()
    across[~face], down[~face] = 1 / CELLS.columns, 1 / CELLS.rows
    logs = heat.log_softmax(dim=2)
    entropy = (
        -(logs * (down[..., None] * across[..., None, :]).flatten(2)).sum() / logs[..., 0].numel()
    )
    shares = logs.exp()
    places = shares @ torch.stack([x.ravel(), y.ravel()], dim=1)
    depths = torch.tensor(mean_landmarks()[:, 2]).float() + network.DEPTH_UNIT_MM * (
        shares.detach() * lift
    ).sum(dim=2)
    errors = (torch.cat([places, depths[..., None]], dim=2) - points).norm(dim=2)
    return entropy, errors[face].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=9000)
    parser.add_argument("--out", type=Path, default=network.WEIGHTS)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    rng = np.random.default_rng(0)
    model = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 6e-3, arguments.steps, pct_start=0.05, anneal_strategy="linear"
    )
    pool, recent = [example(rng) for _ in range(100)], []
    for step in range(1, arguments.steps + 1):
        pool = pool[-POOL:] + [example(rng) for _ in range(NEW_VIEWS)]
        images, points = batch(pool, rng)
        with torch.autocast("cpu", torch.bfloat16):
            maps = model(images)
        entropy, error = losses(maps, points)
        optimiser.zero_grad()
        (entropy + 0.3 * error).backward()
        optimiser.step()
        schedule.step()
        recent.append(error.item())
        if step % 100 == 0:
            print(f"step {step}: {np.mean(recent[-100:]):.2f} mm", flush=True)
    np.savez_compressed(arguments.out, allow_pickle=False, **model.arrays())


if __name__ == "__main__":
    main()
