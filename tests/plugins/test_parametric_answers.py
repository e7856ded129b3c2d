"""What a fitted distribution answers: curves, quantiles, means, ratios and residuals, with their errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import riskset as rs
from riskset_plugins import Cox, Parametric, RoystonParmar
from riskset_validation.reference.count_coverage import coverage
from support import close, numerical_derivative

Z = stats.norm.ppf(0.975)
NOTHING = np.empty((1, 0))


def fit_to(truth, family, n=400):
    """A fit to the quantiles of a distribution, with the last tenth censored."""
    time = truth.ppf((np.arange(n) + 0.5) / n)
    end = time[int(0.9 * n)]
    return Parametric(family=family).fit(np.empty((n, 0)), rs.Outcome(np.minimum(time, end), time < end))


def test_every_answer_of_the_exponential_has_its_closed_form():
    """With d events in the time T, the log rate is log(d / T), and its standard error is 1 / √d."""
    model = Parametric(family="exponential").fit(np.empty((6, 0)), rs.Outcome([1, 2, 2, 3, 5, 7], [1, 1, 0, 1, 1, 0]))
    rate = 4 / 20
    ends = rate * np.exp([Z / 2, -Z / 2])
    curves = model.predict_survival(NOTHING, level=0.95, extend=True)
    at_30 = curves.select([30])
    close([at_30.lower, at_30.upper], np.exp(-30 * ends), 1e-9)
    close(at_30.se, 30 * rate * np.exp(-30 * rate) / 2, 1e-9)
    hazard = model.predict_hazard(NOTHING, [0, 100], level=0.95, extend=True)
    close([hazard.upper[0], hazard.lower[0]], np.outer(ends, [1, 1]), 1e-8)
    close(curves.quantile_interval(0.9), np.log(10) / ends)
    close(curves.restricted_mean_interval(np.inf), 1 / ends)
    close(curves.restricted_mean_interval(10), -np.expm1(-10 * ends) / ends)
    close(curves.restricted_mean_se(10), ((1 - np.exp(-10 * rate)) / rate - 10 * np.exp(-10 * rate)) / 2)
    later = model.predict_survival(NOTHING, given=4, extend=True).remaining()  # It has no memory.
    close([*later.quantile_interval(0.9), *later.restricted_mean_interval(np.inf)], [*np.log(10) / ends, *1 / ends])


@pytest.mark.parametrize(
    ("family", "truth", "fitted"),
    [
        ("weibull", stats.weibull_min(0.5), lambda m, s: stats.weibull_min(np.exp(s), scale=np.exp(m))),
        ("lognormal", stats.lognorm(2), lambda m, s: stats.lognorm(np.exp(s), scale=np.exp(m))),
        ("loglogistic", stats.fisk(1.3), lambda m, s: stats.fisk(np.exp(s), scale=np.exp(m))),
        ("gompertz", stats.gompertz(0.1), lambda m, s: stats.gompertz(np.exp(m) / s, scale=1 / s)),
        ("gamma", stats.gamma(3), lambda m, s: stats.gamma(np.exp(s), scale=np.exp(m))),
        (
            "generalized-gamma",
            stats.gengamma(4, -1),
            lambda m, s, Q: stats.gengamma(Q**-2, Q / np.exp(s), scale=np.exp(m) * (Q**2) ** (np.exp(s) / Q)),
        ),
    ],
)
def test_curves_quantiles_and_means_are_scipys_far_beyond_follow_up(family, truth, fitted):
    model = fit_to(truth, family)
    estimates, covariance = model.all_parameters()
    expected, curves = fitted(*estimates), model.predict_survival(NOTHING, extend=True)
    times = expected.isf([1 - 1e-9, 0.5, 1e-3, 1e-12])
    np.testing.assert_allclose(curves.at(times)[0], expected.sf(times), rtol=1e-3 if family == "loglogistic" else 1e-9)
    hazard = model.predict_hazard(NOTHING, times[:3], extend=True).values[0]
    np.testing.assert_allclose(hazard, (expected.pdf(times) / expected.sf(times))[:3], rtol=1e-9)
    assert curves.quantile(0.999) == pytest.approx(times[2], rel=1e-9)
    assert curves.restricted_mean(times[2]) == pytest.approx(integrate.quad(expected.sf, 0, times[2])[0], rel=1e-7)
    assert curves.restricted_mean(np.inf) == pytest.approx(expected.mean(), rel=1e-8)
    slope = numerical_derivative(lambda at: fitted(*at).mean(), estimates, 1e-5)
    assert curves.restricted_mean_se(np.inf) == pytest.approx(np.sqrt(slope @ covariance @ slope), rel=1e-4)


def test_a_hazard_is_right_where_survival_has_long_underflowed():
    model = fit_to(stats.gompertz(0.1), "gompertz")
    (log_rate, shape), _ = model.all_parameters()
    close(np.log(model.predict_hazard(NOTHING, [200], extend=True).values), log_rate + 200 * shape, 1e-9)
    model = fit_to(stats.gamma(3), "gamma")  # Its hazard tends to 1 / scale.
    close(np.log(model.predict_hazard(NOTHING, [1e14], extend=True).values), -model.all_parameters()[0][0], 1e-9)


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("loglogistic", stats.fisk(0.9)),
        ("generalized-gamma", stats.gengamma(0.8, -1)),
        # So few are cured that no integral would notice them: exp(−rate / |shape|) is below 1e-20.
        ("gompertz", stats.weibull_min(0.99)),
    ],
)
def test_an_infinite_mean_is_infinite(family, truth):
    model = fit_to(truth, family)
    for given in (None, 1):
        curves = model.predict_survival(NOTHING, given=given, extend=True)
        assert curves.restricted_mean(np.inf) == np.inf
        assert curves.restricted_mean_interval(np.inf)[1] == np.inf
        assert np.isfinite(curves.restricted_mean_interval(50)).all()


def test_a_weibull_fit_gives_both_ratios(bc):
    """The hazard ratios are those of flexsurv's dist = "weibullPH", and of a spline that is a straight line."""
    weibull, line = Parametric().fit(*bc), RoystonParmar(df=1).fit(*bc)
    table, expected = weibull.summary(), line.summary()[["hazard ratio", "lower", "upper"]]
    close(table[["hazard ratio", "HR lower", "HR upper"]], expected, 1e-8)
    poor, good = {"group": ["poor"]}, {"group": ["good"]}
    close(weibull.hazard_ratio(poor, good)[["hazard ratio", "lower", "upper"]], expected.iloc[1])
    close(weibull.ratio(poor, good)["time ratio"], table["time ratio"].iloc[1])
    medians = [weibull.predict_survival(row, extend=True).median() for row in (poor, good)]
    close(medians[0] / medians[1], table["time ratio"].iloc[1])


