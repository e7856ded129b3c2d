import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset_plugins import AalenJohansen, Cox, FineGray, KaplanMeier
from riskset_validation import load
from support import close, numerical_derivative, survival_data

quiet = pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")


def states(model, X, times, **options):
    incidences = [model.predict_incidence(X, times, cause=cause, **options).values for cause in model.causes_]
    return np.array([model.predict_survival(X, times, **options).values, *incidences])


def simulate(random, rows, periods=None, pace=1.0):
    """Rates 0.5 exp(x) and 0.4 exp(−x / 2), times `pace`; and a function that gives the true incidence of cause 1."""
    x = random.normal(size=rows)
    latent = np.array([random.uniform(0, 6, rows), *random.exponential([np.exp(-x) / 0.5, np.exp(x / 2) / 0.4]) / pace])
    if periods:
        latent[0] = periods
    time = latent.min(axis=0)

    def truth(x, t):
        first, total = 0.5 * np.exp(x), 0.5 * np.exp(x) + 0.4 * np.exp(-x / 2)
        return first / total * -np.expm1(-total * t * pace)

    return x[:, None], rs.Outcome(np.ceil(time) if periods else time, latent.argmin(axis=0)), truth


def test_aalen_johansen_handles_tied_causes_exactly(causes):
    close(rs.aalen_johansen(causes, cause=1).at([2, 5, 8]), [0.166667, 0.260417, 0.377604])
    close(rs.aalen_johansen(causes.for_cause(2)).at([2, 5, 8]), [0.083333, 0.270833, 0.388021])
    with pytest.raises(rs.EstimandError, match="cause="):
        rs.aalen_johansen(causes)


def test_an_event_at_time_zero_has_an_incidence():
    y = rs.Outcome([0, 1, 2, 4], [1, 2, 1, 0])
    close(rs.aalen_johansen(y, cause=1).at([0, 2]), [0.25, 0.5])
    close(rs.CauseSpecific(KaplanMeier()).fit(None, y).predict_incidence(None, [0, 2], cause=1).values, [0.25, 0.5])


@pytest.mark.parametrize("model", [AalenJohansen(), rs.CauseSpecific(KaplanMeier())])
def test_the_estimate_does_not_depend_on_the_grid(model):
    model.fit(None, rs.Outcome([1, 2, 3, 5, 6, 7, 9], [2, 1, 0, 1, 2, 1, 0]))
    close(model.predict_incidence(None, [0, 4, 8], cause=1).values, [0, 0.142857, 0.5])
    close(model.predict_incidence(None, cause=2).at([0, 4, 8]), [0, 0.142857, 0.321429])


