"""The one record of what a model takes and answers. Reports, the command line and the harness all read it."""

from dataclasses import dataclass

from riskset.estimands import Quantity, Supports


@dataclass(frozen=True)
class Capabilities:
    """What a model takes and answers. What depends on a fit is empty or false until there is one.

    Attributes:
        supports: The kinds of data that it takes.
        uses_predictors: Whether it looks at any column of X but the strata.
        smooth: Whether its curves are continuous.
        joint: Whether its incidences and survival sum to at most 1.
        own_survival, own_cumulative_hazard: Whether it estimates these itself. Otherwise each follows from the other.
        own_risk: Whether it has a risk score that needs no curves.
        steps: Whether its curves are flat between jumps. A mixture of smooth and step curves is neither.
        quantities: The curves that this fit gives.
        intervals: Those of them for which it takes `level=`.
        by_cause: Whether `models_` holds a fitted model for each of several causes.
        coefficients: Whether `coef_` has a number for each of `columns_`.
        standard_errors: Whether `se_` has too.
        summary: Whether it has a `summary()`.
        ratios: Whether it is a `Regression`, with contrasts, and with standard errors also tests and a plot.
        residuals: Whether it is a `PartialLikelihoodModel`, with residuals, and with standard errors also `test_ph`.
    """

    supports: Supports
    uses_predictors: bool
    smooth: bool
    joint: bool
    own_survival: bool
    own_cumulative_hazard: bool
    own_risk: bool
    steps: bool = False
    quantities: frozenset[Quantity] = frozenset()
    intervals: frozenset[Quantity] = frozenset()
    by_cause: bool = False
    coefficients: bool = False
    standard_errors: bool = False
    summary: bool = False
    ratios: bool = False
    residuals: bool = False
