"""A tree's splits in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskset.backend import COLUMN, FEW_LEVELS, LEAF, LEFT, MISSING_RIGHT, Bools, Ints
from riskset_plugins.trees.ensemble import Trees

# How many levels a rule names, if it has more than `FEW_LEVELS`.
LEVELS_SHOWN = 5


@dataclass(frozen=True)
class SplitCondition:
    """The values of one column that reach a node: `above < value <= up_to`, or some levels; and perhaps NaN.

    For a category, `labels` are all its levels, and `codes` are the positions among them of those that reach the node.
    """

    name: str
    missing: bool
    labels: Sequence[Any] = ()
    codes: Ints | None = None
    above: float = -np.inf
    up_to: float = np.inf

    def __str__(self) -> str:
        if (self.codes is not None and len(self.codes) == 0) or self.above == np.inf:
            return f"{self.name} is missing"
        if self.codes is not None:
            shown = _list_levels(self.labels, self.codes)
            known = f"{self.name} = {shown}" if len(self.codes) == 1 else f"{self.name} in {{{shown}}}"
        elif self.up_to == np.inf:
            known = f"{self.name} is known" if self.above == -np.inf else f"{self.name} > {_number(self.above)}"
        else:
            lower_limit = f"{_number(self.above)} < " if self.above > -np.inf else ""
            known = f"{lower_limit}{self.name} ≤ {_number(self.up_to)}"
        return f"({known} or missing)" if self.missing else known


@dataclass(frozen=True)
class Branch:
    """A node, and the way to it.

    Attributes:
        turns: For each split on the way, whether it went right.
        conditions: One for each column split on the way. The last is that of the latest split.
    """

    node: int
    is_leaf: bool
    turns: tuple[bool, ...] = ()
    conditions: tuple[SplitCondition, ...] = ()

    @property
    def rule(self) -> str:
        return " and ".join(map(str, self.conditions)) or "all"

    @property
    def last_step(self) -> str:
        return str(self.conditions[-1]) if self.conditions else "all"


def branches(tree: Trees, names: Sequence[str], levels: Sequence[Any], had_missing: Bools) -> Iterator[Branch]:
    """The nodes of the first tree, depth first and from the left. `levels` has None for a numeric column."""
    waiting = [Branch(0, tree.nodes[0, COLUMN] == LEAF)]
    while waiting:
        yield (branch := waiting.pop())
        if branch.is_leaf:
            continue
        node, threshold = tree.nodes[branch.node], tree.thresholds[branch.node]
        j = node[COLUMN]
        others = {condition.name: condition for condition in branch.conditions}
        so_far = others.pop(names[j], None) or _all_values(names[j], levels[j], bool(had_missing[j]))
        for right in (True, False):
            condition = replace(so_far, missing=so_far.missing and node[MISSING_RIGHT] == right)
            if so_far.codes is not None:
                goes_right = tree.splits.levels_going_right(branch.node, so_far.codes)
                condition = replace(condition, codes=so_far.codes[goes_right == right])
            elif right:
                condition = replace(condition, above=float(threshold))
            else:
                condition = replace(condition, up_to=min(float(threshold), so_far.up_to))
            child = int(node[LEFT]) + right
            is_leaf = tree.nodes[child, COLUMN] == LEAF
            waiting.append(Branch(child, is_leaf, (*branch.turns, right), (*others.values(), condition)))


def indent(turns: Sequence[bool]) -> str:
    """The lines that lead to a node in a printed tree."""
    stems = ["   " if right else "│  " for right in turns[:-1]]
    return "".join([*stems, "└─ " if turns[-1] else "├─ "]) if turns else ""


def _all_values(name: str, labels: Sequence[Any] | None, missing: bool) -> SplitCondition:
    if labels is None:
        return SplitCondition(name, missing)
    return SplitCondition(name, missing, labels, np.arange(len(labels)))


def _list_levels(labels: Sequence[Any], codes: Ints) -> str:
    if len(codes) <= FEW_LEVELS:
        return ", ".join(str(labels[code]) for code in codes)
    return f"{_list_levels(labels, codes[:LEVELS_SHOWN])} and {len(codes) - LEVELS_SHOWN:,} more"


def _number(value: float) -> str:
    """Six digits, or as many as it takes to keep the half in a cut between large whole numbers."""
    digits = min(max(6, len(f"{abs(value):.0f}") + 1), 17)
    return f"{value:.{digits}g}"
