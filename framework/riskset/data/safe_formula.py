"""The formulas that a model file may hold: arithmetic on columns, and a fixed list of functions."""

import ast
from typing import Any

from formulaic.utils.code import sanitize_variable_names

from riskset.errors import DataError

ELEMENTWISE = (
    "log log2 log10 log1p exp sqrt cbrt abs square sin cos tanh minimum maximum clip where floor ceil round sign"
)
CONTRASTS = "treatment sum helmert poly diff SAS"
OWN = "C I center scale standardize poly ns bs cr cc cs log log2 log10 exp exp2 exp10 sqrt abs Treatment Sum Helmert"
FUNCTIONS = {
    *OWN.split(),
    *(f"np.{name}" for name in ELEMENTWISE.split()),
    *(f"contr.{name}" for name in CONTRASTS.split()),
}
SIZED = ("poly", "ns", "bs", "cr", "cc", "cs")
MAX_SIZE = 100
OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple)


def first_unknown_code(parsed: Any) -> str | None:
    """The first part of a formula that is not on the list, if there is one."""
    for factor in (factor for term in parsed for factor in term.factors if factor.eval_method.value == "python"):
        # This is the very text that formulaic would evaluate.
        expression = ast.parse(sanitize_variable_names(factor.expr, {}, {}).strip(), mode="eval").body
        if (offender := _offender(expression)) is not None:
            return ast.unparse(offender)
    return None


def refuse_code(parsed: Any, text: str) -> None:
    if (code := first_unknown_code(parsed)) is not None:
        raise DataError(
            f"A model file cannot hold the formula {text[:200]!r}, since {code[:80]} could run code. Use arithmetic "
            "and the functions that the manual lists, or compute the column beforehand."
        )


def _offender(node: ast.expr) -> ast.expr | None:
    """The first part of an expression that is not allowed."""
    if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and not node.id.startswith("__")):
        return None
    if isinstance(node, ast.Attribute) and ast.unparse(node) in FUNCTIONS:
        return None
    if isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in FUNCTIONS:
        parts = [*node.args, *(keyword.value for keyword in node.keywords)]
        sizes = [*node.args[1:], *(k.value for k in node.keywords if k.arg in ("df", "degree"))] * (name in SIZED)
        is_small = all(isinstance(size, ast.Constant) and size.value in (None, *range(MAX_SIZE)) for size in sizes)
        if not is_small or any(k.arg is None or k.arg.startswith("_") or k.arg == "out" for k in node.keywords):
            return node
    elif isinstance(node, OPERATIONS):
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        if isinstance(node, ast.BinOp) and not _is_bounded(node):
            return node
    else:
        return node
    return next(filter(None, map(_offender, parts)), None)


def _is_bounded(operation: ast.BinOp) -> bool:
    """Arithmetic on a column costs a fixed amount a row. On bare integers, text or lists it has no limit."""
    sides = (operation.left, operation.right)
    if any(
        isinstance(side, ast.List | ast.Tuple) or isinstance(getattr(side, "value", None), str | bytes)
        for side in sides
    ):
        return False
    nodes = list(ast.walk(operation))
    called = [part for node in nodes if isinstance(node, ast.Call) for part in ast.walk(node.func)]
    has_column = any(isinstance(node, ast.Name) and node not in called for node in nodes)
    return has_column or not isinstance(operation.op, ast.Pow | ast.LShift)
