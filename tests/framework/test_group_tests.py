import numpy as np
import pytest

import riskset as rs
from support import close, numerical_derivative


def test_the_log_rank_test_matches_r(A, y, D, causes):
    close(rs.logrank(y, A.x > 1.25).statistic, 7.479228)
    test = rs.logrank(causes.for_cause(2), D.x > 1.25)
    close(test.statistic, 1.152018)
    assert (test.df, test.observed.tolist(), test.expected.sum()) == (1, [3, 1], pytest.approx(4))
    assert "cause-specific" in repr(test)


def test_several_causes_point_to_grays_test(D, causes):
    with pytest.raises(rs.EstimandError, match="rs.gray_test"):
        rs.logrank(causes, D.x > 0)


def test_groups_that_cannot_be_compared_are_refused(A, y):
    with pytest.raises(rs.DataError, match="from 2 to"):
        rs.logrank(y, np.zeros(10))
    with pytest.raises(rs.DataError, match="cannot be compared"):
        rs.logrank(y, A.g, strata=A.g)
    with pytest.raises(rs.DataError, match="horizon 12 is past the follow-up of the group 'a'"):
        rs.restricted_mean_difference(y, A.g, 12)
    with pytest.raises(rs.DataError, match="FineGray"):
        rs.gray_test(rs.Outcome(A.time, A.event, A.entry), A.g)


@pytest.mark.parametrize("cause", [None, 2])
def test_a_restricted_mean_difference_allows_for_clusters_that_span_groups(D, cause):
    def difference(weight):
        y = rs.Outcome(D.time, D.code, weight=weight, cluster=D.index // 2)
        return rs.restricted_mean_difference(y if cause else y.any_cause(), D.index % 2, 6.5, cause)

    influence = numerical_derivative(lambda w: difference(w).value, np.ones(12))
    close(difference(np.ones(12)).se, np.linalg.norm(influence.reshape(6, 2).sum(axis=1)))


def test_grays_test_goes_on_after_the_pooled_incidence_reaches_one():
    close(
        rs.gray_test(rs.Outcome([1, 2, 3, 4], [1, 1, 1, 2], censored=None), [1, 1, 0, 0], cause=1).statistic, 2.815081
    )


ROW = np.arange(5_400)
MANY = rs.Outcome(ROW * 7919 % 601 + 1, ROW**2 % 7 % 3)


def test_1800_groups_have_curves_and_a_log_rank_test():
    test = rs.logrank(MANY.any_cause(), ROW % 1_800)
    close(test.statistic, 2159.258128, 1e-5)  # R's values come from tests/reference/small_cases.R.
    assert test.df == 1_799
    assert len(rs.kaplan_meier(MANY.any_cause(), ROW % 1_800)) == len(rs.aalen_johansen(MANY, 1, ROW % 1_800)) == 1_800


def test_grays_test_takes_many_groups():
    close(rs.gray_test(MANY, ROW % 40, cause=1, strata=ROW // 2_700).statistic, 1.095357543)
    assert rs.gray_test(MANY, ROW % 1_800, cause=1).df == 1_799


@pytest.mark.parametrize("test", [rs.logrank, rs.gray_test])
def test_too_many_groups_or_times_are_refused_with_the_limit(test):
    row = np.arange(100_000)
    y = rs.Outcome(row, np.ones(len(row)))
    with pytest.raises(rs.DataError, match="from 2 to 5,000 groups"):
        test(y, row % 5_001)
    with pytest.raises(rs.DataError, match="5,000 groups over 100,000 distinct event times .* limit is 4 GB"):
        test(y, row % 5_000)


def test_a_group_test_says_when_weights_are_counts(A):
    assert "weights as counts" in repr(rs.logrank(rs.Outcome(A.time, A.event, weight=A.w), A.g))
    assert "counts" not in repr(rs.logrank(rs.Outcome(A.time, A.event, weight=A.w / 2), A.g))
