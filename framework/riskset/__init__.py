"""Survival analysis in which every model says what it estimates."""

from riskset import metrics
from riskset.competing.per_cause import CauseSpecific
from riskset.curves import Curves
from riskset.data.design import Design, Term
from riskset.data.episodes import add_exposure, add_measurements, split_follow_up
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
from riskset.fold_planning import folds
from riskset.hooks import ModelSpec, hookimpl
from riskset.inference import ChiSquareTest, Estimate
from riskset.inspection import Dependence, Importance, partial_dependence, permutation_importance
from riskset.metrics.catalog import MetricSpec, Predictions
from riskset.models.base import Model
from riskset.models.cause_specific import CauseSpecificModel
from riskset.models.hazard import HazardModel
from riskset.models.incidence import IncidenceModel
from riskset.models.wrapping import wrap
from riskset.nonparametric.aalen_johansen import aalen_johansen
from riskset.nonparametric.gray import gray_test
from riskset.nonparametric.group_tests import logrank, restricted_mean_difference
from riskset.nonparametric.survival import kaplan_meier, nelson_aalen
from riskset.plots.curves import plot_stacked
from riskset.registry import create, register, registered_models
from riskset.saving import load, save
from riskset.scoring import cross_validate, scorer

__all__ = [
    "CauseSpecific",
    "CauseSpecificModel",
    "ChiSquareTest",
    "Curves",
    "DataError",
    "DataWarning",
    "Dependence",
    "Design",
    "Estimand",
    "EstimandError",
    "Estimate",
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
    "PluginError",
    "Predictions",
    "Quantity",
    "RisksetWarning",
    "Supports",
    "Term",
    "aalen_johansen",
    "add_exposure",
    "add_measurements",
    "create",
    "cross_validate",
    "folds",
    "gray_test",
    "hookimpl",
    "kaplan_meier",
    "load",
    "logrank",
    "metrics",
    "nelson_aalen",
    "partial_dependence",
    "permutation_importance",
    "plot_stacked",
    "register",
    "registered_models",
    "restricted_mean_difference",
    "save",
    "scorer",
    "split_follow_up",
    "wrap",
]
