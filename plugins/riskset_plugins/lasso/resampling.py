"""How often each predictor is selected when the data are drawn again."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Bools, Floats, Ints, warn
from riskset_plugins.lasso.problem import LassoProblem
from riskset_plugins.lasso.tracing import trace
from riskset_plugins.lasso.tuning import run_all


def bootstrap_selection(
    whole: LassoProblem, l1_ratio: float, penalty: float, tolerance: float, count: int, seed: Any, n_jobs: int | None
) -> Floats:
    """The share of bootstrap samples of the clusters in which each group is selected, at one penalty.

    A cluster that is drawn twice gets twice its weight, since repeating its rows would invent tied events.
    """
    y = whole.y
    clusters = int(y.cluster_codes.max()) + 1

    def run(random: np.random.Generator) -> tuple[Bools, bool]:
        draws: Ints = np.zeros(len(y), dtype=np.intp)
        while not draws[y.event].any():
            draws = np.bincount(random.integers(clusters, size=clusters), minlength=clusters)[y.cluster_codes]
        drawn = rs.Outcome(y.time, y.event, y.entry if y.has_entry else None, y.weight * draws)
        rows = np.flatnonzero(draws)
        problem = LassoProblem(whole.design.relearn(rows), drawn, whole.weight * draws, whole.recipe, rows)
        fit = trace(problem, l1_ratio, np.array([penalty]), tolerance)
        return fit.selected[0], bool(fit.converged[0])

    results = run_all("Resampling", run, np.random.default_rng(seed).spawn(count), whole, n_jobs)
    if failures := sum(not converged for _, converged in results):
        warn(f"The solver did not converge in {failures} of {count} resamples, which still count.", rs.FitWarning)
    return np.mean([selected for selected, _ in results], axis=0)
