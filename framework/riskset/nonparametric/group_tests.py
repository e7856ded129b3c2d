"""Comparing groups: the log-rank test, and differences in restricted mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.counting.influence import cluster_scores
from riskset.counting.life_table import LifeTable
from riskset.counting.risk_sets import RiskSets
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.refusals import require_one_cause
from riskset.data.table import read_groups
from riskset.data.timeline import is_past, read_times
from riskset.errors import DataError
from riskset.nonparametric.aalen_johansen import aalen_johansen
from riskset.nonparametric.survival import kaplan_meier
from riskset.numerics.arrays import Floats, Ints, distinct, sum_by
from riskset.numerics.linear_algebra import quadratic_form
from riskset.numerics.significance import ChiSquareTest, Estimate
from riskset.storage import stored

MAX_GROUPS = 5_000
MAX_BYTES = 4e9


@stored("riskset.group-test")
@dataclass(frozen=True, repr=False)
class GroupTest(ChiSquareTest):
    """A test that groups do not differ, with each group's observed and expected events (weighted as the test is)."""

    labels: Sequence[Any]
    observed: Floats
    expected: Floats


@dataclass(frozen=True)
class Grouped:
    """The rows of positive weight, with their groups and strata numbered from 0."""

    y: Outcome
    labels: tuple[Any, ...]
    group: Ints
    strata: Ints | None
    n_strata: int

    @classmethod
    def read(cls, y: Outcome, by: Any, strata: Any) -> "Grouped":
        kept = y.weight > 0
        labels, group = read_groups(by, y, "by")
        present, group = distinct(group[kept]) if y.has_weights else (np.arange(len(labels)), group)
        if not 2 <= len(present) <= MAX_GROUPS:
            raise DataError(
                f"by must have from 2 to {MAX_GROUPS:,} groups, not {len(present):,}. For a measurement, use Cox."
            )
        levels, codes = ((0,), None) if strata is None else distinct(read_groups(strata, y, "strata")[1][kept])
        return cls(y if kept.all() else y[kept], tuple(labels[g] for g in present), group, codes, len(levels))

    @property
    def note(self) -> str:
        """What a test's name has to add about the weights."""
        return ", with weights as counts of rows" if self.y.has_weights and not self.y.needs_robust_variance else ""

    def at_risk(self, sets: RiskSets) -> Floats:
        """Groups × event times: the weight at risk."""
        table = np.empty((len(self.labels), len(sets)))
        for g in range(len(table)):
            table[g] = sets.sum_at_risk(self.y.weight * (self.group == g))
        return table

    def check_memory(self, tables: int, length: int, unit: str) -> None:
        """Refuse a test that works on so many `tables` of groups × `length` that they would pass `MAX_BYTES`."""
        if (size := 8 * tables * len(self.labels) * length) > MAX_BYTES:
            raise DataError(
                f"Comparing {len(self.labels):,} groups over {length:,} {unit} would take {size / 1e9:.1f} GB, and the "
                f"limit is {MAX_BYTES / 1e9:g} GB. Compare fewer groups, or use fewer {unit}."
            )

    def test(self, name: str, observed: Floats, expected: Floats, covariance: Floats) -> GroupTest:
        statistic, df = quadratic_form((observed - expected)[1:], covariance[1:, 1:], observed.sum())
        if df == 0:
            raise DataError("The groups cannot be compared: no event happens while two of them are at risk.")
        return GroupTest(name + self.note, statistic, df, self.labels, observed, expected)


