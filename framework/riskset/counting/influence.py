"""Robust variances, from the influence of each row summed within its cluster.

A row's influence is the derivative of an estimate in that row's case weight. The infinitesimal jackknife variance is
Σ over clusters of (Σ over their rows of weight × influence)². It needs only that clusters are independent. See Efron
(1982), "The Jackknife, the Bootstrap and Other Resampling Plans", chapter 6; and for Cox models, Therneau and Grambsch
(2000), "Modeling Survival Data", chapters 7 and 8.
"""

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

    The influence of row i is a sum of parts, each of the form

        loading[t] × (jump[i] if the row has ended by t, else 0  −  Σ drift[k] over its slots at risk up to t).

    For the Nelson-Aalen estimate Σ dN / Y there is one part, ∫ (dNᵢ − Yᵢ dN / Y) / Y: the jump is 1 / Y for an event,
    the drift is dN / Y², and the loading is 1. The cost is linear in the rows, with no array of rows × slots.

    Args:
        risk_sets: Every row must end on one of its slots.
        cluster: Each row's cluster, numbered from 0 without gaps.
        jump: For each part, a value for each row.
        drift, loading: For each part, a value for each slot.
    """
    size, weight, last = len(risk_sets), risk_sets.weight, risk_sets.stop - 1
    first = np.zeros(len(last), dtype=np.intp) if risk_sets.first is None else risk_sets.first
    cumulative_drift = [risk_sets.accumulate(each) for each in drift]

    # While a row is at risk its sum of drifts is G(t) − G(entry), with G the cumulative drift. So a cluster's influence
    # is Σₐ sₐ basisₐ(t), where its state s holds a constant for each part and, last, its weight at risk. The variance
    # is Σₐ Σᵦ basisₐ(t) basisᵦ(t) Σ over clusters of sₐ sᵦ, and s changes only when one of the rows enters or leaves.
    basis = [*loading, -sum(a * b for a, b in zip(loading, cumulative_drift, strict=True))]
    entering = [
        *(weight * (total - own).take(first) for total, own in zip(cumulative_drift, drift, strict=True)),
        weight,
    ]
    leaving = [*(weight * (own - total.take(last)) for total, own in zip(cumulative_drift, jump, strict=True)), -weight]
    slot, changes = np.append(first, last), [np.append(a, b) for a, b in zip(entering, leaving, strict=True)]
    # A change Δ in the state moves sₐ sᵦ by (Δₐ (sᵦ after + sᵦ before) + Δᵦ (sₐ after + sₐ before)) / 2.
    if cluster.max() + 1 == len(cluster):  # Each row is its own cluster, whose state starts at 0.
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
