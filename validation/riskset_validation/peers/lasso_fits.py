"""The peers' penalised Cox fits, with riskset's penalty per event translated to each peer's own scale."""

from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.peers import lifelines_fits, sksurv_fits
from riskset_validation.peers.data import PeerData

DEFAULT_TOLERANCE = 1e-7


def deviations(X: np.ndarray, y: rs.Outcome) -> np.ndarray:
    """Weighted standard deviations in which a subject counts once, however its follow-up is cut into rows."""
    weight = np.array(y.weight)
    if y.subject is not None and y.has_entry:
        length = y.time - y.entry
        weight *= length / np.array([length[y.subject == subject].sum() for subject in y.subject])
    return np.sqrt(np.average((X - np.average(X, axis=0, weights=weight)) ** 2, axis=0, weights=weight))


def standardised(data: PeerData, y: rs.Outcome) -> PeerData:
    return replace(data, X=(data.X - data.X.mean(axis=0)) / deviations(data.X, y))


def events(data: PeerData) -> float:
    return float(data.event.sum() if data.weight is None else data.weight @ data.event)


def coxnet(data: PeerData, penalties: Any, l1_ratio: float, tol: float = 1e-20, **options: Any) -> Any:
    """Coxnet divides the likelihood by the rows. It may return fewer solutions than `penalties`."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    data.refuse(sksurv_fits.NAME, "entry", "weight", "strata", "offset")
    alphas = None if penalties is None else np.asarray(penalties) * data.event.mean()
    model = CoxnetSurvivalAnalysis(alphas=alphas, l1_ratio=l1_ratio, tol=tol, max_iter=10**7, **options)
    return model.fit(data.X, data.structured)


def sksurv_ridge(data: PeerData, penalty: float, ties: str) -> np.ndarray:
    """Its ridge Cox model does not divide the likelihood at all."""
    return sksurv_fits.fit_cox(data, ties, alpha=penalty * events(data)).coef_


def lifelines_ridge(data: PeerData, penalty: float) -> np.ndarray:
    """lifelines divides by the rows, and penalises coefficients per unweighted sample standard deviation."""
    penalizer = penalty * events(data) / len(data.X) / data.X.var(axis=0, ddof=1)
    return lifelines_fits.fit_cox(data, penalizer=penalizer).params_.to_numpy()
