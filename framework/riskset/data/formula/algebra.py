"""A formula's operators, expanded into terms. formulaic does the algebra, and sees only aliases such as e0 * e1."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from riskset.data.formula.expressions import PLAIN_COLUMN, Expression, dotted_name
from riskset.data.formula.scanning import TOKEN, scan, unreadable
from riskset.numerics.lazy import lazy

MAX_TERMS = 250_000


@dataclass(frozen=True)
class ParsedTerm:
    """A product of expressions, given by their positions in `ParsedFormula.expressions`.

    Attributes:
        multiplier: The 2 of 2:x, which only a model file of format 1 can have.
    """

    name: str
    factors: tuple[int, ...]
    multiplier: float


@dataclass(frozen=True)
class ParsedFormula:
    """The right-hand side of a formula, before it has seen any rows. Main effects come before interactions."""

    text: str
    expressions: tuple[Expression, ...]
    terms: tuple[ParsedTerm, ...]

    @lazy
    def variables(self) -> tuple[str, ...]:
        """The columns that it uses."""
        return _columns_of(self.expressions)

    @property
    def categorical(self) -> set[str]:
        return _only_as_categories(self.expressions)


def variables_of(text: str, others: tuple[str, ...]) -> tuple[str, ...]:
    """The columns that a formula uses, where "." stands for `others`."""
    return parse_formula(text, others).variables


def names_in(text: str) -> tuple[str, ...]:
    """The columns that a formula names, also those that it removes."""
    return _columns_of(_expressions_in(text))


def uses_other_columns(text: str) -> bool:
    """Whether a formula has the "." that stands for all other columns."""
    return "." in scan(text)


def categories_in(text: str) -> set[str]:
    """The columns that appear only as C(name), and so are categories even if they are numbers."""
    return _only_as_categories(_expressions_in(text))


def refuse_code(text: str) -> None:
    """Raise `DataError` if fitting with this formula would leave any part of it to Python.

    Its style is not judged, so that a model file opens whichever release accepted its formula.
    """
    for part in scan(text, check_style=False):
        if isinstance(part, Expression):
            part.refuse_code()


def parse_formula(text: str, others: tuple[str, ...]) -> ParsedFormula:
    """Read a formula, in which "." stands for the columns `others`."""
    parts = scan(text)
    dotted = [Expression(name, PLAIN_COLUMN, (name,)) for name in others] if "." in parts else []
    alias_of: dict[tuple[str, tuple[str, ...]], str] = {}
    by_alias: dict[str, Expression] = {}

    def alias(expression: Expression) -> str:
        name = alias_of.setdefault((expression.source, expression.columns), f"e{len(alias_of)}")
        by_alias.setdefault(name, expression)
        return name

    algebra = " ".join(part if isinstance(part, str) else alias(part) for part in parts)
    try:
        _refuse_arithmetic(algebra)
        products = _expand(algebra, tuple(map(alias, dotted)))
    except SyntaxError as error:
        reason = re.sub(r"\be\d+\b", lambda found: by_alias[found[0]].name if found[0] in by_alias else "", error.msg)
        raise unreadable(text, reason) from None

    used = dict.fromkeys(factor for product in products for factor in product)
    position, terms = {name: at for at, name in enumerate(used)}, dict[str, ParsedTerm]()
    for product in products:
        name = ":".join(_name_in_term(by_alias[factor]) for factor in product)
        while name in terms:  # A column may be named like another term, such as "log(x)".
            name = f"`{name}`"
        terms[name] = ParsedTerm(name, tuple(position[factor] for factor in product), multiplier=1.0)
    return ParsedFormula(text, tuple(by_alias[name] for name in used), tuple(terms.values()))


@lru_cache(maxsize=32)
def _expand(algebra: str, others: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Each term's aliases, without the intercept."""
    if re.fullmatch(r"e\d+( \+ e\d+)*", algebra):
        # A plain sum needs no algebra, and importing formulaic takes longer than most fits.
        return tuple((name,) for name in dict.fromkeys(algebra.split(" + ")))
    import formulaic
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    context = {"__formulaic_variables_available__": list(others)}
    try:
        if _most_terms(DefaultFormulaParser().get_ast(algebra, context=dict(context)), len(others)) > MAX_TERMS:
            raise SyntaxError(f"it expands to more than {MAX_TERMS:,} terms")
        parsed = formulaic.Formula.from_spec(algebra, ordering="degree", context=context)
    except (FormulaicError, ValueError, TypeError, StopIteration) as error:
        raise SyntaxError(str(error).partition("\n")[0] or "an operator has nothing to work on") from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise SyntaxError("give only the right-hand side, with no ~ or |. The outcome is named apart from it")
    products = [tuple(factor.expr for factor in term.factors) for term in parsed]
    if ("1",) not in products:
        raise SyntaxError(
            "it removes the intercept, but the baseline hazard always stands in for one. Leave out the '- 1' or '0 +'"
        )
    products = [product for product in products if product != ("1",)]
    if numbers := [factor for product in products for factor in product if not factor.startswith("e")]:
        raise _bare_number(numbers[0])
    return tuple(products)


