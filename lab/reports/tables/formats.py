"""Tables as Markdown and as LaTeX, in which no name can turn into markup."""

import re
from collections.abc import Iterable, Sequence

from ..words import printable
from .table import Table

ROWS_ON_A_PAGE = 36
_LATEX_START = r"""% Needs \usepackage{booktabs,graphicx} and \usepackage[T1]{fontenc}.
% A character that pdfLaTeX does not know is given by its code.
\providecommand{\voptimchar}[2]{\ifdefined\Umathcode#1\else
  \ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"""
# In Unicode's order. LaTeX has no omicron.
_GREEK = """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi - pi rho
    varsigma sigma tau upsilon varphi chi psi omega"""
_LATEX = {
    **{each: "\\" + each for each in "#$%&_{}"},
    **{each: "{" + each + "}" for each in "[]*"},  # After \\ they would be its options.
    **{chr(ord("α") + i): f"$\\{name}$" for i, name in enumerate(_GREEK.split()) if name != "-"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "≈": r"$\approx$",
}


def as_markdown(tables: Sequence[Table]) -> str:
    """In GitHub's dialect."""
    blocks = []
    for table in tables:
        rules = [":--" if side == "left" else "--:" for side in table.alignments]
        rows = [_markdown_row(map(_markdown, table.header)), _markdown_row(rules)]
        for i, row in enumerate(table.rows):
            form = "**{}**" if i in table.marked else "{}"
            rows.append(_markdown_row(form.format(_markdown(cell)) for cell in row))
        if table.title:
            blocks.append(f"### {_markdown(table.title)}")
        blocks += ["\n".join(rows), *map(_markdown, table.notes)]
    return "\n\n".join(blocks) + "\n"


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>&~$#|]", r"\\\g<0>", printable(text).strip())
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", text)  # Or a note would start a list.


def as_latex(tables: Sequence[Table]) -> str:
    floats = [
        _latex_float(table, start)
        for table in tables
        for start in range(0, len(table.rows), ROWS_ON_A_PAGE)
    ]
    return "\n\n".join([_LATEX_START, *floats]) + "\n"


def _latex_float(table: Table, start: int) -> str:
    """A float cannot break across pages, so a long table takes several."""
    places = range(len(table.rows))[start : start + ROWS_ON_A_PAGE]
    caption = _latex(table.title or "Results") + (" (continued)" if start else "")
    notes = table.notes if places.stop == len(table.rows) else []
    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small",
        rf"\caption{{{caption}}}\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(side[0] for side in table.alignments)}}}",
        r"\toprule",
        _latex_row(table.header),
        r"\midrule",
        *(_latex_row(table.rows[i], i in table.marked) for i in places),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip\raggedright\footnotesize",
        *(rf"{_latex(note)}\par" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines)


def _latex_row(cells: Sequence[str], bold: bool = False) -> str:
    form = r"\textbf{{{}}}" if bold else "{}"
    return " & ".join(form.format(_latex(cell)) for cell in cells) + r" \\"


def _latex(text: str) -> str:
    escaped = "".join(map(_latex_character, printable(text)))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # TeX joins a pair into a dash or a quote.


def _latex_character(character: str) -> str:
    if character in _LATEX or ord(character) < 256:
        return _LATEX.get(character, character)
    return rf"\voptimchar{{{character}}}{{{ord(character):04X}}}"