def test_a_ratio_that_changes_with_time_needs_times(bc):
    poor, good = {"group": ["poor"]}, {"group": ["good"]}
    for model in (Parametric(family="lognormal").fit(*bc), Parametric(shape="group").fit(*bc)):
        assert "hazard ratio" not in model.summary()
        with pytest.raises(rs.EstimandError, match="changes with time. Give times="):
            model.hazard_ratio(poor, good)
        hazards = [model.predict_hazard(row, [1, 5]).values for row in (poor, good)]
        close(model.hazard_ratio(poor, good, times=[1, 5])["hazard ratio"], hazards[0] / hazards[1])
    with pytest.raises(rs.EstimandError, match="no one time ratio"):
        model.ratio(poor, good)


def test_residuals_follow_their_definitions():
    X, y = np.empty((4, 0)), rs.Outcome.between([2, 3, 0, 1], [2, np.inf, 4, 5], entry=[1, 0, 0, 0])
    model = Parametric(family="exponential").fit(X, y)
    truth = stats.expon(scale=np.exp(model.all_parameters()[0][0]))
    within = [truth.expect(lambda t: t, lb=a, ub=b, conditional=True) for a, b in [(0, 4), (1, 5)]]
    expected = np.array([1, 3, *within]) / truth.mean()
    close(model.residuals(X, y, "cox-snell"), expected)
    close(model.residuals(X, y), y.event - expected)
    close(model.residuals(X, y).sum(), 0)
    close(model.residuals(X, y, "deviance")[1], -np.sqrt(2 * expected[1]))


def competing(cluster=None, weight=None):
    random = np.random.default_rng(3)
    y = rs.Outcome(random.exponential(size=90), random.integers(3, size=90), weight=weight, cluster=cluster)
    return pd.DataFrame({"x": random.normal(size=90)}), y


def test_the_incidence_under_constant_hazards_has_its_closed_form_error():
    X, y = competing()
    model = rs.CauseSpecific(Parametric(family="exponential", formula="1")).fit(X, y)
    events = np.bincount(y.cause)[1:]

    def incidence(log_rates):
        rates = np.exp(log_rates)
        return rates[0] / rates.sum() * -np.expm1(-2 * rates.sum())

    slope = numerical_derivative(incidence, np.log(events / y.time.sum()))
    close(model.predict_incidence(X[:1], [2], cause=1, level=0.95).se, np.sqrt(slope**2 @ (1 / events)), 1e-8)
    mean = model.predict_event_free(X[:1], extend=True)
    close(mean.restricted_mean_se(np.inf), y.time.sum() / events.sum() ** 1.5)


def test_with_clusters_the_causes_share_one_sandwich_that_is_saved(tmp_path):
    cluster = np.arange(90) % 9

    def fit(weight):
        return rs.CauseSpecific({1: Parametric(), 2: Parametric(family="exponential")}).fit(*competing(cluster, weight))

    def incidence(model, level=None):
        return model.predict_incidence({"x": [1]}, [1], cause=2, level=level)

    influence = numerical_derivative(lambda weight: incidence(fit(weight[cluster])).values, np.ones(9), 1e-4)
    rs.save(fit(None), tmp_path / "model")
    close(incidence(rs.load(tmp_path / "model"), 0.95).se, np.linalg.norm(influence), 1e-7)
    with pytest.raises(rs.EstimandError, match="all be parametric"):
        incidence(rs.CauseSpecific({1: Parametric(), 2: Cox()}).fit(*competing()), 0.95)


def test_draws_of_the_parameters_have_their_standard_error():
    model = Parametric(family="exponential").fit(np.empty((4, 0)), rs.Outcome([1, 2, 3, 4], [1, 1, 1, 1]))
    means = [each.restricted_mean(np.inf)[0] for each in model.predict_survival(NOTHING, extend=True).draws(400)]
    assert stats.kstest(np.log(means), stats.norm(np.log(2.5), 1 / 2).cdf).pvalue > 0.01


def test_a_hazard_ratio_outlives_the_hazards():
    model = Parametric(family="gompertz").fit({"x": [0, 1] * 4}, rs.Outcome([3, 4, 4, 5, 5, 6, 6, 7], [1] * 8))
    close(model.hazard_ratio({"x": [1]}, {"x": [0]}, times=[1e4])["coef"], model.coef_)


def test_intervals_for_a_coefficient_and_a_30_year_mean_cover_at_their_rate():
    close(coverage("weibull", 200), [0.95] * 2, 3 * np.sqrt(0.95 * 0.05 / 200))
