from pathlib import Path

import numpy as np
import pytest

import riskset as rs
from riskset.backend import ProportionalHazards
from riskset_plugins import AalenJohansen, Cox, IncidenceForest, KaplanMeier
from riskset_validation import load
from support import close


class Exponential(rs.HazardModel):
    supports = rs.Supports.WEIGHTS
    smooth = True
    scale: float = 1.0

    def _fit(self, X, y):
        self.rate_ = self.scale * (y.weight * y.event).sum() / (y.weight * y.time).sum()

    def _cumulative_hazard(self, X, times):
        return np.tile(self.rate_ * times, (len(X), 1))


class Rates(rs.CauseSpecificModel):
    smooth = True

    def _fit(self, X, y):
        self.rates_ = {cause: y.for_cause(cause).event.sum() / y.time.sum() for cause in y.causes}

    def _cumulative_hazard(self, X, times, cause):
        return np.tile(self.rates_[cause] * times, (len(X), 1))


class Shares(rs.IncidenceModel):
    def _fit(self, X, y):
        pass

    def _incidence(self, X, times, cause):
        return [2, 4], np.tile([0.1 * cause, 0.2 * cause], (len(X), 1))


def test_two_methods_answer_every_question(A, y):
    model, rate = Exponential().fit(A[["x"]], y), 7 / 56
    assert model.estimand_ is rs.Estimand.HAZARD
    close(model.predict_survival(A[:1], [4, 1, 4]).values, np.exp(-rate * np.array([4, 1, 4])), 1e-15)
    close(model.predict_incidence(A[:1], [4]).values, 1 - np.exp(-4 * rate), 1e-15)
    close(model.predict_survival(A[:3], [4], given=[1, 3, 5]).values, np.exp(-rate * np.array([3, 1, 0])), 1e-15)


def test_past_follow_up_is_nan_with_one_warning_unless_extended(A, y):
    smooth, steps = Exponential().fit(A[["x"]], y), Cox().fit(A[["x"]], y)
    for model in (smooth, steps):
        with pytest.warns(rs.FollowUpWarning) as caught:
            values = model.predict_survival(A[:2], [11, 20, 30]).values
        assert (len(caught), np.isnan(values).tolist()) == (1, [[False, True, True]] * 2)
    close(smooth.predict_cumulative_hazard(A[:1], [20], extend=True).values, 20 * 7 / 56)
    close(steps.predict_survival({"x": [0]}, [20], extend=True).values, 0.209623)


def test_one_hazard_cannot_describe_several_causes(D, causes):
    with pytest.raises(rs.EstimandError, match=r"2 causes \(1, 2\).*y.for_cause\(1\).*rs.CauseSpecific\(Cox\(\)\)"):
        Cox().fit(D[["x"]], causes)


def test_one_causes_hazard_gives_no_probability(D, causes):
    model = Exponential().fit(D[["x"]], causes.for_cause(2))
    assert model.estimand_ is rs.Estimand.CAUSE_SPECIFIC_HAZARD
    close(model.predict_cumulative_hazard(D[:1], [1]).values, 4 / 54)
    for predict in (model.predict_survival, model.predict_incidence):
        with pytest.raises(rs.EstimandError, match="rs.CauseSpecific"):
            predict(D, [1])


def test_recurrent_events_give_no_survival():
    y = rs.Outcome([1, 3, 4], [1, 1, 0], entry=[0, 1, 0], subject=[1, 1, 2])
    with pytest.raises(rs.EstimandError, match="recurrent"):
        Cox().fit(None, y).predict_survival(None, [1])


def test_constant_hazards_give_the_closed_form_incidence_at_any_time(D, causes):
    model, times = Rates().fit(D[["x"]], causes), np.array([0.3, 2, 4.5, 9, 30])
    survival = np.exp(-9 / 54 * times)
    close(model.predict_survival(D[:1], times, extend=True).values, survival, 1e-14)
    close(model.predict_incidence(D[:1], times, cause=2, extend=True).values, 4 / 9 * (1 - survival), 1e-14)
    close(model.predict_incidence(D[:1], [5], cause=1, given=2.5).values, 5 / 9 * (1 - np.exp(-9 / 54 * 2.5)), 1e-14)


def test_with_several_causes_there_is_no_default_cause(D, causes):
    model = Rates().fit(D[["x"]], causes)
    for ask in (model.predict, model.predict_incidence, model.predict_cumulative_hazard):
        with pytest.raises(rs.EstimandError, match="cause="):
            ask(D)
    with pytest.raises(rs.EstimandError, match="free of every cause"):
        model.predict_survival(D, cause=1)
    with pytest.raises(rs.EstimandError, match="needs all causes"):
        Rates().fit(D[["x"]], causes.for_cause(1))


