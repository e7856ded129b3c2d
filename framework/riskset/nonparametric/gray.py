"""Gray's test of equal cumulative incidence."""

from typing import Any

import numpy as np

from riskset.arrays import Floats, sum_by
from riskset.data.outcome import as_outcome, find_cause
from riskset.errors import DataError
from riskset.nonparametric.group_tests import Grouped, GroupTest
from riskset.partial_likelihood import gram
from riskset.risk_sets import RiskSets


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

    def count(chosen: np.ndarray) -> Floats:
        cells = (sets.stop[chosen] - 1) * groups + rows.group[chosen]
        return sum_by(cells, y.weight[chosen], len(sets) * groups).reshape(-1, groups)

    def before(steps: Floats) -> Floats:
        return sets.accumulate(steps) - steps

    # Everything below is event times × groups, or event times × 1.
    at_risk, cases, others = (
        sets.sum_at_risk(y.weight, rows.indicators).round(),
        count(is_case),
        count(y.event & ~is_case),
    )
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

    covariance = np.zeros((groups, groups))
    for g in range(groups):
        own = np.s_[:, [g]]
        direct = stress * followed[own] * (np.eye(groups)[g] - followed / all_followed)
        gathered = sets.accumulate(direct * _ratio(step, 1 - pooled_before))
        later = gathered[sets.steps.bounds[1:][sets.steps.strata] - 1] - gathered
        carried = _ratio(left, survival[own])
        of_cases = _ratio(step, followed[own]) * (
            1 - (all_cases > 1) * _ratio(all_cases - 1, all_followed * survival_before[own] - 1)
        )
        of_others = _ratio(others[own], followed[own] ** 2) * (1 - _ratio(others[own] - 1, at_risk[own] - 1))
        effect = direct + (1 - carried) * later
        covariance += effect.T @ (effect * of_cases) + gram(carried * later, of_others[:, 0])
    return rows.test(
        "Gray's test" + (f" for cause {cause}" if len(y.causes) > 1 else ""), observed, expected, covariance
    )


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, and 0 where nobody is left."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast_shapes(top.shape, bottom.shape)), where=bottom != 0)
