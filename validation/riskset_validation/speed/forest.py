"""Growing forests of 100 trees with leaves of 15, and predicting from them.

Forests agree only statistically, so the number that is compared is the concordance on held-out rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import IncidenceForest, SurvivalForest
from riskset_validation.peers.data import Unsupported, step
from riskset_validation.peers.forest import oversized_forest
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

TREES, LEAF, COLUMNS, HELD_OUT = 100, 15, 20, 10_000
SHARED = {"n_estimators": TREES, "max_features": math.isqrt(COLUMNS), "n_jobs": -1, "random_state": 0}
TIMES = np.linspace(5, 500, 100)


@dataclass(frozen=True)
class TrainTestData:
    train: SimulatedData
    test: SimulatedData

    def concordance(self, incidence: np.ndarray) -> list[float]:
        """Of the first cause's incidence, averaged over `TIMES`."""
        return [rs.metrics.concordance(self.test.outcome(), incidence.mean(axis=1), cause=1).value]


# Each library gives a function that fits, and a function from its fit and X to the first cause's incidence.
Library = tuple[Work, Callable[[Any, Any], np.ndarray]]


def train_test_data(rows: int, held_out: int = HELD_OUT, levels: int = 0, **options: Any) -> TrainTestData:
    """With `levels`, every other column is cut into that many categories, whose names hide their order."""
    data = simulate(rows + held_out, COLUMNS, **options)
    if data.subject is not None:  # A subject's later rows drift from the first, which decides the outcome.
        data = replace(data, X=data.X[np.searchsorted(data.subject, data.subject)] + 0.2 * data.X)
    if levels:
        import pandas as pd

        X, names = pd.DataFrame(data.X).add_prefix("x"), np.random.default_rng(0).permutation(levels).astype(str)
        for name in X.columns[::2]:
            X[name] = pd.Categorical(names[pd.qcut(X[name], levels, labels=False)])
        data = replace(data, X=X)
    train, test = (
        SimulatedData(**{name: values[part] for name, values in vars(data).items() if values is not None})
        for part in (slice(rows), slice(rows, None))
    )
    return TrainTestData(train, test)


def with_riskset(data: SimulatedData) -> Library:
    model = (IncidenceForest if data.cause.max() > 1 else SurvivalForest)(min_samples_leaf=LEAF, **SHARED)  # type: ignore[arg-type]
    return (
        lambda: model.fit(data.X, data.outcome()),
        lambda fitted, X: fitted.predict_incidence(X, TIMES, cause=1, extend=True).values,
    )


def with_rftvc(data: SimulatedData) -> Library:
    """On its grid of 100 times, which is three times as fast as its default and predicts as well."""
    import rftvc

    if data.cause.max() > 1:
        model = rftvc.CompetingRisksForestTV(min_ids_leaf=LEAF, ntime=100, **SHARED)
        return (
            lambda: model.fit(data.X, rftvc.make_competing_risks_y(data.time, data.cause, data.entry), data.subject),
            lambda fitted, X: fitted.predict_cumulative_incidence(X, TIMES, cause=1),
        )
    model = rftvc.SurvivalForestTV(min_ids_leaf=LEAF, ntime=100, **SHARED)
    return (
        lambda: model.fit(data.X, rftvc.make_survival_y(data.time, data.event, data.entry), data.subject),
        lambda fitted, X: 1 - fitted.predict_survival_function(X, TIMES),
    )


def with_comprisk(data: SimulatedData) -> Library:
    from comprisk import CompetingRiskForest

    model = CompetingRiskForest(min_samples_leaf=LEAF, min_samples_split=2 * LEAF, device="cpu", **SHARED)
    return lambda: model.fit(data.X, data.time, data.cause), lambda fitted, X: fitted.predict_cif(X, TIMES)[:, 0]


def with_sksurv(data: SimulatedData) -> Library:
    from sksurv.ensemble import RandomSurvivalForest

    data.peer_data().refuse("scikit-survival", "entry")
    if reason := oversized_forest(data.time, TREES, LEAF):
        raise Unsupported(reason)
    if not isinstance(data.X, np.ndarray):
        raise Unsupported("scikit-survival's forest does not take categories.")
    model, y = RandomSurvivalForest(min_samples_leaf=LEAF, **SHARED), data.peer_data().structured
    return (
        lambda: model.fit(data.X, y),
        lambda fitted, X: 1 - step(fitted.unique_times_, fitted.predict_survival_function(X, True), TIMES, 1.0),
    )


def fitting(library: Callable[[SimulatedData], Library], given: TrainTestData) -> Work:
    fit, predict = library(given.train)

    def work() -> Work:
        fitted = fit()
        return lambda: given.concordance(predict(fitted, given.test.X))

    return work


def predicting(library: Callable[[SimulatedData], Library], given: TrainTestData) -> Work:
    fit, predict = library(given.train)
    fitted = fit()
    return lambda: partial(given.concordance, predict(fitted, given.test.X))


ONE_CAUSE = {"riskset": with_riskset, "rftvc": with_rftvc, "sksurv": with_sksurv}
CAUSES = {"riskset": with_riskset, "rftvc": with_rftvc, "comprisk": with_comprisk}


def _fit_case(name: str, description: str, rows: int, target: float, **options: Any) -> Case:
    libraries = CAUSES if "causes" in options else ONE_CAUSE
    implementations = {module: partial(fitting, library) for module, library in libraries.items()}
    return Case(
        f"forest-{name}", description, rows, partial(train_test_data, **options), implementations, target, 0.005
    )


def _predict_case(name: str, description: str, trained_on: int, **options: Any) -> Case:
    libraries = CAUSES if "causes" in options else ONE_CAUSE
    implementations = {module: partial(predicting, library) for module, library in libraries.items()}
    return Case(
        f"forest-{name}",
        description,
        HELD_OUT,
        partial(train_test_data, trained_on, **options),
        implementations,
        2,
        0.005,
    )


CASES = [
    _fit_case("small", "Forest, 100 trees, 20 columns", 2_000, 4),
    _fit_case("medium", "Forest, 100 trees, 20 columns", 20_000, 4),
    _fit_case("large", "Forest, 100 trees, 20 columns", 200_000, 4),
    _fit_case("causes", "Competing-risks forest, 100 trees, 20 columns", 20_000, 4, causes=2),
    _fit_case(
        "tied", "Forest, correlated columns, tied, 90% censored", 8_000, 2, tied=True, correlation=0.5, censored=0.9
    ),
    _fit_case("levels", "Forest, half of the columns with 8 levels", 8_000, 2, levels=8),
    _fit_case("start-stop", "Forest, four rows for each subject", 20_000, 2, split=True),
    _predict_case("predict", "100 times from a forest of 2,000 rows", 2_000),
    _predict_case("predict-deep", "100 times from a forest of 20,000 rows", 20_000),
    _predict_case("predict-causes", "100 times from a competing-risks forest of 5,000 rows", 5_000, causes=2),
]
