"""The optimality conditions of the penalised likelihood, worked out from their definition.

No peer selects a category as a group, so this is what holds the default coding to its objective.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.linalg import norm

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers import lasso_fits
from riskset_validation.peers.data import PeerData
from riskset_validation.results import Finding

CASES = ("veteran", "veteran+entry+strata+weights+offset", "breast-cancer", "stanford")
# The promises: 1e-4 along a path and 1e-10 for a fit, per standard deviation of each column.
ALONG_A_PATH, POLISHED = 1e-4, 1e-10


def score(data: PeerData, coef: np.ndarray, ties: str) -> np.ndarray:
    """The derivative of the log partial likelihood per event, one event time after another."""
    rows, X = len(data.X), data.X - data.X.mean(axis=0)
    weight = np.ones(rows) if data.weight is None else data.weight
    strata = np.zeros(rows) if data.strata is None else data.strata
    entry = np.full(rows, -np.inf) if data.entry is None else data.entry
    risk = weight * np.exp(X @ coef + (0 if data.offset is None else data.offset))
    surprise = weight * data.event
    for stratum, time in set(zip(strata[data.event], data.time[data.event], strict=True)):
        at_risk = (strata == stratum) & (entry < time) & (time <= data.time)
        dying = at_risk & data.event & (data.time == time)
        for j in range(count := dying.sum()):
            share = risk * (at_risk - dying * (j / count if ties == "efron" else 0))
            surprise = surprise - weight[dying].mean() * share / share.sum()
    return surprise @ X / lasso_fits.events(data)


def _predictors(sample: Sample, data: PeerData) -> Iterator[tuple[slice, np.ndarray, float]]:
    """Each predictor's columns, the basis on which the default coding penalises them, and its standard deviation."""
    start = 0
    for _, column in sample.predictors.items():
        width = 1 if column.dtype.kind in "biuf" else column.nunique() - 1
        own, start = slice(start, start + width), start + width
        X = data.X[:, own]
        if width > 1:
            contrasts = np.linalg.eigh(np.eye(width + 1) - 1 / (width + 1))[1][:, 1:]
            basis = contrasts[1:] - contrasts[0]
        else:
            basis = np.eye(1) / (np.ptp(X) if len(np.unique(X)) == 2 else lasso_fits.deviations(X, sample.y))
        yield own, basis, np.sqrt(np.mean(lasso_fits.deviations(X @ basis, sample.y) ** 2))


def residuals(sample: Sample, coefs: Any, penalties: Any, l1_ratio: float, ties: str) -> np.ndarray:
    """For each solution, the largest distance from 0 to the subdifferential, per standard deviation."""
    data, worst = PeerData.of(sample), np.zeros(len(penalties))
    slopes = [score(data, coef, ties) for coef in coefs]
    for own, basis, deviation in _predictors(sample, data):
        for k, penalty in enumerate(penalties):
            b, threshold = np.linalg.solve(basis, coefs[k][own]), penalty * l1_ratio * np.sqrt(len(basis))
            pull = slopes[k][own] @ basis - penalty * (1 - l1_ratio) * b
            gap = norm(pull - threshold * b / norm(b)) if b.any() else norm(pull) - threshold
            worst[k] = np.maximum(worst[k], gap / deviation)
    return worst


def conditions_hold(context: CheckContext) -> Iterator[Finding]:
    sample = context.sample
    if reason := context.lacks(sample.needs):
        yield Finding.skipped(reason)
        return
    for ties, l1_ratio in (("efron", 1.0), ("breslow", 0.3)):
        if (selected := context.spec.estimators.get(f"lasso-{ties}")) is None:
            continue
        model: Any = context.fit(sample, **selected, l1_ratio=l1_ratio, penalties=8)
        path, complaint = model.path_, f"The solution is not optimal at l1_ratio={l1_ratio:g}."
        # Cross-validation may choose the empty model, which is optimal without any work.
        given: Any = context.fit(sample, **selected, l1_ratio=l1_ratio, penalty=path.penalties[len(path) // 2])
        coefs, penalties = [*path.coef, model.coef_, given.coef_], [*path.penalties, model.penalty_, given.penalty_]
        along, fits = np.split(residuals(sample, coefs, penalties, l1_ratio, ties), [len(path)])
        yield Finding.within(along.max(), ALONG_A_PATH, complaint, f"path, {ties}")
        yield Finding.compare(path.residual, along, POLISHED, "The path misreports its residual.", f"report, {ties}")
        yield Finding.within(fits.max(), POLISHED, complaint, f"fit, {ties}")


def _datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
    claims = {"lasso-efron", "lasso-breslow"} & spec.estimators.keys()
    if not claims:
        return []
    return [*CASES, "gbsg2", "dd", "recur"] if full else list(CASES)


CHECKS = [
    Check(
        "lasso-optimality",
        conditions_hold,
        "truth",
        _datasets,
        "Worked out the penalised likelihood's optimality conditions at each solution.",
        "Look at the stopping rule, and at how the columns are scaled.",
    )
]
