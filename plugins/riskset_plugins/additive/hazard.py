"""Proportional hazards: h(t | x) = h₀(t) exp(η), by the partial likelihood."""

import numpy as np

import riskset as rs
from riskset.backend import BaselineHazard, CentredRows, Evaluation, Floats, PartialLikelihoodObjective


class HazardProblem:
    """The likelihood of a design whose matrix holds the effects' columns. The baseline has no parameters."""

    baseline_penalty = np.empty(0)

    def __init__(self, X: rs.Design, y: rs.Outcome, ties: str) -> None:
        rows = CentredRows.prepare(X, y, ties)
        self.centre, self.offset_centre = y.weight @ X.matrix / y.weight.sum(), rows.offset_centre
        rows.X[:] += rows.centre - self.centre  # Effects are measured from their weighted means.
        self.objective = PartialLikelihoodObjective(rows.likelihood, rows.X, rows.offset)

    def baseline(self, parameters: Floats, point: Evaluation) -> BaselineHazard:
        return BaselineHazard.estimate(point)
