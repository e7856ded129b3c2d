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
