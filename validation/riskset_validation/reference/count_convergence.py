"""Count how often each parametric family converges on every real single-event dataset, beside lifelines.

    python -m riskset_validation.reference.count_convergence

With SurvSet installed its datasets count too, and the run takes about a quarter of an hour. Each dataset is fitted
twice, as if its times were days: in seconds, and in centuries. Missing predictors are imputed. Wherever a maximum
exists, lifelines gets the same columns with its defaults, and reaches it if its log likelihood comes within `CLOSE`.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import riskset as rs
from riskset.backend import inputs_of
from riskset_plugins import Parametric, RoystonParmar
from riskset_plugins.parametric.families import FAMILIES
from riskset_validation.datasets.dataset import Sample
from riskset_validation.discovery import collect
from riskset_validation.peers.lifelines_fits import frame

UNITS = {"seconds": 86_400, "centuries": 1 / 36_525}
CLOSE = 0.01
MODELS = {family: Parametric(family=family, missing="impute") for family in FAMILIES} | {
    f"spline, {scale}": RoystonParmar(scale=scale, missing="impute") for scale in ("hazard", "odds", "normal")
}
FITTERS = {
    "weibull": "WeibullAFTFitter",
    "lognormal": "LogNormalAFTFitter",
    "loglogistic": "LogLogisticAFTFitter",
    "generalized-gamma": "GeneralizedGammaRegressionFitter",
}
# A phrase of each message, and the reason that it stands for.
REASONS = {
    "at the edge of the family": "limit of the family",
    "may be infinite": "infinite coefficient",
    "columns of predictors for": "more columns than events",
    "event at time 0": "event at time 0",
    "Predictors change": "start/stop rows",
    "follow an event of their own subject": "start/stop rows",
}


def samples() -> Iterator[tuple[str, Sample]]:
    for dataset in collect("datasets", "DATASETS"):
        if not dataset.simulated and len((sample := dataset.load()).y.causes) == 1 and not sample.y.has_intervals:
            yield dataset.name, sample


def result_of(model: Any, sample: Sample) -> str:
    try:
        message = model.fit(sample.X, sample.y).estimates_.why_not_converged
    except rs.DataError as error:
        message = str(error)
    return next((reason for phrase, reason in REASONS.items() if phrase in message), message or "converged")


def lifelines_loglik(family: str, model: Any, sample: Sample) -> float:
    import lifelines

    X, y = inputs_of(model).encode(sample.X)[0].matrix[:, ~np.isnan(model.coef_)], sample.y
    kept, options = y.time > 0, {"entry_col": "entry"} if y.entry.any() else {}  # It refuses censoring at 0.
    table = frame(X, time=y.time, event=y.event, entry=y.entry if options else None)[kept]
    if family == "generalized-gamma":
        options["regressors"] = {"mu_": " + ".join(table.columns[: X.shape[1]]), "sigma_": "1", "lambda_": "1"}  # type: ignore[assignment]
    try:
        return float(getattr(lifelines, FITTERS[family])().fit(table, "time", "event", **options).log_likelihood_)
    except Exception:
        return np.nan


def count() -> pd.DataFrame:
    counts: dict[str, Counter[str]] = {name: Counter() for name in MODELS}
    for dataset, given in samples():
        for unit, factor in UNITS.items():
            y = given.y
            sample = given.changed(time=y.time * factor, entry=y.entry * factor if y.has_entry else None)
            for name, model in MODELS.items():
                counts[name][result := result_of(model, sample)] += 1
                gap = np.nan
                if result == "converged" and name in FITTERS:
                    gap = lifelines_loglik(name, model, sample) - model.loglik_
                    counts[name]["lifelines reaches it"] += bool(gap > -CLOSE)
                    counts[name]["lifelines is higher"] += bool(gap > CLOSE)
                print(dataset, unit, name, result, gap, sep="; ", flush=True)
    return pd.DataFrame(counts).T.astype("Int64")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(count().to_string())
