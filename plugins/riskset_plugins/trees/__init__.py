"""Survival trees and random survival forests."""

from typing import Any

import riskset as rs
from riskset_plugins.trees.forests import IncidenceForest, SurvivalForest
from riskset_plugins.trees.single import SurvivalTree

EXACT = {"max_features": None, "max_depth": None, "max_bins": None}
ONE_TREE = {"n_estimators": 1, "bootstrap": False}
CLASSICAL = {"cuts": "best"}
FOREST_SPACE: dict[str, list[Any]] = {"min_samples_leaf": [5, "auto", 50], "max_features": ["sqrt", 0.7]}

SPECS = [
    rs.ModelSpec(
        "forest",
        SurvivalForest,
        implements={"log-rank-tree": EXACT | ONE_TREE | CLASSICAL, "random-forest": CLASSICAL, "flexible": {}},
        check_params={"n_estimators": 25},
        search_space=FOREST_SPACE,
    ),
    rs.ModelSpec(
        "incidence-forest",
        IncidenceForest,
        implements={"aalen-johansen": {"max_depth": 0} | ONE_TREE, "flexible": {}},
        check_params={"n_estimators": 25},
        search_space=FOREST_SPACE,
    ),
    rs.ModelSpec(
        "tree",
        SurvivalTree,
        implements={"log-rank-tree": EXACT, "kaplan-meier": {"max_depth": 0}},
        search_space={"max_depth": [1, 2, 3, 5]},
        shrinks=True,
    ),
]

__all__ = ["SPECS", "IncidenceForest", "SurvivalForest", "SurvivalTree"]
