"""R's operators that bind otherwise than their Python counterparts, put in the brackets that R implies.

In R, `%in%`, `%%` and `%/%` bind more tightly than `*`, and `!` negates everything up to the next `&` or `|`:

    a * k %% 2          a * (k % 2)
    f + k %in% c(1, 2)  f + (k in c(1, 2))
    !a > 0              (~(a > 0))

The functions work on *units*: an operator, or the text of a whole operand.
"""

import re
from collections.abc import Sequence

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
PERCENT_OPERATORS = {"%in%": "in", "%%": "%", "%/%": "//"}
ENDS_OF_NEGATION = (",", "&", "|", "and", "or", "if", "else")
OPERATOR = re.compile(r"[-+*/%^!~&|<>=,:@]+|%in%|and|or|not|in|if|else")


def bind_as_in_r(words: Sequence[str]) -> str:
    """Python source for the words of one expression, whose brackets are balanced. Inner brackets come first."""
    open_brackets: list[list[str]] = [[]]
    for word in words:
        if word in OPENING:
            open_brackets.append([word])
        elif word in CLOSING:
            opening, *inside = open_brackets.pop()
            if opening == "(":
                _refuse_range(inside)
            _append(open_brackets[-1], f"{opening} {_bind(inside)} {word}")
        else:
            _append(open_brackets[-1], word)
    return _bind(open_brackets[0])


def _append(units: list[str], unit: str) -> None:
    """A call's arguments, an index or a method belong to the operand before them."""
    if unit.startswith(("(", "[", ".")) and _is_operand(units, len(units) - 1):
        units[-1] += f" {unit}"
    else:
        units.append(unit)


def _bind(units: list[str]) -> str:
    """Join units that have no brackets between them, from the tightest operator to the loosest."""
    for at in reversed(range(len(units))):
        follows_operand, precedes_operand = _is_operand(units, at - 1), _is_operand(units, at + 1)
        if units[at] == "**" and follows_operand and precedes_operand:
            units[at - 1 : at + 2] = [" ".join(units[at - 1 : at + 2])]
        elif units[at] in ("+", "-", "~") and not follows_operand and precedes_operand:
            units[at : at + 2] = [" ".join(units[at : at + 2])]

    while percents := [at for at, unit in enumerate(units) if unit in PERCENT_OPERATORS]:
        at = percents[0]
        if not (_is_operand(units, at - 1) and _is_operand(units, at + 1)):
            raise SyntaxError(f"{units[at]} needs a value on each side")
        units[at - 1 : at + 2] = [f"( {units[at - 1]} {PERCENT_OPERATORS[units[at]]} {units[at + 1]} )"]

    for at in reversed([at for at, unit in enumerate(units) if unit == "!"]):
        end = next((end for end in range(at, len(units)) if units[end] in ENDS_OF_NEGATION), len(units))
        if end == at + 1:
            raise SyntaxError("! needs a condition after it")
        units[at:end] = [f"( ~ ( {' '.join(units[at + 1 : end])} ) )"]
    return " ".join(units)


def _is_operand(units: Sequence[str], at: int) -> bool:
    return 0 <= at < len(units) and units[at] not in OPENING and not OPERATOR.fullmatch(units[at])


def _refuse_range(units: Sequence[str]) -> None:
    if ":" in units and "lambda" not in units:
        raise SyntaxError("inside a function, : gives neither a range nor an interaction. For 1:3, write c(1, 2, 3)")
