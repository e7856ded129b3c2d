import json
import os
import time
from collections import Counter

import pytest

import riskset as rs
from riskset_plugins import KaplanMeier
from riskset_validation import Verdict, validate
from support import riskset

# A comparison that is not made, or is blamed on a peer, cannot fail. So each new one has to be entered here.
SKIPS = {
    "cox: cause-specific-cox, lifelines": 6,
    "cox: cause-specific-cox, scikit-survival": 5,
    "cox: cox-efron, scikit-survival": 10,
    "cox: cox-efron, R": 3,
    "cox: cox-efron, statsmodels": 4,
    "cox: cox-efron, lifelines": 2,
    "cox: cox-breslow, lifelines": 25,
    "cox: cox-breslow, scikit-survival": 10,
    "cox: cox-breslow, R": 3,
    "cox: cox-breslow, statsmodels": 4,
    "cox: cox-diagnostics, lifelines": 1,
    "time-varying-cox: cox-log-time, lifelines": 1,
    "kaplan-meier: kaplan-meier, lifelines": 2,
    "kaplan-meier: kaplan-meier, scikit-survival": 4,
    "kaplan-meier: metrics, lifelines": 6,
    "kaplan-meier: metrics, scikit-survival": 9,
    "kaplan-meier: group-tests, lifelines": 5,
    "kaplan-meier: group-tests, scikit-survival": 5,
    "aalen-johansen: aalen-johansen, scikit-survival": 5,
    "aalen-johansen: aalen-johansen, lifelines": 2,
    "lasso: lasso-efron, scikit-survival": 6,
    "lasso: lasso-efron, lifelines": 2,
    "lasso: lasso-breslow, lifelines": 9,
    "lasso: lasso-breslow, scikit-survival": 6,
    "incidence-forest: aalen-johansen, R": 16,
    "incidence-forest: aalen-johansen, scikit-survival": 3,
    "incidence-forest: aalen-johansen, None": 2,
    "tree: kaplan-meier, R": 76,
    "tree: kaplan-meier, lifelines": 17,
    "tree: kaplan-meier, scikit-survival": 18,
    "tree: kaplan-meier, None": 2,
    "parametric: weibull-aft, lifelines": 1,
    "parametric: lognormal-aft, lifelines": 1,
    "parametric: loglogistic-aft, lifelines": 1,
}
PEER_FAULTS = {
    "cox: cox-efron, lifelines": 6,
    "cox: cox-diagnostics, lifelines": 12,
    "aalen-johansen: aalen-johansen, lifelines": 7,
    "incidence-forest: aalen-johansen, lifelines": 7,
}


def count(results, verdict):
    chosen = [r for r in results if r["verdict"] == verdict]
    return Counter(f"{r['model']}: {r['check'].partition('/')[0]}, {r['peer']}" for r in chosen)


def test_every_built_in_model_passes(tmp_path):
    finished = riskset("validate", "--json", tmp_path / "results.json")
    document = json.loads((tmp_path / "results.json").read_text())
    assert finished.exit_code == 0, finished.stdout
    assert max(map(len, finished.stdout.splitlines())) <= 80
    results = document["results"]
    assert {"model", "check", "dataset", "peer", "verdict", "difference", "tolerance", "detail"} <= results[0].keys()
    assert {r["model"] for r in results} == {name for name, spec in rs.registered_models().items() if not spec.peer}
    assert all(r["detail"] for r in results if r["verdict"] != "agrees")
    assert not [r for r in results if " raised " in r["detail"]]
    assert (count(results, "skipped"), count(results, "peer-fault")) == (SKIPS, PEER_FAULTS)
    for peer in ("lifelines", "scikit-survival", "R"):
        agreed = {r["dataset"] for r in results if (r["model"], r["peer"], r["verdict"]) == ("cox", peer, "agrees")}
        assert len(agreed) >= 12
    assert {"riskset", "lifelines", "scikit-survival", "R (frozen)"} <= document["versions"].keys()


def test_a_failure_gives_exit_status_one(clean_registry):
    class TooGloomy(KaplanMeier):
        def _survival(self, X, times):
            return super()._survival(X, times) ** 1.5

    rs.register(rs.ModelSpec("gloomy", TooGloomy))
    finished = riskset("validate", "gloomy")
    assert finished.exit_code == 1
    assert "constant factor of about 1.5." in " ".join(finished.stdout.split())
    assert "Failed: gloomy fails " in finished.stdout


@pytest.mark.parametrize(
    ("mishap", "message"), [(lambda: time.sleep(60), "Timed out after 6 s"), (lambda: os._exit(9), "Crashed")]
)
def test_a_model_that_hangs_or_crashes_fails_and_the_run_goes_on(mishap, message):
    class Unlucky(KaplanMeier):
        def _fit(self, X, y):
            if len(y) == 4096 and y.has_weights:
                mishap()
            super()._fit(X, y)

    report = validate(rs.ModelSpec("unlucky", Unlucky), timeout=6 if "Timed" in message else 60)
    assert message in next(failure for failure in report.failures if failure.dataset == "biased-sample").detail
    assert report.results[-1].verdict is not Verdict.FAILED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "cocks"], "There is no model named"),
        (["validate", "cox", "--set", "tie=efron"], "Did you mean 'ties'"),
        (["validate", "--json", "no/such/folder.json"], "does not exist"),
        (["valdate"], "Did you mean 'validate'"),
        (["speed", "cox-smal"], "Did you mean 'cox-small'"),
    ],
)
def test_bad_input_gives_exit_status_two(arguments, message):
    finished = riskset(*arguments)
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert message in finished.stderr


def test_speed_checks_that_both_sides_got_the_same_answer(tmp_path):
    assert (
        riskset(
            "speed", "cox-small", "--scale", 0.2, "--peer", "lifelines", "--json", tmp_path / "speed.json"
        ).exit_code
        == 0
    )
    case, larger = json.loads((tmp_path / "speed.json").read_text())["cases"]
    assert (case["rows"], larger["rows"], case["same"], larger["same"]) == (100, 1000, True, True)
    assert case["ratio"] == case["timings"][case["peer"]]["best"] / case["timings"]["riskset"]["best"]
