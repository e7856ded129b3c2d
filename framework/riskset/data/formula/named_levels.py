"""Refusing a condition that names a level which its category does not have, and so could never hold."""

import ast
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from riskset.data.formula.evaluation import Interpreter
from riskset.data.formula.expressions import is_listed, parts_of
from riskset.data.formula.factors import Factor, blamed_on
from riskset.data.formula.values import Labels, find_level
from riskset.errors import listing, suggest


def refuse_unknown_levels(factor: Factor, levels: Mapping[str, tuple[Any, ...]]) -> None:
    """Check each comparison in a factor, given every level that its categorical columns may have."""
    expression = factor.expression
    if expression.is_column:
        return
    # The levels of each side of a comparison do not depend on the rows, so none are needed.
    no_rows = [
        Labels(np.empty(0, np.intp), levels[name]) if name in levels else np.empty(0) for name in expression.columns
    ]
    interpreter = Interpreter(no_rows, factor.transforms)
    with blamed_on(expression):
        for node in ast.walk(expression.tree):
            if isinstance(node, ast.Compare) and all(map(is_listed, parts_of(node))):
                for left, right in pairwise(map(interpreter.value, [node.left, *node.comparators])):
                    _require_levels(left, right)
                    _require_levels(right, left)


def _require_levels(category: Any, named: Any) -> None:
    if not isinstance(category, Labels) or isinstance(named, Labels):
        return
    for label in named if isinstance(named, tuple) else [named]:
        if find_level(category.levels, label) is None:
            advice = suggest(label, map(str, category.levels))
            raise ValueError(f"{label!r} is not among the levels {listing(list(map(repr, category.levels)))}.{advice}")
