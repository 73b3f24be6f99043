"""A file's bytes or text, within the limits, and errors that name the file."""

import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fer3d import UserError
from fer3d_plugins.files import limits


@contextmanager
def blaming(path: Path, remedy: str) -> Iterator[None]:
    """Put the file's name before, and the remedy after, the cause that a parser gives."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {str(error).rstrip('.')}. {remedy}") from error
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def read_bytes(path: Path, limit: int) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UserError("it is a folder or a device, not a file")
    limits.check_limit(status.st_size, limit, "bytes")
    if not status.st_size:
        raise UserError("it is empty")
    return path.read_bytes()


def gunzip(data: bytes) -> bytes:
    try:
        # Measured first, so that a refusal takes no memory.
        with gzip.open(io.BytesIO(data)) as stream:
            size = stream.seek(limits.MESH_BYTES + 1)
            limits.check_limit(size, limits.MESH_BYTES, "bytes once unpacked")
            stream.seek(0)
            return stream.read(size)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"its gzip data is truncated or damaged ({error})") from error


def read_text(path: Path, limit: int) -> str:
    """A comment in another encoding does no harm: its odd bytes become U+FFFD."""
    return read_bytes(path, limit).decode("utf-8-sig", errors="replace")
