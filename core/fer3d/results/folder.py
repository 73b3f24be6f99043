"""Choosing and reserving the folder that a run writes to."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from fer3d.digests import digest
from fer3d.errors import UserError
from fer3d.files import sole_writer, write_atomically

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
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def _may_resume(folder: Path, table: Mapping[str, Any]) -> bool:
    """Whether a run was cut off here, either before its results were whole or as this same run."""
    marker = folder / ".running"
    is_whole = (folder / "metrics.json").exists()
    return marker.exists() and (not is_whole or marker.read_text() == digest(table))


def _refuse_to_replace(folder: Path, table: Mapping[str, Any], overwrite: bool) -> None:
    held = [file for file in (*RESULT_FILES, "variants") if (folder / file).exists()]
    if not held or _may_resume(folder, table):
        return
    if "metrics.json" not in held:
        raise UserError(
            f"{folder}: it holds {', '.join(held)}, which no fer3d run wrote and the results would "
            "replace. Choose another --out."
        )
    if not overwrite:
        raise UserError(
            f"{folder}: it already holds {', '.join(held)}. Choose another --out, or pass "
            "--overwrite."
        )


@contextmanager
def reserved(out: str | Path | None, table: Mapping[str, Any], overwrite: bool) -> Iterator[Path]:
    """A folder that no other run is writing to, and whose results may be replaced."""
    folder = (_new_folder(table["name"]) if out is None else Path(out)).absolute()
    is_new = out is None or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with sole_writer(folder):
            _refuse_to_replace(folder, table, overwrite)
            yield folder
            (folder / ".running").unlink(missing_ok=True)
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def begin_writing(folder: Path, table: Mapping[str, Any]) -> None:
    """Remove the earlier results, now that there are new ones, and mark the folder unfinished."""
    write_atomically(folder / ".running", digest(table))
    variants = [one for one in (folder / "variants").glob("[0-9][0-9][0-9]") if one.is_dir()]
    for place, file in itertools.product([folder, *variants], RESULT_FILES):
        (place / file).unlink(missing_ok=True)
    for emptied in (*variants, folder / "variants"):
        with suppress(OSError):  # It holds the user's own files.
            emptied.rmdir()
