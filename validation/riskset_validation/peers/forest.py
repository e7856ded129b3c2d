"""scikit-survival's tree ensembles as plugins, so that the benchmark can set them beside riskset's forests."""

from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.extras import require
from riskset_validation.peers.data import PeerData

MAX_BYTES = 4e9


def oversized_forest(times: np.ndarray, trees: int, leaf: int) -> str:
    """Why scikit-survival's forest cannot be grown on these rows, or "". Each node keeps two curves on all times."""
    size = 16 * len(np.unique(times)) * trees * len(times) / leaf
    return f"scikit-survival's forest would take about {size / 1e9:,.0f} GB." if size > MAX_BYTES else ""


class SksurvEnsemble(rs.HazardModel):
    """Reads curves from an ensemble's own grid, since its step functions are wrong before their first time."""

    n_estimators: int = 100
    random_state: int | None = 0

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("sksurv")
        data = PeerData.from_arrays(X, y)
        self.fitted_ = self._unfitted(data).fit(data.X, data.structured)

    def _unfitted(self, data: PeerData) -> Any:
        raise NotImplementedError

    def _cumulative_hazard(self, X: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fitted_.unique_times_, self.fitted_.predict_cumulative_hazard_function(X, return_array=True)

    def _survival(self, X: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.fitted_.unique_times_, self.fitted_.predict_survival_function(X, return_array=True)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return self.fitted_.predict(X)


class SksurvForest(SksurvEnsemble):
    """scikit-survival's `RandomSurvivalForest`, with leaves of 15 in place of its 3, which overfit."""

    min_samples_leaf: int = 15
    max_features: int | float | str | None = "sqrt"
    max_depth: int | None = None

    def _unfitted(self, data: PeerData) -> Any:
        from sksurv.ensemble import RandomSurvivalForest

        if reason := oversized_forest(data.time, self.n_estimators, self.min_samples_leaf):
            raise rs.DataError(f"{reason} Use fewer rows or trees, or coarser times.")
        return RandomSurvivalForest(
            n_estimators=self.n_estimators,
            min_samples_leaf=self.min_samples_leaf,
            max_features=self.max_features,
            max_depth=self.max_depth,
            random_state=self.random_state,
        )


class SksurvBoosting(SksurvEnsemble):
    """scikit-survival's `GradientBoostingSurvivalAnalysis`: regression trees on Cox's partial likelihood."""

    learning_rate: float = 0.1
    max_depth: int = 3
    min_samples_leaf: int = 1
    subsample: float = 1.0

    def _unfitted(self, data: PeerData) -> Any:
        from sksurv.ensemble import GradientBoostingSurvivalAnalysis

        return GradientBoostingSurvivalAnalysis(
            n_estimators=self.n_estimators,
            learning_rate=self.learning_rate,
            max_depth=self.max_depth,
            min_samples_leaf=self.min_samples_leaf,
            subsample=self.subsample,
            random_state=self.random_state,
        )


SPECS = [
    rs.ModelSpec(
        "sksurv-forest",
        SksurvForest,
        check_params={"n_estimators": 10},
        peer="scikit-survival",
        search_space={"min_samples_leaf": [5, 15, 50], "max_features": ["sqrt", 0.7]},
    ),
    rs.ModelSpec(
        "sksurv-boosting",
        SksurvBoosting,
        check_params={"n_estimators": 10, "subsample": 0.8},
        peer="scikit-survival",
        search_space={"learning_rate": [0.03, 0.1], "max_depth": [1, 2, 3]},
        shrinks=True,  # With so few trees.
    ),
]
