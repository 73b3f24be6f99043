"""CPD's iterations in torch, for dense clouds on a GPU, which can't run the compiled loops."""

import math

import numpy as np
import torch

PAIRS_AT_ONCE = 1 << 25


def register_on(
    device: torch.device,
    source: np.ndarray,
    basis: np.ndarray,
    target: np.ndarray,
    stiffness: float,
    outliers: float,
    iterations: int,
    least_variance: float,
) -> np.ndarray:
    """The field's weights in `basis`, (rank, 3), between two normalised clouds."""
    start, functions, goal = (torch.tensor(a, device=device) for a in (source, basis, target))
    identity = torch.eye(len(basis), dtype=start.dtype, device=device)
    # A last column of ones gives each moved point's total weight.
    terms = torch.column_stack([goal, goal.square().sum(1), torch.ones_like(goal[:, 0])])
    odds = outliers / (1 - outliers) * len(source) / len(target)
    moved, variance = start, 2 / 3
    for _ in range(iterations):
        clutter = torch.tensor((2 * math.pi * variance) ** 1.5 * odds).to(start).log()
        sums = start.new_zeros(len(source), 5)
        for block in terms.split(max(1, PAIRS_AT_ONCE // len(source))):
            affinity = torch.cdist(moved, block[:, :3]).square() / (-2 * variance)
            sums += (affinity - torch.logaddexp(affinity.logsumexp(0), clutter)).exp() @ block
        places, squares, matched = sums[:, :3], sums[:, 3:4], sums[:, 4:]
        system = functions @ (matched * functions.T) + stiffness * variance * identity
        weights = torch.linalg.solve(system, functions @ (places - matched * start))
        moved = start + functions.T @ weights
        error = squares.sum() + (moved * (matched * moved - 2 * places)).sum()
        variance = float(error / (3 * matched.sum()))
        if not variance > least_variance:
            break
    return weights.cpu().numpy()
