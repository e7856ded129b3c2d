"""What every regression offers once it has coefficients: a summary, tests, contrasts, ratios and a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.design import Design, Term
from riskset.display.tables import summary_table
from riskset.errors import DataError, EstimandError, listing
from riskset.estimands import Estimand
from riskset.models.base import Model
from riskset.models.capabilities import Capabilities
from riskset.models.inputs import inputs_of
from riskset.models.training import NO_ERRORS_AFTER_IMPUTING
from riskset.numerics.arrays import Floats
from riskset.numerics.lazy import unless_set
from riskset.numerics.significance import ChiSquareTest
from riskset.regression.coefficients import IMPUTED, NOT_CONVERGED, OF_ONE_CAUSE, Coefficients, meaning_of_ratios

if TYPE_CHECKING:
    import pandas as pd


class Regression(Model):
    """A model with a log ratio for each encoded column. List it first among the bases, beside its kind of model.

    Its `_fit` sets `coef_` and `covariance_`, with NaN for a column that cannot be estimated. A model with no
    covariance can give the reason in `why_no_errors`.

    Attributes:
        robust_: Whether `covariance_` is a sandwich estimate.
    """

    robust_ = False

    @unless_set
    def ratio_name(self) -> str:
        """What exp(coefficient) is called. Set it for a model of time ratios or odds ratios."""
        return self.estimand_.ratio_name

    @unless_set
    def se_(self) -> Floats:
        self.require_errors()
        return self.coefficients_.se

    @property
    def coefficients_(self) -> Coefficients:
        """The estimates with their names and covariance. The methods below all work from this."""
        fit: Any = self
        refusal = _refusal_of_errors(self)
        meaning = meaning_of_ratios(self.estimand_, self.training_.recurrent)
        if self.ratio_name != self.estimand_.ratio_name:
            meaning = (OF_ONE_CAUSE,) if self.estimand_ is Estimand.CAUSE_SPECIFIC_HAZARD else ()
        return Coefficients(
            names=self.columns_,
            terms={name: term.columns for name, term in self.encoder_.terms.items()},
            estimate=fit.coef_,
            covariance=None if refusal else fit.covariance_,
            ratio_name=self.ratio_name,
            meaning=meaning,
            why_no_errors=str(refusal or ""),
        )

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, ratios=True)

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each coefficient: its estimate, standard error, ratio, the ratio's interval, z and p."""
        coefficients, notes = self.coefficients_, []
        if not self.converged_:
            notes.append(NOT_CONVERGED)
        if self.training_.imputed:
            notes.append(IMPUTED)
        elif self.robust_:
            notes.append("Standard errors are robust.")
        if coefficients.covariance is not None and not np.isnan(coefficients.estimate).all():
            notes += self._summary_notes()
        return coefficients.summary(level, f"{self._summary_title()}: {self.training_}", notes)

    def plot(self, ax: Any = None, level: float = 0.95) -> Any:
        """Plot each ratio with its interval."""
        return self.coefficients_.plot(ax, level)

    def contrast(self, weights: Mapping[str, float], level: float = 0.95) -> "pd.DataFrame":
        """The ratio for a weighted sum of coefficients, such as {"age": 10} or {"g[T.b]": 1, "g[T.c]": -1}."""
        return self.coefficients_.contrast(weights, level)

    def hazard_ratio(self, X: Any, reference: Any, level: float = 0.95) -> "pd.DataFrame":
        """`ratio`, for a model whose ratios are hazard ratios."""
        if "hazard" not in self.ratio_name:
            raise EstimandError(f"This model gives the {self.ratio_name}, and no hazard ratio. Use ratio().")
        return self.ratio(X, reference, level)

    def ratio(self, X: Any, reference: Any, level: float = 0.95) -> "pd.DataFrame":
        """The ratio of each row of X to `reference`, a single row. This reads splines and interactions."""
        coefficients, (design, base) = self.coefficients_, rows_and_reference(self, X, reference)
        if design.strata is not None and (design.strata != base.strata).any():
            raise EstimandError("Strata have baselines of their own, so there is no ratio between two of them.")
        offset = 0.0 if design.offset is None or base.offset is None else design.offset - base.offset
        labels = range(len(design)) if design.table.index is None else design.table.index
        return coefficients.combine(labels, design.matrix - base.matrix, level, offset)

    def wald_test(self, terms: str | Sequence[str] | None = None) -> ChiSquareTest:
        """Test that the coefficients of some terms or columns, by default all, are 0."""
        return self.coefficients_.wald_test(terms)

    def test_terms(self, X: Any = None, y: Any = None) -> "pd.DataFrame":
        """For each term, the Wald test of leaving it out together with its interactions. It needs no data.

        In "a * b", the coefficient of a is its effect at the reference level of b, so a test of that alone would
        change with the coding of b. The row of a therefore tests a and a:b: whether a matters at all.
        """
        coefficients, tested = self.coefficients_, terms_with_interactions(self.encoder_.terms)
        tests = [coefficients.wald_test(names) for names in tested.values()]
        columns = {
            "df": [test.df for test in tests],
            "Wald": [test.statistic for test in tests],
            "Wald p": [test.p_value for test in tests],
        }
        notes = [f"{name} is tested together with {listing(rest)}." for name, *rest in tested.values() if rest]
        return summary_table(columns, list(tested), "Chi-square tests of each term, given all others", notes)

    # For authors.

    def require_errors(self) -> None:
        """Raise `EstimandError` if this fit has no standard errors."""
        if refusal := _refusal_of_errors(self):
            raise refusal

    def _summary_title(self) -> str:
        """What stands above the summary, before the counts of rows and events."""
        return f"{type(self).__name__} model of the {self.estimand_}"

    def _summary_notes(self) -> list[str]:
        """The lines under the summary of a fit with standard errors. By default, the test of all coefficients."""
        return [str(self.wald_test())]


class NoStandardErrors(EstimandError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(model, "se_")` is false."""


def _refusal_of_errors(model: Regression) -> EstimandError | None:
    if model.why_no_errors:
        return NoStandardErrors(model.why_no_errors)
    if "covariance_" not in vars(model) and not hasattr(type(model), "covariance_"):
        return NoStandardErrors(f"{type(model).__name__} has no standard errors, since its fit sets no covariance_.")
    return EstimandError(NO_ERRORS_AFTER_IMPUTING) if model.training_.imputed else None


def rows_and_reference(model: Model, X: Any, reference: Any) -> tuple[Design, Design]:
    """The designs of the rows whose ratios are wanted, and of the one row that they are compared with."""
    inputs = inputs_of(model)
    (design, complete), (base, _) = inputs.encode(X), inputs.encode(reference)
    if len(base) != 1 or not complete.all():
        raise DataError("A ratio such as hazard_ratio needs complete rows, and a reference of exactly one row.")
    for each in (design, base):
        each.table.refuse_sparse("hazard_ratio")
    return design, base


def terms_with_interactions(terms: Mapping[str, Term]) -> dict[str, list[str]]:
    """For each term, its name and then those of the terms that cross it with something else."""

    def crosses(other: Term, term: Term) -> bool:
        return set(term.name.split(":")) < set(other.name.split(":")) or set(term.variables) < set(other.variables)

    return {
        name: [name, *(key for key, other in terms.items() if crosses(other, term))] for name, term in terms.items()
    }
