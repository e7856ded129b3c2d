"""Warnings that must be given, and those that must not."""

import threading
import warnings

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Cox, CoxLasso, FineGray, TimeVaryingCox

ROW = np.arange(30)
SEPARATED = {"x": (ROW < 15).astype(float)}, rs.Outcome(ROW + 1, ROW % 5 > 0)
UNCONVERGED = [Cox(), TimeVaryingCox(), FineGray(), CoxLasso(penalty=0), rs.CauseSpecific(Cox())]


def fit_unconverged(model):
    with pytest.warns(rs.FitWarning):
        return model.clone().fit(*SEPARATED)


@pytest.mark.parametrize("model", UNCONVERGED, ids=repr)
def test_a_model_that_did_not_converge_warns_once_when_it_predicts_also_from_a_file(model, tmp_path):
    fitted, X = fit_unconverged(model), SEPARATED[0]
    rs.save(fitted, tmp_path / "fit.model")
    for each in (fitted, rs.load(tmp_path / "fit.model")):
        assert each.converged_ is False
        calls = [each.predict, each.predict_incidence, getattr(each, "linear_predictor", each.predict)]
        if isinstance(each, rs.HazardModel):
            calls.append(lambda X, each=each: each.predict_history({"x": [0, 1]}, [0, 5]))
        for call in calls:
            with pytest.warns(rs.FitWarning, match="did not converge when it was fitted") as caught:
                call(X)
            assert len(caught) == 1


@pytest.mark.parametrize("model", UNCONVERGED, ids=repr)
def test_a_model_that_converged_says_so_and_predicts_in_silence(A, y, model):
    fitted = model.clone().fit(A[["x"]], y)
    assert fitted.converged_ is True
    assert np.isfinite(fitted.predict(A)).all()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda cox: rs.cross_validate(cox, *SEPARATED, n_jobs=2), 0),
        (lambda cox: rs.permutation_importance(cox, *SEPARATED), 1),
        (lambda cox: rs.partial_dependence(cox, SEPARATED[0], "x"), 1),
    ],
)
def test_resampling_does_not_repeat_the_warning_for_each_prediction(call, expected):
    cox = fit_unconverged(Cox())
    with pytest.warns(rs.FitWarning) as caught:
        call(cox)
    assert sum("when it was fitted" in str(each.message) for each in caught) == expected


@pytest.mark.parametrize("model", [Cox(), rs.CauseSpecific(Cox()), CoxLasso(folds=2, penalties=3)], ids=repr)
def test_no_worker_thread_touches_the_warning_filters(model, monkeypatch):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=80), "g": list("ab") * 40, "n": pd.array(ROW[:4].tolist() * 20, "Int64")})
    y = rs.Outcome(random.exponential(size=80), random.random(80) < 0.8)
    fitted, threads, enter = model.clone().fit(X, y), set(), warnings.catch_warnings.__enter__
    rs.cross_validate(model, X, y, folds=2)  # Libraries are imported, and kernels loaded, on first use.

    def watched(self):
        threads.add(threading.current_thread())
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", watched)
    rs.cross_validate(model, X, y, folds=2, n_jobs=2)
    rs.permutation_importance(fitted, X, y, repeats=2, n_jobs=2)
    assert threads <= {threading.main_thread()}
