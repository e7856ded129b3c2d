"""Gray's test of equal cumulative incidence.

At each event time, group g has Y_g at risk, d_g cases of the cause and e_g other events. S_g is its event-free
Kaplan-Meier estimate, and F_g its incidence. A dot marks a sum over the groups. Let

    h_g = Y_g / S_g(t−)         the number who would be under observation, had there been no events,
    R_g = h_g (1 − F_g(t−))     the risk set of the subdistribution hazard,
    dF  = d. / h.               the step of the pooled incidence F, which all groups share under the null hypothesis,
    L   = (1 − F(t−))^rho       the weight of the time.

Group g's score is Σ L (d_g − d. R_g / R.), its observed less its expected cases. Unlike a log-rank risk set, R_g is
estimated from earlier events of every cause, so an event also moves the score at all later times. With the vectors

    a_g(t) = L h_g (the indicator of group g − each group's share h / h.),
    c_g(t) = Σ over u > t of a_g(u) dF(u) / (1 − F(u−)),

and q_g = (1 − F(t)) / S_g(t), the covariance of the scores is the sum over groups and times of

    A_g [a_g + (1 − q_g) c_g]²  +  B_g [q_g c_g]²,

where a square is an outer product. A_g = dF / h_g is the variance from cases, and B_g = e_g / h_g² that from other
events, each times a correction for ties. Scores and covariances are summed over strata.

Source: Gray (1988), Annals of Statistics 16, 1141-1154. Ties are corrected for as in R's cmprsk.
"""

from functools import partial
from typing import Any

import numpy as np

from riskset.counting.risk_sets import RiskSets
from riskset.data.outcome import as_outcome, find_cause
from riskset.errors import DataError
from riskset.nonparametric.group_tests import Grouped, GroupTest
from riskset.numerics.arrays import Floats, row_blocks, sum_by

FEW_GROUPS = 16
TIMES_PER_BLOCK = 256


def gray_test(y: Any, by: Any, cause: Any = None, strata: Any = None, *, rho: float = 0.0) -> GroupTest:
    """Test that all groups have the same cumulative incidence of `cause`, as cmprsk's `cuminc` does (Gray 1988).

    Whole-number weights count as repeated rows.

    Args:
        by, strata: Columns, or tables of columns. Groups are compared within strata.
        rho: Weights each time by (1 − F(t−))^rho, with F the pooled incidence.
    """
    y = as_outcome(y, what="gray_test")
    cause = find_cause(y.causes[0] if cause is None and y.competing else cause, y.all_causes().causes)
    rows = Grouped.read(y.all_causes(), by, strata)
    y, groups = rows.y, len(rows.labels)
    if y.has_late_entry or y.is_recurrent or y.needs_robust_variance:
        raise DataError(
            "Gray's variance holds for independent subjects followed from time 0 to their first event, with "
            "whole-number weights. For delayed entry, clusters or other weights, fit FineGray on the group and use "
            "its wald_test."
        )
    sets, is_case = RiskSets(y, rows.strata, rows.n_strata), y.for_cause(cause).event
    rows.check_memory(20, len(sets), "distinct event times")

    def count(chosen: np.ndarray) -> Floats:
        cells = rows.group[chosen] * len(sets) + sets.stop[chosen] - 1
        return sum_by(cells, y.weight[chosen], len(sets) * groups).reshape(groups, -1).T

    before = partial(_sum_before, sets)

    # Everything below is event times × groups, or event times × 1. Each group's column is contiguous in memory.
    at_risk, cases, others = rows.at_risk(sets).round().T, count(is_case), count(y.event & ~is_case)
    hazard = _ratio(cases + others, at_risk)
    survival_before = np.exp(before(np.log1p(-hazard * (hazard < 1))))
    survival, all_cases = survival_before * (1 - hazard), cases.sum(axis=1, keepdims=True)
    followed = at_risk / survival_before  # h_g
    all_followed = followed.sum(axis=1, keepdims=True)
    incidence_step = all_cases / all_followed  # dF
    pooled_before = before(incidence_step)
    time_weight, pooled_remaining = np.abs(1 - pooled_before) ** rho, 1 - pooled_before - incidence_step
    subdistribution_at_risk = followed * (1 - before(survival_before * _ratio(cases, at_risk)))  # R_g
    all_at_risk = subdistribution_at_risk.sum(axis=1, keepdims=True)
    observed = (time_weight * cases).sum(axis=0)
    expected = (time_weight * all_cases * subdistribution_at_risk / all_at_risk).sum(axis=0)

    # The variance of each group's counts of cases and of other events, and how those counts reach later times.
    remaining_ratio = _ratio(pooled_remaining, survival)  # q_g
    ties = (all_cases > 1) * _ratio(all_cases - 1, all_followed * survival_before - 1)
    case_variance = _ratio(incidence_step, followed) * (1 - ties)  # A_g
    other_variance = _ratio(others, followed**2) * (1 - _ratio(others - 1, at_risk - 1))  # B_g
    weighted_size, pooled_hazard = time_weight * followed, _ratio(incidence_step, 1 - pooled_before)
    # Multiplied out, the squares give a term for each pair of times. `earlier` is what the times before both add.
    earlier = before(case_variance * (1 - remaining_ratio) ** 2 + other_variance * remaining_ratio**2)
    covariance = _covariance(
        sets,
        shares=followed / all_followed,
        same=weighted_size**2 * (case_variance + pooled_hazard**2 * earlier),
        first=weighted_size * (case_variance * (1 - remaining_ratio) + pooled_hazard * earlier),
        second=weighted_size * pooled_hazard,
    )
    return rows.test(
        "Gray's test" + (f" for cause {cause}" if len(y.causes) > 1 else ""), observed, expected, covariance
    )


