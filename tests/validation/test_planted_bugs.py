"""Bugs that authors really make. Each must fail the check of the promise that it breaks, with no `implements=`."""

import numpy as np
import pytest

import riskset as rs
from riskset_plugins import AalenJohansen, Cox, KaplanMeier
from riskset_validation import Verdict
from riskset_validation.runner import plan

BUGS = []


def planted(check, says=""):
    def add(model):
        BUGS.append(pytest.param(model, check, says, id=model.__name__))
        return model

    return add


def each_failure(model, only=None, **spec):
    checks = plan([rs.ModelSpec("planted", model, **spec)], {}, full=False, seed=0)
    results = (result for planned in checks if only in (None, planned.check.name) for result in planned.run())
    return (result for result in results if result.verdict is Verdict.FAILED)


def failures(model, only=None, **spec):
    return list(each_failure(model, only, **spec))


class Steps(rs.HazardModel):
    """A correct Nelson-Aalen, written plainly."""

    supports = rs.Supports.WEIGHTS | rs.Supports.ENTRY

    def _fit(self, X, y):
        self.count(y.time, y.event, y.entry, y.weight)

    def count(self, time, event, entry, weight):
        self.times_ = np.unique(time[event])
        first, stop = np.searchsorted(self.times_, [np.where(entry > 0, entry, -1), time], side="right")
        slots = len(self.times_) + 1
        at_risk = np.cumsum(np.bincount(first, weight, slots) - np.bincount(stop, weight, slots))[:-1]
        self.hazard_ = np.append(0, np.cumsum(np.bincount(stop[event] - 1, weight[event]) / at_risk))

    def _cumulative_hazard(self, X, times):
        return np.tile(self.curve(times), (len(X), 1))

    def curve(self, times):
        return self.hazard_[np.searchsorted(self.times_, times, side="right")]


@planted("risk-direction", "sign")
class RiskFlipped(Cox):
    def _risk(self, X):
        return -super()._risk(X)


@planted("skill", "worse than chance")
@planted("effects", "marker by -")
class EffectsFlipped(Cox):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.curves_.coef[:] *= -1


@planted("true-curves", "events and censorings were swapped")
class EventsSwapped(Steps):
    def _fit(self, X, y):
        self.count(y.time, ~y.event, y.entry, y.weight)


@planted("true-curves", "censored rows were dropped")
class DropsCensored(Steps):
    def _fit(self, X, y):
        super()._fit(X, y[y.event])


@planted("true-curves", "censorings counted as events")
class EveryRowAnEvent(Steps):
    def _fit(self, X, y):
        self.count(y.time, y.time >= 0, y.entry, y.weight)


@planted("true-curves", "1 − Kaplan-Meier")
class OneMinusKaplanMeier(rs.IncidenceModel):
    def _fit(self, X, y):
        self.curves_ = {k: rs.kaplan_meier(rs.Outcome(y.time, y.for_cause(k).event), extend=True) for k in y.causes}

    def _incidence(self, X, times, cause):
        return np.tile(1 - self.curves_[cause].at(times), (len(X), 1))


@planted("true-curves", "causes were swapped")
class CausesSwapped(AalenJohansen):
    def _incidence(self, X, times, cause):
        return super()._incidence(X, times, self.causes_[::-1][self.causes_.index(cause)])


@planted("total-probability")
class IncidencesTooLarge(AalenJohansen):
    def _incidence(self, X, times, cause):
        return np.minimum(1.3 * super()._incidence(X, times, cause), 1)


@planted("entry-split", "entry time ignored")
@planted("true-curves", "entry is ignored")
class IgnoresEntry(Steps):
    def _fit(self, X, y):
        self.count(y.time, y.event, 0 * y.entry, y.weight)


@planted("weights-repeat", "weights ignored")
@planted("true-curves", "ignoring the weights")
class IgnoresWeights(Steps):
    def _fit(self, X, y):
        self.count(y.time, y.event, y.entry, np.ones(len(y)))


@planted("strata", "strata ignored")
class IgnoresStrata(Steps):
    supports = rs.Supports.STRATA


@planted("offset", "offset ignored")
class IgnoresOffset(Steps):
    supports = rs.Supports.OFFSET


@planted("steps", "must not be interpolated")
class Interpolated(Steps):
    def curve(self, times):
        return np.interp(times, np.append(0, self.times_), self.hazard_)


@planted("whole-curves", "must return (grid, values)")
class HidesItsOwnGrid(Steps):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.grid_ = np.linspace(0, y.time.max(), 21)

    def curve(self, times):
        return super().curve(self.grid_[np.searchsorted(self.grid_, times, side="right") - 1])


@planted("steps", "one step late")
class LeftContinuous(Steps):
    def curve(self, times):
        return self.hazard_[np.searchsorted(self.times_, times)]


@planted("step-timing", "one step late")
class OneStepLate(Steps):
    def curve(self, times):
        return np.append(0, self.hazard_)[np.searchsorted(self.times_, times, side="right")]


