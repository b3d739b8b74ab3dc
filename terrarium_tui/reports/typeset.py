"""Tables as Markdown and LaTeX, in which text from anywhere stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence

from terrarium_tui.reports.worded import Worded
from terrarium_tui.text.display import display

# Brackets alone make no link, and an escaped one would open a formula in some renderers.
_MARKDOWN = re.compile(
    r"[\\`*<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(\[:]|:(?=//)|(?<=www)\.", re.IGNORECASE
)
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"$\sim$", "|": r"\textbar{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r'\texttt{"}',
        "−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "×": r"$\times$", "·": r"$\cdot$",
        "→": r"$\rightarrow$", "↵": r"$\hookleftarrow$", "…": r"\ldots{}", "\ufffd": "?",
    }
    | dict.fromkeys(map(chr, range(0x2400, 0x2420)), "?")
)  # fmt: skip
_MINUS = re.compile(r"(?<![^\s\[(≥≤~])-(?=\d)")


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", display(text, one_line=True))


def markdown(table: Worded, notes: Sequence[str] = ()) -> str:
    """A table as GitHub and pandoc read it, with its notes in a paragraph under it."""
    cells = [list(map(markdown_text, line)) for line in (table.header, *table.rows)]
    widths = [min(40, max(3, *map(len, column))) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells if line]
    if any(notes):
        lines += ["", markdown_text("; ".join(filter(None, notes)) + ".")]
    return "".join(f"{line}\n" for line in lines)


def _latex_text(text: str) -> str:
    escaped = _MINUS.sub("−", display(text, one_line=True)).translate(_LATEX)
    # After a row's end, "[" and "*" would be taken for its options. Two hyphens would be a dash.
    return re.sub(r"^(?=\s*[\[*])|(?<=-)(?=-)", "{}", escaped)


def latex(table: Worded, notes: Sequence[str] = ()) -> str:
    """A ``tabular`` for the booktabs package. Its notes are comments, to go into a caption."""
    header, *rows = (
        " & ".join(map(_latex_text, line)) + r" \\" for line in (table.header, *table.rows)
    )
    lines = [
        r"% Needs \usepackage{booktabs}.",
        *(f"% {_latex_text(note)}" for note in notes if note),
        rf"\begin{{tabular}}{{{'l' * max(1, len(table.header))}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
    ]
    return "".join(f"{line}\n" for line in lines)
