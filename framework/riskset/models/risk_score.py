"""Hazard models of the form h₀(t) exp(f(x)), whose author supplies only the score f."""

from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import require_events
from riskset.errors import PluginError
from riskset.models.hazard import HazardInterface, HazardModel
from riskset.models.returned_values import checked_array
from riskset.numerics.arrays import Floats, Ints
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.partial_likelihood import PartialLikelihood
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.regression.score_loss import ScoreLoss
from riskset.storage import stored


class RiskScoreInterface(HazardInterface):
    """Adds the baseline to a fit. Every `design` here has been prepared, so its one column is the score."""

    def finish_fit(self, X: Any, y: Outcome) -> None:
        require_events(y.event)
        y.require_exact_times("The baseline hazard")
        score = self.model._prepare_rows(X)[:, 0]
        centre = np.median(score, keepdims=True)  # Only differences between scores matter.
        fitted = PartialLikelihood(_risk_sets(X, y), self.model.ties).at(score - centre)
        if not np.isfinite(fitted.loglik):
            raise PluginError(
                f"{type(self.model).__name__}._risk goes from {score.min():.4g} to {score.max():.4g} on the training "
                "rows. It must be a log relative hazard, and these are too far apart for that. Is it the hazard ratio "
                "itself, or a predicted time?"
            )
        self.model.curves_ = ProportionalCurves(np.ones(1), centre, 0.0, BaselineHazard.estimate(fitted))

    def own_risk(self, design: Design) -> Floats:
        return design.matrix[:, 0].copy()


@stored("riskset.risk-score-model", ["curves_"])
class RiskScoreModel(HazardModel):
    """A proportional-hazards model from any learner. Write `_fit`, and `_risk`: each row's log relative hazard.

    The framework then estimates the baseline hazard from the training rows' scores, as R's `coxph` does with an offset,
    and with the same ties, entry, strata and weights. Declare in `supports` those that the fit itself allows for.
    `loss` allows for them all. The framework adds any offset to the score.

    Args:
        ties: How events at the same time enter the baseline and `loss`: "efron" or "breslow".
    """

    ties: str = "efron"

    __interface__ = RiskScoreInterface

    if TYPE_CHECKING:
        curves_: ProportionalCurves = field(init=False)

    def loss(self, X: Any, y: Outcome) -> ScoreLoss:
        """Minus the log partial likelihood of the X and y that `_fit` was given, as a function of the rows' scores."""
        return ScoreLoss(PartialLikelihood(_risk_sets(X, y), self.ties), X.offset if isinstance(X, Design) else None)

    def _prepare_rows(self, X: Any) -> Floats:
        source = f"{type(self).__name__}._risk"
        offset, rows = (X.offset, len(X)) if isinstance(X, Design) else (None, X.shape[0])
        if offset is None:
            score = checked_array(self._risk(X), (rows,), source)
        else:
            # With an offset of 0 in its X, the offset counts once whether or not `_risk` adds it.
            score = checked_array(self._risk(replace(X, offset=np.zeros(rows))), (rows,), source) + offset
        if np.isinf(score).any():
            raise PluginError(f"{source} returned an infinite score for {int(np.isinf(score).sum()):,} rows.")
        return score[:, None]

    def _cumulative_hazard(self, X: Any, times: Floats) -> Floats:
        return self._hazard_since(X, times, None)

    def _hazard_since(self, X: Any, times: Floats, since: Floats | None) -> Floats:
        score = (X.matrix if isinstance(X, Design) else X)[:, 0]
        return self.curves_.baseline.cumulative_hazard(score - self.curves_.centre, _strata(X), times, since)

    def _proportional_curves(self) -> ProportionalCurves:
        return self.curves_


def _strata(X: Any) -> Ints | None:
    return X.strata if isinstance(X, Design) else None


def _risk_sets(X: Any, y: Outcome) -> RiskSets:
    return RiskSets(y, _strata(X), X.n_strata if isinstance(X, Design) else 1)
