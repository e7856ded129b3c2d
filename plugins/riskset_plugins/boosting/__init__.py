"""Gradient-boosted trees of the hazard."""

import riskset as rs
from riskset_plugins.boosting.model import BoostedTrees

SPECS = [
    rs.ModelSpec(
        "boosted-trees",
        BoostedTrees,
        implements={"flexible": {"time_varying": True}},
        check_params={"learning_rate": 0.2, "folds": 3},
        search_space={"max_depth": [1, 2, 4, 6], "time_varying": [False, True]},
    )
]

__all__ = ["SPECS", "BoostedTrees"]
