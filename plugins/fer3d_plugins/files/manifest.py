"""manifest.csv, as people and spreadsheets save it."""

import csv
import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from fer3d import EXPRESSIONS, NEUTRAL, UserError
from fer3d_plugins.files import limits
from fer3d_plugins.files.contents import blaming, read_text

_REQUIRED = ("path", "subject", "label")
_COLUMNS = (*_REQUIRED, "intensity", "landmarks")
_COLUMN_SPELLINGS = {f"{name}s": name for name in _REQUIRED} | {"landmark": "landmarks"}
_LABELS = {label: label for label in (*EXPRESSIONS, NEUTRAL)} | {
    "angry": "anger",
    "disgusted": "disgust",
    "afraid": "fear",
    "fearful": "fear",
    "happy": "happiness",
    "sad": "sadness",
    "surprised": "surprise",
}
#: What spreadsheets, R and pandas write in a cell that has no value.
_BLANK = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_TITLE_LINES = 50


@dataclass(frozen=True)
class Entry:
    """A row. `name` is its mesh's path from the manifest's folder."""

    name: str
    subject: str
    label: str
    intensity: int | None
    files: tuple[Path, ...]


def read_manifest(path: Path) -> tuple[list[Entry], list[str]]:
    """The sound rows, and a sentence for each fault of the others."""
    remedy = "Save it as CSV in UTF-8, with the columns path, subject and label and a row a scan."
    with blaming(path, remedy):
        rows = _rows(read_text(path, limits.TEXT_BYTES))
    entries, faults, lines = [], [], dict[Path, int]()
    listing = cache(_listing)
    for line, cells in rows:
        try:
            entry = _entry(cells, lambda text: _find(path.parent, text, listing), path.parent)
        except UserError as error:
            faults.append(f"line {line}: {error}")
            continue
        if (first := lines.setdefault(entry.files[0].resolve(), line)) != line:
            faults.append(f"line {line}: {entry.name} is on line {first} too. List a scan once.")
        entries.append(entry)
    subjects = _usual_spellings(entry.subject for entry in entries)
    labels = _usual_spellings(entry.label for entry in entries)
    labels = {key: _LABELS.get(key.rstrip("."), label) for key, label in labels.items()}
    return [
        replace(entry, subject=subjects[_key(entry.subject)], label=labels[_key(entry.label)])
        for entry in entries
    ], faults


def _rows(text: str) -> list[tuple[int, dict[str, str]]]:
    """The line number and the cells by column of each row below the header."""
    lines = io.StringIO(text, newline="").readlines()
    limits.check_limit(len(lines), limits.MANIFEST_LINES, "lines")
    try:
        start, separator, header = _header(lines[:_TITLE_LINES])
        reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
        table = [(start + reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise UserError(f"it is not a CSV file ({error})") from error
    rows = []
    for line, cells in table:
        if any("\n" in cell and cell.count(separator) >= len(header) - 1 for cell in cells):
            raise UserError(f'a quotation mark (") is left open, and joins the lines up to {line}')
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        is_comment = "".join(cells).lstrip().startswith("#") and not row.get("label")
        is_header = _key(row.get("path", "")) == "path"
        if any(map(_tidy, cells)) and not is_comment and not is_header:
            rows.append((line, row))
    if not rows:
        raise UserError("it lists no scans")
    return rows


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            header = _columns(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            if set(_REQUIRED) <= set(header):
                if twice := [name for name in _COLUMNS if header.count(name) > 1]:
                    raise UserError(f"it has two columns named {twice[0]}")
                return number, separator, header
    raise UserError(
        f"no line has the column names; it begins {lines[0].strip()[:60]!r}"
        if lines
        else "it is empty"
    )


def _columns(cells: list[str]) -> list[str]:
    return [
        _COLUMN_SPELLINGS.get(name, name) for name in (_key(cell).strip("#: ") for cell in cells)
    ]


def _entry(cells: dict[str, str], find: Callable[[str], Path], folder: Path) -> Entry:
    path, subject, label, intensity, landmarks = (cells.get(name, "") for name in _COLUMNS)
    if "\N{REPLACEMENT CHARACTER}" in path + subject + label + landmarks:
        raise UserError("it has letters that are not UTF-8. Save the file as 'CSV UTF-8'.")
    if empty := [name for name in _REQUIRED if not _tidy(cells.get(name, ""))]:
        raise UserError(f"it has no {' or '.join(empty)}. Fill the row in, or delete it.")
    level = re.fullmatch(r"(\d{1,9})([.,]0*)?", _tidy(intensity))
    if not level and _key(intensity) not in _BLANK:
        raise UserError(f"intensity {intensity!r} is no whole number. Give one, or leave it empty.")
    mesh = find(path)
    name = mesh.relative_to(folder) if mesh.is_relative_to(folder) else mesh
    return Entry(
        name=unicodedata.normalize("NFC", name.as_posix()),
        subject=_tidy(subject),
        label=_tidy(label),
        intensity=int(level[1]) if level else None,
        files=(mesh,) if _key(landmarks) in _BLANK else (mesh, find(landmarks)),
    )


def _find(folder: Path, text: str, listing: Callable[[Path], dict[str, list[str]]]) -> Path:
    """The file, also where Windows or macOS would forgive its letter case or its accents' form."""
    path = folder
    for part in Path(text.replace("\\", "/")).parts:
        matches = listing(path).get(_key(part), [])
        path /= matches[0] if len(matches) == 1 else part
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, it never raises
        raise UserError(f"there is no file {text!r}. Give its path from the manifest's folder.")
    return path


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for path in folder.iterdir():
            names.setdefault(_key(path.name), []).append(path.name)
    except (OSError, ValueError):
        return {}
    return names


def _tidy(text: str) -> str:
    """Without stray or invisible spaces."""
    text = re.sub("[\0\u200b-\u200f\u2060\ufeff]", "", unicodedata.normalize("NFC", text))
    return " ".join(text.split())


def _key(text: str) -> str:
    return unicodedata.normalize("NFKC", _tidy(text)).casefold()


def _usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """The commonest way in which each name is typed, whatever the order of the rows."""
    counts = Counter(names)
    return {_key(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
