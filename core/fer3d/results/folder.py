"""Choosing and reserving the folder that a run writes to."""

import itertools
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fer3d.digests import digest
from fer3d.errors import UserError
from fer3d.files import write_atomically

RESULT_FILES = (
    "metrics.json",
    "predictions.csv",
    "confusion.csv",
    "confusion.svg",
    "experiment.toml",
    "sweep.csv",
    "report.html",
)


def _new_folder(name: str) -> Path:
    stem = f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:80]}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _may_resume(folder: Path, table: Mapping[str, Any]) -> bool:
    """Whether a run was cut off here, either before its results were whole or as this same run."""
    marker = folder / ".running"
    is_whole = (folder / "metrics.json").exists()
    return marker.exists() and (not is_whole or marker.read_text() == digest(table))


@contextmanager
def reserved(out: str | Path | None, table: Mapping[str, Any], overwrite: bool) -> Iterator[Path]:
    """A folder that no other run is writing to, and whose results may be replaced."""
    folder = (_new_folder(table["name"]) if out is None else Path(out)).absolute()
    is_new = out is None or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    marker = folder / ".running"
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{folder}: another run is writing to it. Choose another --out.") from None
    try:
        held = [file for file in (*RESULT_FILES, "variants") if (folder / file).exists()]
        if held and not overwrite and not _may_resume(folder, table):
            raise UserError(
                f"{folder}: it already holds {', '.join(held)}. Choose another --out, or pass "
                "--overwrite."
            )
        yield folder
        marker.unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            (folder / ".lock").unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def begin_writing(folder: Path, table: Mapping[str, Any]) -> None:
    """Remove the earlier results, now that there are new ones, and mark the folder unfinished."""
    write_atomically(folder / ".running", digest(table))
    for file in RESULT_FILES:
        (folder / file).unlink(missing_ok=True)
    for variant in (folder / "variants").glob("[0-9]*"):
        shutil.rmtree(variant)
