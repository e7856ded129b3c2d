import sys
from dataclasses import field

import cloudpickle
import numpy as np
import pytest

import riskset as rs
from riskset_plugins import Cox, KaplanMeier, SurvivalTree
from riskset_validation import Verdict, validate
from support import close


class Average(rs.ComposedModel, rs.HazardModel):
    models: dict = field(default_factory=lambda: {"cox": Cox(), "flat": KaplanMeier()})

    def _survival(self, X, times):
        return np.mean([part.survival(times) for part in X.parts.values()], axis=0)


def test_each_part_reads_the_users_table_in_its_own_way(A, y):
    model = Average(models={"one": Cox(formula="x"), "two": Cox(formula="x", strata="g")}).fit(A, y)
    close(model.predict_survival({"x": [0, 0], "g": ["b", "a"]}).at(6), (0.470809 + np.array([0.431638, 0.556418])) / 2)
    assert model.inputs_ == {"x": None, "g": ("a", "b")}


def test_all_parts_are_fitted_on_the_rows_that_all_can_use(A, y):
    X = A.assign(z=A.z.where(A.index != 1))
    with pytest.warns(rs.DataWarning, match="1 of 10 rows"):
        model = Average(models={"x": Cox(formula="x"), "z": Cox(formula="z")}, missing="drop").fit(X, y)
    close(model.models_["x"].coef_, 1.244482)


def test_it_takes_only_what_every_part_takes():
    assert rs.Supports.OFFSET not in Average().capabilities.supports
    assert (
        Average(models={1: Cox(), 2: SurvivalTree()}).capabilities.supports == rs.Supports.WEIGHTS | rs.Supports.ENTRY
    )


def test_parts_are_tuned_by_their_label_and_a_clone_has_its_own(A, y, D, causes):
    model = Average()
    close(model.clone(cox__ties="breslow").fit(A[["x"]], y).models_["cox"].coef_, 0.868097)
    assert model.get_params()["cox__ties"] == "efron"
    both = rs.CauseSpecific({1: Cox(), 2: Cox()}).clone(**{"2__ties": "breslow"}).fit(D[["x"]], causes)
    assert [part.ties for part in both.models_.values()] == ["efron", "breslow"]


def test_a_composed_model_can_be_a_part(D, causes):
    nested = rs.CauseSpecific(Average(models={"a": KaplanMeier(), "b": KaplanMeier()})).fit(D[["x"]], causes)
    close(nested.predict_incidence(D[:1], cause=1).at([2, 5, 8]), [0.166667, 0.260417, 0.377604])


def test_it_is_saved_without_its_parts_patients(A, y, tmp_path, clean_registry):
    rs.register(rs.ModelSpec("average", Average))
    rs.save(Average().fit(A[["x"]], y), tmp_path / "model")
    loaded = rs.load(tmp_path / "model")
    close(loaded.predict_survival({"x": [0]}, [6]).values, (0.470809 + 0.35) / 2)
    with pytest.raises(rs.EstimandError, match="intervals=True"):
        loaded.models_["cox"].predict_survival({"x": [0]}, [6], level=0.9)


def test_it_passes_the_harness(clean_registry):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # The harness's workers cannot import a test.
    rs.register(rs.ModelSpec("average", Average, shrinks=True))  # One part ignores the predictors.
    results = validate("average").results
    assert [result for result in results if result.verdict is Verdict.FAILED] == []
    assert {result.check for result in results if result.verdict is Verdict.AGREES} >= {"saving", "weights-repeat"}


class Exponential(rs.HazardModel):
    smooth = True

    def _fit(self, X, y):
        pass

    def _cumulative_hazard(self, X, times):
        return np.outer(np.ones(len(X)), 0.1 * times)


def test_a_mix_of_smooth_and_step_parts_has_exact_areas_and_quantiles():
    y = rs.Outcome([2, 4, 20, 30], [1, 1, 1, 0])  # Kaplan-Meier is 0.75 from 2, 0.5 from 4, and 0.25 from 20.
    model = Average(models={"smooth": Exponential(), "steps": KaplanMeier()}).fit({"x": [0, 1, 0, 1]}, y)
    curves = model.predict_survival({"x": [0]})
    close(curves.restricted_mean(10), [(10 * -np.expm1(-1) + 2 + 1.5 + 3) / 2], 1e-9)
    close(curves.median(), [10 * np.log(2)], 1e-9)
    close(curves.quantile(0.35), [4], 1e-9)  # The curve jumps over 0.65 there.


def steps_at_the_ends_of_periods(X):
    """In each period a cause takes a tenth of those at risk."""
    return [10.5, 20.5], np.tile(-np.log([0.9, 0.81]), (len(X), 1))


class Periods(rs.HazardModel):
    def _fit(self, X, y):
        pass

    def _cumulative_hazard(self, X, times):
        return steps_at_the_ends_of_periods(X)


class PeriodsByCause(rs.CauseSpecificModel):
    def _fit(self, X, y):
        pass

    def _cumulative_hazard(self, X, times, cause):
        return steps_at_the_ends_of_periods(X)


@pytest.mark.parametrize("model", [PeriodsByCause(), rs.CauseSpecific(Periods())], ids=["own", "composed"])
def test_competing_risks_step_where_the_models_own_grid_does(model):
    model.fit({"x": [0, 1] * 3}, rs.Outcome([5, 8, 15, 18, 30, 40], [1, 2, 1, 2, 1, 0]))
    new, times = {"x": [0]}, [10, 11, 21]
    close(model.predict_incidence(new, times, cause=1).values, [[0, 0.1, 0.18]])
    close(model.predict_incidence(new, [11], cause=1).values, [[0.1]])
    close(model.predict_survival(new).at(times), [[1, 0.8, 0.64]])
    close(model.predict_survival(new).restricted_mean(20.5), [10.5 + 8])


def test_a_model_with_no_parts_is_refused(A, y):
    with pytest.raises(rs.DataError, match="has no parts"):
        Average(models=[Cox(), Cox()]).fit(A[["x"]], y)


def test_a_shared_formula_passes_over_parts_that_ignore_predictors(A, y):
    close(Average(formula="x").fit(A, y).predict_survival({"x": [0]}, [6]).values, (0.470809 + 0.35) / 2)