def _covariance(sets: RiskSets, shares: Floats, same: Floats, first: Floats, second: Floats) -> Floats:
    """Σ K_g(u, v) (e_g − p(u)) (e_g − p(v))ᵀ, over the groups g and the pairs of event times u, v of one stratum.

    Gray's variance is a sum of squares of sums over later times, and has this form when multiplied out. Here e_g
    marks group g, and p is `shares`. K_g(u, u) is `same[u, g]`, and K_g(u, v) = K_g(v, u) is
    `first[u, g] * second[v, g]` for u < v. All arrays are event times × groups. The cost is times × groups².
    """
    first_before = _sum_before(sets, first)
    running = _sum_before(sets, second) + second
    second_after = running.T.take(sets.steps.bounds[1:][sets.steps.strata] - 1, axis=1).T - running
    totals = same + first * second_after + second * first_before  # Σᵥ K_g(u, v)
    # The sum is diagonal + half + halfᵀ.
    of_shares = _earlier_shares(sets, shares, first, second) + same.sum(axis=1, keepdims=True) / 2 * shares
    half = (of_shares - totals).T @ shares
    return np.diag(totals.sum(axis=0)) + half + half.T


def _earlier_shares(sets: RiskSets, shares: Floats, first: Floats, second: Floats) -> Floats:
    """For each event time v, Σ (first[u] · second[v]) shares[u] over the earlier times u of its stratum."""
    groups, result = shares.shape[1], np.zeros_like(shares)
    if groups <= FEW_GROUPS:
        for g in range(groups):
            terms = first[:, g, None] * shares
            result += second[:, g, None] * _sum_before(sets, terms)
        return result
    # With many groups, matrix products over blocks of times are far faster than a running sum for each group.
    for stratum in range(sets.steps.n_strata):
        a, b, p, out = (each[sets.steps.of(stratum)] for each in (first, second, shares, result))
        so_far = np.zeros((groups, groups))
        for block in row_blocks(len(p), 1, TIMES_PER_BLOCK):
            out[block] = np.tril(b[block] @ a[block].T, -1) @ p[block]
            if block.start > 0:
                out[block] += b[block] @ so_far
            if block.stop < len(p):
                so_far += a[block].T @ p[block]
    return result


def _sum_before(sets: RiskSets, steps: Floats) -> Floats:
    """For each event time, the sum of `steps` over the earlier times of its stratum."""
    return sets.accumulate(steps.copy(order="K"), overwrite=True) - steps


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where nobody is left."""
    return top / np.where(bottom != 0, bottom, np.inf)
