"""Newton's method on the partial likelihood, with step halving, and the diagnosis of fits that fail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskset.data.outcome import Outcome
from riskset.errors import FitWarning, listing, warn
from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.linear_algebra import independent_columns, invert
from riskset.regression.partial_likelihood import Evaluation, PartialLikelihood

# A step is measured by how far it moves any row's linear predictor, which no change of units alters, and
# which bounds the relative change of the information.
CONVERGED = 1e-10
NEGLIGIBLE = 1e-3
QUADRATIC = 1e-2
KEEPS_CURVATURE = 1.0
FLAT = 1e-11
OUT_OF_RANGE = 600.0


@dataclass(frozen=True)
class Optimum:
    """Where Newton's method stopped. Every array covers the `estimable` columns only.

    Attributes:
        X: Those columns.
        estimable: Which of the given columns carry information of their own.
        covariance: The inverse of the information.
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


def maximise(likelihood: PartialLikelihood, X: Floats, offset: Floats | None = None, max_iter: int = 100) -> Optimum:
    """Maximise over the coefficients of the centred columns X, starting from 0."""
    current = likelihood.at(np.zeros(len(X)) if offset is None else offset)
    information = current.information(X)
    estimable = independent_columns(information, current.raw_moments(X))
    if not estimable.all():
        X, information = X[:, estimable], information[np.ix_(estimable, estimable)]
    covariance, spread = invert(information), np.sqrt(np.diag(information))
    score = current.score(X)
    start_loglik, start_score = current.loglik, float(score @ covariance @ score)

    coef, moved = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    drift, last_move, stalls, iterations, state = 0.0, np.inf, 0, 0, "moving"
    while True:
        step = covariance @ score
        change = X @ step
        move = max(change.max(), -change.min())
        is_flat = step @ score < FLAT * likelihood.total_events
        is_slow = move > last_move / 2
        stalls = stalls + 1 if is_flat and is_slow else 0
        if move < CONVERGED or (stalls >= 3 and move < NEGLIGIBLE):
            state = "converged"
        elif stalls >= 3:
            state = "diverged"
        if state != "moving" or iterations >= max_iter:
            break
        trial, length = _halve_until_better(current, change, move)
        if trial is None:
            state = "diverged"
            break
        current, moved, last_move = trial, length * step, move
        coef, drift, iterations = coef + moved, drift + length * move, iterations + 1
        current_score = current.score(X)
        # The information costs several scores. Close to the optimum it hardly changes, and the change in the
        # score is enough to keep it up to date.
        if drift > KEEPS_CURVATURE or is_slow:
            try:
                covariance, drift = invert(current.information(X)), 0.0
            except np.linalg.LinAlgError:
                state = "diverged"
                break
        else:
            covariance = _secant_update(covariance, moved, score - current_score)
        score = current_score

    if state == "converged":
        coef = coef + step
    if state != "diverged" and drift > CONVERGED:
        try:
            covariance = invert(current.information(X))
        except np.linalg.LinAlgError:
            state = "diverged"
    pace = np.abs(moved if iterations else step) * spread
    unsettled = (pace >= NEGLIGIBLE * pace.max(initial=0)) & (state != "converged")
    return Optimum(
        X, estimable, coef, covariance, current, start_loglik, start_score, iterations, unsettled, state == "diverged"
    )


def _halve_until_better(current: Evaluation, change: Floats, move: float) -> tuple[Evaluation | None, float]:
    if move < QUADRATIC:
        return current.likelihood.at(current.linear_predictor + change), 1.0
    # Near the optimum the gain is below the rounding error of the likelihood itself.
    floor = current.loglik - 1e-12 * (abs(current.loglik) + current.likelihood.total_events)
    for halvings in range(30):
        trial = current.likelihood.at(current.linear_predictor + (change / 2**halvings if halvings else change))
        if trial.loglik >= floor:
            return trial, 0.5**halvings
    return None, 0.0


def _secant_update(covariance: Floats, step: Floats, score_drop: Floats) -> Floats:
    """The BFGS update of an inverse information matrix."""
    curvature = step @ score_drop
    if curvature <= 0:
        return covariance
    predicted = covariance @ score_drop
    correction = step[:, None] / curvature * ((1 + predicted @ score_drop / curvature) / 2 * step - predicted)
    return covariance + correction + correction.T
