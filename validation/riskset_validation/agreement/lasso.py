"""Penalised Cox regression: paths, penalty factors, curves, and each fold of a cross-validation.

The peers penalise each level of a category on its own, so the model is asked to do the same.
"""

from functools import cache, partial
from typing import Any

import numpy as np

from riskset_validation.agreement.compare import Getters, KnownEstimator, offered
from riskset_validation.checks.check import CheckContext, probe_rows, probe_times
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers import lasso_fits
from riskset_validation.peers.data import PeerAnswer, PeerData, Unsupported

VARIED = ("entry", "strata", "weights", "offset", "entry+strata+weights+offset+clusters")
CASES = [
    "rossi",
    "veteran",
    "breast-cancer",
    "stanford",
    "cgvhd+first-cause",
    *(f"veteran+{variant}" for variant in VARIED),
]
PENALTIES = (0.2, 0.1, 0.04)
PATHS = {"lasso path": 1.0, "elastic-net path": 0.4, "ridge path": 0.0}
# The single fits and the cross-validation use the elastic net, and the single fits the last penalty.
L1_RATIO = 0.4
FOLDS = 4
PER_ROW = "The penalty is multiplied by events / rows."


def fold_labels(sample: Sample) -> np.ndarray:
    """Clusters are dealt out in turn, so that R needs no random numbers."""
    return sample.y.cluster_codes % FOLDS


def factors(sample: Sample) -> np.ndarray:
    """A penalty factor for each column. The last is not penalised."""
    return np.append(1 + np.arange(PeerData.of(sample).X.shape[1] - 1) % 3 / 2, 0)


def measure(context: CheckContext, sample: Sample) -> Getters:
    """Coefficients are compared per standard deviation, so that the tolerance means the same for each."""
    scale = lasso_fits.deviations(PeerData.of(sample).X, sample.y)
    shared: dict[str, Any] = {"standardize": "all", "group_levels": False, "tolerance": 1e-11}

    def path(l1_ratio: float, penalties: Any) -> Any:
        model = context.create(0, **sample.roles, **shared, l1_ratio=l1_ratio)
        return offered(model, "fit_path")(sample.X, sample.y, penalties)

    def fit(**changes: Any) -> Any:
        return context.fit(sample, 0, **shared | {"l1_ratio": L1_RATIO, "penalty": PENALTIES[-1]} | changes)

    single = cache(fit)
    tuned = cache(lambda: offered(fit(penalty="cv", penalties=PENALTIES, folds=fold_labels(sample)), "cv_"))
    rows, times = probe_rows(len(sample)), probe_times(sample.y)

    def with_factors() -> Any:
        return fit(penalty_factor=dict(zip(single().columns_, factors(sample), strict=True))).coef_ * scale

    return {
        **{name: partial(lambda ratio: path(ratio, PENALTIES).coef * scale, ratio) for name, ratio in PATHS.items()},
        "first penalty": lambda: path(1.0, 1).penalties[0],
        "indicators unscaled": lambda: fit(standardize="continuous").coef_ * scale,
        "penalty factors": with_factors,
        "curves": lambda: single().predict_cumulative_hazard(sample.X.iloc[rows], times, extend=True).values,
        "martingale residuals": lambda: offered(single(), "residuals")(sample.X, sample.y, "martingale")[rows],
        "fold deviances": lambda: tuned().values,
        "cross-validation curve": lambda: [tuned().mean, tuned().se],
        "chosen penalties": lambda: [tuned().penalty("min"), tuned().penalty("1se")],
    }


def from_sksurv(sample: Sample, ties: str) -> dict[str, PeerAnswer]:
    data = lasso_fits.standardised(PeerData.of(sample), sample.y)
    ridge = [lasso_fits.sksurv_ridge(data, penalty, ties) for penalty in PENALTIES]
    answers = {"ridge path": PeerAnswer(ridge, "The penalty is multiplied by the events.")}
    if ties == "efron" and data.has_ties:
        return answers
    for name, l1_ratio in PATHS.items():
        if l1_ratio > 0:
            answers[name] = PeerAnswer(lasso_fits.coxnet(data, PENALTIES, l1_ratio).coef_.T, PER_ROW)
    first = lasso_fits.coxnet(data, None, 1.0, n_alphas=3, alpha_min_ratio=0.5).alphas_[0]
    given = factors(sample)
    weighted = lasso_fits.coxnet(data, np.multiply(PENALTIES, given.mean()), L1_RATIO, penalty_factor=given)
    return answers | {
        "first penalty": PeerAnswer(first / data.event.mean(), PER_ROW),
        "penalty factors": PeerAnswer(weighted.coef_[:, -1], f"{PER_ROW} Coxnet rescales the factors to a mean of 1."),
    }


def from_lifelines(sample: Sample, ties: str) -> dict[str, PeerAnswer]:
    data = lasso_fits.standardised(PeerData.of(sample), sample.y)
    if ties != "efron" and data.has_ties:
        raise Unsupported("lifelines has only Efron's method for ties.")
    ridge = [lasso_fits.lifelines_ridge(data, penalty) for penalty in PENALTIES]
    return {"ridge path": PeerAnswer(ridge, f"{PER_ROW} lifelines' own scaling of the columns is undone.")}


def for_r(sample: Sample) -> dict[str, Any]:
    return {
        "penalties": PENALTIES,
        "paths": PATHS,
        "l1_ratio": L1_RATIO,
        "factors": factors(sample).tolist(),
        "fold": fold_labels(sample).tolist(),
    }


def is_users_own(dataset: Dataset) -> bool:
    """The built-in datasets that add anything are in `CASES`; a plugin's are compared with the Python peers."""
    from riskset_validation.datasets import real

    return "causes" not in dataset.features and dataset.name not in {each.name for each in real.DATASETS}


ESTIMATORS = [
    KnownEstimator(
        f"lasso-{ties}",
        CASES,
        measure,
        {"scikit-survival": partial(from_sksurv, ties=ties), "lifelines": partial(from_lifelines, ties=ties)},
        tolerance=1e-7,
        suits=is_users_own,
        for_r=for_r,
    )
    for ties in ("efron", "breslow")
]

CHECKS = [estimator.check() for estimator in ESTIMATORS]
