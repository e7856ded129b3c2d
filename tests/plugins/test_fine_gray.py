import numpy as np
import pytest

import riskset as rs
from riskset_plugins import Cox, FineGray
from riskset_validation import load
from support import close


def test_standard_errors_are_those_of_finegray_clustered_on_subject(D, causes):
    untied = FineGray(cause=2).fit(D[["x"]], rs.Outcome(np.arange(1, 13), D.code))
    close([untied.coef_, untied.se_], [-0.418205, 0.532170])
    tied = FineGray().fit(D[["x"]], causes).models_[2]
    close([tied.coef_, tied.se_], [-0.439224, 0.535884])


def test_with_one_cause_it_is_cox_with_robust_errors(A, y):
    model = FineGray().fit(A[["x"]], y)
    close([model.coef_, model.se_], [0.962967, 0.435809])


def test_whole_weights_are_repeated_rows():
    sample = load("two-causes+tied+entry+strata+counts")
    rows = np.repeat(np.arange(len(sample)), sample.y.weight.astype(int))
    repeated = sample.changed(rows, weight=None, cluster=rows)
    first, second = (FineGray(cause=1, ties="breslow", strata="stratum").fit(s.X, s.y) for s in (sample, repeated))
    close([first.coef_, first.se_], [second.coef_, second.se_], 1e-9)


def test_it_recovers_the_coefficient_and_incidence_of_its_own_model():
    random = np.random.default_rng(0)
    x, u = random.normal(size=40_000), random.random(40_000)
    ever = 1 - 0.6 ** np.exp(0.5 * x)  # F(t | x) = 1 − (1 − 0.4 (1 − e^−t))^exp(x / 2)
    first = -np.log(np.maximum(1 - (1 - (1 - u) ** np.exp(-0.5 * x)) / 0.4, 1e-300))
    time, censoring = np.where(u < ever, first, random.exponential(size=40_000)), random.uniform(0, 3, 40_000)
    model = FineGray(cause=1).fit(
        {"x": x}, rs.Outcome(np.minimum(time, censoring), (2 - (u < ever)) * (time < censoring))
    )
    assert abs(model.coef_[0] - 0.5) < 3 * model.se_[0]
    curves = model.predict_incidence({"x": [1]}, [1], level=0.997)
    assert curves.lower < 1 - (1 - 0.4 * (1 - np.exp(-1))) ** np.exp(0.5) < curves.upper


def test_changing_predictors_are_refused_with_the_reason(D, causes):
    X, split = rs.add_exposure(D[["x"]], causes, "treated", at=np.full(12, 2.5))
    with pytest.raises(rs.DataError, match="treated changes within subject 4.*after a competing event"):
        FineGray().fit(X, split)
    close(FineGray(cause=2).fit(X[["x"]], split).se_, 0.535884)


def test_incidences_above_one_are_drawn_as_they_are_with_a_warning(D, causes):
    model = FineGray().fit(D[["x"]], causes)
    with pytest.warns(rs.FitWarning, match="sum to 1."):
        rs.plot_stacked([model.predict_incidence({"x": [3]}, cause=cause) for cause in (1, 2)])


def test_it_answers_no_question_about_hazards(D, causes):
    model = FineGray(cause=1).fit(D[["x"]], causes)
    for ask in (model.predict_survival, model.predict_cumulative_hazard, lambda X: model.predict_incidence(X, given=2)):
        with pytest.raises(rs.EstimandError, match=Cox.__name__):
            ask(D)
