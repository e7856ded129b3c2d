"""A formula's text, cut into its expressions and the operators between them.

This is the one place that decides which words are columns. It also turns R's spellings into Python's.
"""

import ast
import builtins
import copy
import re
from collections.abc import Sequence

from riskset.data.formula.contrasts import CONTRASTS
from riskset.data.formula.expressions import (
    ALIAS,
    CATEGORY_FUNCTIONS,
    LISTED_FUNCTIONS,
    PLAIN_COLUMN,
    Expression,
    parse_tree,
)
from riskset.errors import DataError, suggest

# A word may hold dots, and any character that is neither a space nor ASCII punctuation.
_LETTER = r"[^\s!-\-/:-@\[-^`{-~]"
TOKEN = re.compile(
    rf"""
    (?P<quoted>`(?:[^`]|``)*`)
    | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | (?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))
    | (?P<word>{_LETTER}+)
    | (?P<symbol>%in%|\*\*|//|<<|>>|[=!<>]=|&&|\|\||\S)
    """,
    re.VERBOSE | re.DOTALL,
)
OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
PYTHON_WORDS = ("True", "False", "None", "and", "or", "not", "in", "if", "else")
FROM_R = {
    **{"^": "**", "!": "~", "&&": "&", "||": "|", "%in%": "in", "TRUE": "True", "FALSE": "False"},
    **{"is.na": "is_na", "as.factor": "as_factor", "Boundary.knots": "boundary_knots"},
}
# What pandas puts between a column and a method, or after a column, that is no part of the column's name.
ACCESSOR = re.compile(r"(?:\.(?:str|cat|values))?\.[^.]*$")
VALUES = re.compile(r"\.(?:values|cat\.codes)$")

ELSEWHERE = {
    "strata": "Name the column in strata= instead.",
    "cluster": "Give the column to the outcome as cluster= instead.",
    "offset": "Name the column in offset= instead.",
    "tt": "For an effect that changes with time, use the model TimeVaryingCox.",
    "frailty": "For errors that allow for groups, give the column to the outcome as cluster= instead.",
    "Surv": "Give only the right-hand side. The outcome is named apart from it.",
    "relevel": "Choose the reference level as in C(arm, contr.treatment('placebo')).",
    "as.numeric": "A condition already counts as 0 or 1, as in I(age > 60). Convert other columns beforehand.",
    "cut": "Make the categories beforehand, for example with pandas.cut.",
    "Q": "Put the column's name between backquotes.",
    **dict.fromkeys(("pspline", "rcs", "s"), "For a smooth effect, use ns(x, df=4)."),
}

Token = re.Match[str]


def scan(text: str) -> list[Expression | str]:
    """The expressions of a formula, in order, with the operators and numbers between them as text."""
    if not isinstance(text, str):
        raise DataError(f"formula must be text such as 'age + sex', not {text!r}.")
    tokens, parts, start = list(TOKEN.finditer(text)), list[Expression | str](), 0
    try:
        while start < len(tokens):
            token, end = tokens[start], start + 1
            if token[0] == "{":
                end = _after_brackets(tokens, start)
                parts.append(read_expression(tokens[start + 1 : end - 1]))
            elif token.lastgroup == "word" and token[0] != "." and _opens_at_once(tokens, end):
                while _opens_at_once(tokens, end):
                    end = _after_brackets(tokens, end)
                parts.append(read_expression(tokens[start:end]))
            elif token.lastgroup == "quoted" or (token.lastgroup == "word" and token[0] != "."):
                parts.append(Expression(_column_name(token), PLAIN_COLUMN, (_column_name(token),)))
            elif token[0] in ("`", "'", '"'):
                raise SyntaxError(f"a {token[0]} is not closed")
            else:
                parts.append({"[": "(", "]": ")"}.get(token[0], token[0]))
            start = end
    except SyntaxError as error:
        raise unreadable(text, error.msg) from None
    except RecursionError:
        raise unreadable(text, "a term is nested too deeply") from None
    return parts


def unreadable(text: str, reason: str) -> DataError:
    stop = "" if reason.endswith((".", "?")) else "."
    return DataError(f"The formula {text[:300]!r} cannot be read: {reason}{stop}")


