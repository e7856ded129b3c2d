"""Survival trees and random survival forests."""

import riskset as rs
from riskset_plugins.trees.forests import IncidenceForest, SurvivalForest
from riskset_plugins.trees.single import SurvivalTree

EXACT = {"max_features": None, "max_depth": None, "max_bins": None}
ONE_TREE = {"n_estimators": 1, "bootstrap": False}

SPECS = [
    rs.ModelSpec(
        "forest",
        SurvivalForest,
        implements={"log-rank-tree": EXACT | ONE_TREE, "random-forest": {}, "flexible": {}},
        check_params={"n_estimators": 25},
    ),
    rs.ModelSpec(
        "incidence-forest",
        IncidenceForest,
        implements={"aalen-johansen": {"max_depth": 0} | ONE_TREE, "flexible": {}},
        check_params={"n_estimators": 25},
    ),
    rs.ModelSpec("tree", SurvivalTree, implements={"log-rank-tree": EXACT, "kaplan-meier": {"max_depth": 0}}),
]

__all__ = ["SPECS", "IncidenceForest", "SurvivalForest", "SurvivalTree"]
