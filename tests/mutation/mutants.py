"""Every version of a plugin's source that differs from it by one small mechanical change."""

import ast
import copy
from dataclasses import dataclass

OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
}
COMPARISONS = {
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
SIDES = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Mutant:
    kind: str
    line: int
    before: str
    after: str
    source: str

    def __str__(self):
        return f"line {self.line}, {self.kind}: {self.before}  →  {self.after}"


def mutants_of(source):
    """The distinct mutants. Only the bodies of functions are changed, and not the hook that registers the model."""
    tree = ast.parse(source)
    seen = {ast.unparse(tree)}
    for node in _nodes_to_change(tree):
        for kind, replacement in _changes(node):
            # Copying with this memo puts the replacement wherever the node was.
            changed = ast.unparse(copy.deepcopy(tree, {id(node): replacement}))
            if changed not in seen:
                seen.add(changed)
                yield Mutant(kind, node.lineno, ast.unparse(node), ast.unparse(replacement), changed)


def _nodes_to_change(tree):
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name != "riskset_models"]
    return dict.fromkeys(node for function in functions for line in function.body for node in ast.walk(line))


def _changes(node):
    if isinstance(node, ast.BinOp | ast.AugAssign):
        for operator in OPERATORS.get(type(node.op), []):
            yield "operator", _with(node, op=operator())
    if isinstance(node, ast.BinOp):
        yield "dropped term", node.left
        yield "dropped term", node.right
        if isinstance(node.op, ast.Sub | ast.Div | ast.Pow | ast.MatMult):
            yield "swapped arguments", _with(node, left=node.right, right=node.left)
    elif isinstance(node, ast.AugAssign):
        yield "dropped term", ast.Pass()
    elif isinstance(node, ast.UnaryOp):
        yield "operator", node.operand
    elif isinstance(node, ast.Compare):
        for comparison in COMPARISONS.get(type(node.ops[0]), []):
            yield "comparison", _with(node, ops=[comparison(), *node.ops[1:]])
    elif isinstance(node, ast.Call) and node.args:
        yield "dropped term", node.args[0]
        if len(node.args) > 1:
            yield "swapped arguments", _with(node, args=[node.args[1], node.args[0], *node.args[2:]])
    elif isinstance(node, ast.Constant):
        for value in _other_constants(node.value):
            yield "constant", ast.Constant(value)


def _other_constants(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1, 0, 1]
    if isinstance(value, float):
        return [value * 2, value / 2, 0.0, 1.0]
    return [SIDES[value]] if value in SIDES else []


def _with(node, **changes):
    changed = copy.copy(node)
    vars(changed).update(changes)
    return changed
