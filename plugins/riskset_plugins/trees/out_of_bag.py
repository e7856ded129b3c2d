"""Predictions and scores for a forest's own training rows, from the trees that did not see them."""

import copy
import zlib
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Array, Bools, Floats
from riskset_plugins.trees.ensemble import Bags


class OutOfBag:
    """What `forest.out_of_bag(X, y)` returns. Its methods are the forest's, without their X and y.

    Attributes:
        trees: For each row of X, how many trees predict for it. That is about 37% of them.
    """

    def __init__(self, forest: rs.Model, seeds: Array, X: Any, design: rs.Design, y: rs.Outcome, used: Bools) -> None:
        in_bag = _redraw(seeds, int(y.cluster_codes.max()) + 1)
        # The last unit stands for the rows that the fit left out, which no tree has seen.
        unit = np.full(len(used), in_bag.shape[1] - 1, dtype=np.uint32)
        unit[used] = y.cluster_codes
        self.trees = (len(seeds) - in_bag.sum(axis=0))[unit]
        if (never := self.trees[used] == 0).any():
            raise rs.DataError(
                f"All {len(seeds)} trees were grown on {design.table.name_rows(never)}, so there is no out-of-bag "
                "prediction there. Raise n_estimators; and there must be several subjects or clusters."
            )
        self._X, self._table, self._y = X, design.table, y
        self._forest = _restricted(forest, Bags(in_bag, unit))
        # Permutation importance copies the used rows into a table of their own, and so numbers them afresh.
        self._renumbered = _restricted(forest, Bags(in_bag, unit[used]))

    def predict(self, cause: Any = None) -> Floats:
        return self._forest.predict(self._X, cause)

    def predict_survival(self, times: Any = None, **options: Any) -> rs.Curves:
        return self._forest.predict_survival(self._X, times, **options)

    def predict_cumulative_hazard(self, times: Any = None, **options: Any) -> rs.Curves:
        return self._forest.predict_cumulative_hazard(self._X, times, **options)

    def predict_incidence(self, times: Any = None, **options: Any) -> rs.Curves:
        return self._forest.predict_incidence(self._X, times, **options)

    def predict_event_free(self, times: Any = None, **options: Any) -> rs.Curves:
        return self._forest.predict_event_free(self._X, times, **options)

    def score(self, metric: str | None = None, cause: Any = None, horizon: float | None = None) -> float:
        """By default the concordance, averaged over causes. Otherwise as `rs.scorer`, which negates errors."""
        if metric is None and cause is None and horizon is None:
            return self._forest.score(self._table, self._y)
        return rs.scorer(metric or "concordance", cause, horizon)(self._forest, self._table, self._y)

    def permutation_importance(self, **options: Any) -> rs.Importance:
        """`rs.permutation_importance`, with no need to hold rows out."""
        return rs.permutation_importance(self._renumbered, self._table, self._y, **options)


def checksum(y: rs.Outcome) -> int:
    """Of the causes and clusters, which the outcome's own fingerprint leaves out."""
    return zlib.crc32(np.column_stack([y.cause, y.cluster_codes]).astype("<i8").data)


def _redraw(seeds: Array, units: int) -> Bools:
    """Trees × (units + 1): each tree's sample again, from its seed."""
    from riskset_plugins.trees.growing import draw_units

    in_bag, draws = np.zeros((len(seeds), units + 1), dtype=bool), np.empty(units, dtype=np.uint32)
    for seed, drawn in zip(seeds, in_bag, strict=True):
        draw_units(seed, draws)
        np.greater(draws, 0, out=drawn[:-1])
    return in_bag


def _restricted(forest: rs.Model, bags: Bags) -> rs.Model:
    restricted = copy.copy(forest)
    vars(restricted)["_bags"] = bags
    return restricted