def test_an_incidence_model_answers_only_probabilities(D, causes):
    model = Shares().fit(D[["x"]], causes)
    close(model.predict_incidence(D[:1], [1, 2, 3.9, 5], cause=2).values, [0, 0.2, 0.2, 0.4])
    close(model.predict_incidence(D[:1], [5], cause=2, given=3).values, 0.2 / 0.7)
    close(model.predict_event_free(D[:1], [1, 2, 5]).values, [1, 0.7, 0.4])
    close(model.predict_event_free(D[:1], [1, 5], given=3).values, [1, 0.4 / 0.7])
    for predict in (model.predict_hazard, model.predict_cumulative_hazard):
        with pytest.raises(rs.EstimandError, match="predict_incidence"):
            predict(D)


@pytest.mark.parametrize(
    ("options", "outcome", "named"),
    [
        ({}, {"entry": "entry"}, "entry"),
        ({"strata": "z"}, {}, "strata"),
        ({"offset": "z"}, {}, "offset"),
        ({"missing": "keep"}, {}, "keep"),
    ],
)
def test_undeclared_data_are_refused(A, options, outcome, named):
    y = rs.Outcome(A.time, A.event, **{role: A[name] for role, name in outcome.items()})
    with pytest.raises(rs.DataError, match=f"Exponential does not support .*{named}"):
        Exponential(**options).fit(A[["x", "z"]], y)


def test_a_model_without_variances_refuses_intervals(A, y):
    with pytest.raises(rs.EstimandError, match="level="):
        Exponential().fit(A[["x"]], y).predict_survival(A, [1], level=0.95)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda X, t: t, "rows × times"),
        (lambda X, t: None, "None"),
        (lambda X, t: np.full((len(X), len(t)), np.nan), "NaN"),
    ],
)
def test_a_wrong_answer_is_blamed_on_its_method(A, y, answer, message):
    class Broken(Exponential):
        def _cumulative_hazard(self, X, times):
            return answer(X, times)

    with pytest.raises(rs.PluginError, match=f"Broken._cumulative_hazard .*{message}"):
        Broken().fit(A[["x"]], y).predict_survival(A, [1, 2])


def test_parameters_are_keyword_only_fields():
    model = Exponential(scale=2)
    shared = {"formula": None, "strata": None, "offset": None, "missing": "raise", "unseen": "raise"}
    assert model.get_params() == shared | {"scale": 2}
    assert repr(model.clone(missing="drop")) == "Exponential(missing='drop', scale=2)"
    with pytest.raises(TypeError):
        Exponential(2)
    with pytest.raises(rs.DataError, match="Did you mean 'scale'"):
        model.set_params(scal=1)


def test_a_failed_fit_leaves_no_old_result(A, y):
    cox = Cox().fit(A[["x"]], y)
    with pytest.raises(rs.DataError, match="no events"):
        cox.fit(A[["x"]], rs.Outcome(A.time, 0 * A.event))
    with pytest.raises(rs.NotFittedError):
        cox.predict(A)


def test_the_structured_array_of_scikit_survival_is_an_outcome(A):
    from sksurv.util import Surv

    y = Surv.from_arrays(A.event == 1, A.time)
    close(Cox().fit(A[["x"]], y).coef_, 0.962967)
    with pytest.raises(rs.DataError, match="event first"):
        Cox().fit(A[["x"]], y[["time", "event"]])


def test_an_output_too_large_for_memory_asks_for_times():
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 1))
    cox = Cox().fit(X, rs.Outcome(random.random(20_000), np.ones(20_000)))
    for ask in (lambda: cox.predict_survival(X).values, lambda: cox.predict_survival(X, np.linspace(0, 1, 20_000))):
        with pytest.raises(rs.DataError, match="times="):
            ask()


@pytest.mark.parametrize("kind", [Exponential, Rates, Shares])
def test_a_plugins_own_helpers_do_not_collide_with_the_frameworks(kind, A, y):
    common = "values hazard predict encode steps strata groups state fields curve curves prepare transform model"
    common += " follow_up estimand_of encoders usable_rows forget_fit training_rows ask_backend has_ended step_times"
    crowded = type("Crowded", (kind,), dict.fromkeys(f"_{name}" for name in common.split()))
    first, second = (each().fit(A[["x"]], y).predict_incidence(A, [3]).values for each in (kind, crowded))
    assert np.array_equal(first, second)


