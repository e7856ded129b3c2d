"""One survival tree, to be read as rules."""

import riskset as rs
from riskset_plugins.trees.base import HazardTrees


class SurvivalTree(HazardTrees):
    """One tree of log-rank splits, with Kaplan-Meier and Nelson-Aalen leaves."""

    max_features: int | float | str | None = None
    max_depth: int | None = 3
    max_bins: int | None = None

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        self.statistics_ = self._grow(X, y, self._seeds(1), bootstrap=False, n_jobs=None)

    def _automatic_leaf_size(self, subjects: float) -> int:
        return max(15, int(subjects / 20))
