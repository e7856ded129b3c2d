"""Formulas in model files of format 1, rewritten to mean what they meant when they were fitted.

Format 1 holds each factor as Python text, which was evaluated on pandas series, and what each transform learned under
the text of its call. Where that text means something else today, it is replaced:

| In format 1 | It meant |
| --- | --- |
| A sum of two conditions | One or the other |
| `^` between conditions; `-` before one | One but not both; its negation |
| A comparison with a missing or undefined value | False, or for `!=` true |
| `exp10(x)` | x¹⁰ |
| A float32 column | Its binary values, of which 0.2 lies just above 0.2 |
"""

import ast
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riskset.data.formula.algebra import ParsedTerm
from riskset.data.formula.evaluation import Interpreter
from riskset.data.formula.expressions import ALIAS, PLAIN_COLUMN, TRANSFORMS, Expression, dotted_name, parse_tree
from riskset.data.formula.factors import Factor, learn_coding
from riskset.data.formula.fitted import Formula
from riskset.data.formula.scanning import TOKEN, with_aliases
from riskset.data.formula.splines import BSplines, CubicSplines
from riskset.data.formula.transforms import OrthogonalPolynomials, Powers, Scaling, Transform
from riskset.data.formula.values import Labels, as_numbers

# Functions whose result was a condition if the arguments from this position on were.
KEEP_CONDITIONS = {"I": 0, "abs": 0, "np.abs": 0, "np.minimum": 0, "np.maximum": 0, "np.where": 1}
RANDOM_LETTERS = "\0"


def lift_formula(state: Mapping[str, Any]) -> Formula:
    """The fitted formula that a file's `state` describes."""
    stored = [[factor for factor in term if factor[1] != "literal"] for term in state["terms"]]
    distinct = list(dict.fromkeys(factor for term in stored for factor in term))
    position = {factor: at for at, factor in enumerate(distinct)}
    variables = {name for factor in distinct for name in _read(*factor).columns}
    factors = tuple(_lift_factor(_read(*factor), state, variables) for factor in distinct)
    terms = [
        ParsedTerm(
            ":".join(f"`{text}`" if kind == "lookup" and ":" in text else text for text, kind in term),
            tuple(position[factor] for factor in own),
            math.prod(float(text) for text, kind in term if kind == "literal"),
        )
        for term, own in zip(state["terms"], stored, strict=True)
        if own
    ]
    formula = _with_compounded_multipliers(Formula.assemble(state["text"], factors, terms, state["levels"]))
    if len(formula.columns) != len(state["columns"]):
        raise ValueError(f"its formula gives {len(formula.columns)} columns, not {len(state['columns'])}")
    formula._check_state()
    return replace(formula, reads_as_written=False)


def _read(text: str, kind: str) -> Expression:
    if kind == "lookup":
        return Expression(text, PLAIN_COLUMN, (text,))
    source, columns = with_aliases(list(TOKEN.finditer(text)), translations={})
    return Expression(text, source, tuple(columns))


def _lift_factor(old: Expression, state: Mapping[str, Any], variables: set[str]) -> Factor:
    calls = _transform_calls(_with_stored_spellings(old, variables))
    learned = [_transform(call, _learned_by(call, state["transforms"])) for call in calls]
    expression = replace(old, source=ast.unparse(_AsFitted().visit(parse_tree(old.source))))
    expression._check_state()
    transforms = {call.col_offset: each for call, each in zip(_transform_calls(expression.tree), learned, strict=True)}
    if old.name in state["categories"]:
        return Factor(expression, transforms, learn_coding(expression, tuple(state["categories"][old.name])), None)
    if not transforms:
        return Factor(expression, transforms, None, None)
    levels = state["levels"]
    no_rows = [Labels(np.empty(0, np.intp), levels[name]) if name in levels else np.empty(0) for name in old.columns]
    shape = as_numbers(Interpreter(no_rows, transforms).value(expression.tree)).shape
    first = 0 if any(f"{old.name}[0]" in column for column in state["columns"]) else 1
    return Factor(expression, transforms, None, range(first, first + shape[1]) if len(shape) == 2 else None)