HOOKS = {
    *("_fit", "_risk", "_cumulative_hazard", "_survival", "_incidence", "_hazard_rate", "_hazard_since"),
    *("_hazard_variance", "_history_variance", "_hazard_influence", "_incidence_variance", "_proportional_curves"),
    *("_get_state", "_set_state", "_check_state", "_drop_patients", "_summary_title", "_summary_notes"),
    *("_prepare_rows", "_contributions"),
}
BASES = [rs.HazardModel, rs.CauseSpecificModel, rs.IncidenceModel, rs.ComposedModel, rs.Regression, ProportionalHazards]
BASES += [rs.RiskScoreModel]


def test_the_only_private_names_of_the_base_classes_are_the_documented_hooks():
    private = {name for base in BASES for name in dir(base) if name.startswith("_") and not name.startswith("__")}
    guide = (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8")
    assert private == HOOKS
    assert [hook for hook in HOOKS if f"`{hook}" not in guide] == []


@pytest.mark.parametrize("name", [name for name, spec in rs.registered_models().items() if not spec.peer] + ["both"])
@pytest.mark.parametrize("outcome", ["one event", "causes", "one of the causes"])
def test_the_capabilities_say_exactly_which_questions_a_fit_answers(name, outcome):
    sample = load("one-cause" if outcome == "one event" else "two-causes")
    spec = rs.registered_models().get(name)
    model = rs.CauseSpecific(Cox()) if spec is None else spec.model(**spec.check_params)
    try:
        model.fit(sample.X, sample.y.for_cause(1) if outcome == "one of the causes" else sample.y)
    except rs.EstimandError:
        assert model.capabilities.quantities == frozenset()
        return

    def answers(quantity, **options):
        cause = None if quantity is rs.Quantity.SURVIVAL else 1
        try:
            return len(getattr(model, f"predict_{quantity.name.lower()}")(sample.X[:1], [2], cause=cause, **options))
        except rs.EstimandError:
            return False

    can = model.capabilities
    assert can.quantities == {quantity for quantity in rs.Quantity if answers(quantity)}
    assert can.intervals == {quantity for quantity in can.quantities if answers(quantity, level=0.9)}


@pytest.mark.parametrize(
    "make",
    [lambda: rs.CauseSpecific(KaplanMeier()), AalenJohansen, lambda: IncidenceForest(max_depth=0, bootstrap=False)],
)
def test_event_free_survival_is_asked_for_in_one_way(D, causes, make):
    model, expected = make().fit(D[["x"]], causes), 1 - np.array([0.166667 + 0.083333, 0.377604 + 0.388021])
    for curves in (model.predict_event_free(D[:1], [2, 8]), model.predict_survival(D[:1]).select([2, 8])):
        assert curves.name == "event-free survival"
        close(curves.values, expected, 2e-6)


def test_a_subclass_with_other_curves_does_not_inherit_the_shortcuts(A, y):
    class Doubled(Cox):
        def _cumulative_hazard(self, X, times):
            return 2 * super()._cumulative_hazard(X, times)

    curves = Doubled().fit(A[["x"]], y).predict_survival({"x": [0]}, given=3)
    close(curves.remaining().at(3), (0.470809 / 0.832811) ** 2, 2e-6)


def test_a_regression_needs_only_its_estimates_and_their_covariance(A, y):
    class TimeRatios(rs.Regression, Exponential):
        ratio_name = "time ratio"

        def _fit(self, X, y):
            self.rate_, self.coef_, self.covariance_ = (
                0.1,
                np.array([0.5, -1.0]),
                np.array([[0.04, 0.01], [0.01, 0.25]]),
            )

    model = TimeRatios().fit(A[["x", "z"]], y)
    close(model.summary()[["time ratio", "z"]], [[np.exp(0.5), 2.5], [np.exp(-1), -2]], 1e-12)
    close(model.contrast({"x": 2, "z": 1})[["coef", "se"]], [0, np.sqrt(0.16 + 0.04 + 0.25)], 1e-12)
    close(model.test_terms()["Wald"], [6.25, 4], 1e-12)
    assert model.plot().get_xlabel() == "time ratio (log scale)"
    assert model.capabilities.standard_errors


def test_a_regression_may_set_its_own_errors_and_ratio_or_have_no_errors(A, y):
    class Own(rs.Regression, rs.HazardModel):
        def _fit(self, X, y):
            self.coef_, self.se_, self.ratio_name = np.ones(1), np.full(1, 0.5), "time ratio"

    model = Own().fit(A[["x"]], y)
    close(model.se_, [0.5])
    close(model.summary()["time ratio"], [np.e])
    with pytest.raises(rs.EstimandError, match="covariance_"):
        model.wald_test()
