"""The infinitesimal-jackknife variance of a curve at all its times, without a clusters × times array."""

import numpy as np

from riskset.arrays import Floats, Ints, sort_values, starts_of_runs, sum_by
from riskset.risk_sets import RiskSets
from riskset.spans import accumulate_within


def curve_variance(risk_sets: RiskSets, cluster: Ints, jump: Floats, drift: Floats, loading: Floats) -> Floats:
    """For each slot t, Σ over clusters of (Σ over their rows of weight × influence(t))².

    A row's influence is `loading[t] @ (jump[i] [row i has ended by t] − Σ drift[k])`, where k goes over the
    slots up to t at which the row is at risk. Every row must end on a slot.

    Args:
        jump: Rows × q.
        drift, loading: Slots × q.
    """
    n, size = len(cluster), len(risk_sets)
    first = np.zeros(n, dtype=np.intp) if risk_sets.first is None else risk_sets.first
    last, weight = risk_sets.stop - 1, risk_sets.weight[:, None]
    gathered = risk_sets.accumulate(drift)

    # A cluster's influence is (constant, weight at risk) @ basis[t]. That pair changes only when one of its
    # rows enters or leaves, and so do the sums of its squares and products.
    basis = np.column_stack([loading, -np.einsum("tq,tq->t", loading, gathered)])
    changes = np.concatenate([
        weight * np.column_stack([gathered[first] - drift[first], np.ones(n)]),
        weight * np.column_stack([jump - gathered[last], -np.ones(n)]),
    ])  # fmt: skip
    slot = np.concatenate([first, last])
    if risk_sets.strata is not None:
        cluster = cluster * risk_sets.steps.n_strata + risk_sets.strata
    cluster = np.tile(cluster, 2)
    _, order = sort_values(cluster * size + slot)
    changes, slot = changes[order], slot[order]
    bounds = np.append(np.flatnonzero(starts_of_runs(cluster[order])), 2 * n)
    after = accumulate_within(changes.copy(), bounds)
    both = 2 * after - changes

    variance = np.zeros(size)
    for a in range(basis.shape[1]):
        # after ⊗ after − before ⊗ before has the same quadratic form as change ⊗ (after + before).
        products = risk_sets.accumulate(sum_by(slot, changes[:, a, None] * both, size))
        variance += basis[:, a] * np.einsum("tq,tq->t", products, basis)
    return np.maximum(variance, 0)
