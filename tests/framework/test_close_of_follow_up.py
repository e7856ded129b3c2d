"""Scores at the very time at which a study closes. R's values come from tests/reference/small_cases.R."""

import numpy as np
import pytest
from hypothesis import assume, given

import riskset as rs
from support import close, survival_data

metrics = rs.metrics


def closed_at(time, code, end, weight=None):
    return rs.Outcome(np.minimum(time, end), code * (time <= end), weight=weight, censored=0)


@pytest.mark.parametrize("horizon", [7, 7 + 1e-12])
@pytest.mark.parametrize("own_censoring", [True, False])
def test_scores_at_the_close_are_those_of_r_just_before_it(A, horizon, own_censoring):
    y, risk = closed_at(A.time, A.event, 7), 1 / (1 + np.exp(-A.x.to_numpy()))
    options = {} if own_censoring else {"censoring": y}
    close(metrics.auc(y, risk, horizon, **options).value, 0.8547008547)
    close(metrics.brier(y, rs.Curves.survival([horizon], 1 - risk[:, None]), **options).value, 0.166847238)


@given(survival_data(causes=2, entry=False, smallest=10))
def test_scores_and_errors_at_the_close_are_as_if_the_survivors_were_followed_a_little_longer(data):
    """Events at the close itself count, which a horizon just before it would miss."""
    end = np.quantile(data.time, 0.7, method="lower")
    y = closed_at(data.time, data.code, end, data.weight)
    survivors = (y.time == end) & ~y.event
    assume(survivors.any() and len(y.causes) == 2)
    longer = rs.Outcome(y.time + survivors, y.cause, weight=data.weight)
    curves = rs.Curves.incidence([end], 1 / (1 + np.exp(data.X[:, :1])), cause=1)
    for score in (metrics.brier, lambda y, curves: metrics.auc(y, curves, end)):
        got, expected = score(y, curves), score(longer, curves)
        close([got.value, got.se], [expected.value, expected.se], 1e-12)


def test_rows_censored_at_the_horizon_are_no_controls_where_follow_up_could_go_on(A, y):
    with pytest.raises(rs.DataError, match="horizon 7"):
        metrics.auc(closed_at(A.time, A.event, 7), A.x, 7, censoring=y)
