"""Tables for LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence

PREAMBLE = r"% Needs \usepackage{booktabs,graphicx}."
SPECIAL = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    # At the start of a line, these would be read as options of the \\ before them.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


def escape(text: str) -> str:
    """LaTeX that prints this text, on one line. Letters outside the Latin alphabets need XeLaTeX or LuaLaTeX."""
    escaped = "".join(SPECIAL.get(character, character if character.isprintable() else " ") for character in text)
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def number(text: str) -> str:
    """A formatted number, with a true minus sign."""
    return escape(text).replace("-", "$-$")


def table(
    header: Sequence[str], sections: Sequence[Sequence[Sequence[str]]], columns: str, caption: str, label: str
) -> str:
    """A floating table, which shrinks if it is wider than the page. All its arguments are LaTeX already.

    Args:
        sections: Runs of lines, with a rule between them.
        columns: Their alignments, such as "lcc".
    """
    body = [" & ".join(header) + r" \\"]
    for lines in sections:
        body += [r"\midrule", *(" & ".join(cells) + r" \\" for cells in lines)]
    return "\n".join(
        [
            PREAMBLE,
            r"\begin{table}[tbp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
            "",
        ]
    )