@planted("step-timing", "one step early")
class OneStepEarly(Steps):
    def curve(self, times):
        return np.append(self.hazard_[1:], self.hazard_[-1])[np.searchsorted(self.times_, times, side="right")]


@planted("risk-sets", "rows that end at a time")
class LeavesEventsOutOfTheRiskSet(Steps):
    def count(self, time, event, entry, weight):
        self.times_, events = np.unique(time[event], return_counts=True)
        self.hazard_ = np.append(0, np.cumsum(events / np.maximum((time > self.times_[:, None]).sum(axis=1), 1)))


@planted("risk-sets", "censored at an event time")
class CensorsBeforeTiedEvents(Steps):
    def _fit(self, X, y):
        self.count(y.time - 1e-6 * ~y.event, y.event, y.entry, y.weight)


@planted("entry-split", "at its own entry")
class AtRiskAtEntry(Steps):
    def _fit(self, X, y):
        self.count(y.time, y.event, y.entry * (1 - 1e-9), y.weight)


@planted("effects", "centred and scaled alike")
class ForgetsItsCentre(Cox):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.curves_.centre[:] = 0


@planted("survival-and-hazard")
class SurvivalIgnoresPredictors(Cox):
    def _cumulative_hazard(self, X, times):
        return super()._cumulative_hazard(X, times)

    def _survival(self, X, times):
        return np.exp(-self.curves_.baseline.cumulative_hazard(np.zeros(len(X)), None, times))


@planted("cause-labels", "TypeError")
class TakesLabelsForPositions(AalenJohansen):
    def _incidence(self, X, times, cause):
        return super()._incidence(X, times, self.causes_[cause - 1])


@planted("steps", "declares smooth")
class NotSmooth(Steps):
    smooth = True


@planted("true-curves", "constant factor of about 1.1")
class HazardTooHigh(Steps):
    def curve(self, times):
        return 1.15 * super().curve(times)


@planted("valid-curves", "falls")
class NotCumulative(Steps):
    def curve(self, times):
        return np.diff(self.hazard_, prepend=0)[np.searchsorted(self.times_, times, side="right")]


@planted("other-times", "other times asked for")
class StartsAtFirstTimeAsked(Steps):
    def curve(self, times):
        return super().curve(times) - super().curve(times[:1])


@planted("other-rows", "other rows in the batch")
class CentresEachBatch(Steps):
    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp((X[:, 0] - X[:, 0].mean()) / 100), self.curve(times))


@planted("refit", "earlier fit")
class RemembersEarlierFits(Steps):
    def _fit(self, X, y):
        self._seen = [*getattr(self, "_seen", []), (y.time, y.event, y.entry, y.weight)]
        self.count(*map(np.concatenate, zip(*self._seen, strict=True)))


@planted("refit", "another model is fitted")
class SharesStateAmongModels(Steps):
    def _fit(self, X, y):
        super()._fit(X, y)
        type(self).times_, type(self).hazard_ = vars(self).pop("times_"), vars(self).pop("hazard_")


@planted("refit", "random_state does not fix")
class IgnoresItsSeed(Steps):
    random_state: int = 0

    def _fit(self, X, y):
        super()._fit(X, y[np.random.default_rng().integers(len(y), size=len(y))])


@planted("inputs-unchanged", "in place")
class ChangesItsInputs(Steps):
    def _fit(self, X, y):
        X -= X.mean(axis=0)


@planted("row-order", "order of the rows")
class AssumesSortedRows(Steps):
    def _fit(self, X, y):
        self.count(np.sort(y.time), y.event, y.entry, y.weight)


@planted("column-order", "order of the columns")
class UsesOnlyTheFirstColumn(Steps):
    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(X[:, 0] / 100), self.curve(times))


@planted("time-unit", "unit of time")
class RoundsTimes(Steps):
    def _fit(self, X, y):
        self.count(y.time.round(2), y.event, y.entry, y.weight)


@planted("saving", "saved and loaded")
class LosesDigitsInSaving(Steps):
    def _get_state(self):
        return self.times_, self.hazard_.round(2)

    def _set_state(self, state):
        self.times_, self.hazard_ = state


@planted("valid-curves", "Transposed._cumulative_hazard must return rows × times")
class Transposed(Steps):
    def _cumulative_hazard(self, X, times):
        return super()._cumulative_hazard(X, times).T


@planted("valid-curves", "NoCurves has no method _cumulative_hazard")
class NoCurves(rs.HazardModel):
    def _fit(self, X, y):
        pass


@pytest.mark.parametrize(("model", "check", "says"), BUGS)
def test_a_planted_bug_fails_the_right_check(model, check, says):
    assert any(says in failure.detail for failure in each_failure(model, check)), failures(model, check)


class LogNormal(rs.HazardModel):
    """Correct, though it fits none of the harness's data."""

    smooth = True

    def _fit(self, X, y):
        from scipy import stats

        self.shape_, _, self.scale_ = stats.lognorm.fit(stats.CensoredData.right_censored(y.time, ~y.event), floc=0)

    def _survival(self, X, times):
        from scipy import stats

        return np.tile(stats.lognorm.sf(times, self.shape_, scale=self.scale_), (len(X), 1))


