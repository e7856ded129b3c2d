"""scikit-survival's Coxnet as a plugin that tunes itself."""

from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.extras import require
from riskset_validation.peers import lasso_fits, sksurv_fits
from riskset_validation.peers.data import PeerData


class SksurvCoxnet(rs.HazardModel):
    """`CoxnetSurvivalAnalysis` on standardised columns, at the penalty of its own path with the best held-out score.

    The score is scikit-survival's own, Harrell's concordance, as `GridSearchCV` would use.
    """

    l1_ratio: float = 1.0
    folds: int = 10
    n_alphas: int = 100
    random_state: int | None = 0

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("sksurv")
        data = PeerData.from_arrays(X, y)
        penalties = self._path(data, None)[0].alphas_ / data.event.mean()
        splits = rs.folds(y, self.folds, random_state=self.random_state)
        scores = [found for split in splits if (found := self._scores(data, penalties, *split))]
        if not scores:
            raise rs.DataError("No fold has a pair of rows to compare, so no penalty can be chosen.")
        best = int(np.mean([each[: min(map(len, scores))] for each in scores], axis=0).argmax())
        self.fitted_, self.centre_, self.scale_ = self._path(data, penalties[: best + 1], fit_baseline_model=True)
        self.penalty_ = float(self.fitted_.alphas_[-1] / data.event.mean())
        self.coef_ = self.fitted_.coef_[:, -1] / self.scale_

    def _path(self, data: PeerData, penalties: Any, **options: Any) -> tuple[Any, np.ndarray, np.ndarray]:
        """The fit, and the centre and scale of its columns. A path that overflows is cut short until it does not."""
        centre, scale = data.X.mean(axis=0), np.where(np.ptp(data.X, axis=0) > 0, data.X.std(axis=0), 1)
        data, depth = replace(data, X=(data.X - centre) / scale), 0.01
        while True:
            grid = {"n_alphas": self.n_alphas, "alpha_min_ratio": depth} if penalties is None else {}
            try:
                fitted = lasso_fits.coxnet(
                    data, penalties, self.l1_ratio, lasso_fits.DEFAULT_TOLERANCE, **grid, **options
                )
                return fitted, centre, scale
            except ArithmeticError:
                if depth > 0.5 or (penalties is not None and len(penalties) == 1):
                    raise
                depth, penalties = depth**0.75, None if penalties is None else penalties[: len(penalties) * 3 // 4]

    def _scores(self, data: PeerData, penalties: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
        """The concordance at each penalty that the fold's path reached; none if the fold has no pair to compare."""
        from sksurv.metrics import concordance_index_censored

        event, time = data.event[test], data.time[test]
        if not event.any() or not (time > time[event].min()).any():
            return []
        part = replace(data, X=data.X[train], time=data.time[train], cause=data.cause[train])
        fitted, _, scale = self._path(part, penalties)
        return [concordance_index_censored(event, time, risk)[0] for risk in fitted.coef_.T @ (data.X[test] / scale).T]

    def _cumulative_hazard(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return sksurv_fits.cumulative_hazard(self.fitted_, (X - self.centre_) / self.scale_, times)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_


SPECS = [rs.ModelSpec("sksurv-coxnet", SksurvCoxnet, check_params={"folds": 3, "n_alphas": 6}, peer="scikit-survival")]
