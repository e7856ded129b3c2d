"""One survival tree, to be read as rules."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, inputs_of, require_intact, require_tree_array, subject_shares, sum_by, summary_table
from riskset_plugins.trees.base import HazardTrees, whole_number
from riskset_plugins.trees.drawing import MAX_LEAVES, draw_tree
from riskset_plugins.trees.layout import END_STEP, FIRST_STEP
from riskset_plugins.trees.rules import Branch, branches, indent

if TYPE_CHECKING:
    import pandas as pd


@rs.stored("riskset.trees.single", ["statistics_", "sizes_", "events_", "follow_up_", "had_missing_"])
class SurvivalTree(HazardTrees):
    """One tree of log-rank splits, with Kaplan-Meier and Nelson-Aalen leaves. `print(tree)` shows its rules.

    The parameters mean what they do for `SurvivalForest`. By default the tree is small enough to read, tries every
    cut of every predictor, and has at least 15 subjects, and 5% of them, in a leaf. `random_state` decides between
    equally good predictors, and deals the folds that test a category with many levels. Leaves are numbered from 1,
    from the left.

    Attributes:
        statistics_: For each node, the log-rank chi-square of its split. The split was chosen to make it large, so
            it has no chi-square distribution.
        sizes_, events_, follow_up_: For each node that is a leaf, its weight of subjects and of events, and its
            last time at risk.
        had_missing_: For each column, whether the training data had missing values.
    """

    max_features: int | float | str | None = None
    max_depth: int | None = 3
    max_bins: int | None = None

    def apply(self, X: Any) -> Floats:
        """The number of each row's leaf; NaN for a row that `missing="drop"` leaves out."""
        design, complete = inputs_of(self).encode(X)
        numbers, found = np.zeros(len(self.sizes_)), np.full(len(complete), np.nan)
        for number, leaf in enumerate(self._leaves(), start=1):
            numbers[leaf.node] = number
        found[complete] = numbers[self.trees_.leaves(design.matrix)[:, 0]]
        return found

    def leaf_curve(self, leaf: int) -> rs.Curves:
        """A leaf's survival up to its last time at risk; or its cumulative hazard, if the fit gives no survival."""
        leaves = self._leaves()
        if whole_number("leaf", leaf, 1) > len(leaves):
            raise rs.DataError(f"The tree has {len(leaves)} leaves, so there is no leaf {leaf}.")
        return self._curve(leaves[leaf - 1], leaf)

    def summary(self) -> "pd.DataFrame":
        """A table with a line for each leaf."""
        leaves = self._leaves()
        nodes = [leaf.node for leaf in leaves]
        columns: dict[str, Any] = {"rule": [leaf.rule for leaf in leaves]}
        columns |= {"subjects": self.sizes_[nodes], "events": self.events_[nodes]}
        if self._gives_survival:
            columns["median"] = [self._curve(leaf).quantile(0.5)[0] for leaf in leaves]
        table = summary_table(columns | {"follow-up": self.follow_up_[nodes]}, range(1, len(leaves) + 1), self._title)
        table.index.name = "leaf"
        return table

    def plot(self, figure: Any = None) -> Any:
        """Draw the splits above each leaf's curve, on a new or an empty matplotlib figure, and return that."""
        leaves = dict(enumerate(self._leaves(), start=1))
        if len(leaves) > MAX_LEAVES:
            raise rs.DataError(
                f"{len(leaves):,} leaves are too many to draw, and the limit is {MAX_LEAVES}. Refit with max_depth=4, "
                "or use print(tree) and tree.leaf_curve(leaf).plot()."
            )
        titles = ["\n".join([f"leaf {number}", *self._counts(leaf)]) for number, leaf in leaves.items()]
        return draw_tree(self._branches(), titles, [self._curve(leaf) for leaf in leaves.values()], figure)

    def __str__(self) -> str:
        if not self.__sklearn_is_fitted__():
            return repr(self)
        lines, number = [self._title], 0
        for branch in self._branches():
            lines.append(indent(branch.turns) + branch.last_step)
            if branch.is_leaf:
                number += 1
                lines[-1] += f": leaf {number}, {', '.join(self._counts(branch))}, {self._outline(branch)}"
        return "\n".join(lines)

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        self.statistics_ = self._grow(X, y, self._seeds(1), bootstrap=False, held_out=False, n_jobs=None)
        leaf, nodes = self.trees_.leaves(X.matrix)[:, 0], len(self.statistics_)
        self.sizes_ = sum_by(leaf, y.weight * subject_shares(y), nodes)
        self.events_, self.follow_up_ = sum_by(leaf, y.weight * y.event, nodes), np.zeros(nodes)
        np.maximum.at(self.follow_up_, leaf, y.time)
        self.had_missing_ = np.asarray(np.isnan(X.matrix).any(axis=0))

    def _automatic_leaf_size(self, subjects: float) -> int:
        return max(15, math.ceil(subjects / 20))

    def _check_state(self) -> None:
        super()._check_state()
        require_intact(len(self.trees_) == 1, "there are several")
        for name in ("statistics_", "sizes_", "events_", "follow_up_"):
            require_tree_array(name, vars(self).get(name), np.float64, len(self.trees_.nodes))
        require_tree_array("had_missing_", vars(self).get("had_missing_"), np.bool_, len(self.columns_))

    @property
    def _gives_survival(self) -> bool:
        return rs.Quantity.SURVIVAL in self.capabilities.quantities

    @property
    def _title(self) -> str:
        about = f"{self.estimand_} of {self.causes_[0]!r}" if self.training_.competing else self.estimand_
        return f"Survival tree of the {about}: {self.training_}"

    def _branches(self) -> list[Branch]:
        terms = self.encoder_.terms
        levels = [terms[name].levels if n else None for name, n in zip(self.columns_, self.trees_.levels, strict=True)]
        return list(branches(self.trees_, self.columns_, levels, self.had_missing_))

    def _leaves(self) -> list[Branch]:
        return [branch for branch in self._branches() if branch.is_leaf]

    def _counts(self, leaf: Branch) -> list[str]:
        counts = {"subject": self.sizes_[leaf.node], "event": self.events_[leaf.node]}
        shown = {noun: f"{n:,.1f}".removesuffix(".0") if n >= 1 else f"{n:.2g}" for noun, n in counts.items()}
        return [f"1 {noun}" if n == "1" else f"{n} {noun}s" for noun, n in shown.items()]

    def _outline(self, leaf: Branch) -> str:
        """The median, or else where the curve ends."""
        curve = self._curve(leaf)
        if self._gives_survival and not np.isnan(median := curve.quantile(0.5)[0]):
            return f"median {median:g}"
        return f"{curve.quantity} {curve.values[0, -1]:.2f} at {curve.times[-1]:g}"

    def _curve(self, leaf: Branch, number: int | None = None) -> rs.Curves:
        steps = slice(*self.trees_.nodes[leaf.node, [FIRST_STEP, END_STEP]])
        times, hazards = self.trees_.times[self.trees_.step_keys[steps]], self.trees_.step_hazards[steps]
        if (end := self.follow_up_[leaf.node]) not in times[-1:]:
            times, hazards = np.append(times, end), np.append(hazards, 0)
        values: Any = np.cumprod(1 - hazards) if self._gives_survival else np.cumsum(hazards)
        return rs.Curves(
            quantity=rs.Quantity.SURVIVAL if self._gives_survival else rs.Quantity.CUMULATIVE_HAZARD,
            estimand=self.estimand_,
            cause=self.causes_[0] if self.training_.competing else None,
            times=times,
            values=values[None],
            labels=[leaf.rule if number is None else f"leaf {number}"],
            end=np.array([np.inf if self._gives_survival and values[-1] == 0 else end]),
        )
