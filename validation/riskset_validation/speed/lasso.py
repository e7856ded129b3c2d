"""Lasso paths and their cross-validation, on the same 100 penalties, with Breslow's ties as Coxnet has them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import PartialLikelihood, RiskSets
from riskset_plugins import CoxLasso
from riskset_validation.peers import lasso_fits
from riskset_validation.peers.data import PeerData
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

# Both sides are given all 100 penalties, and the first 50 are compared. At its default tolerance Coxnet's coefficients
# are off by up to 0.004 there, and by up to 0.1 where a path nears a perfect fit.
COMPARED = 50
TOLERANCE = 1e-2


@dataclass(frozen=True)
class PathInput:
    data: SimulatedData
    penalties: np.ndarray
    folds: Any


def path_input(rows: int, columns: int, folds: int = 0, levels: int = 0, **options: Any) -> PathInput:
    """With `levels`, the columns are indicators that 1 row in `levels` has."""
    depth = 0.05 if columns > rows else 0.01
    data = simulate(rows, columns, **options)
    if levels:
        data.X[:] = np.quantile(data.X, 1 - 1 / levels, axis=0) < data.X
    y = data.outcome()
    first = np.abs(PartialLikelihood(RiskSets(y), "breslow").at(np.zeros(rows)).score(data.X)).max() / y.event.sum()
    return PathInput(data, np.geomspace(first, first * depth, 100), rs.folds(y, folds) if folds else None)


def with_riskset(given: PathInput) -> Work:
    data, model = given.data, CoxLasso(ties="breslow", standardize="none", penalties=given.penalties)
    if given.folds:
        return lambda: model.clone(folds=given.folds).fit(data.X, data.outcome()).path_.coef[:COMPARED]
    return lambda: model.fit_path(data.X, data.outcome()).coef[:COMPARED]


def with_sksurv(given: PathInput) -> Work:
    """Only the paths, in a process for each core. It scores no fold, and may stop before the last penalty."""
    from sklearn.utils.parallel import Parallel, delayed

    data = given.data
    parts = [slice(None), *(train for train, _ in given.folds or ())]

    def path(rows: Any) -> Any:
        peer_data = PeerData(data.X[rows], data.time[rows], data.cause[rows], None, None, None, None, None)
        return lasso_fits.coxnet(peer_data, given.penalties, 1.0, lasso_fits.DEFAULT_TOLERANCE).coef_.T[:COMPARED]

    if given.folds:
        # The timing process is killed when it is done, so its workers must know to leave by themselves.
        return lambda: Parallel(n_jobs=-1, idle_worker_timeout=10)(map(delayed(path), parts))[0]
    return partial(path, parts[0])


def sparse_input(rows: int, columns: int = 5_000, draws: int = 20) -> PathInput:
    """Counts, as of words or billing codes. Times are whole days, and 100 of the commoner columns have an effect.

    Each row draws `draws` columns, of which the commonest is 100 times as likely as the rarest. Half of a row's draws
    come from its own one of 50 topics, so the columns of a topic are correlated.
    """
    from scipy.sparse import csr_array

    random, topics = np.random.default_rng(rows + columns), 50
    chance = 1 / (np.arange(columns) + columns / 100)
    drawn = random.choice(columns, (rows, draws), p=chance / chance.sum()).astype(np.int32)
    on_topic = drawn[:, ::2]
    on_topic += random.integers(topics, size=(rows, 1), dtype=np.int32) - on_topic % topics
    starts = np.arange(0, drawn.size + 1, draws, dtype=np.int32)
    X = csr_array((np.ones(drawn.size), drawn.ravel(), starts), shape=(rows, columns))
    X.sum_duplicates()
    effects = np.zeros(columns)
    effects[random.choice(columns // 5, 100, replace=False)] = random.normal(0, 0.5, 100)
    event, censoring = random.exponential(np.exp(-(X @ effects))), random.exponential(1.5, rows)
    data = SimulatedData(X, np.ceil(365 * np.minimum(event, censoring)), (event <= censoring).astype(np.int32))
    first = CoxLasso(ties="breslow", standardize="all").fit_path(X, data.outcome(), penalties=1).penalties[0]
    return PathInput(data, np.geomspace(first, first / 100, 100), None)


def with_sparse_riskset(given: PathInput, tolerance: float | None = None) -> Work:
    model = CoxLasso(ties="breslow", standardize="all", penalties=given.penalties, tolerance=tolerance)
    return lambda: model.fit_path(given.data.X, given.data.outcome()).coef


def _case(name: str, description: str, rows: int, columns: int, target: float = 2, **options: Any) -> Case:
    implementations = {"riskset": with_riskset, "sksurv": with_sksurv}
    return Case(
        name, description, rows, partial(path_input, columns=columns, **options), implementations, target, TOLERANCE
    )


CASES = [
    _case("lasso-path", "Lasso path, 500 columns", 10_000, 500),
    _case("lasso-wide", "Lasso path, 20,000 columns", 500, 20_000),
    _case("lasso-long", "Lasso path, 50 columns", 100_000, 50),
    _case("lasso-cv", "Lasso, 10-fold cross-validation, 1,000 columns", 2_000, 1_000, folds=10),
    _case("lasso-correlated", "Lasso path, 300 correlated columns", 3_000, 300, correlation=0.7),
    _case("lasso-genes", "Lasso path, 5,000 correlated columns", 300, 5_000, correlation=0.5),
    _case("lasso-tied", "Lasso path, 100 columns, tied, 80% censored", 20_000, 100, tied=True, censored=0.8),
    _case("lasso-indicators", "Lasso path, 200 indicators", 5_000, 200, levels=10),
    _case("lasso-small", "Lasso path, 20 columns", 500, 20, target=0.25),
    # No Python peer takes sparse X. `reference/time_glmnet.py` times glmnet on the same problem.
    Case("lasso-sparse", "Lasso path, 5,000 sparse columns", 300_000, sparse_input, {"riskset": with_sparse_riskset}),
]
