"""Univariate screening by the score test."""

from itertools import pairwise

import numpy as np

from riskset.backend import Array, Bools, Evaluation, Floats, SparseMatrix, as_dense, is_sparse, quadratic_form
from riskset_plugins.lasso.groups import Groups

BLOCK_COLUMNS = 64
# Sparse columns are tested as dense ones, so only a few at a time.
SPARSE_BLOCK_COLUMNS = 8
EXPLAINED = 1e-9


def strongest(null: Evaluation, Z: Array | SparseMatrix, free: Floats, groups: Groups, count: int) -> Bools:
    """Mark the unpenalised groups, and the `count` others with the smallest p-values.

    Each group is tested alone, for adding it to the fit `null` of the unpenalised columns `free` (rows × columns).
    """
    from scipy.special import chdtrc

    bounds, known = groups.bounds, free.shape[1]
    statistic, df = np.zeros(len(groups)), np.ones(len(groups))
    block = SPARSE_BLOCK_COLUMNS if is_sparse(Z) else BLOCK_COLUMNS
    cuts = np.unique(np.append(np.searchsorted(bounds, np.arange(0, Z.shape[0], block)), len(groups)))
    for first, stop in pairwise(cuts):
        X = np.hstack([free, as_dense(Z[bounds[first] : bounds[stop]]).T])
        whole, score = null.information(X), null.score(X)[known:]
        shared = whole[:known, known:]
        information = whole[known:, known:] - shared.T @ np.linalg.lstsq(whole[:known, :known], shared)[0]
        starts = bounds[first : stop + 1] - bounds[first]
        variance = information.diagonal()[starts[:-1]]
        informative = variance > EXPLAINED * null.likelihood.total_events
        np.divide(score[starts[:-1]] ** 2, variance, out=statistic[first:stop], where=informative)
        for k in np.flatnonzero(np.diff(starts) > 1):
            own = slice(starts[k], starts[k + 1])
            statistic[first + k], df[first + k] = quadratic_form(score[own], information[own, own])
    kept = groups.l2 == 0
    ranked = np.lexsort([-statistic, chdtrc(np.maximum(df, 1), statistic)])
    kept[ranked[~kept[ranked]][:count]] = True
    return kept
