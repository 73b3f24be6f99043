"""Exhibits as plain text."""

import textwrap

from fer3d_plugins.reports.exhibits import Exhibit, printable


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), 100, break_long_words=False, break_on_hyphens=False)


def as_text(exhibit: Exhibit) -> str:
    head, *body = exhibit.cells()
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
