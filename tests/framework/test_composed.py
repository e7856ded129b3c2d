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
    rs.register(rs.ModelSpec("average", Average))
    results = validate("average").results
    assert [result for result in results if result.verdict is Verdict.FAILED] == []
    assert {result.check for result in results if result.verdict is Verdict.AGREES} >= {"saving", "weights-repeat"}
