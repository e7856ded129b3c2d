"""The partial likelihood as a loss for any learner that gives each row a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.errors import DataError
from riskset.numerics.arrays import Floats
from riskset.regression.partial_likelihood import Evaluation, PartialLikelihood


@dataclass(frozen=True)
class ScoreLoss:
    """Minus the log partial likelihood, as a function of the rows' scores. `RiskScoreModel.loss` makes one.

    Ties, entry, strata, weights and any offset are in it already, so give the learner none of them. Every method takes
    one score for each row, in the rows' own order, and costs one pass over them. A row's loss depends on the others at
    risk, so it cannot be taken on a batch: make a loss of that batch's rows.
    """

    likelihood: PartialLikelihood
    offset: Floats | None = None

    def value(self, scores: Any) -> float:
        """The loss, summed over the events."""
        return -self._at(scores).loglik

    def gradient(self, scores: Any) -> Floats:
        """Its derivative in each row's score: the weight times expected less observed events."""
        return -self._at(scores).gradient

    def curvature(self, scores: Any) -> Floats:
        """Its second derivative in each row's score."""
        return self._at(scores).curvature

    def __call__(self, first: Any, second: Any = None) -> tuple[Floats, Floats]:
        """The gradient and the curvature, as a custom objective of XGBoost or LightGBM returns them.

        Their `train` functions pass (scores, their own dataset), and their scikit-learn classes (labels, scores).
        """
        fitted = self._at(second if isinstance(second, np.ndarray) else first)
        return -fitted.gradient, fitted.curvature

    def _at(self, scores: Any) -> Evaluation:
        scores, rows = np.asarray(scores, dtype=np.float64).ravel(), len(self.likelihood.event_weight)
        if len(scores) != rows:
            raise DataError(
                f"This loss is of {rows:,} rows, but was given {len(scores):,} scores. For a batch or a validation "
                "set, make a loss of those rows: self.loss(X[rows], y[rows])."
            )
        if self.offset is not None:
            scores = scores + self.offset
        return self.likelihood.at(scores - scores.max())
