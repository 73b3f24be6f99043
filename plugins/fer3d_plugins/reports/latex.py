"""Exhibits as LaTeX tables, for a document that loads booktabs."""

from collections.abc import Sequence

from fer3d_plugins.reports.exhibits import MISSING, Exhibit, printable

_ESCAPES = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "&%$#_{}"},
        # After a row's end, TeX would read a bracket or a star as an argument.
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        MISSING: "--",
    }
)


def escaped(text: str) -> str:
    return printable(text).translate(_ESCAPES)


def as_latex(exhibit: Exhibit, notes: Sequence[str]) -> str:
    """`notes` stand under the table, so that they go wherever it is pasted."""
    head, *body = (" & ".join(map(escaped, row)) + r" \\" for row in exhibit.cells())
    columns = "".join("r" if numeric else "l" for numeric in exhibit.numeric())
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escaped(exhibit.title)}}}",
        rf"\label{{tab:{exhibit.name}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escaped(' '.join(notes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
