import warnings

import numpy as np
import pytest
from hypothesis import given

import riskset as rs
from riskset_plugins import KaplanMeier
from riskset_validation import load
from support import close, numerical_derivative, survival_data


def test_kaplan_meier_and_nelson_aalen_match_r(y):
    close(rs.kaplan_meier(y).at([1, 3, 6, 9]), [1, 0.7, 0.35, 0.175])
    close(rs.nelson_aalen(y).at([1, 3, 6, 9]), [0, 0.322222, 0.888889, 1.388889])


def test_delayed_entry_leaves_a_row_out_at_its_own_entry_time(A):
    close(rs.kaplan_meier(rs.Outcome(A.time, A.event, A.entry)).at([3, 6, 9]), [0.45, 0.168750, 0.084375])


def test_an_event_at_time_zero_counts():
    close(rs.kaplan_meier(rs.Outcome([0, 0, 1, 2, 4], [1, 0, 1, 0, 1])).at([0, 1]), [0.8, 0.533333])


@pytest.mark.parametrize("n", [4, 6, 8, 10])
def test_a_median_on_a_flat_part_is_its_middle(n):
    assert rs.kaplan_meier(rs.Outcome(np.arange(1, n + 1), np.ones(n))).quantile(0.5).tolist() == [(n + 1) / 2]


@pytest.mark.parametrize(
    ("transform", "bounds"),
    [
        ("log", [0.164848, 0.743110]),
        ("log-log", [0.116401, 0.599028]),
        ("plain", [0.086481, 0.613519]),
        ("logit", [0.144629, 0.631646]),
        ("arcsin", [0.122001, 0.622633]),
    ],
)
def test_interval_transforms_match_r(y, transform, bounds):
    at = rs.kaplan_meier(y, level=0.9, transform=transform).select([1, 6])
    close([at.lower[0], at.upper[0]], np.column_stack([[1, 1], bounds]))


def test_quantile_intervals_and_restricted_means_match_r():
    lung = load("lung")
    curves = rs.kaplan_meier(lung.y, by=lung.X.sex)
    assert curves.labels == (1, 2)
    close([curves.quantile(0.5), *curves.quantile_interval(0.5)], [[284, 433], [223, 351], [337, 641]])
    close(
        [curves.restricted_mean(500), curves.restricted_mean_se(500)],
        [[288.834649, 369.196259], [14.890569, 17.030689]],
    )


def test_groups_are_their_own_curves_and_end_with_their_own_follow_up(A, y):
    curves = rs.nelson_aalen(y, by=A.g)
    close(curves.at([3, 8])[1], rs.nelson_aalen(y[A.g == "b"]).at([3, 8]), 1e-15)
    with pytest.warns(rs.FollowUpWarning, match="ends at 9"):
        assert np.isnan(curves.at(10)[:, 0]).tolist() == [False, True]
    close(curves.at(10, extend=True), curves.at(9), 0)
    assert rs.kaplan_meier(y, by=A[["g", "z"]]).labels == (("a", 0), ("a", 1), ("b", 0), ("b", 1))


def test_a_curve_that_reached_zero_is_known_for_ever():
    assert rs.kaplan_meier(rs.Outcome([1, 2, 2], [0, 1, 1], weight=[0.1, 0.2, 0.7])).at(99).item() == 0


def test_a_risk_set_that_empties_before_others_enter_is_reported():
    with pytest.warns(rs.DataWarning, match="at time 1 had an event"):
        rs.kaplan_meier(rs.Outcome([1, 5, 6], [1, 1, 0], entry=[0, 2, 2]))


def test_the_table_holds_the_counts(A, y):
    table = rs.kaplan_meier(y).to_frame().set_index("time")
    assert table.loc[3, ["at risk", "events", "censored"]].tolist() == [9, 2, 1]


def test_one_minus_kaplan_meier_never_passes_as_an_incidence(causes):
    with pytest.raises(rs.EstimandError, match=r"2 causes \(1, 2\)"):
        rs.kaplan_meier(causes)
    with pytest.raises(rs.EstimandError, match=r"rs.aalen_johansen\(y, cause=1\)"):
        rs.kaplan_meier(causes.for_cause(1))
    assert rs.nelson_aalen(causes.for_cause(1)).name == "cause-specific cumulative hazard of cause 1"


def test_recurrent_events_have_a_mean_count_but_no_survival():
    y = rs.Outcome([1, 3, 4], [1, 1, 0], entry=[0, 1, 0], subject=[1, 1, 2])
    close(rs.nelson_aalen(y).at(3), 1)
    with pytest.raises(rs.EstimandError, match="recurrent"):
        rs.kaplan_meier(y)


def test_the_baseline_model_gives_the_estimators_to_every_row(A, y):
    model = KaplanMeier().fit(A[["x"]], y)
    close(model.predict_survival(A[:2], [3, 6]).values, [[0.7, 0.35]] * 2)
    close(model.predict_cumulative_hazard(None, [3]).values, 0.322222)
    later = model.predict_survival(None, [6], given=3, level=0.95)
    close([later.values, later.se], [0.5, 0.5 * np.sqrt(1 / 30 + 2 / 15)])


@given(survival_data(largest=14))
def test_robust_variances_sum_squared_derivatives_in_the_weights(data):
    cluster = np.arange(len(data.time)) // 2

    def fit(estimator, weight):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rs.DataWarning)
            y = rs.Outcome(data.time, data.code, data.entry, weight, cluster=cluster)
            return estimator(y, by=data.strata, extend=True)

    def variance(statistic):
        influence = numerical_derivative(statistic, data.weight).T * data.weight
        return sum(influence[..., cluster == c].sum(axis=-1) ** 2 for c in set(cluster)).T

    for estimator in (rs.kaplan_meier, rs.nelson_aalen):
        se = np.nan_to_num(fit(estimator, data.weight).se)
        close(se**2, variance(lambda w, e=estimator: fit(e, w).values))
    t = np.median(data.time)
    expected = variance(lambda w: fit(rs.kaplan_meier, w).restricted_mean(t) / t)
    close((fit(rs.kaplan_meier, data.weight).restricted_mean_se(t) / t) ** 2, expected)
