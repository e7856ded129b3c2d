"""The peers' models as plugins. Each declares only what its library gets right."""

import numpy as np

import riskset as rs
from riskset_validation.extras import require
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.peers.data import PeerData, step


class LifelinesCox(rs.HazardModel):
    """lifelines' `CoxPHFitter`: Efron's ties, with Breslow's baseline. Its baseline ignores entry times."""

    supports = rs.Supports.WEIGHTS | rs.Supports.STRATA
    baseline = "breslow"

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        require("lifelines")
        self.fitted_ = lifelines_fits.fit_cox(PeerData.from_arrays(X.matrix, y, X.strata))
        self.coef_, self.loglik_ = self.fitted_.params_.to_numpy(), self.fitted_.log_likelihood_
        self.se_ = self.fitted_.standard_errors_.to_numpy()

    def _cumulative_hazard(self, X: rs.Design, times: np.ndarray) -> np.ndarray:
        return lifelines_fits.cox_cumulative_hazard(self.fitted_, X.matrix, X.strata, times)

    def _risk(self, X: rs.Design) -> np.ndarray:
        return X.matrix @ self.coef_


class LifelinesKaplanMeier(rs.HazardModel):
    """lifelines' `KaplanMeierFitter` and `NelsonAalenFitter`."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY
    ignores_predictors = True

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("lifelines")
        data = PeerData.from_arrays(X, y)
        self.survival_ = lifelines_fits.fit_kaplan_meier(data).survival_function_
        self.hazard_ = lifelines_fits.fit_nelson_aalen(data).cumulative_hazard_

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.tile(lifelines_fits.column_at(self.survival_, times, 1.0), (len(X), 1))

    def _cumulative_hazard(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.tile(lifelines_fits.column_at(self.hazard_, times, 0.0), (len(X), 1))


class SksurvCox(rs.HazardModel):
    """scikit-survival's `CoxPHSurvivalAnalysis`, on centred columns."""

    ties: str = "efron"
    baseline = "breslow"

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("sksurv")
        self.centre_ = X.mean(axis=0)
        self.fitted_ = sksurv_fits.fit_cox(PeerData.from_arrays(X - self.centre_, y), self.ties)
        self.coef_ = self.fitted_.coef_

    def _cumulative_hazard(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return sksurv_fits.cumulative_hazard(self.fitted_, X - self.centre_, times)

    def _risk(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_


class SksurvKaplanMeier(rs.HazardModel):
    """scikit-survival's `kaplan_meier_estimator`."""

    supports = rs.Supports.ENTRY
    ignores_predictors = True

    def _fit(self, X: np.ndarray, y: rs.Outcome) -> None:
        require("sksurv")
        self.times_, self.survival_ = sksurv_fits.kaplan_meier(PeerData.from_arrays(X, y))

    def _survival(self, X: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.tile(step(self.times_, self.survival_, times, 1.0), (len(X), 1))


BOTH_TIES = {"cox-efron": {"ties": "efron"}, "cox-breslow": {"ties": "breslow"}}

SPECS = [
    rs.ModelSpec("lifelines-cox", LifelinesCox, "cox-efron", peer="lifelines"),
    rs.ModelSpec("lifelines-kaplan-meier", LifelinesKaplanMeier, "kaplan-meier", peer="lifelines"),
    rs.ModelSpec("sksurv-cox", SksurvCox, BOTH_TIES, peer="scikit-survival"),
    rs.ModelSpec("sksurv-kaplan-meier", SksurvKaplanMeier, "kaplan-meier", peer="scikit-survival"),
]
