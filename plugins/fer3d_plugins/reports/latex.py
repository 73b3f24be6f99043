"""Exhibits as LaTeX tables, for a document that loads booktabs and graphicx."""

from collections.abc import Sequence

from fer3d_plugins.reports.exhibits import MISSING, Exhibit, printable

#: A column of longer texts is wrapped.
LONGEST_LINE = 60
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
    widths = (max(map(len, column)) for column in zip(*exhibit.cells(), strict=True))
    columns = "".join(
        "r" if numeric else "l" if width <= LONGEST_LINE else r"p{0.42\linewidth}"
        for numeric, width in zip(exhibit.numeric(), widths, strict=True)
    )
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escaped(exhibit.title)}}}",
        rf"\label{{tab:{exhibit.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escaped(' '.join(notes))}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
