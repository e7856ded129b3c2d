import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import riskset as rs
from riskset_plugins import Cox
from support import ConstantHazard, close

# Interval, left censored, right censored, exact, interval after entry, exact after entry.
LOWER, UPPER = np.array([1, 0, 4, 2.5, 3, 6]), np.array([3, 2, np.inf, 2.5, 7, 6])
ENTRY, WEIGHT = np.array([0, 0, 1, 0, 2, 5]), np.array([1, 2, 0.5, 1, 3, 1])
X = pd.DataFrame({"x": [0.3, -1, 0, 2, 1, -0.5]})
Y = rs.Outcome.between(LOWER, UPPER, entry=ENTRY, weight=WEIGHT)


class Weibull(ConstantHazard):
    """Of shape 2, and with the shortcuts that the built-in models have."""

    def _cumulative_hazard(self, X, times):
        return self._hazard_since(X, times, None)

    def _hazard_since(self, X, times, since):
        before = 0 if since is None else since[:, None] ** 2
        return np.exp(X) * np.maximum(times**2 - before, 0)

    def _hazard_rate(self, X, times):
        return np.exp(X) * 2 * times


class OnlySurvival(rs.HazardModel):
    supports, smooth = ConstantHazard.supports, True

    def _fit(self, X, y):
        pass

    def _survival(self, X, times):
        return np.exp(-0.2 * np.exp(0.5 * X) * times)


def by_scipy(law):
    seen = np.where(LOWER == UPPER, law.pdf(LOWER), law.sf(LOWER) - law.sf(UPPER))
    return np.log(seen / law.sf(ENTRY))


EXPONENTIAL = by_scipy(stats.expon(scale=5 * np.exp(-0.5 * X.x)))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ConstantHazard(), EXPONENTIAL),
        (OnlySurvival(), EXPONENTIAL),
        (rs.wrap(make_pipeline(FunctionTransformer(), ConstantHazard())), EXPONENTIAL),
        (Weibull(), by_scipy(stats.weibull_min(2, scale=np.exp(-X.x / 2)))),
    ],
)
def test_each_kind_of_row_has_its_textbook_likelihood(model, expected):
    found, mean = rs.log_likelihood(model.fit(X, Y), X, Y), np.average(expected, weights=WEIGHT)
    close(found.value, mean, 1e-9)
    se = np.sqrt(((WEIGHT * (expected - mean)) ** 2).sum()) / WEIGHT.sum()
    close(found.se, se, 1e-9)
    close(found.interval(), mean + stats.norm.ppf([0.025, 0.975]) * se, 1e-8)
    close(rs.scorer("log_likelihood")(model, X, Y), mean, 1e-9)


@pytest.mark.parametrize(
    ("rate", "expected"), [(1000.0, -2000.0), (1e-200, np.log(1e-200))], ids=["survival is 0", "survival is 1"]
)
def test_the_tails_lose_no_digits(rate, expected):
    y, rows = rs.Outcome.between([2], [3]), np.zeros((1, 1))
    close(rs.log_likelihood(ConstantHazard(rate=rate).fit(rows, y), rows, y).value, expected, 1e-10)


def test_two_models_are_compared_row_by_row():
    first, second = (rs.log_likelihood(ConstantHazard(effect=effect).fit(X, Y), X, Y) for effect in (0.5, 0.0))
    gaps = EXPONENTIAL - by_scipy(stats.expon(scale=5))
    found, mean = rs.metrics.difference(first, second), np.average(gaps, weights=WEIGHT)
    close([found.value, found.se], [mean, np.linalg.norm(WEIGHT * (gaps - mean)) / WEIGHT.sum()], 1e-9)


def test_cutting_follow_up_changes_neither_the_mean_nor_its_error(A):
    y = rs.Outcome(A.time, A.event, weight=A.w)
    model = ConstantHazard(formula="x").fit(A, y)
    whole, cut = rs.log_likelihood(model, A, y), rs.log_likelihood(model, *rs.split_follow_up(A, y, [2.5, 7]))
    close([cut.value, cut.se], [whole.value, whole.se], 1e-10)


def test_a_model_of_one_cause_gives_that_causes_factor(D, causes):
    model = ConstantHazard(effect=0.0).fit(D[["x"]], causes.for_cause(2))
    close(rs.log_likelihood(model, D, causes).value, np.mean((D.code == 2) * np.log(0.2) - 0.2 * D.time), 1e-9)
    with pytest.raises(rs.EstimandError, match="2 causes"):
        rs.log_likelihood(model.fit(D[["x"]], causes.any_cause()), D, causes)
    with pytest.raises(rs.EstimandError, match="model of one hazard"):
        rs.log_likelihood(rs.CauseSpecific(ConstantHazard()).fit(D[["x"]], causes), D, causes)