@quiet
@given(survival_data(causes=3))
def test_over_kaplan_meier_it_is_aalen_johansen_with_its_errors(data):
    y = rs.Outcome(data.time, data.code, data.entry, data.weight, cluster=np.arange(len(data.time)) // 2, censored=0)
    expected = rs.aalen_johansen(y, cause=2, by=data.strata, extend=True)
    model = rs.CauseSpecific(KaplanMeier(), strata="g").fit({"g": data.strata}, y)
    got = model.predict_incidence({"g": expected.labels}, expected.times, cause=2, level=0.95, extend=True)
    close([got.values, got.se**2], [expected.values, expected.se**2], 1e-12)


def test_over_cox_the_exponential_steps_are_rs(D, causes):
    model = rs.CauseSpecific(Cox(), steps="exponential").fit(D[["x"]], causes)
    expected = [[0.371552, 0.186527, 0.441921], [0.002612, 0.905211, 0.092178], [0, 0.994380, 0.005620]]
    close(states(model, {"x": [0, 2, 3]}, [8])[..., 0].T, expected)


def test_tied_efron_fits_follow_rs_single_cause_hazard():
    y = rs.Outcome([1, 1, 1, 2, 3, 4, 5, 6], [1, 1, 2, 1, 2, 0, 1, 0])
    model = rs.CauseSpecific(Cox(), steps="exponential").fit({"x": [1, 0, 1, 0, 0, 1, 1, 0]}, y)
    close(model.predict_cumulative_hazard({"x": [0]}, [1], cause=1).values, 0.254362)


@quiet
@given(survival_data(causes=2, smallest=10), st.sampled_from(["separate", "exponential"]))
def test_states_sum_to_one_for_any_row_and_do_not_depend_on_the_route(data, steps):
    class Opaque(Cox):
        def _cumulative_hazard(self, X, times):
            return super()._cumulative_hazard(X, times)

    X = np.column_stack([data.X, data.strata])
    new, times = X * [[(-8.0) ** (row % 5), 1, 1] for row in range(len(X))], np.unique(data.time)
    fast, slow = (
        states(rs.CauseSpecific(m, steps=steps).fit(X, data.y), new, times, extend=True)
        for m in (Cox(strata="x2"), Opaque(strata="x2"))
    )
    close(fast.sum(axis=0), np.ones(fast.shape[1:]), 1e-14)
    assert fast.min() >= 0
    assert (np.diff(fast[1:], axis=-1) >= 0).all()
    close(fast[:, ::5], slow[:, ::5], 1e-9)


@pytest.mark.parametrize("steps", ["separate", "exponential"])
@pytest.mark.parametrize("options", [{}, {"given": 2.5}])
@pytest.mark.parametrize("cox", [Cox(), Cox(ties="breslow"), Cox(baseline="breslow")], ids=repr)
def test_standard_errors_sum_squared_derivatives_in_the_weights(cox, options, steps):
    sample = load("two-causes+tied+entry+strata+offset").rows(np.arange(36))
    X, weight = sample.X[["a", "stratum", "offset"]], 0.5 + np.arange(36) % 4 / 3
    new = X[:3].assign(a=[0, 1, 6])

    def predict(weight, level=None):
        y = sample.changed(weight=weight, cluster=np.arange(36) // 2).y
        model = rs.CauseSpecific(cox, steps=steps, **sample.roles).fit(X, y)
        asked = {"times": [2, 4, 7], "level": level, "extend": True, **options}
        return [model.predict_survival(new, **asked), model.predict_incidence(new, cause=2, **asked)]

    influence = (
        numerical_derivative(lambda w: np.ravel([each.values for each in predict(w)]), weight, 1e-5) * weight[:, None]
    )
    close(
        np.ravel([each.se for each in predict(weight, 0.95)]),
        np.linalg.norm(influence.reshape(18, 2, -1).sum(axis=1), axis=0),
    )


def test_intervals_cover_the_true_incidence_at_their_rate():
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        X, y, truth = simulate(random, 250)
        curves = rs.CauseSpecific(Cox()).fit(X, y).predict_incidence(np.array([[0.5]]), [0.5, 2], cause=1, level=0.95)
        covered.append((curves.lower < truth(0.5, curves.times)) & (truth(0.5, curves.times) < curves.upper))
    close(np.mean(covered, axis=0), [0.95, 0.95], 3 * np.sqrt(0.95 * 0.05 / 500))


@pytest.mark.parametrize("pace", [0.2, 0.4, 1])
def test_on_four_periods_the_default_steps_miss_the_truth_by_less_than_rs(pace):
    X, y, truth = simulate(np.random.default_rng(0), 100_000, periods=4, pace=pace)
    new, times = np.linspace(-2, 2, 9)[:, None], np.arange(1, 5)
    fits = (rs.CauseSpecific(Cox(), steps=steps, intervals=False).fit(X, y) for steps in ("separate", "exponential"))
    default, exponential = (
        np.abs(fit.predict_incidence(new, times, cause=1).values - truth(new, times)) for fit in fits
    )
    assert default.max() < exponential.max()


def test_risk_ranks_the_incidence_not_the_causes_own_hazard():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    latent = random.exponential([np.exp(-0.3 * x), np.exp(-2 * x) / 3])
    model = rs.CauseSpecific(Cox()).fit(
        {"x": x}, rs.Outcome(latent.min(axis=0), latent.argmin(axis=0) + 1, censored=None)
    )
    assert model.models_[1].coef_[0] > 0
    assert np.diff(model.predict({"x": [0, 1]}, cause=1)) < 0


def test_text_causes_can_each_have_their_own_model(D):
    y = rs.Outcome(D.time, D.code.map({0: "none", 1: "relapse", 2: "death"}), censored="none")
    model = rs.CauseSpecific({"relapse": Cox(formula="x"), "death": KaplanMeier()}).fit(D, y)
    close(model.models_["relapse"].coef_, 1.473771)
    assert model.predict_incidence(D, [5], cause="relapse", level=0.9).name == "cumulative incidence of relapse"
    with pytest.raises(rs.DataError, match="one model for each of the causes death, relapse"):
        rs.CauseSpecific({"relapse": Cox()}).fit(D[["x"]], y)
    with pytest.raises(rs.EstimandError, match="hazard model"):
        rs.CauseSpecific(FineGray()).fit(D[["x"]], y)


@quiet
@pytest.mark.parametrize("model", [rs.CauseSpecific(Cox()), FineGray(), AalenJohansen()], ids=repr)
def test_a_cause_without_events_has_zero_incidence(D, causes, model):
    rows = (D.code != 2).to_numpy()
    curves = model.clone().fit(D[["x"]][rows], causes[rows]).predict_incidence(D, [5], cause=2, level=0.95)
    assert not np.any([curves.values, curves.upper])
    X = D[["x"]].assign(g=(D.code == 2) | (D.index == 0))
    values = model.clone(strata="g").fit(X, causes).predict_incidence(X, [5], cause=2).values[:, 0]
    assert (values > 0).tolist() == X.g.tolist()


def test_all_causes_are_fitted_on_the_same_complete_rows(D, causes):
    X = D.assign(z=np.where(D.index == 3, np.nan, D.index % 2))
    with pytest.warns(rs.DataWarning, match="1 of 12"):
        model = rs.CauseSpecific({1: Cox(formula="x"), 2: Cox(formula="z")}, missing="drop").fit(X, causes)
    assert [fit.training_.rows for fit in model.models_.values()] == [11, 11]
    with pytest.warns(rs.DataWarning, match="get NaN"):
        assert np.flatnonzero(np.isnan(model.predict(X, cause=1))).tolist() == [3]


@pytest.mark.parametrize(
    ("model", "ratio"), [(rs.CauseSpecific(Cox()), "cause-specific"), (FineGray(), "subdistribution")]
)
def test_one_table_shows_all_causes_and_says_what_the_ratio_means(D, causes, model, ratio):
    table = model.fit(D[["x"]], causes).summary()
    close([table[cause, f"{ratio} hazard ratio"] for cause in (1, 2)], np.exp([model.models_[k].coef_ for k in (1, 2)]))
    assert f"A {ratio} hazard ratio" in repr(table)
    assert isinstance(table, pd.DataFrame)
