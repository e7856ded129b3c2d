"""A formula's text, cut into its expressions and the operators between them.

This is the one place that decides which words are columns. It also turns R's spellings into Python's.
"""

import ast
import builtins
import copy
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from riskset.data.formula.contrasts import CONTRASTS
from riskset.data.formula.expressions import (
    ALIAS,
    CATEGORY_FUNCTIONS,
    LISTED_FUNCTIONS,
    MAX_LENGTH,
    PLAIN_COLUMN,
    Expression,
    parse_tree,
)
from riskset.data.formula.r_operators import CLOSING, OPENING, bind_as_in_r
from riskset.errors import DataError, suggest

# A word may hold dots, and any character that is neither a space nor ASCII punctuation.
_LETTER = r"[^\s!-\-/:-@\[-^`{-~]"
TOKEN = re.compile(
    rf"""
    (?P<quoted>`(?:[^`]|``)*`)
    | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | (?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!{_LETTER}))
    | (?P<word>{_LETTER}+)
    | (?P<symbol>%in%|%%|%/%|\*\*|//|<<|>>|[=!<>]=|&&|\|\||\S)
    """,
    re.VERBOSE | re.DOTALL,
)
PYTHON_WORDS = ("True", "False", "None", "and", "or", "not", "in", "if", "else")
FROM_R = {
    **{"^": "**", "&&": "&", "||": "|", "TRUE": "True", "FALSE": "False"},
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
    "as.character": "To treat a column as categories, write C(column).",
    "cut": "Make the categories beforehand, for example with pandas.cut.",
    "Q": "Put the column's name between backquotes.",
    **dict.fromkeys(("pspline", "rcs", "s"), "For a smooth effect, use ns(x, df=4)."),
    **dict.fromkeys(
        ("mean", "median", "quantile", "sd", "var"),
        "It would change with the rows. Use center() or scale(), or write the number into the formula.",
    ),
}

Token = re.Match[str]


def scan(text: str, check_style: bool = True) -> list[Expression | str]:
    """The expressions of a formula, in order, with the operators and numbers between them as text.

    Args:
        check_style: Also refuse what can be evaluated, but is unlikely to be what its writer meant.
    """
    if not isinstance(text, str):
        raise DataError(f"formula must be text such as 'age + sex', not {text!r}.")
    tokens, parts, start = list(TOKEN.finditer(text)), list[Expression | str](), 0
    try:
        while start < len(tokens):
            token, end = tokens[start], start + 1
            if token[0] == "{":
                end = _after_brackets(tokens, start)
                parts.append(read_expression(tokens[start + 1 : end - 1], check_style))
            elif token.lastgroup == "word" and token[0] != "." and _opens_at_once(tokens, end):
                while _opens_at_once(tokens, end):
                    end = _after_brackets(tokens, end)
                parts.append(read_expression(tokens[start:end], check_style))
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


def read_expression(tokens: Sequence[Token], check_style: bool) -> Expression:
    source, spellings = with_aliases(tokens, FROM_R)
    if len(source) <= MAX_LENGTH:  # Parsing refuses a longer one.
        source = bind_as_in_r([token[0] for token in TOKEN.finditer(source)])
    tree = parse_tree(source)
    if check_style:
        _refuse_misleading(tree, source)
    shown, typed = copy.deepcopy(tree), list(spellings.values())
    for node in ast.walk(shown):
        if isinstance(node, ast.Name) and ALIAS.fullmatch(node.id):
            node.id = typed[int(node.id[1:])]
    columns = tuple(spellings)
    if check_style and not columns:
        raise SyntaxError(
            f"{ast.unparse(shown)[:80]} uses no column. Between terms, / * and %in% build interactions, so put "
            "arithmetic and conditions inside I(), as in I(log(x) / log(2))"
        )
    return Expression(ast.unparse(shown), ast.unparse(tree), columns)


def with_aliases(tokens: Sequence[Token], translations: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Python source in which each column has its alias; and the columns in order, with how each was spelt.

    With `FROM_R` for `translations`, the tokens of I(`dose (mg)` / weight^2) give

        "I ( _0 / _1 ** 2 )", {"dose (mg)": "`dose (mg)`", "weight": "weight"}
    """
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

        if token.lastgroup == "quoted":
            source.append(alias(_column_name(token), word))
        elif word in translations:
            source.append(translations[word])
        elif token.lastgroup != "word" or (kind := _kind_of_word(word, before, after, open_calls[-1])) == "python":
            source.append(word)
        elif kind == "function":
            _require_function(word)
            source.append(word)
        else:
            suffix = (ACCESSOR if after == "(" else VALUES).search(word)
            column = word[: suffix.start()] if suffix else word
            source.append(alias(column, column) + word[len(column) :])
    return " ".join(source), spellings


def _kind_of_word(word: str, before: str, after: str, inside: str) -> Literal["python", "function", "column"]:
    """What a word is, given the tokens beside it and the function whose brackets it is `inside`."""
    if word in PYTHON_WORDS or after == "=":  # and; the df of df=3
        return "python"
    if word.startswith(("np.", "contr.")):
        return "python"
    if word.startswith(".") and before.endswith((")", "]", "`")):  # The method in log(x).clip(0, 1)
        return "python"
    if word in CONTRASTS and before in (",", "=") and inside in CATEGORY_FUNCTIONS:  # The Sum of C(g, Sum)
        return "python"
    if after == "(" and ("." not in word or word.startswith(("as.", "is."))):
        return "function"
    return "column"  # It may end in a method, as x.clip does.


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


def _refuse_misleading(tree: ast.expr, source: str) -> None:
    """Python reads a > 0 & b > 0 as a > (0 & b) > 0, and ~a > 0 as (~a) > 0. Nobody means either.

    So the result of &, | or ~, however deeply they nest, may be compared only from within brackets of its own.
    """
    text = source.strip().encode()  # The tree's offsets count bytes.
    for node in ast.walk(tree):
        for side in (node.left, *node.comparators) if isinstance(node, ast.Compare) else ():
            if isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr | ast.Invert):
                before, after = text[: side.col_offset].rstrip(), text[side.end_col_offset :].lstrip()
                if not (before.endswith(b"(") and after.startswith(b")")):
                    raise SyntaxError("beside &, | or ~, each comparison needs brackets, as in I((a > 0) & (b > 0))")
