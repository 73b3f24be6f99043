"""Lock files that tell other processes whether a run is alive.

The system frees a lock however its process ends, even by `kill -9`.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def lease(folder: Path) -> Iterator[Path]:
    """Gives a file that was last changed when the lease began, and is left behind by a crash."""
    path = folder.absolute() / f".{uuid.uuid4().hex}.lease"
    with FileLock(path.with_suffix(".lock")):
        path.touch()
        yield path
        end(path)


def leases(folder: Path) -> list[Path]:
    return sorted(folder.glob(f".{'[0-9a-f]' * 32}.lease"))


def is_held(path: Path) -> bool:
    try:
        with FileLock(path.with_suffix(".lock"), timeout=0):
            return False
    except Timeout:
        return True


def end(path: Path) -> None:
    path.unlink(missing_ok=True)
    with suppress(OSError):  # Windows can't remove a file that is open.
        path.with_suffix(".lock").unlink()
