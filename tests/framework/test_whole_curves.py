"""Whole curves are exact, whatever their shape, and need no array of rows × times."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special

import riskset as rs
from riskset_plugins import Cox, KaplanMeier, TimeVaryingCox
from riskset_validation import load
from support import close, numerical_derivative, survival_data


class Exponential(rs.HazardModel):
    """The model of the plugin guide."""

    smooth = True

    def _fit(self, X, y):
        self.rate_ = y.event.sum() / y.time.sum()

    def _cumulative_hazard(self, X, times):
        return np.tile(self.rate_ * times, (len(X), 1))


def known(hazard, smooth=True, scale=1.0):
    """A fitted model with the cumulative hazard `hazard(x, t)`, and follow-up to 3 × `scale`."""
    members = {"smooth": smooth, "_fit": lambda *_: None, "_cumulative_hazard": lambda _, X, t: hazard(X, t)}
    y = rs.Outcome(scale * np.array([0.5, 1, 2, 3]), [1, 1, 1, 0])
    return type("Known", (rs.HazardModel,), members)().fit(np.array([[4.0], [7], [5], [6]]), y)


def relatively_close(got, expected, tolerance=1e-9):
    np.testing.assert_allclose(np.squeeze(got), np.squeeze(expected), rtol=tolerance)


def test_the_guides_model_has_its_closed_form_also_past_follow_up():
    sample = load("leukemia")
    model, row, rate = Exponential().fit(sample.X, sample.y), sample.X[:1], 30 / 541
    curves, times = model.predict_survival(row, extend=True), np.array([0.4, 30, 35, 200])
    relatively_close(curves.at(times), np.exp(-rate * times))
    relatively_close([curves.median(), curves.quantile(0.99)], np.log([2, 100]) / rate)
    relatively_close([curves.restricted_mean(t) for t in times], -np.expm1(-rate * times) / rate)
    relatively_close(curves.restricted_mean(np.inf), 1 / rate)
    relatively_close(model.predict_survival(row).at(times, extend=True), np.exp(-rate * times))
    relatively_close(model.predict_incidence(row).restricted_mean(30), 30 + np.expm1(-rate * 30) / rate)
    relatively_close(model.predict_hazard(row, [0, 30]).values, [rate, rate])


def test_without_extend_nothing_is_known_past_follow_up():
    curves = known(lambda x, t: x * t).predict_survival(np.array([[0.1], [1]]))
    relatively_close(curves.median(), [np.nan, np.log(2)])
    for ask in (lambda: curves.at(4), lambda: curves.restricted_mean(4), lambda: curves.restricted_mean(np.inf)):
        with pytest.warns(rs.FollowUpWarning, match="extend=True"):
            assert np.isnan(ask()).all()


@given(st.floats(0.25, 6), st.sampled_from([1e-6, 1, 1e7]), st.integers(0, 999))
@settings(max_examples=25)
def test_weibull_curves_are_exact_in_any_unit_and_from_any_time_survived(shape, unit, seed):
    random = np.random.default_rng(seed)
    x, p = random.uniform(0.05, 3, 6), random.uniform(0.001, 0.999)
    model, X = known(lambda x, t: x * (t / unit) ** shape, scale=unit), x[:, None]
    since, t = random.uniform(0, 1.2, 6), random.uniform(0, 5, 6)

    def area_after(s):
        """∫ from s to infinity of S, by the incomplete gamma function."""
        return x ** (-1 / shape) * special.gamma(1 + 1 / shape) * special.gammaincc(1 / shape, x * s**shape)

    curves, alive = model.predict_survival(X, extend=True), np.exp(-x * since**shape)
    relatively_close(curves.quantile(p) / unit, (-np.log1p(-p) / x) ** (1 / shape))
    relatively_close(curves.restricted_mean(np.inf) / unit, area_after(0))
    relatively_close(model.predict_hazard(X, [2 * unit]).values * unit, x * shape * 2 ** (shape - 1))
    later = model.predict_survival(X, given=since * unit, extend=True).remaining()
    relatively_close(later.at(0.3 * unit), np.exp(-x * (since + 0.3) ** shape) / alive)
    relatively_close(later.median() / unit, (since**shape + np.log(2) / x) ** (1 / shape) - since)
    relatively_close(later.restricted_mean(t * unit) / unit, (area_after(since) - area_after(since + t)) / alive, 1e-8)
    relatively_close(later.restricted_mean(np.inf) / unit, area_after(since) / alive)


@pytest.mark.parametrize(
    ("shape", "mean"),
    [(3, np.pi / 3 / np.sin(np.pi / 3)), (1.05, np.pi / 1.05 / np.sin(np.pi / 1.05)), (1, np.inf), (0.7, np.inf)],
)
def test_a_heavy_tail_has_its_mean_or_an_infinite_one(shape, mean):
    log_logistic = known(lambda x, t: x * np.log1p(t**shape))
    relatively_close(log_logistic.predict_survival(np.ones((1, 1)), extend=True).restricted_mean(np.inf), mean)


def test_a_cured_fraction_has_no_median_and_an_infinite_mean():
    curves = known(lambda x, t: x * -np.expm1(-t)).predict_survival(np.array([[0.5], [1]]), extend=True)
    relatively_close(curves.median(), [np.nan, -np.log(1 - np.log(2))])
    assert np.isinf(curves.restricted_mean(np.inf)).all()


def test_a_kink_that_the_model_does_not_declare_is_found():
    curves = known(lambda x, t: x * (t + 4 * np.maximum(t - 0.777, 0))).predict_survival(np.ones((1, 1)), extend=True)
    relatively_close(curves.restricted_mean(np.inf), -np.expm1(-0.777) + np.exp(-0.777) / 5)


def test_a_model_in_single_precision_gets_answers_of_that_precision():
    curves = known(lambda x, t: (x * t).astype(np.float32)).predict_survival(np.ones((1, 1)), extend=True)
    relatively_close([curves.median(), curves.restricted_mean(np.inf)], [np.log(2), 1], 1e-6)


def test_steps_on_a_models_own_grid_are_exact():
    model = known(lambda x, t: ([0.7, 1.6], x * -np.log([0.6, 0.2])), smooth=False)
    curves = model.predict_survival(np.ones((1, 1)))
    close(curves.at([0.69, 0.7, 1.7]), [1, 0.6, 0.2], 1e-15)
    close([curves.median(), curves.restricted_mean(2)], [1.6, 0.7 + 0.9 * 0.6 + 0.4 * 0.2], 1e-15)


def test_constant_hazards_of_two_causes_give_their_closed_form(D, causes):
    model = rs.CauseSpecific(Exponential()).fit(D[["x"]], causes)
    free, second = (
        ask(D[:1], extend=True)
        for ask in (model.predict_event_free, lambda X, **k: model.predict_incidence(X, cause=2, **k))
    )
    relatively_close([free.median(), free.restricted_mean(np.inf)], [6 * np.log(2), 6])
    relatively_close([second.quantile(0.4), second.median()], [-6 * np.log(0.1), np.nan])
    relatively_close(second.restricted_mean(20), 4 / 9 * (20 + 6 * np.expm1(-20 / 6)))
    relatively_close(model.predict_hazard(D[:1], [3], cause=2).values, 4 / 54)


def test_a_smooth_history_is_exact_between_its_starts():
    curve = known(lambda x, t: x * t).predict_history(np.array([[0.2], [1.5]]), [0, 1.3], extend=True)
    relatively_close(curve.at(1.7), np.exp(-0.26 - 0.6))
    relatively_close(curve.median(), 1.3 + (np.log(2) - 0.26) / 1.5)
    relatively_close(curve.restricted_mean(np.inf), -np.expm1(-0.26) / 0.2 + np.exp(-0.26) / 1.5)


@pytest.mark.parametrize("name", ["cox", "stratified", "time-varying", "forest", "causes"])
def test_step_curves_of_many_rows_agree_with_the_definitions(name):
    random, n = np.random.default_rng(0), 900
    X = {"x": random.normal(size=n), "g": random.integers(3, size=n)}
    y = rs.Outcome(random.exponential(np.exp(-X["x"])), random.integers(3 if name == "causes" else 2, size=n))
    model = {
        "cox": Cox(),
        "stratified": Cox(strata="g"),
        "time-varying": TimeVaryingCox(),
        "forest": rs.create("forest", n_estimators=5),
        "causes": rs.CauseSpecific(Cox()),
    }[name].fit(X, y)
    since, horizon = random.uniform(0, 0.05, n), random.uniform(0, 2, n)
    later, grid = model.predict_survival(X, given=since, extend=True).remaining(), np.unique([0, *y.time])
    values = model.predict_survival(X, grid, given=since, extend=True).values
    close(later.at(0.4), values[np.arange(n), np.searchsorted(grid, since + 0.4, side="right") - 1], 1e-12)
    widths = np.diff(np.clip(np.append(grid, np.inf), since[:, None], (since + horizon)[:, None]))
    close(later.restricted_mean(horizon), (values * widths).sum(axis=1), 1e-12)
    clear = (np.abs(values - 0.5) > 1e-7).all(axis=1)
    first = np.where(values[:, -1] < 0.5, grid[(values < 0.5).argmax(axis=1)], np.nan)
    close(later.median()[clear], (first - since)[clear], 1e-12)


@pytest.mark.parametrize("model", [Cox(), Exponential()], ids=["cox", "smooth"])
def test_medians_and_risks_of_many_rows_take_little_memory(model):
    random, n = np.random.default_rng(0), 30_000
    X = random.normal(size=(n, 1))
    model.fit(X, rs.Outcome(random.exponential(300 * np.exp(-X[:, 0])), random.random(n) < 0.8))
    tracemalloc.start()
    try:
        later = model.predict_survival(X, given=random.uniform(0, 100, n)).remaining()
        medians, risks = later.median(), 1 - later.at(90)
        assert tracemalloc.get_traced_memory()[1] < 100e6  # An array of rows × times would take 5.8 GB.
    finally:
        tracemalloc.stop()
    assert ((medians <= 90) == (risks[:, 0] >= 0.5)).all()


def test_curves_outlive_a_refit_and_changes_to_the_rows(A, y):
    class InPlace(Exponential):
        def _fit(self, X, y):
            vars(self).setdefault("_kept", {})["rate"] = y.event.sum() / y.time.sum()

        def _cumulative_hazard(self, X, times):
            return np.exp(X) * self._kept["rate"] * times

    for model, expected in [(Cox(), 0.470809), (rs.CauseSpecific(Cox()), 0.470809), (InPlace(), np.exp(-6 * 7 / 56))]:
        row = np.zeros((1, 1))
        curves = model.fit(A[["x"]].to_numpy(), y).predict_survival(row)
        model.fit(A[["z"]].to_numpy(), rs.Outcome(A.time * 3, A.event))
        row += 5
        close(curves.at(6), expected)


def test_whole_curves_can_be_pickled(A, y):
    close(pickle.loads(pickle.dumps(Cox().fit(A[["x"]], y).predict_survival({"x": [0]}))).at(6), 0.470809)


def test_remaining_curves_keep_their_intervals_and_show_their_own_times(A, y):
    cox = Cox().fit(A[["x"]], y)
    later = cox.predict_survival({"x": [0, 0]}, given=[2.5, 5], level=0.9).remaining()
    direct = cox.predict_survival({"x": [0, 0]}, [3.5, 6], given=[2.5, 5], level=0.9)
    close(later.select([1]).lower, np.diag(direct.lower), 1e-12)
    close(later[1].times, [0, 1, 4, 6], 0)
    assert later.plot().get_xlabel() == "further time"
    with pytest.raises(rs.DataError, match="given="):
        cox.predict_survival(A).remaining()
    with pytest.raises(rs.DataError, match="whole curves"):
        direct.remaining()


def test_a_step_curve_has_no_hazard_rate(A, y):
    with pytest.raises(rs.EstimandError, match="steps"):
        Cox().fit(A[["x"]], y).predict_hazard(A, [1])


@given(
    survival_data(causes=2, entry=False, smallest=8, largest=16), st.sampled_from(["survival", "hazard", "incidence"])
)
@settings(max_examples=25)
def test_the_influence_of_a_subject_is_the_derivative_in_its_weight(data, kind):
    def curves(weight):
        y = rs.Outcome(data.time, data.code, weight=weight, censored=0)
        if kind == "incidence":
            return rs.aalen_johansen(y, 1, data.strata, extend=True)
        return (rs.kaplan_meier if kind == "survival" else rs.nelson_aalen)(y.any_cause(), data.strata, extend=True)

    t, weight = np.median(data.time), data.weight[:, None]
    expected = numerical_derivative(lambda w: curves(w).at(t)[:, 0], data.weight) * weight
    close(curves(data.weight).influence(t), expected, 1e-7)
    if kind != "hazard":
        expected = numerical_derivative(lambda w: curves(w).restricted_mean(t) / t, data.weight) * weight
        close(curves(data.weight).influence(t, of_area=True) / t, expected, 1e-7)


class Power(rs.HazardModel):
    """H(t) = (t / 10)^shape, given through its survival."""

    shape: float = 1.0
    smooth = True

    def _fit(self, X, y):
        pass

    def _survival(self, X, times):
        return np.tile(np.exp(-((times / 10) ** self.shape)), (len(X), 1))


@pytest.mark.parametrize(("shape", "at_zero"), [(0.6, np.inf), (0.99, np.inf), (1, 0.1), (1.01, 0), (1.5, 0)])
def test_the_hazard_at_time_0_is_its_limit(A, y, shape, at_zero):
    hazard = Power(shape=shape).fit(A[["x"]], y).predict_hazard({"x": [0]}, [0, 10])
    close(hazard.values, [[at_zero, shape / 10]], 1e-8)


def test_a_hazard_that_starts_at_infinity_is_plotted_on_a_readable_axis(A, y):
    ax = Power(shape=0.6).fit(A[["x"]], y).predict_hazard({"x": [0]}).plot()
    assert 0.06 < ax.get_ylim()[1] < 1


def incidence_by_quadrature(shapes, cause, start, stop):
    """For Weibull causes with Hₖ(t) = (t / 10)^shape. With v = Hₖ(t), the integrand has no singularity."""

    def total(t):
        return sum((t / 10) ** shape for shape in shapes)

    k = shapes[cause - 1]
    limits = (start / 10) ** k, (max(stop, start) / 10) ** k
    return integrate.quad(lambda v: np.exp(total(start) - total(10 * v ** (1 / k))), *limits, epsabs=1e-13)[0]


@pytest.mark.parametrize("follow_up", [2, 20, 2000])
@pytest.mark.parametrize("shapes", [(0.5, 2), (0.3, 0.8), (1, 4)])
def test_incidence_is_exact_for_smooth_hazards_that_are_not_proportional(shapes, follow_up):
    y = rs.Outcome(np.array([0.25, 0.5, 0.75, 1]) * follow_up, [1, 2, 1, 0])
    model = rs.CauseSpecific({1: Power(shape=shapes[0]), 2: Power(shape=shapes[1])}).fit({"x": [0, 1, 0, 1]}, y)
    times, survived = [0.05, 1, 3.001, 10, 17], [0, 0.3, 3]
    for cause in (1, 2):
        curves = model.predict_incidence({"x": [0, 0, 0]}, cause=cause, given=survived, extend=True)
        close(curves.at(times), [[incidence_by_quadrature(shapes, cause, s, t) for t in times] for s in survived], 1e-9)


def test_a_smooth_cause_stays_smooth_beside_a_cause_with_steps():
    """Cause 1 takes a quarter at time 5 and half at 15. Cause 2 has the constant hazard 0.1."""
    y = rs.Outcome([5, 10, 15, 20], [1, 2, 1, 0])
    model, new = rs.CauseSpecific({1: KaplanMeier(), 2: Power()}).fit({"x": [0, 1, 0, 1]}, y), {"x": [0]}
    times, e = [4.9, 5, 7], np.exp
    close(model.predict_event_free(new, times).values, [[e(-0.49), 0.75 * e(-0.5), 0.75 * e(-0.7)]], 1e-12)
    close(model.predict_incidence(new, times, cause=1).values, [[0, e(-0.5) / 4, e(-0.5) / 4]], 1e-12)
    close(model.predict_incidence(new, cause=2).at(7), [[1 - e(-0.5) + 0.75 * (e(-0.5) - e(-0.7))]], 1e-12)
    close(model.predict_incidence(new, [15], cause=1, given=6).values, [[e(-0.9) / 2]], 1e-12)
    close(model.predict_event_free(new).restricted_mean(7), [10 * (1 - e(-0.5)) + 7.5 * (e(-0.5) - e(-0.7))], 1e-9)


def test_the_hazard_rate_is_right_beside_a_jump(A, y):
    class Pieces(Power):
        def _survival(self, X, times):
            return np.tile(np.exp(-np.interp(times, [0, 2, 5, 100], [0, 1, 1.03, 20.03])), (len(X), 1))

    hazard = Pieces().fit(A[["x"]], y).predict_hazard({"x": [0]}, [1.998, 1.9999, 2, 2.0013, 2.002, 4.995, 5.001])
    close(hazard.values, [[0.5, 0.5, 0.01, 0.01, 0.01, 0.01, 0.2]], 1e-9)


def test_a_plateau_at_one_half_has_no_median(A, y):
    class Cure(Power):
        def _survival(self, X, times):
            return 0.5 + 0.5 * super()._survival(X, times)

    curves = Cure().fit(A[["x"]], y).predict_survival({"x": [0]}, extend=True)
    assert np.isnan(curves.median()).all()
    close(curves.quantile(0.499), [10 * np.log(500)], 1e-9)


def test_further_time_reaches_a_jump_in_spite_of_rounding():
    model = KaplanMeier().fit({"x": [0] * 6}, rs.Outcome([0.3, 0.8, 0.9, 1.1, 1.5, 2], [1, 1, 1, 1, 1, 0]))
    close(model.predict_survival({"x": [0]}, given=0.7).remaining().at([0.1, 0.2]), [[0.8, 0.6]])


@pytest.mark.parametrize("model", [Cox(formula="x"), Power(formula="x"), rs.CauseSpecific(Power(formula="x"))])
def test_curves_share_nothing_with_the_users_table_or_the_model(model, A, y):
    curves = model.fit(A, y).predict_survival(A.assign(name="Alice"))
    pickled = pickle.dumps(curves)
    assert b"Alice" not in pickled
    close(pickle.loads(pickled).at([0.5, 6]), curves.at([0.5, 6]), 1e-15)
    assert not np.shares_memory(curves.times, model.training_.event_times)


def test_horizons_with_another_index_are_refused(A, y):
    with pytest.raises(rs.DataError, match="index of t differs"):
        Cox(formula="x").fit(A, y).predict_survival(A).restricted_mean((A.x * 0 + 3)[::-1])
