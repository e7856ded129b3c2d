"""A stack against its definition: scores from the public metrics, weights from a general optimiser, mixed curves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

import riskset as rs
from riskset.backend import StackedModel, StackPlan, warn
from riskset.compose.stacking.brier import Gram
from riskset_plugins import AalenJohansen, Cox, FineGray, KaplanMeier, Parametric

random = np.random.default_rng(0)
N = 150
X = pd.DataFrame({"a": random.normal(size=N), "b": random.normal(size=N)})
latent, censoring = random.exponential(np.exp(-X.a - X.b)), random.exponential(3, N)
time, event = np.minimum(latent, censoring), latent < censoring
code, weight, entry = event * random.integers(1, 3, N), random.uniform(0.5, 2, N), time * random.uniform(0, 0.5, N)
y, causes = rs.Outcome(time, event), rs.Outcome(time, code)
TIMES = np.array([0.3, 0.6, 1.5])


def parts():
    return {"a": Cox(formula="a"), "b": Parametric(formula="b"), "none": KaplanMeier()}


def quantiles(y):
    levels = np.arange(1, 49) / 49 - 1e-12
    return np.unique(np.quantile(y.time[y.event], levels, method="inverted_cdf", weights=y.weight[y.event]))


def out_of_fold(model, y, times, cause=None):
    values = np.empty((N, len(times)))
    for train, test in rs.folds(y, 3):
        fitted = model.clone().fit(X.iloc[train], y[train])
        values[test] = fitted.predict_incidence(X.iloc[test], times, cause=cause, extend=True).values
    return values


def mixed(stack, curve):
    return sum(stack.weights_[label] * curve(part) for label, part in stack.models_.items())


def least_on_simplex(objective, size):
    total = {"type": "eq", "fun": lambda w: w.sum() - 1}
    options = {"bounds": [(0, 1)] * size, "constraints": total, "method": "SLSQP", "tol": 1e-13}
    return minimize(objective, np.full(size, 1 / size), **options).x


class Troubled(Cox):
    """Goes wrong in the folds or else on all rows."""

    trouble: str = "error"
    on_all_rows: bool = False
    stopped_ = False

    @property
    def converged_(self):
        return not self.stopped_

    def _fit(self, X, y):
        super()._fit(X, y)
        if (len(y) == N) == self.on_all_rows:
            if self.trouble == "error":
                raise RuntimeError("It broke.")
            self.stopped_ = self.trouble == "stops"
            warn(f"Something is odd in {len(y)} rows.", rs.FitWarning)


def test_weights_minimise_the_penalised_brier_score_that_the_metric_gives():
    y = rs.Outcome(time, event, weight=weight)
    stack, times = rs.Stack(parts(), folds=3).fit(X, y), quantiles(y)
    held_out = np.array([out_of_fold(model, y, times) for model in parts().values()])

    def brier(w):
        mixture = np.clip(np.tensordot(w, held_out, 1), 0, 1)
        return rs.metrics.brier(y, rs.Curves.incidence(times, mixture)).value.mean()

    alone = [brier(w) for w in np.eye(3)]
    best = least_on_simplex(lambda w: brier(w) / min(alone) + 4 / event.sum() * ((w - 1 / 3) ** 2).sum(), 3)
    assert list(stack.weights_.values()) == pytest.approx(best, abs=1e-5)
    assert list(stack.summary()["brier"][:3]) == pytest.approx(alone, rel=1e-10)
    assert stack.summary()["brier"].iloc[-1] == pytest.approx(brier(best), rel=1e-5)
    checked = rs.cross_validate(Cox(formula="a"), X, y, folds=3, metrics="concordance")
    assert stack.summary().loc["a", "concordance"] == pytest.approx(checked.scores["concordance"].value)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 6), st.floats(1e-3, 1))
def test_weights_meet_the_conditions_for_a_minimum_on_the_simplex(seed, size, penalty):
    random = np.random.default_rng(seed)
    residuals = random.normal(size=(size, 8)) + random.normal(size=8)
    products = residuals @ residuals.T
    w = Gram(products, 0.0).best_weights(np.arange(size), penalty)
    slope = products @ w / products.diagonal().min() + penalty * (w - 1 / size)
    assert w.min() >= 0
    assert w.sum() == pytest.approx(1)
    assert slope[w > 0] == pytest.approx(slope.min(), abs=1e-9)


def test_under_delayed_entry_each_period_is_scored_among_those_at_risk():
    """With whole-number times, each period holds one event time, and a row is at risk for all of it or none."""
    stop = np.minimum(np.ceil(time * 3), 3)
    y = rs.Outcome(stop, event, entry=np.floor(entry / time * stop))
    times = np.arange(1.0, 4)
    survival = 1 - out_of_fold(Cox(), y, np.append(0, times))
    chance = 1 - survival[:, 1:] / survival[:, :-1]
    at_risk = (y.entry[:, None] < times) & (times <= stop[:, None])
    losses = (chance - (event[:, None] & (stop[:, None] == times))) ** 2
    stack = rs.Stack({"cox": Cox()}, folds=3).fit(X, y)
    assert stack.summary().loc["cox", "brier"] == pytest.approx(losses[at_risk].mean())


@pytest.mark.parametrize("start", [np.zeros(N), entry], ids=["from 0", "late"])
def test_cutting_rows_in_two_changes_no_weight(start):
    middle, rows = (start + time) / 2, np.tile(np.arange(N), 2)
    cut = rs.Outcome(np.r_[middle, time], np.r_[event & False, event], entry=np.r_[start, middle], subject=rows)
    whole = rs.Stack(parts(), folds=3).fit(X, rs.Outcome(time, event, entry=start))
    assert rs.Stack(parts(), folds=3).fit(X.iloc[rows], cut).weights_ == pytest.approx(whole.weights_, abs=1e-6)


def test_curves_are_those_of_a_mixture_also_given_survival():
    stack = rs.Stack(parts(), folds=3).fit(X, y)
    survival = mixed(stack, lambda part: part.predict_survival(X, TIMES).values)
    assert len(stack.models_) > 1
    assert not (stack.capabilities.smooth)
    assert not (stack.capabilities.steps)
    assert stack.predict_survival(X, TIMES).values == pytest.approx(survival)
    assert stack.predict_survival(X, TIMES, given=0.3).values == pytest.approx(survival / survival[:, :1])
    over_time = stack.predict_incidence(X, stack.training_.summary_times).values.mean(axis=1)
    assert stack.predict(X) == pytest.approx(over_time)


def test_incidences_of_several_causes_are_mixed_and_sum_with_survival_to_one():
    stack = rs.Stack({"a": Cox(formula="a"), "b": Cox(formula="b"), "none": AalenJohansen()}, folds=3).fit(X, causes)
    first = mixed(stack, lambda part: part.predict_incidence(X, TIMES, cause=1).values)
    survival = mixed(stack, lambda part: part.predict_survival(X, TIMES).values)
    later = [stack.predict_incidence(X, TIMES, cause=k, given=0.3).values for k in (1, 2)]
    assert later[0] == pytest.approx((first - first[:, :1]) / survival[:, :1])
    assert sum(later) + stack.predict_survival(X, TIMES, given=0.3).values == pytest.approx(1)
    times = quantiles(causes)
    curves = [rs.Curves.incidence(times, out_of_fold(AalenJohansen(), causes, times, k), k) for k in (1, 2)]
    expected = np.mean([rs.metrics.brier(causes, each).value for each in curves])
    assert stack.summary().loc["none", "brier"] == pytest.approx(expected)
    with pytest.raises(rs.EstimandError, match="CauseSpecific"):
        stack.predict_cumulative_hazard(X, cause=1)


def test_a_stack_is_a_hazard_model_for_one_cause_and_for_recurrent_events():
    both = rs.CauseSpecific(rs.Stack({"a": Cox(formula="a"), "b": Cox(formula="b")}, folds=3)).fit(X, causes)
    stack = both.models_[1]
    expected = -np.log(mixed(stack, lambda part: np.exp(-part.predict_cumulative_hazard(X, TIMES).values)))
    assert both.predict_cumulative_hazard(X, TIMES, cause=1).values == pytest.approx(expected)
    ends = time.reshape(-1, 3).cumsum(axis=1).ravel()
    recurrent = rs.Outcome(ends, event, entry=np.maximum(ends - time, 0), subject=np.arange(N) // 3)
    stack.fit(X, recurrent)
    expected = mixed(stack, lambda part: part.predict_cumulative_hazard(X, TIMES).values)
    assert stack.predict_cumulative_hazard(X, TIMES).values == pytest.approx(expected)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Troubled(), "weight 0, because it failed in 3 of 3 folds: RuntimeError: It broke"),
        (Troubled(trouble="stops"), "weight 0, because it did not converge in 3 of 3 folds"),
        (Troubled(on_all_rows=True), "weight 0, because it failed on all rows"),
        (Troubled(trouble="stops", on_all_rows=True), "weight 0, because it did not converge on all rows"),
        (Troubled(trouble="warns"), "'bad' warned in 3 of 3 folds: Something is odd"),
    ],
)
def test_trouble_with_a_part_is_reported_once(bad, message):
    with pytest.warns(rs.FitWarning, match=message) as caught:
        stack = rs.Stack({"bad": bad, "a": Cox(formula="a")}, folds=3, n_jobs=2).fit(X, y)
    assert len(caught) == 1
    assert message in repr(stack.summary())
    assert (stack.weights_ == {"bad": 0, "a": 1} and list(stack.models_) == ["a"]) == ("weight 0" in message)


def test_a_subclass_plans_its_parts_and_its_references_may_fail_quietly():
    class Planned(StackedModel):
        def plan(self, X, y):
            return StackPlan({name: Cox(formula=name) for name in X.names}, 0.3, {"cox": Cox(), "bad": Troubled()})

    table = Planned().fit(X, y).summary()
    assert list(table.index) == ["a", "b", "cox (reference)", "bad (reference)", "(stack)"]
    assert table["weight"].isna().tolist() == [False, False, True, True, False]
    assert table["brier"].isna().tolist() == [False, False, False, True, False]
    assert "one held-out split" in table.title
    assert "models" not in Planned().get_params()


def test_the_users_pairs_count_rows_that_are_left_out():
    gappy, rows = X.assign(a=X.a.where(X.index >= 10)), np.arange(N)
    with pytest.warns(rs.DataWarning, match="10 of 150"):
        stack = rs.Stack(parts(), folds=[(rows[:90], rows[90:])], missing="drop").fit(gappy, y)
    assert stack.weights_ == rs.Stack(parts(), folds=[(rows[:80], rows[80:140])]).fit(X[10:], y[10:]).weights_


def test_a_stratum_that_a_fold_lacks_is_counted_and_the_rest_are_scored():
    with pytest.warns(rs.DataWarning, match="no say in the weights.*: 1"):
        rs.Stack({"a": Cox(formula="a")}, folds=3, strata="s").fit(X.assign(s=np.r_[2, np.arange(N - 1) % 2]), y)


def test_the_stacks_seed_goes_to_parts_that_have_none_of_their_own():
    stack = rs.Stack({"default": "forest", "own": rs.create("forest", random_state=3)}, random_state=7)
    assert [part.random_state for part in stack.plan(X, y).models.values()] == [7, 3]


def test_threads_files_and_tuning(tmp_path):
    stack = rs.Stack({"cox": "cox", "b": Parametric(formula="b")}, folds=3, n_jobs=1).set_params(cox__formula="a")
    expected = stack.fit(X, y).predict(X)
    assert stack.models_["cox"].columns_ == ("a",)
    rs.save(stack, tmp_path / "stack.riskset")
    for other in (
        stack.clone(n_jobs=3).fit(X, y),
        pickle.loads(pickle.dumps(stack)),
        rs.load(tmp_path / "stack.riskset"),
    ):
        assert np.array_equal(other.predict(X), expected)
        assert other.summary().equals(stack.summary())


@pytest.mark.parametrize(
    ("stack", "outcome", "message"),
    [
        (rs.Stack({"fg": FineGray()}), causes, "'fg' fits the incidence of each cause on its own"),
        (rs.Stack({"aj": AalenJohansen()}), causes.for_cause(1), "For the part 'aj'.*needs all causes"),
        (rs.Stack({"bad": Troubled()}), y, "No part of the stack could be fitted.*It broke"),
        (rs.Stack([Cox()]), y, "models by label"),
        (rs.Stack({"cox": Cox}), y, "a model such as Cox"),
        (rs.Stack(parts(), folds=1.5), y, "between 0 and 1"),
        (rs.Stack(parts(), folds=[([0, 1], [1, 2])]), y, "on both sides"),
        (rs.Stack(parts()), rs.Outcome.between(entry, time), "Brier"),
    ],
)
def test_what_cannot_be_stacked_is_refused(stack, outcome, message):
    with pytest.raises((rs.DataError, rs.EstimandError), match=message):
        stack.fit(X, outcome)