def logrank(y: Any, by: Any, strata: Any = None, *, rho: float = 0.0, gamma: float = 0.0) -> GroupTest:
    """Test that all groups have the same hazard, as R's `survdiff` does.

    Whole-number weights count as repeated rows. With clusters, other weights or recurrent events the variance is
    robust, by the rule that `Cox` follows.

    Args:
        by, strata: Columns, or tables of columns. Groups are compared within strata.
        rho, gamma: Fleming and Harrington's weights S(t−)^rho (1 − S(t−))^gamma, with S the pooled Kaplan-Meier
            curve of the stratum. rho = 1 stresses early differences, and gamma = 1 late ones.
    """
    y = as_outcome(y, what="logrank")
    require_one_cause(y, "rs.logrank({y}, by)", f"rs.gray_test(y, by, cause={y.causes[0]!r})")
    if not (rho >= 0 and gamma >= 0):
        raise DataError(f"rho and gamma must be 0 or more, not {rho!r} and {gamma!r}.")
    rows = Grouped.read(y, by, strata)
    y, sets = rows.y, RiskSets(rows.y, rows.strata, rows.n_strata)
    if y.needs_robust_variance:
        rows.check_memory(6, len(y), "rows")
    else:
        rows.check_memory(2, len(sets), "distinct event times")
    at_risk, events, stress = sets.at_risk, sets.events, np.ones(len(sets))
    if rho or gamma:
        table = LifeTable(y, rows.strata, range(rows.n_strata))
        survival = table.survival_before[table.events > 0]
        stress = survival**rho * (1 - survival) ** gamma
    shares = rows.at_risk(sets)
    shares /= at_risk
    observed = sum_by(rows.group[sets.event_rows], y.weight[sets.event_rows] * stress[sets.event_slot], len(shares))
    if y.needs_robust_variance:
        residuals = _score_residuals(sets, rows.group, shares.T, stress)
        scores = cluster_scores(residuals, y.weight, y.cluster_codes)
        covariance = scores.T @ scores
    else:
        spread = stress**2 * events * (at_risk - events) / np.maximum(at_risk - 1, 1)
        covariance = np.diag(np.einsum("gt,t", shares, spread)) - np.dot(shares * spread, shares.T)
    name = "Log-rank test" if rho == gamma == 0 else f"Fleming-Harrington({rho:g}, {gamma:g}) test"
    name += f" of the cause-specific hazard of {y.causes[0]}" if y.competing else ""
    return rows.test(name, observed, np.einsum("gt,t", shares, stress * events), covariance)


def _score_residuals(sets: RiskSets, group: Ints, shares: Floats, stress: Floats) -> Floats:
    """Rows × groups: each row's part of the observed less expected events, ∫ stress × (z − shares) dM.

    z marks the row's own group, `shares` are the groups' shares of those at risk at each slot, and dM is the row's
    event less the pooled hazard while it is at risk.
    """
    hazard, rows, slots = stress * sets.events / sets.at_risk, sets.event_rows, sets.event_slot
    residuals, own = sets.sum_while_at_risk(shares * hazard[:, None]), -sets.sum_while_at_risk(hazard)
    residuals[rows] -= shares[slots] * stress[slots, None]
    own[rows] += stress[slots]
    residuals[np.arange(len(group)), group] += own
    return residuals


def restricted_mean_difference(y: Any, by: Any, t: float, cause: Any = None, level: float = 0.95) -> Estimate:
    """Each group's mean time lived up to `t`, less the first group's; for a `cause`, the mean time lost to it.

    Two groups give one number, and more give an array. Clusters may span groups.
    """
    y = as_outcome(y, what="restricted_mean_difference")
    curves = kaplan_meier(y, by, None) if cause is None else aalen_johansen(y, cause, by, None)
    estimator, groups = curves.estimator, len(curves)
    assert estimator is not None
    assert curves.end is not None
    (t,) = read_times([t], "t")
    if groups < 2:
        raise DataError("by must have two groups or more.")
    if (short := is_past(t, curves.end, curves.times)).any():
        raise DataError(
            f"The horizon {t:g} is past the follow-up of the group {curves.labels[int(short.argmax())]!r}. The latest "
            f"that all groups support is {curves.end.min():g}."
        )
    means, variances = curves.restricted_mean(t), estimator.area_variance(t)
    variance, table = variances[1:] + variances[0], estimator.table
    if estimator.robust and table.y.cluster is not None:
        cluster, influence, group = table.y.cluster_codes, estimator.area_influence(t), table.risk_sets.strata
        assert group is not None
        of_first = sum_by(cluster, influence * (group == 0), int(cluster.max()) + 1)
        variance = variance - 2 * sum_by(group, influence * of_first[cluster], groups)[1:]
    what = "survival" if cause is None else f"time lost to cause {cause}"
    labels = [f"{label} − {curves.labels[0]}" for label in curves.labels[1:]]
    value, se = means[1:] - means[0], np.sqrt(np.maximum(variance, 0))
    name = f"Difference in restricted mean {what} up to {t:g}"
    if groups == 2:
        return Estimate(name, float(value[0]), float(se[0]), level, labels)
    return Estimate(name, value, se, level, labels)
