"""The base of regressions that are fitted by the full likelihood, such as the Weibull and Royston-Parmar models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.data.refusals import require_events
from riskset.display.tables import summary_table
from riskset.errors import DataError, EstimandError, check_choice
from riskset.estimands import Supports
from riskset.models.distribution_curves import DistributionCurves
from riskset.models.hazard_ratios import hazard_coefficients, hazard_ratios
from riskset.models.inputs import inputs_of, restore_rows
from riskset.models.regression import Regression
from riskset.numerics.arrays import Floats
from riskset.numerics.intervals import normal_quantile
from riskset.numerics.linear_algebra import quadratic_form
from riskset.numerics.newton import Maximum
from riskset.numerics.significance import ChiSquareTest
from riskset.numerics.threads import blas_for
from riskset.regression.coefficients import NOT_CONVERGED, WEIGHTS_ARE_COUNTS
from riskset.regression.full_likelihood.distributions import Distributions
from riskset.regression.full_likelihood.estimates import LikelihoodEstimates, cluster_scores
from riskset.regression.full_likelihood.family import Family
from riskset.regression.full_likelihood.likelihood import FullLikelihood, Total, observed_blocks
from riskset.regression.full_likelihood.problem import LikelihoodProblem, require_events_in_each_stratum
from riskset.regression.full_likelihood.residuals import FROM_HAZARDS, residuals_from_hazards

if TYPE_CHECKING:
    import pandas as pd

MOST_PARAMETERS_IN_A_SUMMARY = 8


class FullLikelihoodModel(Regression, DistributionCurves):
    """A regression on the parameters of a `Family`. Write `families`, `columns_by_parameter` and `column_names`.

    Args:
        robust: Use the sandwich variance, summed within `y.cluster`. By default it is used for clusters, for weights
            that are not whole numbers and for subjects with several events, as for `Cox`.
        max_iter: The most Newton steps to take from each start.
    """

    robust: bool | None = None
    max_iter: int = 100

    supports: ClassVar[Supports] = (
        Supports.WEIGHTS | Supports.ENTRY | Supports.STRATA | Supports.OFFSET | Supports.INTERVALS
    )

    @property
    def coef_(self) -> Floats:
        """The predictors' effects on the location, in the order of `columns_`; NaN if one cannot be estimated."""
        at = self.distributions_.layout.slopes(0)
        return np.where(self.estimates_.estimable[at], self.distributions_.estimates[at], np.nan)

    @property
    def covariance_(self) -> Floats:
        at, unknown = self.distributions_.layout.slopes(0), 0 * self.coef_
        return self.estimates_.covariance[at, at] + unknown + unknown[:, None]

    @property
    def ratio_name(self) -> str:
        name = self.distributions_.families[0].ratio_name
        return self.estimand_.ratio_name if name == "hazard ratio" else name

    @property
    def robust_(self) -> bool:  # type: ignore[override]
        return self.estimates_.robust_covariance is not None

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return not self.estimates_.why_not_converged

    @property
    def loglik_(self) -> float:
        """The log likelihood at the estimate, with densities per unit of the outcome's time."""
        return self.estimates_.loglik

    @property
    def df_(self) -> int:
        """The number of parameters that were estimated, the baseline's included."""
        return int(self.estimates_.estimable.sum())

    @property
    def aic_(self) -> float:
        return 2 * (self.df_ - self.loglik_)

    @property
    def bic_(self) -> float:
        """−2 log likelihood + parameters × log(subjects)."""
        return self.df_ * float(np.log(self.estimates_.subjects)) - 2 * self.loglik_

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each coefficient. Where a time ratio implies one hazard ratio, that is given too."""
        table = super().summary(level)
        if self.ratio_name == "time ratio" and (implied := hazard_coefficients(self)) is not None:
            ratios = implied.summary(level, "", ())
            table[implied.ratio_name] = ratios[implied.ratio_name]
            if "lower" in ratios:
                table["HR lower"], table["HR upper"] = ratios["lower"], ratios["upper"]
        if not self.converged_:
            why = self.estimates_.why_not_converged
            table.notes = tuple(f"The fit did not converge. {why}" if n == NOT_CONVERGED else n for n in table.notes)
        table.notes = (*table.notes, *self._summary_facts())
        return table

    def parameter_table(self, level: float = 0.95) -> "pd.DataFrame":
        """Every estimate with its error and interval. The intercepts are for predictors of 0, as in R."""
        estimate, covariance = self.all_parameters()
        columns = {"estimate": estimate}
        if not self.training_.imputed:
            se = np.sqrt(np.maximum(covariance.diagonal(), 0))
            half = normal_quantile(level) * se
            columns |= {"se": se, "lower": estimate - half, "upper": estimate + half}
        return summary_table(columns, list(self.estimates_.names), self._summary_title())

    def all_parameters(self) -> tuple[Floats, Floats]:
        """The estimates of `parameter_table`, and their covariance. Draw from these in a sensitivity analysis."""
        change, unknown = self.distributions_.layout.uncentring(), np.where(self.estimates_.estimable, 0, np.nan)
        covariance = change @ self.estimates_.covariance @ change.T
        return change @ self.distributions_.estimates + unknown, covariance + unknown + unknown[:, None]

    def hazard_ratio(self, X: Any, reference: Any, level: float = 0.95, *, times: Any = None) -> "pd.DataFrame":
        """The hazard ratio of each row of X to `reference`, a single row. Give `times` if it changes with time."""
        return hazard_ratios(self, X, reference, times, level)

    def ratio(self, X: Any, reference: Any, level: float = 0.95) -> "pd.DataFrame":
        """The model's own ratio, such as a time ratio, of each row of X to `reference`, a single row."""
        rows, base = (self.columns_of(inputs_of(self).encode(each)[0]) for each in (X, reference))
        if len(base[0]) == 1 and any((ours != theirs).any() for ours, theirs in zip(rows[1:], base[1:], strict=True)):
            raise EstimandError(
                f"These rows differ from the reference in the shape of their curves, so no one {self.ratio_name} "
                "relates them. Use hazard_ratio with times=, or compare their quantiles."
            )
        return super().ratio(X, reference, level)

    def test_shape(self) -> ChiSquareTest:
        """The Wald test that the predictors act on the location alone: not on the shape, nor differently over time."""
        self.require_errors()
        at = np.arange(self.distributions_.layout.slopes(0).stop, len(self.distributions_.layout))
        if len(at) == 0:
            raise DataError("In this model the predictors act on the location alone, so there is nothing to test.")
        statistic = quadratic_form(self.distributions_.estimates[at], self.estimates_.covariance[np.ix_(at, at)])
        return ChiSquareTest("Wald test of the effects on the shape", *statistic)

    def residuals(self, X: Any, y: Any, kind: str = "martingale") -> Floats:
        """Residuals on the rows of the fit. A row that it left out has NaN.

        Args:
            kind: "martingale", "deviance" and "cox-snell" give a value for each row of X. "score" and "dfbeta" give
                rows × `columns_`. Only dfbeta is multiplied by the weights.
        """
        check_choice("kind", kind, (*FROM_HAZARDS, "score", "dfbeta"))
        design, y, used = inputs_of(self).training_rows(X, y)
        if kind in FROM_HAZARDS:
            hazards = self._cumulative_hazard(design, np.column_stack([y.entry, y.lower, y.time]))
            return restore_rows(residuals_from_hazards(kind, hazards, y), used)
        fitted, at = self.distributions_, self.distributions_.layout.slopes(0)
        scores = self.likelihood_of(design, y).scores(fitted.estimates, design.strata, len(y))
        if kind == "dfbeta":
            values = y.weight[:, None] * (scores @ self.estimates_.model_covariance[:, at])
        else:  # In the parameters of `parameter_table`, whose columns are not centred.
            values = scores @ np.linalg.inv(fitted.layout.uncentring())[:, at]
        return restore_rows(values + 0 * self.coef_, used)

    def predict_history(
        self, X: Any, starts: Any, times: Any = None, *, level: float | None = None, extend: bool = False
    ) -> Curves:
        columns = self.columns_of(inputs_of(self).encode(X)[0])
        changes = [bool((each != each[:1]).any()) for each in columns]
        self.refuse_changing_predictors(self.distributions_.families[0], changes, "over this history")
        return super().predict_history(X, starts, times, level=level, extend=extend)

    # For authors.

    def families(self, X: Design, y: Outcome) -> Sequence[Family]:
        """The family of each stratum."""
        raise NotImplementedError

    def column_names(self, family: Family) -> Sequence[Sequence[str]]:
        """The names of the columns in `columns_by_parameter`."""
        raise NotImplementedError

    def count_intercepts(self, family: Family) -> int:
        """How many of the family's parameters have an intercept in each stratum. The others have only slopes."""
        return len(family.parameters)

    def maximise(self, problem: LikelihoodProblem, X: Design, y: Outcome) -> Maximum[Total]:
        """Find the estimate. Write it for a model whose parameters are constrained."""
        return problem.maximum(self.max_iter)

    def likelihood_of(self, X: Design, y: Outcome) -> FullLikelihood:
        """The likelihood of any rows under the fitted families."""
        fitted = self.distributions_
        blocks = list(observed_blocks(fitted.families, fitted.layout, self.columns_of(X), X, y))
        return FullLikelihood(
            blocks, fitted.layout, fitted.estimates, np.ones(len(fitted.layout)), float(y.weight @ y.event)
        )

    def cluster_influence(self, X: Any, y: Outcome) -> Floats:
        """Clusters × P: how far each moves the estimates, given the user's training data again."""
        design, y, _ = inputs_of(self).training_rows(X, y)
        scores = cluster_scores(self.likelihood_of(design, y), self.distributions_.estimates, design, y)
        return scores @ self.estimates_.model_covariance

    def refuse_changing_predictors(self, family: Family, changes: Sequence[bool], where: str) -> None:
        """Only under proportional hazards does the hazard at a time depend on the predictors at that time alone.

        `changes` says for each of the family's parameters whether its columns change.
        """
        if any(changes[1:]):
            raise DataError(
                f"Predictors that act on the shape of the hazard change {where}. A shape describes the whole time from "
                "0, so it cannot change on the way. Let such predictors act on the location alone."
            )
        if changes[0] and not family.is_proportional:
            raise DataError(
                f"Predictors change {where}, but in the {family.name} model they act on the whole time from 0, so the "
                "hazard after a change would depend on the values before it. Use a model with proportional hazards: "
                'the exponential, Weibull or Gompertz family, or RoystonParmar(scale="hazard").'
            )

    def _fit(self, X: Design, y: Outcome) -> None:
        require_events(y.event)
        require_events_in_each_stratum(X, y)
        families = self.families(X, y)
        family, columns = families[0], self.columns_by_parameter(X, families[0])
        if y.is_split:
            self._check_start_stop_rows(family, columns, X, y)
        with blas_for(X.matrix.size):
            problem = LikelihoodProblem.of(families, self.count_intercepts(family), columns, X, y)
            best, likelihood = self.maximise(problem, X, y), problem.likelihood
            self.distributions_ = Distributions(tuple(families), likelihood.layout, best.parameters)
            robust = y.needs_robust_variance if self.robust is None else self.robust
            self.estimates_ = LikelihoodEstimates.of(best, likelihood, self._names_of_estimates(), X, y, robust)

    def _check_start_stop_rows(self, family: Family, columns: Sequence[Floats], X: Design, y: Outcome) -> None:
        earlier, later = y.consecutive_rows
        if y.in_interval[earlier].any():
            raise DataError("A subject goes on after an event in an interval, but when that event came is not known.")
        if y.is_recurrent and not family.is_proportional:
            raise DataError(
                f"Some rows follow an event of their own subject, and the {family.name} model describes the time to "
                "one event. Model the gaps between events with cluster=, or use a model with proportional hazards."
            )
        changes = [bool((each[earlier] != each[later]).any()) for each in columns]
        changes[0] |= any(
            each is not None and bool((each[earlier] != each[later]).any()) for each in (X.offset, X.strata)
        )
        self.refuse_changing_predictors(family, changes, "between the start/stop rows of a subject")

    def _names_of_estimates(self) -> list[str]:
        fitted, levels = self.distributions_, self.encoder_.strata_levels
        names = [
            f"{parameter}, stratum {levels[stratum]}" if levels else parameter
            for stratum, family in enumerate(fitted.families)
            for parameter in family.parameters[: fitted.layout.intercepts]
        ]
        location, *others = self.column_names(fitted.families[0])
        further = zip(fitted.families[0].parameters[1:], others, strict=True)
        return [*names, *location, *(f"{parameter}: {column}" for parameter, own in further for column in own)]

    def _summary_title(self) -> str:
        name, cause = self.distributions_.families[0].name, f" of {self.causes_[0]}" if self.training_.competing else ""
        return f"{name[0].upper()}{name[1:]} model of the {self.estimand_}{cause}"

    def _summary_notes(self) -> list[str]:
        notes = [WEIGHTS_ARE_COUNTS] if self.training_.weighted and not self.robust_ else []
        layout = self.distributions_.layout
        if self.converged_:
            notes.append(str(self.wald_test()))
            if layout.slopes(0).stop < len(layout):
                notes.append(str(self.test_shape()))
        return notes

    def _summary_facts(self) -> list[str]:
        """The last lines of the summary, which need no standard errors."""
        table, layout = self.parameter_table(), self.distributions_.layout
        others = table.iloc[np.delete(np.arange(len(layout)), layout.slopes(0))]
        facts = [f"Log likelihood {self.loglik_:.2f} with {self.df_} parameters: AIC {self.aic_:.1f}."]
        if len(others) > MOST_PARAMETERS_IN_A_SUMMARY:
            return [*facts, "parameter_table() has the other parameters."]
        for name, row in others.iterrows():
            facts.append(f"{name} = {row['estimate']:.4g}" + (f" (se {row['se']:.4g})" if "se" in row else ""))
        return facts
