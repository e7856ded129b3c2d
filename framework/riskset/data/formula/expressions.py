"""One expression of a formula, such as `age` or `log(size / 10)`, and the list of what riskset evaluates itself."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from riskset.data.formula import splines, transforms
from riskset.data.formula.contrasts import CONTRASTS
from riskset.data.formula.functions import ARITHMETIC, COMPARISONS, CONSTANTS, FUNCTIONS, LOGIC, UNARY
from riskset.errors import DataError
from riskset.storage import stored

MAX_LENGTH = 20_000
ALIAS = re.compile(r"_(0|[1-9][0-9]*)")
PLAIN_COLUMN = "_0"
CATEGORY_FUNCTIONS = ("C", "factor", "as_factor")
TRANSFORMS: dict[str, Callable[..., transforms.Transform]] = {
    "center": transforms.center,
    "scale": transforms.scale,
    "standardize": transforms.standardize,
    "poly": transforms.poly,
    "ns": splines.ns,
    "bs": splines.bs,
    "cr": partial(splines.cubic_regression_spline, cyclic=False),
    "cs": partial(splines.cubic_regression_spline, cyclic=False),
    "cc": partial(splines.cubic_regression_spline, cyclic=True),
}
LISTED_FUNCTIONS = frozenset(["c", *FUNCTIONS, *TRANSFORMS, *CONTRASTS, *CATEGORY_FUNCTIONS])


@stored("riskset.formula.expression")
@dataclass(frozen=True)
class Expression:
    """An expression with its columns under aliases, so that no column's name has to be valid Python.

    Attributes:
        name: As the user wrote it, with the usual spacing.
        source: The same in Python's syntax, where `_0` is the first of `columns`, `_1` the second, and so on.
    """

    name: str
    source: str
    columns: tuple[str, ...]

    @property
    def tree(self) -> ast.expr:
        """The syntax tree. It is shared, so it must not be changed."""
        return _cached_tree(self.source)

    @property
    def is_column(self) -> bool:
        return self.source == PLAIN_COLUMN

    @property
    def category_call(self) -> ast.Call | None:
        """The call C(...), if that is the whole expression."""
        node = self.tree
        while isinstance(node, ast.Call) and node.args:
            if dotted_name(node.func) in CATEGORY_FUNCTIONS:
                return node
            if dotted_name(node.func) != "I":
                break
            node = node.args[0]
        return None

    @property
    def categorised(self) -> ast.expr | None:
        """What C(...) makes categories of, if that is the whole expression. R's C(factor(x)) is C(x)."""
        if (call := self.category_call) is None:
            return None
        inner = call.args[0]
        if isinstance(inner, ast.Call) and dotted_name(inner.func) in CATEGORY_FUNCTIONS and len(operands(inner)) == 1:
            return operands(inner)[0]
        return inner

    @property
    def is_listed(self) -> bool:
        """Whether riskset evaluates all of it itself. Anything else is left to Python, and cannot be saved."""
        return self.is_column or all(map(is_listed, parts_of(self.tree)))

    def refuse_code(self) -> None:
        if not self.is_listed:
            raise DataError(
                f"A model file cannot hold the term {self.name[:200]}, since it could run code. Use arithmetic and "
                "the functions that the manual lists, or compute the column beforehand."
            )

    def _check_savable(self) -> None:
        self.refuse_code()

    def _check_state(self) -> None:
        if not isinstance(self.columns, tuple) or {type(text) for text in (self.name, *self.columns)} != {str}:
            raise ValueError("the names in a formula are not text")
        self.refuse_code()


def parse_tree(source: str) -> ast.expr:
    """Raises `SyntaxError` for anything that is no expression. Parsing runs nothing."""
    if len(source) > MAX_LENGTH:
        raise SyntaxError(f"a term is longer than {MAX_LENGTH:,} characters")
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (RecursionError, MemoryError, ValueError):
        raise SyntaxError("a term is nested too deeply, or holds a null character") from None


_cached_tree = lru_cache(maxsize=512)(parse_tree)


def dotted_name(node: ast.AST) -> str:
    """The text of a name such as `log` or `np.log`; "" for any other node."""
    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
        return f"{node.value.id}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def is_listed(node: ast.AST) -> bool:
    """Whether riskset itself knows this one step of an expression, whatever its operands are."""
    match node:
        case ast.Constant(value=value):
            return value is None or type(value) in (bool, int, float, str)
        case ast.Name() | ast.Attribute():
            name = dotted_name(node)
            return bool(ALIAS.fullmatch(name)) or name in CONSTANTS or name in CONTRASTS
        case ast.Call():
            return dotted_name(node.func) in LISTED_FUNCTIONS and all(keyword.arg for keyword in node.keywords)
        case ast.BinOp() | ast.BoolOp() | ast.UnaryOp():
            return any(type(node.op) in operators for operators in (ARITHMETIC, LOGIC, UNARY))
        case ast.Compare():
            return all(type(op) in COMPARISONS or isinstance(op, ast.In | ast.NotIn) for op in node.ops)
        case ast.Dict():
            return None not in node.keys
    return isinstance(node, ast.List | ast.Tuple)


def operands(node: ast.AST) -> list[ast.expr]:
    """What a listed step works on. A function's own name is no operand."""
    if isinstance(node, ast.Call):
        return [*node.args, *(keyword.value for keyword in node.keywords)]
    if isinstance(node, ast.Attribute):
        return []
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def parts_of(tree: ast.expr) -> list[ast.expr]:
    """An expression, its operands, their operands, and so on."""
    parts = [tree]
    for node in parts:
        parts.extend(operands(node))
    return parts
