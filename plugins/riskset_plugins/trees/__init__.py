"""Survival trees and random survival forests."""

import riskset as rs
from riskset_plugins.trees.forests import IncidenceForest, SurvivalForest
from riskset_plugins.trees.single import SurvivalTree

SPECS = [
    rs.ModelSpec("forest", SurvivalForest, check_params={"n_estimators": 25}),
    rs.ModelSpec("incidence-forest", IncidenceForest, check_params={"n_estimators": 25}),
    rs.ModelSpec("tree", SurvivalTree),
]

__all__ = ["SPECS", "IncidenceForest", "SurvivalForest", "SurvivalTree"]
