"""Exhibits as plain text."""

import textwrap
from itertools import zip_longest

from fer3d_plugins.reports.exhibits import Exhibit, printable


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), 100, break_long_words=False, break_on_hyphens=False)


def _wrapped(cell: str) -> list[str]:
    return textwrap.wrap(cell, 45, break_long_words=False, break_on_hyphens=False) or [""]


def as_text(exhibit: Exhibit) -> str:
    head, *rows = exhibit.cells()
    body = [line for row in rows for line in zip_longest(*map(_wrapped, row), fillvalue="")]
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    layout = list(zip(widths, exhibit.numeric(), strict=True))
    lines = [
        "  ".join(
            cell.rjust(width) if numeric else cell.ljust(width)
            for cell, (width, numeric) in zip(row, layout, strict=True)
        ).rstrip()
        for row in (head, ["-" * width for width in widths], *body)
    ]
    return "\n".join([printable(exhibit.title), *lines, *map(paragraph, exhibit.notes)])
