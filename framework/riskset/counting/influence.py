"""Robust variances, from the influence of each row summed within its cluster."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.numerics.arrays import Floats, Ints, distinct, sort_values, sum_by
from riskset.numerics.range_sums import accumulate_within


def curve_variance(
    risk_sets: RiskSets, cluster: Ints, jump: Sequence[Floats], drift: Sequence[Floats], loading: Sequence[Floats]
) -> Floats:
    """For each slot t, Σ over clusters of (Σ over their rows of weight × influence(t))².

    A row's influence is a sum of parts `loading[t] * (jump[i] [row i has ended by t] − Σ drift[k])`, where k goes over
    the slots up to t at which the row is at risk. Each argument has one array for each part. Every row must end on a
    slot.
    """
    size, weight, last = len(risk_sets), risk_sets.weight, risk_sets.stop - 1
    first = np.zeros(len(last), dtype=np.intp) if risk_sets.first is None else risk_sets.first
    gathered = [risk_sets.accumulate(each) for each in drift]

    # A cluster's influence is Σ state × basis[t], where the state is some constants and the weight at risk. The state
    # changes only when one of its rows enters or leaves, and so do the sums of its squares and products.
    basis = [*loading, -sum(a * b for a, b in zip(loading, gathered, strict=True))]
    entering = [*(weight * (total - own).take(first) for total, own in zip(gathered, drift, strict=True)), weight]
    leaving = [*(weight * (own - total.take(last)) for total, own in zip(gathered, jump, strict=True)), -weight]
    slot, changes = np.append(first, last), [np.append(a, b) for a, b in zip(entering, leaving, strict=True)]
    if cluster.max() + 1 == len(cluster):
        after_plus_before = [np.append(a, 2 * a + b) for a, b in zip(entering, leaving, strict=True)]
    else:
        if risk_sets.strata is not None:
            cluster = distinct(cluster * risk_sets.steps.n_strata + risk_sets.strata)[1]
        _, order = sort_values(np.tile(cluster, 2) * size + slot)
        bounds = np.append(0, 2 * np.bincount(cluster).cumsum())
        slot, changes = slot[order], [change[order] for change in changes]
        after_plus_before = [2 * accumulate_within(change.copy(), bounds) - change for change in changes]

    variance = np.zeros(size)
    for a, b in combinations_with_replacement(range(len(basis)), 2):
        products = changes[a] * after_plus_before[b]
        if a != b:
            products += changes[b] * after_plus_before[a]
        variance += basis[a] * basis[b] * risk_sets.accumulate(sum_by(slot, products, size), overwrite=True)
    return np.maximum(variance, 0)


def cluster_scores(residuals: Floats, weight: Floats, cluster: Ints) -> Floats:
    """Clusters × columns: weighted score residuals, summed within clusters. `residuals` is overwritten."""
    residuals *= weight[:, None]
    clusters = int(cluster.max()) + 1
    return residuals if clusters == len(cluster) else sum_by(cluster, residuals, clusters)