class Rayleigh(rs.HazardModel):
    smooth = True

    def _fit(self, X, y):
        self.rate_ = y.event.sum() / (y.time**2).sum()

    def _cumulative_hazard(self, X, times):
        return np.tile(self.rate_ * times**2, (len(X), 1))


class SinglePrecision(Steps):
    def _cumulative_hazard(self, X, times):
        return self.times_.astype(np.float32), np.tile(self.hazard_[1:], (len(X), 1)).astype(np.float32)


class Network:
    """As a neural estimator is: random, float32, only roughly converged, and on a coarse grid of its own."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def get_params(self, deep=True):
        return {"random_state": self.random_state}

    def fit(self, X, y):
        random = np.random.default_rng(self.random_state)
        self.unique_times_ = np.linspace(0, y["time"].max(), 16)[1:]
        self.centre, self.scale = X.mean(axis=0), X.std(axis=0) + 1e-9
        self.hidden = random.normal(size=(X.shape[1], 6)).astype(np.float32) / 2
        width, features = self.unique_times_[0], self.features(X)
        exposure = np.clip(y["time"][:, None] - (self.unique_times_ - width), 0, width).astype(np.float32)
        events = np.bincount(np.searchsorted(self.unique_times_, y["time"][y["event"]]), minlength=15)
        self.output = np.zeros(6, dtype=np.float32)
        for _ in range(30):
            rate = events / (np.exp(features @ self.output) @ exposure)
            residuals = y["event"] - np.exp(features @ self.output) * (exposure @ rate)
            self.output += (residuals @ features / len(X)).astype(np.float32)
        self.hazard = np.cumsum(rate * width).astype(np.float32)

    def features(self, X):
        return np.tanh(((X - self.centre) / self.scale).astype(np.float32) @ self.hidden)

    def predict_survival_function(self, X):
        return np.exp(-np.outer(np.exp(self.features(X) @ self.output), self.hazard))


@pytest.mark.parametrize(
    "model", [Steps, LogNormal, Rayleigh, SinglePrecision, rs.wrap(Network())], ids=lambda m: m.__name__
)
def test_a_correct_model_passes_however_simple_or_random(model):
    assert failures(model, precision=1e-5 if model.__name__ in ("Network", "SinglePrecision") else 1e-9) == []


def test_a_step_model_that_returns_its_own_grid_has_exact_whole_curves():
    class ReturnsItsOwnGrid(HidesItsOwnGrid):
        def _cumulative_hazard(self, X, times):
            return self.grid_, super()._cumulative_hazard(X, self.grid_)

    assert failures(ReturnsItsOwnGrid, "whole-curves") == []


@pytest.mark.parametrize("model", [Steps, Rayleigh], ids=lambda m: m.__name__)
@pytest.mark.parametrize(
    ("method", "quantity"),
    [("at", "at"), ("quantile", "quantile"), ("median", "quantile"), ("restricted_mean", "restricted mean")],
)
def test_whole_curves_that_are_off_by_a_millionth_fail(model, method, quantity, monkeypatch):
    right = getattr(rs.Curves, method)
    monkeypatch.setattr(rs.Curves, method, lambda *args, **options: right(*args, **options) * (1 - 1e-6))
    assert f"whole-curves/{quantity}" in {failure.check for failure in failures(model, "whole-curves")}


def test_remaining_time_that_still_counts_from_zero_fails(monkeypatch):
    monkeypatch.setattr(rs.Curves, "remaining", lambda curves: curves)
    assert {failure.check for failure in failures(Rayleigh, "whole-curves")} == {"whole-curves/remaining"}


def test_a_wrapped_pipeline_shares_nothing_between_fits():
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sksurv.tree import SurvivalTree

    model = rs.wrap(make_pipeline(StandardScaler(), SurvivalTree(min_samples_leaf=30, random_state=0)))
    assert failures(model, "refit") + failures(model, "true-curves") == []


def test_a_wrapped_estimator_of_scikit_survival_passes_and_keeps_its_parameters():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    model = rs.wrap(CoxPHSurvivalAnalysis(ties="efron"))
    assert model(alpha=0.5).get_params().items() >= {"alpha": 0.5, "ties": "efron"}.items()
    assert failures(model, "true-curves") + failures(model, "steps") + failures(model, "risk-direction") == []


def test_a_reference_or_a_claim_catches_what_behaviour_cannot():
    class SlightlyOff(KaplanMeier):
        def _survival(self, X, times):
            return super()._survival(X, times) ** 1.001

    assert failures(SlightlyOff, "true-curves") == []
    assert failures(SlightlyOff, "reference", reference="kaplan-meier")[0].peer == "KaplanMeier"
    assert "Did you mean 'kaplan-meier'" in failures(SlightlyOff, "implements", implements="kaplan-meyer")[0].detail
