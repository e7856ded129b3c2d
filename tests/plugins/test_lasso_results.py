"""Reading a penalised fit: its summary, plots, residuals and selection frequencies."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Cox, CoxLasso
from riskset_validation import load
from support import close


@pytest.fixture(scope="module")
def data():
    return load("one-cause")


@pytest.fixture(scope="module")
def model(data):
    return CoxLasso(folds=4, penalties=20, l1_ratio=[0.5, 1], rule="1se").fit(data.X, data.y)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_summary_has_the_selected_columns_and_states_the_coding(data):
    options = {"penalty": 0.12, "unpenalized": "c", "penalty_factor": {"group": 0.1}}
    model = CoxLasso(**options).fit(data.X, data.y)
    summary = model.summary()
    assert model.selected_ == ("a", "c", "group")
    assert list(summary.index) == ["a", "c", "group[T.mid]", "group[T.top]"]
    assert list(summary.columns) == ["coef", "hazard ratio"]
    close(model.summary(zeros=True)["hazard ratio"], np.exp(model.coef_))
    for phrase in ("per standard deviation", "original scale", "Not penalised: c", "group 0.1", "as given"):
        assert phrase in repr(summary)


def test_asking_for_inference_explains_why_there_is_none(model, data):
    questions = [
        lambda: model.se_,
        lambda: model.covariance_,
        lambda: model.summary(level=0.95),
        lambda: model.wald_test("a"),
        lambda: model.likelihood_ratio_test(),
        lambda: model.predict_survival(data.X, [5], level=0.95),
    ]
    for question in questions:
        with pytest.raises(rs.EstimandError, match="Select on one part of the data"):
            question()
    assert not hasattr(model, "se_")


def test_fit_path_leaves_the_model_alone(model, data):
    before, fresh = model.training_, CoxLasso()
    fresh.fit_path(data.X, data.y, 2)
    assert not fresh.__sklearn_is_fitted__()
    with pytest.raises(rs.DataError, match="Give one number"):
        model.fit_path(data.X[:100], data.y[:100], 2)
    assert model.training_ is before


def test_path_plot_draws_each_coefficient_per_standard_deviation(model, data):
    ax = model.plot_path(labels=2)
    line = next(line for line in ax.lines if line.get_label() == "a")
    close(line.get_xydata(), np.column_stack([model.path_.penalties, model.path_.coef[:, 0] * data.X.a.std(ddof=0)]))
    assert [text.get_text() for text in ax.get_legend().texts] == [*model.path_.entry_order[:2], "chosen λ"]
    assert (ax.get_xscale(), ax.xaxis_inverted()) == ("log", True)
    with pytest.raises(rs.DataError, match="fit_path"):
        CoxLasso(penalty=0.1).fit(data.X, data.y).plot_path()


def test_cross_validation_plot_has_a_curve_for_each_ratio_and_marks_both_rules(model):
    lines = model.plot_cv().lines
    for line, result in zip(lines, model.cv_results_, strict=False):
        close(line.get_ydata(), result.to_frame().deviance)
    close([line.get_xdata()[0] for line in lines[2:]], [model.with_rule("min").penalty_, model.penalty_])


def test_selection_across_folds_counts_the_training_fits(data):
    labels = np.arange(300) % 5
    table = CoxLasso(folds=labels, penalties=[0.07]).fit(data.X, data.y).selection_frequency()
    chosen = [CoxLasso(penalty=0.07).fit(data.X[labels != k], data.y[labels != k]).selected_ for k in range(5)]
    assert table.folds.to_dict() == {name: np.mean([name in each for each in chosen]) for name in data.X}
    assert table.folds.between(0.1, 0.9).any()


def test_a_predictor_on_the_brink_is_selected_in_half_of_the_resamples(data):
    X = data.X[["a"]]
    brink = CoxLasso().fit_path(X, data.y, 1).penalties[0]
    fits = (CoxLasso(penalty=brink * factor).fit(X, data.y) for factor in (0.3, 1, 2))
    below, on, above = (fit.selection_frequency(X, data.y).resamples["a"] for fit in fits)
    assert (below, above) == (1, 0)
    close(on, 0.5, 0.15)  # Three standard errors of 100 draws.


def test_resamples_repeat_and_need_the_training_rows(model, data):
    table = model.selection_frequency(data.X, data.y, resamples=10)
    assert list(table.columns) == ["selected", "folds", "resamples"]
    assert table.equals(model.selection_frequency(data.X, data.y, resamples=10))
    with pytest.raises(rs.DataError, match="very rows"):
        model.selection_frequency(data.X[1:], data.y[1:])


def test_resamples_draw_whole_subjects(data):
    """Two rows for each subject must give the very draws that one row does."""
    half, rows = data.y.time / 2, np.tile(np.arange(300), 2)
    split = rs.Outcome(np.r_[half, 2 * half], np.r_[half < 0, data.y.event], np.r_[0 * half, half], subject=rows)
    whole, halves = (
        CoxLasso(penalty=0.06).fit(X, y).selection_frequency(X, y, resamples=20)
        for X, y in ((data.X, data.y), (data.X.iloc[rows], split))
    )
    assert whole.equals(halves)
    assert whole.resamples.between(0.1, 0.9).any()


def test_residuals_are_those_of_the_penalised_coefficients(model, data):
    held = {"risk": model.linear_predictor(data.X)}
    for kind in ("martingale", "deviance"):
        close(model.residuals(data.X, data.y, kind), Cox(offset="risk").fit(held, data.y).residuals(held, data.y, kind))
    # The Schoenfeld residuals sum to the score, which at the optimum balances the penalty.
    slope = model.residuals(data.X, data.y, "schoenfeld")[:, 0].mean() / data.X.a.std(ddof=0)
    ridge = model.coef_[0] * data.X.a.std(ddof=0)
    close(slope, model.penalty_ * (model.l1_ratio_ + (1 - model.l1_ratio_) * ridge), 1e-9)


def test_residual_plots_show_what_the_lasso_missed():
    """One effect changes sign at the median time and one is U-shaped, so both are dropped."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.uniform(-1.5, 1.5, (600, 3)), columns=["steady", "turning", "curved"])
    rate, turn = np.exp(X.steady + X.curved**2 - 1), np.exp(X.turning)
    early = random.exponential(1 / (rate * turn))
    y = rs.Outcome(np.where(early < 0.6, early, 0.6 + random.exponential(turn / rate)), np.ones(600, dtype=bool))
    model = CoxLasso(penalty=0.2).fit(X, y)
    assert model.selected_ == ("steady",)

    def smooth(ax):
        return max(ax.lines, key=lambda line: len(line.get_xdata())).get_ydata()

    over_time, over_values = (
        smooth(model.plot_schoenfeld(X, y, "turning")),
        smooth(model.plot_martingale(X, y, "curved")),
    )
    close(over_time[[len(over_time) // 4, 3 * len(over_time) // 4]], [1, -1], 0.3)
    assert min(over_values[0], over_values[-1]) > over_values[len(over_values) // 2] + 0.5
    assert np.ptp(smooth(model.plot_schoenfeld(X, y, "steady"))) < np.ptp(over_time) / 2


def test_residuals_of_a_ridge_fit_with_more_columns_than_events():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(50, 3_000)), rs.Outcome(random.exponential(size=50), random.random(50) < 0.8)
    model = CoxLasso(penalty=50, l1_ratio=0).fit(X, y)
    close(model.residuals(X, y).sum(), 0, 1e-9)
    assert all(np.isfinite(line.get_ydata()).all() for line in model.plot_schoenfeld(X, y, "x2999").lines)
    with pytest.raises(rs.DataError, match="3,000 coefficients"):
        model.residuals(X, y, "dfbeta")


def test_a_saved_fit_can_still_switch_rules(model, data, tmp_path):
    rs.save(model, tmp_path / "lasso.riskset")
    loaded = rs.load(tmp_path / "lasso.riskset")
    assert repr(loaded.summary()) == repr(model.summary())
    close(*(each.with_rule("min").predict_survival(data.X, [5]).values for each in (loaded, model)), 0)
