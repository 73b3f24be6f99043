"""Measuring and pruning the store, safely beside running jobs."""

import shutil
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from fer3d import leases
from fer3d.engine.store import cache_folder

SECONDS_A_DAY = 86_400


def _shelves() -> list[Path]:
    # By the whole pattern, since FER3D_CACHE may name a folder that holds other things too.
    return sorted(cache_folder().glob(f"v[0-9]*/*-{'[0-9a-f]' * 32}/"))


def _size(shelf: Path) -> int:
    size = 0
    for file in shelf.glob("*"):
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size


def cache_info() -> dict[str, int]:
    """The bytes in the store, by step."""
    sizes: Counter[str] = Counter()
    for shelf in _shelves():
        sizes[shelf.name.rpartition("-")[0]] += _size(shelf)
    return dict((+sizes).most_common())


def prune_cache(days: float = 30) -> int:
    """Remove the steps that no run has used for `days`, and give the bytes freed.

    Whatever was used since the oldest running job began is kept.
    """
    root = cache_folder()
    if not root.is_dir():
        return 0
    with FileLock(root / ".lock"):
        cutoff = time.time() - days * SECONDS_A_DAY
        for lease in leases.leases(root):
            if not leases.is_held(lease):
                leases.end(lease)
            with suppress(FileNotFoundError):
                cutoff = min(cutoff, lease.stat().st_mtime)
        for shelf in _shelves():
            if shelf.stat().st_mtime < cutoff:
                shelf.rename(root / f".pruned-{uuid.uuid4().hex}")
    freed = 0
    for pruned in root.glob(".pruned-*"):
        freed += _size(pruned)
        shutil.rmtree(pruned, ignore_errors=True)
    return freed
