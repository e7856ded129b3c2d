"""Fold planning."""

from typing import Any

import numpy as np

from riskset.data.outcome import Outcome, as_outcome
from riskset.errors import DataError
from riskset.numerics.arrays import Ints

Split = tuple[Ints, Ints]


def folds(y: Any, k: int = 5, random_state: int | None = 0) -> list[Split]:
    """Split the rows into `k` pairs of (training rows, test rows), as scikit-learn's `cv=` takes them.

    A cluster, and so a subject, stays in one fold. Each cause's events are dealt out evenly.
    """
    y = as_outcome(y, intervals=True)
    return _deal(y, y.cluster_codes, k, random_state)


def folds_of_whole_strata(y: Outcome, strata: Ints, k: int, random_state: int | None) -> list[Split]:
    """As `folds`, but each stratum stays in one fold too, together with any that it shares a cluster with.

    A row of stratum −1 belongs to none.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A graph of the clusters and then the strata, in which each row links its own two.
    cluster, known = y.cluster_codes, strata >= 0
    clusters = int(cluster.max()) + 1
    nodes = clusters + int(strata.max()) + 1
    links = coo_array((np.ones(known.sum()), (cluster[known], clusters + strata[known])), shape=(nodes, nodes))
    return _deal(y, connected_components(links, directed=False)[1][cluster], k, random_state)


def _deal(y: Outcome, cluster: Ints, k: int, random_state: int | None) -> list[Split]:
    """Deal out whole clusters, which are numbered from 0 without gaps."""
    clusters = int(cluster.max()) + 1
    if not isinstance(k, int | np.integer) or not 2 <= k <= clusters:
        units = "rows" if clusters == len(y) else "subjects or clusters"
        raise DataError(f"The number of folds must be from 2 to the {clusters:,} {units}, not {k!r}.")
    fold = np.empty(clusters, dtype=np.intp)
    fold[_dealing_order(y, cluster, random_state)] = np.arange(clusters) % k
    return _splits(fold[cluster], k)


def held_out_split(y: Outcome, share: float, random_state: int | None) -> Split:
    """One pair of (training rows, test rows), with that share of the clusters and of each cause's events held out."""
    order = _dealing_order(y, y.cluster_codes, random_state)
    held_out = np.zeros(len(order), dtype=bool)
    if 0 < share < 1:
        held_out[order] = np.diff(np.round(np.arange(len(order) + 1) * share)) > 0
    if held_out.all() or not held_out.any():
        raise DataError(
            f"A share to hold out must lie between 0 and 1, and leave rows on both sides, unlike {share!r}."
        )
    return np.flatnonzero(~held_out[y.cluster_codes]), np.flatnonzero(held_out[y.cluster_codes])


def _dealing_order(y: Outcome, cluster: Ints, random_state: int | None) -> Ints:
    """The clusters in random order, except that those with the same events stand next to each other."""
    clusters = int(cluster.max()) + 1
    code = y.all_causes().cause * (y.weight > 0)
    counts = [np.bincount(cluster[code == number], minlength=clusters) for number in np.unique(code[code > 0])]
    modelled = np.bincount(cluster[y.event & (y.weight > 0)], minlength=clusters)
    return np.lexsort([np.random.default_rng(random_state).permutation(clusters), *counts, modelled])[::-1]


def read_folds(plan: Any, y: Outcome, random_state: int | None) -> list[Split]:
    """Folds from their number, or from the user's own pairs, whose test rows must cover each row once."""
    if isinstance(plan, int | np.integer):
        return folds(y, int(plan), random_state)
    return read_pairs(plan, y, every_row=True)


def read_pairs(plan: Any, y: Outcome, every_row: bool) -> list[Split]:
    """The user's own pairs, which test no row twice and, with `every_row`, each row once."""
    try:
        pairs = [(np.arange(len(y))[train], np.arange(len(y))[test]) for train, test in plan]
    except (TypeError, ValueError, IndexError) as error:
        raise DataError(f"folds must be a number, or pairs of (training rows, test rows): {error}.") from None
    tested = np.bincount(np.concatenate([np.empty(0, dtype=np.intp), *(test for _, test in pairs)]), minlength=len(y))
    if every_row and (len(pairs) < 2 or (tested != 1).any()):
        raise DataError("The folds' test rows must hold every row exactly once.")
    if tested.max() != 1:
        raise DataError("The folds' test rows must hold some rows, and none of them twice.")
    for number, (train, test) in enumerate(pairs, start=1):
        if np.isin(y.cluster_codes[train], y.cluster_codes[test]).any():
            raise DataError(f"Fold {number} has a row, subject or cluster on both sides. Use rs.folds(y, k).")
    return pairs


def _splits(fold: Ints, k: int) -> list[Split]:
    return [(np.flatnonzero(fold != j), np.flatnonzero(fold == j)) for j in range(k)]
