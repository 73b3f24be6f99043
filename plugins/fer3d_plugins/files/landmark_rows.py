"""The rows of a landmark file: a name, which may be empty, and numbers."""

import csv
import json
import math
import re
import unicodedata
from typing import NamedTuple

from fer3d import UserError
from fer3d_plugins.files import limits

_NUMBER = re.compile(r"[-+]?+(\d++[.,]?+\d*+|\.\d++)(e[-+]?+\d++)?+", re.IGNORECASE)
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")


class Row(NamedTuple):
    name: str
    numbers: list[float]


def plain_name(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def json_rows(text: str) -> list[Row]:
    """An object from name to [x, y, z], or a list of points or of vertex indices."""
    try:
        tree = json.loads(text, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise UserError(f"it is not valid JSON ({error})") from error
    limits.check_limit(len(tree), limits.LANDMARK_LINES, "landmarks")
    rows = []
    for name, value in tree.items() if isinstance(tree, dict) else (("", item) for item in tree):
        numbers = value if isinstance(value, list) else [value]
        if value is not None and not all(isinstance(number, float) for number in numbers):
            raise UserError(f"{name[:40] or 'a point'} is not [x, y, z]")
        rows.append(Row(plain_name(name), [] if value is None else numbers))
    return rows


def lm3_rows(text: str) -> list[Row]:
    """Bosphorus: a count, then a line with a name and a line with a point, by turns."""
    lines = [line.strip() for line in _lines(text) if line.strip()]
    counts = (re.fullmatch(r"(?i)(\d{1,4})\s+landmarks\s*:?", line) for line in lines)
    at, count = next(((k, int(m[1])) for k, m in enumerate(counts, 1) if m), (0, 0))
    if not at:
        raise UserError("it has no line such as '22 landmarks:'")
    if len(lines) - at != 2 * count:
        raise UserError(f"it declares {count} landmarks, but holds {(len(lines) - at) // 2}")
    rows = []
    for name, point in zip(lines[at::2], lines[at + 1 :: 2], strict=True):
        numbers = [number for cell in point.split() if (number := _number(cell)) is not None]
        if len(numbers) != 3:
            raise UserError(f"{name[:40]!r} is followed by {point[:40]!r}, not by x y z")
        rows.append(Row(plain_name(name), numbers))
    return rows


def table_rows(text: str) -> list[Row]:
    """A table with any separator, below any title. A header with x, y and z picks the columns."""
    lines = [(k, line) for k, line in enumerate(_lines(text), 1) if re.match(r"\s*[^#\s]", line)]
    if re.fullmatch(r"(?:\s*+-?+[0-9]++\.?+[0-9]*+(?!\S))*+\s*+", text):  # Every .bnd: kept quick.
        return [Row("", list(map(float, line.split()))) for _, line in lines]
    # The separator that finds the most points. On a tie, commas are decimal ones.
    filled = [line for _, line in lines if re.search(r"\d", line)]
    sample = filled[::-1][:: len(filled) // 6 + 1]
    separator = max(";\t ,", key=lambda mark: _regularity([_cells(line, mark) for line in sample]))
    rows: list[Row] = []
    header: list[str] = []
    for number, line in lines:
        cells = _cells(line, separator)
        if "z" in line.lower() and {"x", "y", "z"} <= set(names := _column_names(cells)):
            # What came before a first header was a title.
            header, rows = names, rows if header else []
        elif row := (_row_under(header, cells) if header else _row(cells)):
            rows.append(row)
        elif _is_damaged_point(cells, among_points=bool(rows or header)):
            raise UserError(f"line {number}, {line.strip()[:60]!r}, is not a point")
    # A title such as "n_points: 68" reads as a row, but a shorter one than the points.
    while len(rows) > 1 and rows[0].name and len(rows[0].numbers) < len(rows[-1].numbers):
        del rows[0]
    return rows


def _lines(text: str) -> list[str]:
    lines = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").splitlines()
    limits.check_limit(len(lines), limits.LANDMARK_LINES, "lines")
    return lines


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise UserError(f"it is no table of landmarks ({error})") from error
    return [cell.strip() for cell in cells]


def _is_damaged_point(cells: list[str], among_points: bool) -> bool:
    """Above the points it takes two fractions, since a title may hold a number or a date."""
    numbers = [n for cell in cells if cell and (n := _number(cell)) is not None]
    return bool(numbers) if among_points else sum(number % 1 > 0 for number in numbers) >= 2


def _column_names(cells: list[str]) -> list[str]:
    return [re.sub(r"_(mm|cm|m)$", "", plain_name(cell)) for cell in cells]


def _regularity(table: list[list[str]]) -> tuple[int, int]:
    """How many rows hold a point, and how many hold any numbers."""
    counts = [sum(_number(cell) is not None for cell in cells if cell) for cells in table]
    return sum(count >= 3 for count in counts), sum(count > 0 for count in counts)


def _number(cell: str) -> float | None:
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return math.nan if cell.lower() in _MISSING else None


def _row(cells: list[str]) -> Row | None:
    """Words then numbers, or numbers then one word."""
    cells = [cell for cell in cells if cell]
    values = list(map(_number, cells))
    shape = "".join("w" if value is None else "n" for value in values)
    if not re.fullmatch("w*n+|nw+nnn|n{3,}w", shape):
        return None
    name = " ".join(cell for cell, value in zip(cells, values, strict=True) if value is None)
    return Row(plain_name(name), [value for value in values if value is not None])


def _row_under(header: list[str], cells: list[str]) -> Row | None:
    # R names no column for its row names.
    if len(cells) == len(header) + 1 and all(cells) and _number(cells[-1]) is not None:
        header = ["name", *header]
    named = dict(zip(header, cells, strict=False))
    point = [named.get(axis, "") for axis in "xyz"]
    numbers = [number for cell in point if (number := _number(cell)) is not None]
    if len(numbers) < 3 or not any(point) or any(cells[len(header) :]):
        return None
    others = [named[key] for key in ("name", "landmark", "label") if key in named]
    others += [cell for cell in named.values() if _number(cell) is None]
    return Row(plain_name(others[0]) if others else "", numbers)
