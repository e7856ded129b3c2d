"""Survival analysis in which every model says what it estimates."""

from typing import TYPE_CHECKING

from riskset import metrics
from riskset.curves.curves import Curves
from riskset.data.design import Design, Term
from riskset.data.outcome import Outcome
from riskset.errors import (
    DataError,
    DataWarning,
    EstimandError,
    FitWarning,
    FollowUpWarning,
    NotFittedError,
    PluginError,
    RisksetWarning,
)
from riskset.estimands import Estimand, Quantity, Supports
from riskset.metrics.catalog import MetricSpec, Predictions
from riskset.models.base import Model
from riskset.models.capabilities import Capabilities
from riskset.models.cause_specific import CauseSpecificModel
from riskset.models.composed import ComposedModel
from riskset.models.hazard import HazardModel
from riskset.models.incidence import IncidenceModel
from riskset.models.regression import Regression
from riskset.models.risk_score import RiskScoreModel
from riskset.nonparametric.aalen_johansen import aalen_johansen
from riskset.nonparametric.survival import kaplan_meier, nelson_aalen
from riskset.numerics.lazy import names_on_first_use
from riskset.numerics.significance import ChiSquareTest, Estimate
from riskset.plugin.hooks import ModelSpec, hookimpl
from riskset.plugin.registry import create, register, registered_models
from riskset.storage import stored

# These are imported when first used, so that a plain fit does not wait for them.
if TYPE_CHECKING:
    from riskset.analysis.cross_validation import cross_validate
    from riskset.analysis.fit_comparison import FitComparison, compare_fits
    from riskset.analysis.inspection import Dependence, Importance, partial_dependence, permutation_importance
    from riskset.analysis.likelihood import log_likelihood
    from riskset.analysis.scoring import scorer
    from riskset.compose.cause_specific import CauseSpecific
    from riskset.compose.stacking import Stack
    from riskset.compose.wrapping import wrap
    from riskset.curves.plots import plot_stacked
    from riskset.data.calendar_split import DateSplit, split_by_date
    from riskset.data.episodes import add_exposure, add_measurements, split_follow_up
    from riskset.data.folds import folds
    from riskset.data.person_periods import PersonPeriods, person_periods
    from riskset.io.model_files import load, save
    from riskset.metrics.censoring_weights import censoring_weights
    from riskset.models.contributions.result import Contributions
    from riskset.nonparametric.gray import gray_test
    from riskset.nonparametric.group_tests import logrank, restricted_mean_difference
    from riskset.nonparametric.smoothed_hazard import SmoothedHazardCurves, smoothed_hazard
    from riskset.nonparametric.turnbull import TurnbullCurves, turnbull
else:
    __getattr__, __dir__ = names_on_first_use(
        globals(),
        {
            "riskset.analysis.cross_validation": ("cross_validate",),
            "riskset.analysis.fit_comparison": ("FitComparison", "compare_fits"),
            "riskset.analysis.inspection": ("Dependence", "Importance", "partial_dependence", "permutation_importance"),
            "riskset.analysis.likelihood": ("log_likelihood",),
            "riskset.analysis.scoring": ("scorer",),
            "riskset.compose.cause_specific": ("CauseSpecific",),
            "riskset.compose.stacking": ("Stack",),
            "riskset.compose.wrapping": ("wrap",),
            "riskset.curves.plots": ("plot_stacked",),
            "riskset.data.calendar_split": ("DateSplit", "split_by_date"),
            "riskset.data.episodes": ("add_exposure", "add_measurements", "split_follow_up"),
            "riskset.data.folds": ("folds",),
            "riskset.data.person_periods": ("PersonPeriods", "person_periods"),
            "riskset.io.model_files": ("load", "save"),
            "riskset.metrics.censoring_weights": ("censoring_weights",),
            "riskset.models.contributions.result": ("Contributions",),
            "riskset.nonparametric.gray": ("gray_test",),
            "riskset.nonparametric.group_tests": ("logrank", "restricted_mean_difference"),
            "riskset.nonparametric.smoothed_hazard": ("SmoothedHazardCurves", "smoothed_hazard"),
            "riskset.nonparametric.turnbull": ("TurnbullCurves", "turnbull"),
        },
    )

__all__ = [
    "Capabilities",
    "CauseSpecific",
    "CauseSpecificModel",
    "ChiSquareTest",
    "ComposedModel",
    "Contributions",
    "Curves",
    "DataError",
    "DataWarning",
    "DateSplit",
    "Dependence",
    "Design",
    "Estimand",
    "EstimandError",
    "Estimate",
    "FitComparison",
    "FitWarning",
    "FollowUpWarning",
    "HazardModel",
    "Importance",
    "IncidenceModel",
    "MetricSpec",
    "Model",
    "ModelSpec",
    "NotFittedError",
    "Outcome",
    "PersonPeriods",
    "PluginError",
    "Predictions",
    "Quantity",
    "Regression",
    "RiskScoreModel",
    "RisksetWarning",
    "SmoothedHazardCurves",
    "Stack",
    "Supports",
    "Term",
    "TurnbullCurves",
    "aalen_johansen",
    "add_exposure",
    "add_measurements",
    "censoring_weights",
    "compare_fits",
    "create",
    "cross_validate",
    "folds",
    "gray_test",
    "hookimpl",
    "kaplan_meier",
    "load",
    "log_likelihood",
    "logrank",
    "metrics",
    "nelson_aalen",
    "partial_dependence",
    "permutation_importance",
    "person_periods",
    "plot_stacked",
    "register",
    "registered_models",
    "restricted_mean_difference",
    "save",
    "scorer",
    "smoothed_hazard",
    "split_by_date",
    "split_follow_up",
    "stored",
    "turnbull",
    "wrap",
]
