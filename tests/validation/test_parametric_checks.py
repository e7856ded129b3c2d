"""The known estimators of parametric models, and the checks of interval censoring."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
import riskset_validation as rv
from riskset_plugins import Cox, Parametric
from riskset_validation import Verdict
from riskset_validation.reference.frozen import frozen_values
from riskset_validation.runner import plan


class Plain(rs.HazardModel):
    """A correct Weibull model that has only curves. A subclass changes what it is fitted to."""

    supports = rs.Supports.ENTRY | rs.Supports.INTERVALS
    smooth = True

    def _fit(self, X, y):
        self.inner_ = Parametric().fit(*self.seen(X, y))

    def seen(self, X, y):
        return X, y

    def _cumulative_hazard(self, X, times):
        return self.inner_.predict_cumulative_hazard(X, times, extend=True).values


class TakesTheMiddle(Plain):
    def seen(self, X, y):
        return X, rs.Outcome((y.lower + y.time) / 2, y.event)


class TakesTheUpperEnd(Plain):
    def seen(self, X, y):
        return X, rs.Outcome(y.time, y.event)


class DropsLeftCensored(Plain):
    def seen(self, X, y):
        return X[y.lower > 0], y[y.lower > 0]


class IgnoresEntry(Plain):
    def seen(self, X, y):
        return X, rs.Outcome.between(y.lower, y.upper)


class CensorsLateIntervals(Plain):
    def seen(self, X, y):
        return X, rs.Outcome(y.time, y.event & ~(y.in_interval & (y.time > np.median(y.time))))


def failed(results):
    return [result for result in results if result.verdict is Verdict.FAILED]


@pytest.mark.parametrize(
    ("model", "study", "mistake"),
    [
        (TakesTheMiddle, "visits", "the middle of each interval"),
        (TakesTheUpperEnd, "current-status", "the upper end of each interval"),
        (DropsLeftCensored, "visits", "left-censored rows were dropped"),
        (IgnoresEntry, "visits-after-entry", "entry is ignored"),
    ],
)
def test_a_mistake_with_intervals_is_caught_and_named(model, study, mistake):
    assert mistake in failed(rv.run_check(rs.ModelSpec("planted", model), "interval-censoring", study))[0].detail


@pytest.mark.parametrize(("seed", "study"), [(0, "visits"), (1, "current-status"), (2, "visits-after-entry")])
@pytest.mark.parametrize(("model", "chosen"), [("parametric", {"family": "lognormal"}), ("royston-parmar", {})])
def test_a_correct_model_of_another_family_finds_its_curves_from_visits(model, chosen, study, seed):
    results = rv.run_check(model, "interval-censoring", study, settings=chosen, seed=seed)
    assert {result.verdict for result in results} == {Verdict.AGREES}


def test_narrow_intervals_must_give_the_fit_of_exact_times():
    assert failed(rv.run_check(rs.ModelSpec("planted", CensorsLateIntervals), "narrow-intervals", "veteran"))


def test_a_model_with_only_curves_can_claim_an_estimator():
    results = rv.run_check(rs.ModelSpec("mine", Plain, "weibull-aft"), "weibull-aft", "diabetes")
    agreed = {(result.check.partition("/")[2], result.peer) for result in results if result.passed}
    assert agreed >= {("curves", "R"), ("curves", "lifelines"), ("quantiles", "R"), ("restricted means", "R")}
    assert not failed(results)


def test_a_false_claim_fails():
    spec = rs.ModelSpec("mine", Parametric, {"gamma-aft": {"family": "lognormal"}})
    assert "gamma-aft/log likelihood, at least flexsurv's" in {
        result.check for result in failed(rv.run_check(spec, "gamma-aft", "diabetes"))
    }


def test_a_claim_is_set_aside_when_the_user_chooses_another_estimator():
    (result,) = rv.run_check("parametric", "weibull-aft", "lung", settings={"family": "gamma"})
    assert (result.verdict, "set to 'gamma'" in result.detail) == (Verdict.SKIPPED, True)


def test_a_model_may_refuse_events_at_time_zero_but_no_other_data():
    class RefusesAll(Plain):
        def _fit(self, X, y):
            raise rs.DataError("There is an event at time 0.")

    refusal, *others = rv.run_check("parametric", "row-order", "bmt+first-cause")
    assert (refusal.verdict, [each.verdict for each in others]) == (Verdict.SKIPPED, [Verdict.AGREES])
    assert "refuses data with events at time 0" in rv.Report([refusal, *others], {}).evidence("parametric")
    for dataset in ("bmt+first-cause", "veteran"):
        assert failed(rv.run_check(rs.ModelSpec("planted", RefusesAll), "row-order", dataset))


def test_a_model_that_does_not_declare_intervals_is_never_fitted_to_them():
    sample = rv.load("diabetes")
    spec = rs.ModelSpec("mine", Cox, {"cox-efron": {}, "weibull-aft": {}}, reference=Parametric)
    own = rv.Dataset("mine", lambda: sample, "A test", sample.features)
    results = [result for planned in plan([spec], {}, False, 0, own) for result in planned.run()]
    assert {result.verdict for result in results} == {Verdict.SKIPPED}
    assert not {"interval-censoring", "narrow-intervals"} & {each.check.name for each in plan([spec], {}, True, 0)}


def test_frozen_values_are_not_used_for_other_lower_ends():
    sample = rv.load("diabetes")
    assert not frozen_values("weibull-aft", "diabetes", sample.changed(lower=sample.y.lower / 2))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 200), min_size=20, max_size=40))
def test_a_changed_sample_keeps_its_intervals(rows):
    sample, rows = rv.load("lung+entry+visits"), np.array(rows)
    y = sample.changed(rows, weight=np.full(len(rows), 2)).y
    for name in ("lower", "upper", "entry"):
        assert np.array_equal(getattr(y, name), getattr(sample.y, name)[rows])
