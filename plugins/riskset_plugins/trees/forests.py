"""Random survival forests (Ishwaran and others, 2008), and their form for competing risks (2014)."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, count_threads, listing
from riskset_plugins.trees.base import HazardTrees, TreeModel, whole_number
from riskset_plugins.trees.ensemble import Bags


class Forest(TreeModel):
    """The parameters and the resampling of both forests."""

    n_estimators: int = 300
    bootstrap: bool = True
    n_jobs: int | None = None

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        if not isinstance(self.bootstrap, bool | np.bool_):
            raise rs.DataError(f"bootstrap must be True or False, not {self.bootstrap!r}.")
        seeds = self._seeds(whole_number("n_estimators", self.n_estimators, 1))
        self._grow(X, y, seeds, bool(self.bootstrap), count_threads(self.n_jobs), self._focus(y))

    def _focus(self, y: rs.Outcome) -> int:
        return 0

    def _automatic_leaf_size(self, subjects: float) -> int:
        return 15

    def _walk(self, X: rs.Design) -> tuple[Bags | None, int | None]:
        return None, self.n_jobs


class SurvivalForest(Forest, HazardTrees):
    """A random survival forest."""


class IncidenceForest(Forest, rs.IncidenceModel):
    """A random forest for competing risks."""

    split_cause: Any = None

    def _focus(self, y: rs.Outcome) -> int:
        if self.split_cause is None:
            return 0
        if self.split_cause not in y.causes:
            raise rs.DataError(f"split_cause is {self.split_cause!r}, but the causes are: {listing(y.causes)}.")
        return y.causes.index(self.split_cause) + 1

    def _incidence(self, X: rs.Design, times: Floats, cause: Any) -> Floats:
        return self.trees_.incidence(X.matrix, times, self.causes_.index(cause), *self._walk(X))
