"""One fit, as a worker makes it: tune and train on the training rows, then predict the test rows."""

import random
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

import riskset as rs
from riskset.analysis.scoring import predict_for_scoring
from riskset.backend import Floats
from riskset.data.table import Table, as_table
from riskset_validation.benchmark.config import Tuning
from riskset_validation.benchmark.held_out import Split, derive_seed, last_horizon
from riskset_validation.benchmark.learners import Learner
from riskset_validation.benchmark.tasks import Task
from riskset_validation.extras import versions
from riskset_validation.measures.log_likelihood import JointPredictions

PEER_MODULES = {"lifelines": ("lifelines",), "scikit-survival": ("sksurv.linear_model", "sksurv.ensemble")}


@dataclass(frozen=True)
class Fit:
    """What is kept of one fit.

    Attributes:
        risk, curves: Scored causes × test rows (× times) of risk scores and incidence. A failed fit has neither.
        error: Why it failed, or "".
        chosen: The tuned parameters' values, as text.
        fit_time: In seconds, with the tuning.
        timeout: The time limit, if the fit ran into it.
    """

    risk: Floats | None = None
    curves: Floats | None = None
    error: str = ""
    seed: int | None = None
    chosen: str = ""
    warnings: list[str] = field(default_factory=list)
    fit_time: float | None = None
    predict_time: float | None = None
    timeout: float | None = None


def fit_split(
    task: Task, learner: Learner, split: Split, tuning: Tuning, seed: int, expected: Mapping[str, str]
) -> Fit:
    """An error in the model is a result. Any other error stops the benchmark."""
    if (found := model_versions(learner.packages)) != expected:
        raise rs.PluginError(f"For {learner.label!r} a worker has the versions {found}, but {expected} are needed.")
    seed = derive_seed(seed, *split)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        try:
            fit = _fit_and_predict(task, learner, split, tuning, seed)
        except (Exception, SystemExit) as error:
            fit = Fit(error=_one_line(f"Raised {type(error).__name__}: {error}"))
    said = dict.fromkeys(_one_line(str(warning.message))[:400] for warning in caught)
    return replace(fit, seed=seed, warnings=list(said)[:10])


def import_libraries(packages: Sequence[str]) -> None:
    """Imports that would otherwise count as the time of each process's first fit."""
    for module in ("numba", *(name for package in packages for name in PEER_MODULES.get(package, ()))):
        with suppress(ImportError):
            import_module(module)


@cache
def model_versions(packages: tuple[str, ...]) -> dict[str, str]:
    return {name: version for name, version in versions(*packages).items() if name in packages}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _fit_and_predict(task: Task, learner: Learner, split: Split, tuning: Tuning, seed: int) -> Fit:
    # A model that draws from the global generators must not depend on what its worker did before. The baseline is
    # fitted in the user's process, whose generators are theirs.
    if learner.label != task.test_set.baseline:
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
    table, (train, y, test) = as_table(task.X), task.rows(split)
    start = time.perf_counter()
    chosen = _tune(task, learner, table.fold(train), y, tuning, seed) if learner.search else {}
    model = learner.create(task, seed, chosen).fit(table.fold(train), y)
    fitted = time.perf_counter()
    parts = [_predict(model, table[test], cause, task.test_set.horizon) for cause in task.causes]
    curves = [part.curves.values for part in parts if part.curves is not None]
    return Fit(
        np.array([part.risk for part in parts]),
        np.array(curves) if curves else None,
        chosen=", ".join(f"{name}={value!r}" for name, value in chosen.items()),
        fit_time=fitted - start,
        predict_time=time.perf_counter() - fitted,
    )


def _predict(model: rs.Model, table: Table, cause: Any, horizon: float | None) -> rs.Predictions:
    found = predict_for_scoring(model, table, cause, horizon)
    if not np.isfinite(found.risk).all() or (found.curves is not None and not np.isfinite(found.curves.values).all()):
        raise rs.DataError("Some test rows have no finite prediction, and all models must be scored on the same rows.")
    return found


def _tune(task: Task, learner: Learner, table: Table, y: rs.Outcome, tuning: Tuning, seed: int) -> dict[str, Any]:
    """The candidate with the best mean score over inner folds of the training rows; of equals, the first."""
    candidates, metric = learner.candidates(tuning.candidates, seed), tuning.metric
    if len(candidates) == 1:
        return candidates[0]
    folds, horizon = rs.folds(y, tuning.folds, seed), None
    if metric.needs_curves:
        horizon = min(task.test_set.horizon or 0, last_horizon(y[test] for _, test in folds))

    def mean_score(candidate: Mapping[str, Any]) -> float:
        scores, refusal = [], None
        for train, test in folds:
            model = learner.create(task, seed, candidate).fit(table.fold(train), y[train])
            parts = [_predict(model, table[test], cause, horizon) for cause in task.causes]
            incidences = tuple(part.curves for part in parts if part.curves is not None)
            for part in parts:
                predictions = JointPredictions(part.risk, part.curves, part.cause, horizon, incidences=incidences)
                try:
                    scores.append(float(metric.compute(y[test], predictions)))
                except rs.DataError as error:  # The fold has no pair to compare, whatever the candidate.
                    refusal = error
        if not scores or np.isnan(scores).any():
            raise refusal or rs.DataError(f"The metric {metric.name} is NaN.")
        return float(np.mean(scores)) * (1 if metric.higher_is_better else -1)

    means = {}
    for number, candidate in enumerate(candidates):
        try:
            means[number] = mean_score(candidate)
        except Exception as error:
            if not means and candidate is candidates[-1]:
                raise
            warnings.warn(f"The candidate {candidate} failed, and was passed over: {error}", rs.FitWarning, 1)
    return candidates[max(means, key=means.__getitem__)]
