"""A verdict, and the evidence made of verdicts, claims no more than was compared."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import riskset as rs
import riskset_validation as rv
from riskset_plugins import Cox, KaplanMeier
from riskset_validation import Verdict
from riskset_validation.peers.data import Unsupported
from riskset_validation.runner import plan


def evidence(model, *runs):
    results = [result for check, dataset in runs for result in rv.run_check(model, check, dataset)]
    return rv.Report(results, {}).evidence(results[0].model)


def test_skill_and_untested_promises_are_information():
    for check, dataset in [("skill", "gbsg2"), ("survival-and-hazard", "veteran"), ("hazard-rate", "veteran")]:
        assert {result.verdict for result in rv.run_check("cox", check, dataset)} == {Verdict.INFO}
    assert evidence("cox", ("skill", "gbsg2")) == "none. Nothing was compared."


def test_evidence_names_the_settings_that_were_checked():
    said = evidence("incidence-forest", ("row-order", "bmt"), ("aalen-johansen", "bmt"))
    assert said.startswith(
        "agreement at other settings. With n_estimators=25, it passes the checks of contract, but no"
    )
    assert "With bootstrap=False, max_depth=0, n_estimators=1, its numbers match those of R" in said
    said = evidence("cox", ("row-order", "veteran"), ("cox-efron", "heart"), ("cox-breslow", "heart"))
    assert said.startswith("agreement. With its default settings, its numbers match those of R")
    assert "With ties='breslow', its numbers" in said


def test_a_check_that_never_fits_the_model_is_no_evidence():
    assert {result.verdict for result in rv.run_check("kaplan-meier", "metrics", "bmt")} >= {Verdict.AGREES}
    assert evidence("kaplan-meier", ("metrics", "bmt")) == "none. Nothing was compared."
    claims = plan([rs.ModelSpec("mine", Cox, implements="metrics")], {}, full=False, seed=0)
    (claim,) = [planned for planned in claims if planned.check.kind == "agreement"]
    assert claim.run()[0].verdict is Verdict.FAILED


def test_a_model_is_no_reference_for_itself():
    assert evidence(rs.ModelSpec("mine", Cox, reference=Cox), ("reference", "rossi")) == "none. Nothing was compared."


def test_a_model_that_ignores_x_is_reported_as_using_no_predictors():
    assert evidence("kaplan-meier", ("effects", "censored")).endswith("It uses no predictors.")


@pytest.mark.parametrize("error", [rs.EstimandError, Unsupported, AttributeError])
@pytest.mark.parametrize("member", ["loglik_", "_hazard_variance"])
def test_an_error_inside_a_model_is_a_failure(error, member):
    def broken(self, *arguments):
        raise error("a slip")

    members = {member: property(broken, lambda self, value: None) if member.endswith("_") else broken}
    results = rv.run_check(rs.ModelSpec("broken", type("Broken", (Cox,), members), "cox-efron"), "cox-efron", "heart")
    assert any(result.verdict is Verdict.FAILED and "a slip" in result.detail for result in results)


class KeepsALambda(KaplanMeier):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.transform_ = lambda values: values


def test_the_pickling_check_uses_plain_pickle():
    (result,) = rv.run_check(rs.ModelSpec("mine", KeepsALambda), "pickle", "veteran")
    assert (result.verdict, "<lambda>" in result.detail) == (Verdict.FAILED, True)


def test_a_wrapped_model_is_unpickled_by_a_process_that_never_wrapped_it(tmp_path):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    sample = rv.load("rossi")
    model = rs.wrap(CoxPHSurvivalAnalysis())(alpha=2.0).fit(sample.X, sample.y)
    assert type(pickle.loads(pickle.dumps(model))) is type(model)
    program = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer); print(m.alpha, m.predict(X)[0])"
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps((model, sample.X)))
    assert np.array(printed.split(), dtype=float).tolist() == [2.0, model.predict(sample.X)[0]]


def test_every_built_in_check_says_what_it_does_and_what_to_look_at():
    checks = {planned.check.name: planned.check for planned in plan(list(rs.registered_models().values()), {}, True, 0)}
    assert [name for name, check in checks.items() if not (check.procedure and check.advice)] == []
