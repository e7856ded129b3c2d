"""Gray's test of equal cumulative incidence."""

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
    y = as_outcome(y)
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
    followed = at_risk / survival_before
    all_followed = followed.sum(axis=1, keepdims=True)
    step = all_cases / all_followed
    pooled_before = before(step)
    stress, left = np.abs(1 - pooled_before) ** rho, 1 - pooled_before - step
    not_yet = followed * (1 - before(survival_before * _ratio(cases, at_risk)))
    observed, expected = (
        (stress * cases).sum(axis=0),
        (stress * all_cases * not_yet / not_yet.sum(axis=1, keepdims=True)).sum(axis=0),
    )

    # The variance of each group's counts of cases and of other events, and how those counts reach later times.
    carried = _ratio(left, survival)
    ties = (all_cases > 1) * _ratio(all_cases - 1, all_followed * survival_before - 1)
    of_cases = _ratio(step, followed) * (1 - ties)
    of_others = _ratio(others, followed**2) * (1 - _ratio(others - 1, at_risk - 1))
    size, gain = stress * followed, _ratio(step, 1 - pooled_before)
    earlier = before(of_cases * (1 - carried) ** 2 + of_others * carried**2)
    covariance = _covariance(
        sets,
        shares=followed / all_followed,
        same=size**2 * (of_cases + gain**2 * earlier),
        first=size * (of_cases * (1 - carried) + gain * earlier),
        second=size * gain,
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