def read_expression(tokens: Sequence[Token]) -> Expression:
    source, spellings = with_aliases(tokens, FROM_R)
    tree = parse_tree(source)
    for node in ast.walk(tree):
        _refuse_misleading(node)
    shown, typed = copy.deepcopy(tree), list(spellings.values())
    for node in ast.walk(shown):
        if isinstance(node, ast.Name) and ALIAS.fullmatch(node.id):
            node.id = typed[int(node.id[1:])]
    columns = tuple(spellings)
    if not columns:
        raise SyntaxError(f"{ast.unparse(shown)[:80]} uses no column")
    return Expression(ast.unparse(shown), ast.unparse(tree), columns)


def with_aliases(tokens: Sequence[Token], translations: dict[str, str]) -> tuple[str, dict[str, str]]:
    """Python source in which each column has its alias; and the columns in order, with how each was spelt."""
    spellings: dict[str, str] = {}
    source: list[str] = []
    open_calls = [""]

    def alias(column: str, spelt: str) -> str:
        spellings.setdefault(column, spelt)
        return f"_{list(spellings).index(column)}"

    for at, token in enumerate(tokens):
        word = token[0]
        before = tokens[at - 1][0] if at else ""
        after = tokens[at + 1][0] if at + 1 < len(tokens) else ""
        if word in OPENING:
            open_calls.append(source[-1] if source else "")
        elif word in CLOSING:
            open_calls = open_calls[:-1] or [""]
        is_option = before in (",", "=") and open_calls[-1] in CATEGORY_FUNCTIONS
        is_method = word.startswith(".") and before.endswith((")", "]", "`"))
        is_keyword = word in PYTHON_WORDS or after == "="
        is_python = is_keyword or is_method or word.startswith(("np.", "contr.")) or (is_option and word in CONTRASTS)

        if token.lastgroup == "quoted":
            source.append(alias(_column_name(token), word))
        elif word in translations:
            source.append(translations[word])
        elif token.lastgroup != "word" or is_python:
            source.append(word)
        elif after == "(" and ("." not in word or word in ELSEWHERE):
            _require_function(word)
            source.append(word)
        else:
            suffix = (ACCESSOR if after == "(" else VALUES).search(word)
            column = word[: suffix.start()] if suffix else word
            source.append(alias(column, column) + word[len(column) :])
    return " ".join(source), spellings


def _column_name(token: Token) -> str:
    """Inside backquotes, two of them stand for one."""
    return token[0][1:-1].replace("``", "`") if token.lastgroup == "quoted" else token[0]


def _opens_at_once(tokens: Sequence[Token], at: int) -> bool:
    return at < len(tokens) and tokens[at][0] in ("(", "[") and tokens[at].start() == tokens[at - 1].end()


def _after_brackets(tokens: Sequence[Token], start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for at in range(start, len(tokens)):
        if tokens[at][0] in OPENING:
            depth += 1
        elif tokens[at][0] in CLOSING:
            depth -= 1
        if depth == 0:
            return at + 1
    raise SyntaxError(f"a {tokens[start][0]} is not closed")


def _require_function(name: str) -> None:
    if name in ELSEWHERE:
        raise SyntaxError(f"{name}() is no part of a formula in riskset. {ELSEWHERE[name]}")
    if name not in LISTED_FUNCTIONS and not hasattr(builtins, name):
        advice = suggest(name, LISTED_FUNCTIONS) or " If it is a column, put * or : between it and the bracket."
        raise SyntaxError(f"there is no function {name!r}.{advice}")


def _refuse_misleading(node: ast.AST) -> None:
    """Python reads a > 0 & b > 0 as a > (0 & b) > 0, and ~a > 0 as (~a) > 0. Nobody means either."""
    if isinstance(node, ast.Compare):
        for side in (node.left, *node.comparators):
            if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
                inner = [side.left, side.right]
            elif isinstance(side, ast.UnaryOp) and isinstance(side.op, ast.Invert):
                inner = [side.operand]
            else:
                continue
            if not all(isinstance(part, ast.Compare) for part in inner):
                raise SyntaxError("beside &, | or !, each comparison needs brackets, as in I((a > 0) & (b > 0))")
