"""Discrete-time hazards from a classifier."""

from riskset_plugins.discrete_hazard.model import DiscreteHazard

__all__ = ["DiscreteHazard"]
