"""The fit at one penalty, with its baseline hazard."""

from dataclasses import dataclass

import numpy as np

import riskset as rs
from riskset.backend import BaselineHazard, Floats, ProportionalCurves, centred_product
from riskset_plugins.lasso.path import Path
from riskset_plugins.lasso.problem import LassoProblem


@rs.stored("riskset.lasso.solution")
@dataclass(frozen=True)
class Solution:
    penalty: float
    loglik: float
    residual: float
    converged: bool
    curves: ProportionalCurves

    @classmethod
    def complete(cls, problem: LassoProblem, path: Path) -> "Solution":
        """Add the baseline hazard to a path of one penalty, and warn if it did not converge."""
        path.report()
        coef, matrix = path.coef[0], problem.design.matrix
        centre: Floats = matrix.mean(axis=0)
        used = np.flatnonzero(np.nan_to_num(coef))
        predictor = centred_product(matrix[:, used], centre[used], coef[used])[problem.order]
        fitted = problem.likelihood.at(predictor if problem.offset is None else predictor + problem.offset)
        curves = ProportionalCurves(coef, centre, problem.offset_centre, BaselineHazard.estimate(fitted))
        return cls(float(path.penalties[0]), fitted.loglik, float(path.residual[0]), bool(path.converged[0]), curves)
