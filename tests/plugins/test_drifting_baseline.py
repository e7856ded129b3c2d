"""A predictor that drifts alike for everyone changes the baseline hazard, by e⁶⁰ here, and no prediction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import Cox, CoxLasso, TimeVaryingCox
from support import close, survival_data

STARTS, TIMES, DRIFT = np.arange(4) / 4, [0.6, 0.8, 0.95], 20


def fit(model, drift, causes=1):
    random = np.random.default_rng(0)
    x = random.normal(size=300)
    y = rs.Outcome(random.exponential(np.exp(-x)), random.integers(1, causes + 1, 300), censored=None)
    rows, y = rs.split_follow_up({"x": x}, y, STARTS[1:])
    return model.clone().fit({"x": rows.x + drift * rows.period.cat.codes}, y)


@pytest.mark.parametrize("model", [Cox(), CoxLasso(penalty=0.01, standardize="none")])
def test_the_curve_of_a_history_survives_a_drifting_predictor(model):
    level = 0.95 if isinstance(model, Cox) else None
    got, expected = (
        fit(model, drift).predict_history({"x": 0.5 + drift * np.arange(4)}, STARTS, TIMES, level=level)
        for drift in (DRIFT, 0)
    )
    close(got.values, expected.values)
    if level:
        close(got.se, expected.se)


@pytest.mark.parametrize("since", [0.75, [0.75, 0.85]])
@pytest.mark.parametrize(
    ("model", "causes", "level"),
    [
        (Cox(), 1, 0.95),
        (TimeVaryingCox(transform="identity"), 1, None),
        (rs.CauseSpecific(Cox()), 2, 0.95),
    ],
)
def test_conditional_curves_survive_a_drifting_predictor(model, causes, level, since):
    got, expected = (
        fit(model, drift, causes).predict_incidence(
            {"x": np.array([0.5, -1]) + 3 * drift}, TIMES, cause=1, given=since, level=level
        )
        for drift in (DRIFT, 0)
    )
    assert expected.values[:, -1].min() > 0
    close(got.values, expected.values)
    if level:
        close(got.se, expected.se)


@pytest.mark.filterwarnings("ignore::riskset.FitWarning")
@given(survival_data(smallest=25), st.integers(0, 100))
def test_rows_with_their_own_given_times_get_what_each_would_alone(data, seed):
    random, X = np.random.default_rng(seed), np.column_stack([data.X, data.strata])
    cox = Cox(strata="x2").fit(X, data.y)
    since, times = random.choice(data.time, 6) * random.choice([0, 0.9, 1], 6), random.choice(data.time, 4)
    together = cox.predict_cumulative_hazard(X[:6], times, given=since, level=0.95, extend=True)
    from_start = cox.predict_cumulative_hazard(X[:6], [*times, *since], extend=True).values
    difference = np.maximum(from_start[:, :4] - np.diag(from_start[:, 4:])[:, None], 0)
    close(together.values, difference, 1e-12 * from_start.max())
    for i in range(6):
        alone = cox.predict_cumulative_hazard(X[[i]], times, given=since[i], level=0.95, extend=True)
        np.testing.assert_allclose(together.se[i], alone.se[0], rtol=1e-6)
