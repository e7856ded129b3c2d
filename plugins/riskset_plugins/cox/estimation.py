"""The maximum partial likelihood estimate, with its variances and test statistics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import riskset as rs
from riskset.backend import CentredRows, Floats, Optimum, cluster_scores, maximise, quadratic_form, sandwich


@rs.stored("riskset.cox.estimates")
@dataclass(frozen=True)
class Estimates:
    """Arrays have NaN for a column that cannot be estimated. The robust parts are None unless asked for."""

    coef: Floats
    model_covariance: Floats
    robust_covariance: Floats | None
    loglik: float
    null_loglik: float
    score_statistic: float
    robust_score_statistic: float | None
    converged: bool
    iterations: int


def estimate(
    rows: CentredRows, y: rs.Outcome, columns: Sequence[str], robust: bool | None, max_iter: int
) -> tuple[Estimates, Optimum]:
    optimum = maximise(rows.likelihood, rows.X, rows.offset, max_iter)
    optimum.report(columns, y)
    robust_covariance = robust_score = None
    if y.needs_robust_variance if robust is None else robust:
        weight, cluster = rows.likelihood.risk_sets.weight, y.cluster_codes[rows.order]
        robust_covariance = sandwich(optimum, cluster)
        null = rows.likelihood.at(np.zeros(len(rows.X)) if rows.offset is None else rows.offset)
        scores = cluster_scores(null.score_residuals(optimum.X), weight, cluster)
        robust_score = quadratic_form(scores.sum(axis=0), scores.T @ scores)[0]
    estimates = Estimates(
        coef=optimum.widen(optimum.coef),
        model_covariance=optimum.widen(optimum.covariance),
        robust_covariance=robust_covariance,
        loglik=optimum.fitted.loglik,
        null_loglik=optimum.start_loglik,
        score_statistic=optimum.start_score,
        robust_score_statistic=robust_score,
        converged=optimum.converged,
        iterations=optimum.iterations,
    )
    return estimates, optimum
