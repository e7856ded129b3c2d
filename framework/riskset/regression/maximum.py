"""The partial likelihood as an objective of Newton's method, and the diagnosis of fits that fail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from riskset.data.outcome import Outcome
from riskset.errors import FitWarning, listing, warn
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.linear_algebra import independent_columns
from riskset.numerics.newton import Objective, Penalised, climb, penalty_matrix
from riskset.regression.partial_likelihood import Evaluation, PartialLikelihood

# Linear predictors further apart than this give hazards whose ratio floating point can hardly hold.
OUT_OF_RANGE = 600.0


@dataclass(frozen=True)
class Optimum:
    """Where Newton's method stopped. Every array covers the `estimable` columns only.

    Attributes:
        X: Those columns.
        estimable: Which of the given columns carry information of their own.
        covariance: The inverse of the information plus any penalty.
        fitted: The likelihood at the estimate. It does not include the penalty.
        start_loglik: The log likelihood at the start; `start_score` is the score test there.
        unsettled: The columns whose coefficient was still moving.
        diverged: Whether they move because the likelihood has no maximum.
    """

    X: Floats
    estimable: Bools
    coef: Floats
    covariance: Floats
    fitted: Evaluation
    start_loglik: float
    start_score: float
    iterations: int
    unsettled: Bools
    diverged: bool

    def widen(self, values: Floats) -> Floats:
        """A vector or a square matrix over all the given columns, with NaN for those not estimable."""
        wide = np.full((len(self.estimable),) * values.ndim, np.nan)
        wide[np.ix_(*[self.estimable] * values.ndim)] = values
        return wide

    @property
    def converged(self) -> bool:
        return not self.unsettled.any()

    def report(self, columns: Sequence[str], y: Outcome | None = None) -> None:
        """Warn, by column name, of everything that keeps the estimates from being taken at face value."""
        if self.converged and self.estimable.all():
            return
        names = np.array(columns, dtype=object)
        where = f" for cause {y.causes[0]}" if y is not None and y.competing else ""
        if not self.estimable.all():
            warn(
                f"No coefficient can be estimated for {listing(names[~self.estimable])}{where}: among the rows at "
                "risk it is constant, or a combination of the columns before it. It is NaN, and counts as 0 "
                "in predictions.",
                FitWarning,
            )
        moving = listing(names[self.estimable][self.unsettled])
        moving = moving + where if moving else ""
        if self.diverged and np.ptp(self.fitted.linear_predictor) > OUT_OF_RANGE:
            warn(
                f"The fit did not converge: the coefficient of {moving} may be infinite, or some rows have extreme "
                "values there, such as 9999 for missing. It stopped when hazards came to differ by more than "
                "floating point can hold, so no estimate can be trusted.",
                FitWarning,
            )
        elif self.diverged:
            warn(
                f"The coefficient of {moving} may be infinite: the likelihood keeps rising as it grows, as when "
                "a level has no events or a predictor orders the events perfectly. Its estimate, standard error "
                "and Wald test mean nothing. Merge rare levels, or use a penalty (CoxLasso).",
                FitWarning,
            )
        elif moving:
            warn(
                f"The fit did not converge in {self.iterations} iterations: the coefficient of {moving} was still "
                "moving. Raise max_iter, and look for extreme values in those columns.",
                FitWarning,
            )


class PartialLikelihoodObjective(Objective[Evaluation]):
    """The log partial likelihood as a function of the coefficients of X (rows × columns).

    A step is measured by how far it moves any row's linear predictor. No change of units alters that, and it bounds
    the relative change of the information.
    """

    steady = True
    longest_step = np.inf

    def __init__(self, likelihood: PartialLikelihood, X: Floats, offset: Floats | None) -> None:
        self.likelihood, self.X, self.offset = likelihood, X, offset

    def at(self, parameters: Floats) -> Evaluation:
        known = np.zeros(len(self.X)) if self.offset is None else self.offset
        return self.likelihood.at(known + self.X @ parameters if parameters.any() else known)

    def value(self, point: Evaluation) -> float:
        return point.loglik

    def gradient(self, point: Evaluation) -> Floats:
        return point.score(self.X)

    def curvature(self, point: Evaluation) -> Floats:
        return point.information(self.X)

    def scale(self, point: Evaluation) -> float:
        return self.likelihood.total_events

    def along(self, point: Evaluation, parameters: Floats, step: Floats) -> tuple[float, Callable[[float], Evaluation]]:
        change = self.X @ step

        def point_after(share: float) -> Evaluation:
            return self.likelihood.at(point.linear_predictor + (change if share == 1 else share * change))

        return float(np.abs(change).max()), point_after


def maximise(
    likelihood: PartialLikelihood,
    X: Floats,
    offset: Floats | None = None,
    max_iter: int = 100,
    *,
    start: Floats | None = None,
    penalty: Floats | None = None,
) -> Optimum:
    """Maximise the log partial likelihood less βᵀPβ / 2, over the coefficients β of the centred columns X.

    Args:
        start: A starting value for each column; by default 0. A column that is not estimable counts as 0 even so.
        penalty: P, as a positive semi-definite matrix over the columns or as its diagonal. It is on the scale of the
            log likelihood itself, which is not divided by the rows or the events.
    """
    coef = np.zeros(X.shape[1]) if start is None else np.array(start, dtype=np.float64)
    penalty = penalty_matrix(penalty, X.shape[1])
    penalised = Penalised(PartialLikelihoodObjective(likelihood, X, offset), penalty)
    first = penalised.objective.at(coef)
    if start is not None and not np.isfinite(first.loglik):
        raise ValueError("The partial likelihood is not finite at the starting values.")
    curvature, moments = penalised.curvature(first), first.raw_moments(X)
    estimable = independent_columns(curvature, moments if penalty is None else moments + np.diag(penalty))
    if not estimable.all():
        if coef[~estimable].any():
            return maximise(likelihood, X, offset, max_iter, start=np.where(estimable, coef, 0), penalty=penalty)
        kept = np.ix_(estimable, estimable)
        X, coef, curvature = X[:, estimable], coef[estimable], curvature[kept]
        penalty = None if penalty is None else penalty[kept]
        penalised = Penalised(PartialLikelihoodObjective(likelihood, X, offset), penalty)
    # Handing over the only reference lets the first evaluation's arrays be freed after the first step.
    start_loglik, handed_over = first.loglik, [first]
    del first
    found = climb(penalised, coef, handed_over.pop(), curvature, estimable[estimable], max_iter)
    return Optimum(
        X=X,
        estimable=estimable,
        coef=found.parameters,
        covariance=found.covariance,
        fitted=found.point,
        start_loglik=start_loglik,
        start_score=found.start_score,
        iterations=found.iterations,
        unsettled=found.unsettled,
        # The likelihood is concave, so a step can fail to gain only where the hazards leave floating point's range.
        diverged=found.status in ("diverged", "stuck"),
    )