def _transform_calls(tree: ast.expr) -> list[ast.Call]:
    """The calls of `scale`, `ns` and the like, from left to right."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and dotted_name(node.func) in TRANSFORMS]
    return sorted(calls, key=lambda call: call.col_offset)


def _with_stored_spellings(old: Expression, variables: set[str]) -> ast.expr:
    """The syntax tree with the columns spelt as in the keys of what was learned.

    There a name has _ for each character that Python does not allow, so two columns may share a key. If that spelling
    was taken, by another column or earlier in the same factor, ten random letters follow it.
    """
    tree, taken = parse_tree(old.source), set(variables)
    aliases = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and ALIAS.fullmatch(node.id)]
    for node in sorted(aliases, key=lambda node: node.col_offset):
        name = old.columns[int(node.id[1:])]
        if not name.isidentifier():
            name = re.sub(r"\W|^(?=\d)", "_", name)
            name = name + RANDOM_LETTERS if name in taken else name
            taken.add(name)
        node.id = unicodedata.normalize("NFKC", name)  # As Python does with names.
    return tree


def _learned_by(call: ast.Call, stored: Mapping[str, Any]) -> Mapping[Any, Any]:
    """Each prediction added a key with other random letters. The first key is that of the fit."""
    keys = re.compile(re.escape(ast.unparse(call)).replace(RANDOM_LETTERS, "_[a-z]{10}"))
    return next((learned for key, learned in stored.items() if keys.fullmatch(key)), {})


def _transform(call: ast.Call, learned: Mapping[Any, Any]) -> Transform:
    def option(position: int, name: str, default: Any) -> Any:
        given = [*call.args[position : position + 1], *(each.value for each in call.keywords if each.arg == name)]
        return ast.literal_eval(given[0]) if given else default

    def numbers(values: Any) -> Any:
        return np.array([values[k] for k in sorted(values)] if isinstance(values, dict) else values, dtype=np.float64)

    match dotted_name(call.func):
        case "ns":
            return BSplines(numbers(learned["knots"]), 3, natural=True)
        case "bs":
            return BSplines(numbers(learned["knots"]), option(3, "degree", 3), natural=False)
        case "poly" if option(2, "raw", False):
            return Powers(option(1, "degree", 1))
        case "poly":
            return OrthogonalPolynomials(numbers(learned["alpha"]), numbers(learned["norms2"]))
        case "cr" | "cs" | "cc":
            splines = _cubic_splines(numbers(learned["knots"]), learned["cyclic"], option(7, "extrapolation", "extend"))
            return splines if learned["constraints"] is None else splines.constrained(numbers(learned["constraints"]))
    by_column = [learned] if "center" in learned else list(learned.values())  # A spline's columns were scaled apart.
    centre = numbers([0 if each["center"] is None else each["center"] for each in by_column])
    spread = numbers([1 if each["scale"] is None else each["scale"] for each in by_column])
    return Scaling(centre[0, ...], spread[0, ...]) if "center" in learned else Scaling(centre, spread)


def _cubic_splines(knots: Any, cyclic: bool, extrapolation: str) -> CubicSplines:
    splines = CubicSplines.through(knots, cyclic, extrapolation)
    if not cyclic or len(knots) != 3:
        return splines
    # In a cycle of two intervals, the first was left out of the equations that join the pieces.
    first, second = np.diff(knots)
    bends = np.where(np.eye(2), (first + second) / 3, first / 6)
    slopes = np.where(np.eye(2), -1 / first - 1 / second, 1 / first)
    return replace(splines, curvatures=np.linalg.solve(bends, slopes)[[0, 1, 0]])


def _with_compounded_multipliers(formula: Formula) -> Formula:
    """The 2 in 2:x:g was squared for each category that had all its indicators."""
    terms = []
    for term in formula.fitted_terms:
        products = []
        for each in term.products:
            codings = [formula.factors[at].coding for at, reduced in each.piece if not reduced]
            joined = sum(coding is not None and coding.use == "as needed" for coding in codings)
            products.append(replace(each, multiplier=each.multiplier ** (2**joined)))
        terms.append(replace(term, products=tuple(products)))
    return replace(formula, fitted_terms=tuple(terms))


class _AsFitted(ast.NodeTransformer):
    """Rewrites a syntax tree by the table at the top of this file."""

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        return _call("fill_missing", node, ast.Constant(isinstance(node.ops[0], ast.NotEq)))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not (_is_condition(node.left) and _is_condition(node.right)):
            return node
        if isinstance(node.op, ast.BitXor):
            return ast.Compare(node.left, [ast.NotEq()], [node.right])
        logical = {ast.Add: ast.BitOr(), ast.Mult: ast.BitAnd()}
        return ast.BinOp(node.left, logical.get(type(node.op), node.op), node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and _is_condition(node.operand):
            return ast.UnaryOp(ast.Invert(), node.operand)
        if isinstance(node.op, ast.Invert) and not _is_condition(node.operand):
            return ast.BinOp(ast.Constant(-1), ast.Sub(), node.operand)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = dotted_name(node.func)
        if name == "exp10":
            return ast.BinOp(node.args[0], ast.Pow(), ast.Constant(10))
        if name == "np.where" and not _is_condition(node.args[0]):
            node.args[0] = _call("fill_missing", node.args[0], ast.Constant(1))
        return node


def _is_condition(node: ast.expr) -> bool:
    """Whether a part that is already rewritten had booleans for values."""
    match node:
        case ast.Constant():
            return isinstance(node.value, bool)
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return _is_condition(node.left) and _is_condition(node.right)
        case ast.UnaryOp(op=ast.Invert() | ast.UAdd()):
            return _is_condition(node.operand)
        case ast.Call() if dotted_name(node.func) in KEEP_CONDITIONS:
            return all(map(_is_condition, node.args[KEEP_CONDITIONS[dotted_name(node.func)] :]))
        case ast.Call():
            return dotted_name(node.func) == "fill_missing" and isinstance(node.args[0], ast.Compare)
    return isinstance(node, ast.Compare)


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments), [])
