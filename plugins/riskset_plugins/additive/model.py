"""The additive model."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import (
    TIES,
    BaselineHazard,
    Floats,
    ProportionalCurves,
    Term,
    blas_for,
    check_choice,
    newton,
    normal_quantile,
    require_events,
    row_blocks,
    sum_by,
    summary_table,
    warn,
)
from riskset_plugins.additive.effects import (
    KINDS,
    LEAST_SPLINES,
    MAX_SPLINES,
    CategoryEffect,
    Effect,
    learn_effects,
    predictors_of,
    values_of,
)
from riskset_plugins.additive.hazard import HazardProblem
from riskset_plugins.additive.odds import OddsProblem
from riskset_plugins.additive.plots import plot_effect, plot_effects
from riskset_plugins.additive.smoothing import Priors, learn_variances

if TYPE_CHECKING:
    import pandas as pd

POINTS = 100
# Counts seldom reach this in every row, but the whole-number weights of a survey do.
LARGE_COUNT = 10


@rs.stored(
    "riskset.additive",
    [
        "effects_",
        "coefficients_",
        "covariance_",
        "centre_",
        "offset_centre_",
        "baseline_",
        "edf_",
        "spread_",
        "loglik_",
        "scale_",
        "converged_",
    ],
)
class Additive(rs.HazardModel):
    """A score η = Σⱼ fⱼ(xⱼ), which is a log hazard ratio or a log odds ratio.

    Each number's f is a line plus a smooth curve, and each category has an effect for each level. All are shrunk
    towards 0, by amounts that are learned from the likelihood. A missing value has an effect of its own.

    Args:
        scale: "hazard" for proportional hazards, or "odds" for proportional odds.
        penalty: Fixes the shrinkage instead: 1 / the prior variance, for each of "linear", "curved" and "categorical".
        splines: The number of B-splines in each curve, or 0 for none. By default it grows with the events, up to 12.
        ties: On the hazard scale, how events at the same time enter the likelihood: "efron" or "breslow".

    Attributes:
        edf_: The effective degrees of freedom of each of `predictors_`; `spread_` is the standard deviation of its f.
        loglik_: The log likelihood, without the penalty. On the hazard scale it is Cox's partial likelihood.
    """

    scale: str = "hazard"
    penalty: Mapping[str, float] | None = None
    splines: int | None = None
    ties: str = "efron"
    missing: str = "keep"

    supports = (
        rs.Supports.WEIGHTS
        | rs.Supports.ENTRY
        | rs.Supports.STRATA
        | rs.Supports.OFFSET
        | rs.Supports.MISSING
        | rs.Supports.CATEGORIES
    )

    @property
    def ratio_name(self) -> str:
        return self.estimand_.ratio_name if self.scale_ == "hazard" else "odds ratio"

    @property
    def predictors_(self) -> tuple[str, ...]:
        """The names of the effects."""
        return tuple(each.name for each in self._terms)

    def summary(self) -> "pd.DataFrame":
        """For each predictor, its effective degrees of freedom, and how much its effect varies between the rows."""
        notes = [
            "edf is near 0 for no effect, near 1 for a straight line, and higher for a curve or several levels.",
            f"spread is the standard deviation of the effect over the training rows, as a log {self.ratio_name}.",
        ]
        for name, effect in zip(self.predictors_, self.effects_, strict=True):
            if isinstance(effect, CategoryEffect) and effect.pooled.any():
                notes.append(f"The {effect.pooled.sum():,} rarest levels of {name} share one effect.")
        title = f"Additive model of the {self.estimand_}, on the {self.scale_} scale: {self.training_}"
        return summary_table({"edf": self.edf_, "spread": self.spread_}, list(self.predictors_), title, notes)

    def effect(self, predictor: str, values: Any = None, level: float = 0.95) -> "pd.DataFrame":
        """The ratio at each value of one predictor, against its average effect in the training rows.

        The intervals are Bayesian, and so allow for the shrinkage (Nychka 1988). They take its amount as known.

        Args:
            values: By default the levels of a category, or 100 points across a number's range.
        """
        check_choice("predictor", predictor, self.predictors_)
        j = self.predictors_.index(predictor)
        labels, x = self._points(self._terms[j], self.effects_[j], values)
        at = self._positions[j]
        columns = self.effects_[j].columns(x) - self.centre_[at]
        estimate = columns @ self.coefficients_[at]
        se = np.sqrt(np.maximum(np.einsum("ij,ij->i", columns @ self.covariance_[at, at], columns), 0))
        lower, upper = (np.exp(estimate + sign * normal_quantile(level) * se) for sign in (-1, 1))
        table = {"effect": estimate, "se": se, self.ratio_name: np.exp(estimate), "lower": lower, "upper": upper}
        return summary_table(table, labels, f"The effect of {predictor}")

    def plot(self, predictor: str | None = None, ax: Any = None, level: float = 0.95) -> Any:
        """Plot one predictor's ratio with its band, and return the axes. By default, plot all in panels."""
        if predictor is None:
            return plot_effects(self, ax, level)
        return plot_effect(self, predictor, ax, level)

    def _fit(self, X: rs.Design, y: rs.Outcome) -> None:
        self._check_options()
        require_events(y.event)
        y = _with_weights_as_counts(y)
        self.effects_, self.scale_ = learn_effects(self._terms, X, y, self.splines), self.scale
        matrix = np.empty((len(X), self._positions[-1].stop if self.effects_ else 0))
        for term, effect, at in zip(self._terms, self.effects_, self._positions, strict=True):
            matrix[:, at] = effect.columns(values_of(term, X.matrix))
        owner = np.repeat(np.arange(len(self.effects_)), [len(effect.kinds) for effect in self.effects_])
        kind = np.array([kind for effect in self.effects_ for kind in effect.kinds], dtype=np.intp)
        groups, group = np.unique(owner * len(KINDS) + kind, return_inverse=True)

        with blas_for(matrix.size):
            design = replace(X, matrix=matrix)
            problem: Any = HazardProblem(design, y, self.ties) if self.scale == "hazard" else OddsProblem(design, y)
            priors = Priors(problem.baseline_penalty, group, groups % len(KINDS))
            if self.penalty is None:
                variances, start = learn_variances(problem.objective, priors)
            else:
                variances = 1 / np.array([self.penalty[name] for name in KINDS], dtype=np.float64)[priors.kind]
                start = np.zeros(len(priors.penalty(variances)))
            best = newton(problem.objective, start, priors.penalty(variances))

        own = slice(len(problem.baseline_penalty), None)
        self.coefficients_, self.covariance_ = best.parameters[own], best.covariance[own, own]
        self.centre_, self.offset_centre_ = problem.centre, problem.offset_centre
        self.baseline_, self.loglik_ = (
            problem.baseline(best.parameters, best.point),
            problem.objective.value(best.point),
        )
        self.edf_ = sum_by(owner, priors.degrees_of_freedom(best.covariance, variances), len(self.effects_)).round(12)
        shares = [(matrix[:, at] @ self.coefficients_[at]) for at in self._positions]
        self.spread_ = np.sqrt([np.cov(share, aweights=y.weight, ddof=0) for share in shares])
        self.converged_ = best.converged
        if not best.converged:
            warn("The additive model did not converge. Look for extreme offsets, or raise penalty=.", rs.FitWarning)

    def _contributions(self, X: rs.Design) -> Floats:
        """Rows × columns of fⱼ(xⱼ), less its mean in the training rows. A category's is in its first column."""
        shares = np.zeros(X.matrix.shape)
        for term, effect, at in zip(self._terms, self.effects_, self._positions, strict=True):
            for rows in row_blocks(len(X), len(effect.kinds), 2**18):
                columns = effect.columns(values_of(term, X.matrix[rows])) - self.centre_[at]
                shares[rows, term.columns.start] = columns @ self.coefficients_[at]
        return shares

    def _prepare_rows(self, X: rs.Design) -> Floats:
        """The score, which is all that the curves need."""
        offset = 0.0 if X.offset is None else X.offset - self.offset_centre_
        return (self._contributions(X).sum(axis=1) + offset)[:, None]

    def _risk(self, X: rs.Design) -> Floats:
        return X.matrix[:, 0].copy()

    def _cumulative_hazard(self, X: rs.Design, times: Floats) -> Floats:
        return self.baseline_.cumulative_hazard(X.matrix[:, 0], X.strata, times, None)

    def _hazard_since(self, X: rs.Design, times: Floats, since: Floats | None) -> Floats:
        return self.baseline_.cumulative_hazard(X.matrix[:, 0], X.strata, times, since)

    def _proportional_curves(self) -> Any:
        if not isinstance(self.baseline_, BaselineHazard):
            return None
        return ProportionalCurves(np.ones(1), np.zeros(1), 0.0, self.baseline_)

    @property
    def _terms(self) -> list[Term]:
        return predictors_of(self.encoder_.terms, self.encoder_.columns)

    @property
    def _positions(self) -> list[slice]:
        """Where each effect's coefficients lie."""
        ends = np.cumsum([0, *(len(effect.kinds) for effect in self.effects_)]).tolist()
        return list(map(slice, ends[:-1], ends[1:]))

    def _points(self, predictor: Term, effect: Effect, values: Any) -> tuple[list[Any], Floats]:
        """The labels of the values at which an effect is wanted, and those values as the design would hold them."""
        if values is not None and np.ndim(values) == 0:
            values = [values]
        if isinstance(effect, CategoryEffect):
            levels = list(predictor.levels or ())
            for value in () if values is None else values:
                if value not in levels:
                    raise rs.DataError(f"{predictor.name} has no level {value!r}.")
            labels = levels if values is None else list(values)
            code_of = {level: code for code, level in enumerate(levels)}
            x, has_missing = np.array([code_of[label] for label in labels], dtype=np.float64), effect.column_of[-1] >= 0
        else:
            if values is not None and np.asarray(values).dtype.kind not in "biuf":
                raise rs.DataError(f"{predictor.name} is a number, so values must be numbers.")
            across = (
                np.interp(np.linspace(0, 1, POINTS), effect.axis, effect.values) if effect.splines else effect.values
            )
            x, has_missing = np.ravel(np.asarray(across if values is None else values, np.float64)), effect.has_missing
            labels = x.tolist()
        return ([*labels, "(missing)"], np.append(x, np.nan)) if has_missing and values is None else (labels, x)

    def _check_options(self) -> None:
        check_choice("scale", self.scale, ("hazard", "odds"))
        check_choice("ties", self.ties, TIES)
        if self.splines not in (None, 0) and not LEAST_SPLINES <= (self.splines or 0) <= MAX_SPLINES:
            raise rs.DataError(f"splines must be 0, or from {LEAST_SPLINES} to {MAX_SPLINES}, not {self.splines}.")
        if self.penalty is not None and not (
            isinstance(self.penalty, Mapping)
            and set(self.penalty) == set(KINDS)
            and all(isinstance(value, Real) and 0 < value < np.inf for value in self.penalty.values())
        ):
            raise rs.DataError(f"penalty must give a number above 0 for each of {KINDS}, not {self.penalty!r}.")

    def _check_state(self) -> None:
        count = sum(len(effect.kinds) for effect in self.effects_)
        if len(self.effects_) != len(self._terms) or not self.coefficients_.shape == self.centre_.shape == (count,):
            raise ValueError("the effects do not match the columns")
        if self.baseline_.steps.n_strata != max(len(self.encoder_.strata_levels), 1):
            raise ValueError("the baseline does not match the strata")


def _with_weights_as_counts(y: rs.Outcome) -> rs.Outcome:
    """Sampling weights have no scale of their own, so they are made to sum to the effective number of rows (Kish's)."""
    if (y.weight == np.floor(y.weight)).all():
        if y.weight.min(where=y.weight > 0, initial=np.inf) >= LARGE_COUNT:
            warn(
                f"The weights are whole numbers, so they are read as counts of {y.weight.sum():,.0f} subjects, and "
                "effects are shrunk little. If they are sampling weights, divide them by their mean.",
                rs.DataWarning,
            )
        return y
    return y.reweighted(y.weight * y.weight.sum() / (y.weight @ y.weight))
