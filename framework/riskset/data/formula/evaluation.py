"""The values of an expression, found by walking its syntax tree."""

import ast
import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from riskset.data.columns import as_level, read_column
from riskset.data.formula.contrasts import CONTRASTS
from riskset.data.formula.expressions import ALIAS, CATEGORY_FUNCTIONS, TRANSFORMS, dotted_name, is_listed
from riskset.data.formula.functions import CONSTANTS, FUNCTIONS, LOGIC, UNARY, arithmetic, both, compare
from riskset.data.formula.transforms import Transform
from riskset.data.formula.values import Condition, Labels
from riskset.errors import listing


class Interpreter:
    """Evaluates the parts of one expression on some rows. A part that makes no sense raises `ValueError`.

    Args:
        columns: The values behind the aliases `_0`, `_1`, ...: arrays of numbers, or `Labels`.
        transforms: What each call of `scale`, `ns` and the like has learned, by where the call starts in the source.
            If None, they learn from these rows.
    """

    def __init__(self, columns: Sequence[Any], transforms: dict[int, Transform] | None) -> None:
        self.columns, self.is_learning = columns, transforms is None
        self.transforms = {} if transforms is None else transforms

    def value(self, node: ast.expr) -> Any:
        if not is_listed(node):
            return self._run_python(node)
        match node:
            case ast.Constant():
                return node.value
            case ast.List() | ast.Tuple():
                return tuple(map(self._option, node.elts))
            case ast.Dict():
                keys = [self._option(key) for key in node.keys if key]
                return dict(zip(keys, map(self._option, node.values), strict=True))
            case ast.UnaryOp():
                return UNARY[type(node.op)](self.value(node.operand))
            case ast.BinOp() if type(node.op) in LOGIC:
                return LOGIC[type(node.op)](self.value(node.left), self.value(node.right))
            case ast.BinOp():
                return arithmetic(type(node.op), self.value(node.left), self.value(node.right))
            case ast.BoolOp():
                return reduce(LOGIC[type(node.op)], map(self.value, node.values))
            case ast.Compare():
                return self._compare(node)
            case ast.Call():
                return self._call(node)
        name = dotted_name(node)
        return self.columns[int(name[1:])] if ALIAS.fullmatch(name) else (CONSTANTS | CONTRASTS)[name]

    def call_with_options(self, function: Callable[..., Any], first: Any, call: ast.Call, skip: int = 1) -> Any:
        """Call `function` on `first` and on the arguments of `call`, of which the first `skip` are left out."""
        options = {str(keyword.arg): self._option(keyword.value) for keyword in call.keywords}
        return _apply(dotted_name(call.func), function, [first, *map(self._option, call.args[skip:])], options)

    def _compare(self, node: ast.Compare) -> Condition:
        """A chain such as 50 < age <= 60 holds where each of its links does."""
        left, holds = self.value(node.left), None
        for symbol, right in zip(node.ops, map(self.value, node.comparators), strict=True):
            link = compare(type(symbol), left, right)
            left, holds = right, link if holds is None else both(holds, link)
        assert holds is not None
        return holds

    def _call(self, call: ast.Call) -> Any:
        name = dotted_name(call.func)
        if name == "c":
            return tuple(map(self._option, call.args))
        if name in FUNCTIONS:
            keywords = {str(keyword.arg): self.value(keyword.value) for keyword in call.keywords}
            return _apply(name, FUNCTIONS[name], list(map(self.value, call.args)), keywords)
        if name in CONTRASTS:
            return lambda levels: self.call_with_options(CONTRASTS[name], levels, call, skip=0)
        if name in CATEGORY_FUNCTIONS:
            raise ValueError(f"{name}(column) must stand on its own, outside any other function")
        if not call.args:
            raise ValueError(f"{name}() needs a column as its first argument")
        x = self.value(call.args[0])
        if self.is_learning:
            self.transforms[call.col_offset] = self.call_with_options(TRANSFORMS[name], x, call)
        return self.transforms[call.col_offset].apply(x)

    def _option(self, node: ast.expr) -> Any:
        """A value that is the same for all rows, such as a number of knots or an item of a list."""
        value = self.value(node)
        if isinstance(value, np.ndarray | np.generic) and (value.ndim == 0 or not is_listed(node)):
            return tuple(value.tolist()) if value.ndim else value.item()
        if isinstance(value, np.ndarray | Condition | Labels):
            raise ValueError("it has a column where an option or a constant is needed")
        return value

    def _run_python(self, node: ast.expr) -> Any:
        """Leave a part that is not listed, such as x.clip(0, 1), to Python, with pandas series for the columns.

        Only what a user has typed comes here: `Expression` refuses such parts in a model file.
        """
        names: dict[str, Any] = {"np": np}
        evaluate = self.value

        class FillIn(ast.NodeTransformer):
            def visit(self, part: Any) -> Any:
                if ALIAS.fullmatch(dotted_name(part)) or (isinstance(part, ast.Call) and is_listed(part)):
                    names[name := f"value{len(names)}"] = _for_python(evaluate(part))
                    return ast.copy_location(ast.Name(name, ast.Load()), part)
                return self.generic_visit(part)

        code = compile(ast.Expression(FillIn().visit(copy.deepcopy(node))), "<formula>", "eval")
        return _from_python(eval(code, names))


def _apply(name: str, function: Callable[..., Any], arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Call a listed function. If the arguments do not fit, say so under the `name` that the formula gives it."""
    try:
        return function(*arguments, **options)
    except TypeError:
        signature = inspect.signature(function)
        known = [each.name for each in signature.parameters.values() if each.default is not each.empty]
        if unknown := [option for option in options if option not in signature.parameters]:
            advice = f". Its options are {listing(known)}" if known else ""
            raise ValueError(f"{name}() has no option {unknown[0]}={advice}") from None
        try:
            signature.bind(*arguments, **options)
        except TypeError as error:
            raise ValueError(f"the arguments do not fit {name}(): {error}") from None
        raise ValueError(f"an argument of {name}() is of the wrong kind") from None


def _for_python(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, Labels):
        return pd.Series(pd.Categorical.from_codes(value.codes, list(value.levels)))
    if isinstance(value, Condition):
        value = value.truth if np.isnan(value.truth).any() else value.truth.astype(bool)
    return pd.Series(value, copy=True) if isinstance(value, np.ndarray) and value.ndim == 1 else value


def _from_python(result: Any) -> Any:
    if isinstance(result, list | range):
        return tuple(result)
    if not hasattr(result, "shape") or result.ndim == 0:
        return result
    if result.ndim > 1:
        return np.asarray(result, dtype=np.float64)
    column = read_column(result, "Its result")
    if column.levels is not None:
        return Labels(column.values, tuple(map(as_level, column.levels)))
    numbers = column.values.astype(np.float64)
    return Condition(numbers) if column.values.dtype == bool else numbers
