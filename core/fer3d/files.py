"""Writing files so that a reader, or a crash, never meets half of one."""

import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes | memoryview | str) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
