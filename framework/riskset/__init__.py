"""Survival analysis in which every model says what it estimates."""

from riskset.curves import Curves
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
from riskset.hooks import ModelSpec, hookimpl
from riskset.inference import ChiSquareTest
from riskset.models.base import Model
from riskset.models.cause_specific import CauseSpecificModel
from riskset.models.hazard import HazardModel
from riskset.models.incidence import IncidenceModel
from riskset.nonparametric.survival import kaplan_meier, nelson_aalen
from riskset.registry import create, register, registered_models

__all__ = [
    "CauseSpecificModel",
    "ChiSquareTest",
    "Curves",
    "DataError",
    "DataWarning",
    "Design",
    "Estimand",
    "EstimandError",
    "FitWarning",
    "FollowUpWarning",
    "HazardModel",
    "IncidenceModel",
    "Model",
    "ModelSpec",
    "NotFittedError",
    "Outcome",
    "PluginError",
    "Quantity",
    "RisksetWarning",
    "Supports",
    "Term",
    "create",
    "hookimpl",
    "kaplan_meier",
    "nelson_aalen",
    "register",
    "registered_models",
]
