"""Mixtures of models, weighted by how well they predict rows that they were not fitted on."""

from riskset.compose.stacking.model import Stack, StackedModel
from riskset.compose.stacking.plan import StackPlan

__all__ = ["Stack", "StackPlan", "StackedModel"]
