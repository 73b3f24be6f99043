"""Paths as users type them, and writing files safely beside other processes."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fer3d.errors import UserError


def expanded(path: str | Path) -> Path:
    """With `~` resolved. `Path.expanduser` would crash on the home of an unknown user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def sole_writer(out: Path) -> Iterator[None]:
    """Keep other runs from a folder, or from a file's name. It fails if `out` can't be written."""
    from filelock import FileLock, Timeout

    path = out / ".lock" if out.is_dir() else out.with_name(f".{out.name}.lock")
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{out}: another run is writing to it. Choose another --out.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows can't remove a file that is open.
            path.unlink()
        lock.release()


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    """Neither a reader nor a crash ever meets half of the file."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