def _refuse_arithmetic(algebra: str) -> None:
    """Between terms, a number can only be the order in (a + b)^2, or the 0 or 1 that stands for the intercept."""
    before = ""
    for token in TOKEN.finditer(algebra):
        if token[0] in ("%%", "%/%"):
            raise SyntaxError(f"arithmetic goes inside I(), as in I(x {token[0]} 2)")
        if token.lastgroup == "number" and before == "%in%":
            raise SyntaxError("a condition goes inside I(), with its values listed, as in I(x %in% c(1, 2))")
        if token.lastgroup == "number" and token[0] not in ("0", "1") and before not in ("^", "**"):
            raise _bare_number(token[0])
        if token[0] != "(":
            before = token[0]


def _bare_number(number: str) -> SyntaxError:
    return SyntaxError(
        f"the number {number} stands where a column should. If it names a column, put it between backquotes: "
        f"`{number}`. For arithmetic, use I(), as in I({number} * x)"
    )


def _most_terms(tree: Any, dotted: int) -> float:
    """An upper bound on the products that expanding formulaic's syntax tree goes through."""
    nodes, bound = [tree], dict[int, float]()
    for node in nodes:
        nodes.extend(getattr(node, "args", ()))
    for node in reversed(nodes):  # Operands come before their operators.
        symbol = node.operator.symbol if hasattr(node, "operator") else ""
        sizes = [bound[id(operand)] for operand in getattr(node, "args", ())]
        if symbol in ("**", "^"):
            if not re.fullmatch(r"[1-9][0-9]?", str(getattr(node.args[1], "token", ""))):
                raise SyntaxError("outside I(), ^ or ** gives interactions up to an order such as 2")
            most = sizes[0] ** int(node.args[1].token) if sizes[0] <= 1_000 else math.inf
        elif symbol in ("*", ":"):
            most = math.prod(sizes) + sum(sizes)
        else:
            most = dotted if symbol == "." else max(sum(sizes), 1)
        bound[id(node)] = min(most, MAX_TERMS + 1)
    return max(bound.values())


def _name_in_term(expression: Expression) -> str:
    return f"`{expression.name}`" if expression.is_column and ":" in expression.name else expression.name


def _expressions_in(text: str) -> list[Expression]:
    return [part for part in scan(text) if isinstance(part, Expression)]


def _columns_of(expressions: Sequence[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for expression in expressions for name in expression.columns))


def _only_as_categories(expressions: Sequence[Expression]) -> set[str]:
    def is_declared(expression: Expression) -> bool:
        return expression.categorised is not None and dotted_name(expression.categorised) == PLAIN_COLUMN

    otherwise = _columns_of([expression for expression in expressions if not is_declared(expression)])
    return set(_columns_of(expressions)).difference(otherwise)
