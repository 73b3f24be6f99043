"""CSV files whose text stays text in a spreadsheet."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from fer3d.files import write_atomically

# A spreadsheet runs a cell that starts with one of these. The quote is the escape, so it needs one.
_RISKY = ("=", "+", "-", "@", "\t", "\r", "'")


def _escaped(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_RISKY) else cell


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write a CSV file. Text that a spreadsheet would run as a formula gets a leading quote."""
    safe = table.astype(object).map(_escaped).rename(columns=_escaped)
    write_atomically(path, safe.to_csv(index=False, lineterminator="\n"))


def read_table(path: Path, text: Collection[str]) -> pd.DataFrame:
    """Read what `write_table` wrote. The `text` columns stay text, even "007" and "NA"."""
    converters = dict.fromkeys(text, lambda cell: cell.removeprefix("'"))
    table = pd.read_csv(
        path, converters=converters, keep_default_na=False, na_values={"intensity": [""]}
    )
    return table.rename(columns=lambda name: name.removeprefix("'"))