def test_a_step_model_scores_intervals_by_its_own_survival_and_refuses_exact_times():
    model, rows = (
        rs.create("kaplan-meier").fit(np.zeros((4, 1)), rs.Outcome([1, 2, 3, 4], [1, 1, 1, 0])),
        np.zeros((3, 1)),
    )
    found = rs.log_likelihood(model, rows, rs.Outcome.between([0, 1, 9], [1.5, 3, np.inf]))
    close(found.value, np.log([1 / 4, 1 / 2, 1 / 4]).mean(), 1e-12)
    with pytest.warns(rs.FitWarning, match="in 1 of the rows no chance"):
        assert rs.log_likelihood(model, rows, rs.Outcome.between([0, 1, 1], [1, 1.5, 2])).value == -np.inf
    with pytest.raises(rs.EstimandError, match="steps, which have none.*parametric"):
        rs.log_likelihood(model, rows, rs.Outcome([1, 2, 3], [1, 0, 0]))


def test_rows_without_a_weight_or_a_predictor_are_left_out():
    model, gaps = ConstantHazard(missing="drop").fit(X, Y), X.assign(x=[np.nan, *X.x[1:]])
    y = rs.Outcome.between(LOWER, UPPER, entry=ENTRY, weight=[1, 1, 1, 1, 1, 0])
    with pytest.warns(rs.DataWarning, match="1 of 6 rows were left out"):
        close(rs.log_likelihood(model, gaps, y).value, EXPONENTIAL[1:5].mean(), 1e-9)


def test_the_model_is_asked_for_a_bounded_number_of_values_for_each_row():
    cells = []

    class Counting(ConstantHazard):
        def _cumulative_hazard(self, X, times):
            cells.append(len(X) * len(times))
            return super()._cumulative_hazard(X, times)

    lower = np.random.default_rng(0).random(5_000)
    rows, y = np.zeros((len(lower), 1)), rs.Outcome.between(lower, lower + 1)
    rs.log_likelihood(Counting().fit(rows, y), rows, y)
    assert sum(cells) < 500 * len(y)


class EventsPerTime(ConstantHazard):
    def _fit(self, X, y):
        self.rate_ = y.event.sum() / y.lower.sum()

    def _cumulative_hazard(self, X, times):
        return np.full((len(X), 1), self.rate_) * times


def test_cross_validation_scores_intervals_by_the_likelihood_of_held_out_rows():
    y, rates = rs.Outcome.between(LOWER, UPPER), np.empty(len(X))
    for train, test in (folds := rs.folds(y, 3)):
        rates[test] = np.isfinite(UPPER[train]).sum() / LOWER[train].sum()
    expected = by_scipy(stats.expon(scale=1 / rates)) - rates * ENTRY
    validated = rs.cross_validate(EventsPerTime(), X, y, folds=folds)
    assert list(validated.scores) == ["log_likelihood"]
    assert "Pairs" not in repr(validated)
    close(validated.scores["log_likelihood"].value, expected.mean(), 1e-9)
    by_fold = cross_val_score(EventsPerTime(), X, y, cv=folds, scoring=rs.scorer("log_likelihood"))
    close(by_fold, [expected[test].mean() for _, test in folds], 1e-9)


def test_cross_validation_gives_the_likelihood_of_exact_times_when_asked(A, y):
    scores = rs.cross_validate(ConstantHazard(formula="x"), A, y, folds=2, metrics=["brier", "log_likelihood"]).scores
    rate = 0.2 * np.exp(0.5 * A.x)
    close(scores["log_likelihood"].value, np.mean(A.event * np.log(rate) - rate * A.time), 1e-9)
    with pytest.raises(rs.EstimandError, match="curves of Cox are steps"):
        rs.cross_validate(Cox(formula="x"), A, y, metrics=["log_likelihood"])


def test_permutation_importance_finds_the_column_that_the_intervals_depend_on():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"real": 2 * random.normal(size=200), "constant": 0.0})
    lower = np.floor(random.exponential(5 * np.exp(-0.5 * rows.real)))
    y = rs.Outcome.between(lower, lower + 1)
    found = rs.permutation_importance(ConstantHazard().fit(rows, y), rows, y, metric="log_likelihood", repeats=2)
    assert found.mean[0] > 0.5
    assert found.mean[1] == 0
