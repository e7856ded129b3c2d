"""Small bugs planted in CoxLasso, each of which the harness must fail; and the peer as a contestant."""

from dataclasses import replace

import numpy as np
import pytest

import riskset as rs
from riskset_plugins.lasso import SPECS, CoxLasso, coding, layout, tuning
from riskset_validation import Verdict, load, run_check
from riskset_validation.speed.catalog import find_cases
from support import close


def failures(check, dataset, model=CoxLasso):
    results = run_check(replace(SPECS[0], model=model), check, dataset)
    assert not any(result.detail.startswith("Raised") for result in results)
    return {(r.check.partition("/")[2], r.peer) for r in results if r.verdict is Verdict.FAILED}


@pytest.mark.parametrize("check", ["lasso-efron", "lasso-breslow", "lasso-optimality"])
@pytest.mark.parametrize("dataset", ["stanford", "breast-cancer", "veteran+entry+strata+weights+offset+clusters"])
def test_the_model_agrees_and_r_has_answered(check, dataset):
    results = run_check(SPECS[0], check, dataset)
    assert [str(result) for result in results if result.verdict in (Verdict.FAILED, Verdict.PEER_FAULT)] == []
    own = [result.verdict for result in results if result.peer in ("R", None)]
    assert own == [Verdict.AGREES] * (6 if check == "lasso-optimality" else 11)


def test_the_sample_standard_deviation_fails_against_every_peer(monkeypatch):
    moments = coding._moments
    monkeypatch.setattr(coding, "_moments", lambda X, w: np.array(moments(X, w)) * [[1], [(432 / 431) ** 0.5]])
    assert {("ridge path", peer) for peer in ("R", "lifelines", "scikit-survival")} <= failures("lasso-efron", "rossi")
    assert ("lasso path", "scikit-survival") in failures("lasso-breslow", "rossi")


def test_scaling_learned_outside_the_folds_fails_on_the_folds_alone(monkeypatch):
    moments = coding._moments
    monkeypatch.setattr(coding, "_moments", lambda X, weight: moments(X, np.ones(len(X))))
    assert failures("lasso-efron", "veteran+strata") == {("fold deviances", "R"), ("cross-validation curve", "R")}


def test_scoring_folds_by_the_wrong_tie_method_fails(monkeypatch):
    rows = tuning.SubsetLikelihood
    monkeypatch.setattr(tuning, "SubsetLikelihood", lambda design, y, ties, chosen: rows(design, y, "breslow", chosen))
    assert ("fold deviances", "R") in failures("lasso-efron", "veteran+strata")


def test_a_wrong_weight_of_a_group_is_not_optimal(monkeypatch):
    def unweighted(self):
        return self.bounds, self.factor / np.sqrt(np.diff(self.bounds))

    monkeypatch.setattr(layout.Layout, "for_solver", unweighted)
    assert {("path, efron", None), ("fit, efron", None)} <= failures("lasso-optimality", "veteran")


def test_a_fit_that_is_not_polished_is_not_optimal(monkeypatch):
    monkeypatch.setattr("riskset_plugins.lasso.model.POLISHED", 1e-6)
    assert failures("lasso-optimality", "breast-cancer") == {("fit, efron", None), ("fit, breslow", None)}


def test_coxnet_tunes_itself_and_solves_the_same_problem():
    sample = load("one-cause")
    peer = rs.create("sksurv-coxnet", folds=4, n_alphas=20).fit(sample.X, sample.y)
    ours = CoxLasso(penalty=peer.penalty_, standardize="all", group_levels=False).fit(sample.X, sample.y)
    assert {"a", "c"} <= set(ours.selected_)
    close(*(model.predict_survival(sample.X, [3, 9]).values for model in (peer, ours)), 1e-3)


def test_coxnet_as_a_contestant_survives_more_columns_than_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 100))
    y = rs.Outcome(random.exponential(np.exp(-2 * X[:, 0])), np.arange(40) % 4 > 0)
    assert rs.create("sksurv-coxnet", folds=3, n_alphas=10).fit(X, y).coef_.argmax() == 0


@pytest.mark.parametrize("name", ["lasso-small", "lasso-indicators"])
def test_both_sides_of_a_speed_case_do_the_same_work(name):
    (case,) = find_cases([name])
    task = case.data(1_500)
    ours, theirs = (case.implementations[side](task)() for side in ("riskset", "sksurv"))
    assert (ours[0].any(), ours[1].any()) == (False, True)
    close(ours, theirs, case.tolerance)
