"""Models whose curves have a valid shape but are wrong, and models that are right but cannot take the true shape."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import riskset as rs
import riskset_validation as rv
from riskset_plugins import Cox
from riskset_validation import Verdict

TESTS = Path(__file__).parents[1]


def plugin(path, *edits):
    """The first model of a correct plugin file, with some of its source replaced."""
    source = (TESTS / path).read_text("utf-8")
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    Path("plugin.py").write_text(source, "utf-8")
    return rv.load_plugin_file("plugin.py")[0]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, clean_registry):
    monkeypatch.chdir(tmp_path)


def verdicts(spec, check, dataset, **options):
    results = rv.run_check(spec, check, dataset, **options)
    assert not any("Raised" in result.detail for result in results), results
    return {result.verdict for result in results}


COX, WEIBULL = "mutation/development/risk_score.py", "../docs/example-plugin/riskset_weibull/model.py"
PERIODS, CLASSIFIER = "mutation/development/discrete_time.py", "mutation/development/weighted_classifier.py"
LOG_LOGISTIC = "mutation/development/parametric.py"
COEF = "self.coef_ = beta / scale"
EQUAL_PERIODS = ("np.unique([0, *inner, y.time.max()])", "np.linspace(0, y.time.max(), 11)")
NEXT_PERIOD = ('self.cuts_[1:], y.time, side="left"', 'self.cuts_[1:-1], y.time, side="right"')
SOME_EXPOSURE = ("total = risk @ exposure", "total = risk @ exposure + 1e-9")

BUGS = {
    "effects halved": (COX, "effects", "censored", (COEF, f"{COEF} / 2")),
    "effects doubled": (COX, "effects", "censored", (COEF, f"{COEF} * 2")),
    "effects halved, in a round trip": (COX, "round-trip", "heavy-censoring", (COEF, f"{COEF} / 2")),
    "scaled only in fitting": (
        CLASSIFIER,
        "effects",
        "censored",
        ("expit(self._columns(X) @", "expit(self._columns(self.centre_ + (X - self.centre_) * self.scale_) @"),
    ),
    "only the strongest kept": (COX, "effects", "censored", (COEF, f"{COEF} * (abs(beta) == abs(beta).max())")),
    "the weakest dropped": (COX, "effects", "censored", (COEF, f"{COEF} * (abs(beta) > 0.4)")),
    "no effect found": (COX, "effects", "censored", (COEF, f"{COEF} * 0")),
    "curves ignore X": (COX, "risk-direction", "censored", ("np.exp(self._risk(X))", "np.ones(len(X))")),
    "the score ignores X": (
        PERIODS,
        "risk-direction",
        "censored",
        ("    def _time_in", "    def _risk(self, X):\n        return np.ones(len(X))\n\n    def _time_in"),
    ),
    "errors ten times too small": (
        COX,
        "intervals",
        "censored",
        ("(information))) / scale", "(information))) / scale / 10"),
    ),
    "errors too small with weights": (
        COX,
        "intervals",
        "delayed-entry+weights",
        ("(information))) / scale", "(information))) / scale / (1 + y.has_weights)"),
    ),
    "errors 60% too large": (
        COX,
        "intervals",
        "censored",
        ("(information))) / scale", "(information))) / scale * 1.6"),
    ),
    "errors of curves too small": (
        LOG_LOGISTIC,
        "intervals",
        "censored",
        ("* each).sum(axis=1)", "* each).mean(axis=1)"),
    ),
    "errors of curves in another unit": (
        LOG_LOGISTIC,
        "time-unit",
        "veteran",
        ("self._rows(X, time)\n", "self._rows(X, time * self.unit_)\n"),
    ),
    "censoring weights from the events": (
        CLASSIFIER,
        "true-curves",
        "censored",
        ("y.weight * ~y.event", "y.weight * y.event"),
    ),
    "no censoring weights": (CLASSIFIER, "true-curves", "heavy-censoring", (" / chance", "")),
    "events at a quantile cut go into the next period": (
        PERIODS,
        "step-timing",
        "five-periods",
        NEXT_PERIOD,
        SOME_EXPOSURE,
    ),
    "events at an even cut go into the next period": (
        PERIODS,
        "step-timing",
        "five-periods",
        NEXT_PERIOD,
        EQUAL_PERIODS,
    ),
    "a shape that is fitted, but multiplies": (
        WEIBULL,
        "true-curves",
        "rising-hazard",
        (") ** self.shape_", ") * self.shape_"),
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_fails_a_check_that_the_correct_plugin_passes(bug):
    path, check, dataset, *edits = BUGS[bug]
    assert Verdict.FAILED in verdicts(plugin(path, *edits), check, dataset)
    assert Verdict.FAILED not in verdicts(plugin(path), check, dataset)


def test_errors_that_are_a_fifth_too_large_fail_a_full_run():
    spec = plugin(COX, ("(information))) / scale", "(information))) / scale * 1.22"))
    assert verdicts(spec, "intervals", "censored", full=True) == {Verdict.FAILED}
    assert verdicts(plugin(COX), "intervals", "censored", full=True) == {Verdict.AGREES}


class FifthPower(rs.HazardModel):
    """The maximum likelihood fit of a hazard that is proportional to t⁵."""

    smooth = True

    def _fit(self, X, y):
        self.rate_ = y.event.sum() / (y.time**6).sum()

    def _cumulative_hazard(self, X, times):
        return np.tile(self.rate_ * times**6, (len(X), 1))


def test_a_family_that_cannot_take_the_true_shape_is_limited():
    (result,) = rv.run_check(rs.ModelSpec("fifth", FifthPower), "true-curves", "censored")
    assert result.verdict is Verdict.LIMITED
    assert f"misses the truth by up to {result.difference:.2f}" in rv.Report([result], {}).evidence("fifth")


def test_an_exponential_regression_is_limited_in_its_effects_but_may_not_drop_one():
    exponential = ("np.exp(parameters[0]), Z", "1.0, Z"), ("np.append(weight @ by_shape,", "np.append(0,")
    exponential += (("(parameters[0] + shape", "(shape"),)
    assert Verdict.LIMITED in verdicts(plugin(WEIBULL, *exponential), "effects", "censored")
    assert Verdict.FAILED not in verdicts(plugin(WEIBULL, *exponential), "effects", "censored")
    dropping = ("best[2:] / scale", "best[2:] / scale * (abs(best[2:]) == abs(best[2:]).max())")
    assert Verdict.FAILED in verdicts(plugin(WEIBULL, *exponential, dropping), "effects", "censored")


def test_lifelines_log_normal_model_is_limited_under_delayed_entry():
    spec = plugin("outside/lifelines_aft.py")
    assert verdicts(spec, "true-curves", "delayed-entry") == {Verdict.LIMITED}


@pytest.mark.parametrize("number", [0, 1], ids=["xgboost", "lightgbm"])
def test_a_booster_recovers_the_effects(number):
    spec = rv.load_plugin_file(TESTS / "outside" / "boosters.py")[number]
    assert verdicts(spec, "effects", "censored") == {Verdict.AGREES}
    assert verdicts(spec, "row-order", "veteran") == verdicts(spec, "column-order", "veteran") == {Verdict.AGREES}


class CoefficientsFlipped(Cox):
    @property
    def coef_(self):
        return -super().coef_


def test_coefficients_must_describe_the_curves():
    assert Verdict.FAILED in verdicts(rs.ModelSpec("flipped", CoefficientsFlipped), "effects", "censored")
    on_standardised_columns = (
        (COEF, "self.coef_, self.scale_ = beta, scale"),
        ("@ self.coef_", "/ self.scale_ @ self.coef_"),
    )
    results = rv.run_check(plugin(COX, *on_standardised_columns), "effects", "censored")
    assert rv.Report(results, {}).evidence("newton-cox").endswith("is not per unit of X.")


def test_a_model_that_declares_that_it_shrinks_is_held_to_direction_and_order():
    spec, barely_trained = plugin("outside/boosters.py"), {"rounds": 8}
    assert Verdict.FAILED in verdicts(spec, "effects", "censored", settings=barely_trained)
    results = rv.run_check(replace(spec, shrinks=True), "effects", "censored", settings=barely_trained)
    assert {result.verdict for result in results} == {Verdict.AGREES, Verdict.INFO}
    assert "With rounds=8" in (evidence := rv.Report(results, {}).evidence(spec.name))
    assert "shrinks=True" in evidence
    for wrong in (f"{COEF} / -2", "self.coef_ = beta[::-1] / scale / 2"):
        assert Verdict.FAILED in verdicts(replace(plugin(COX, (COEF, wrong)), shrinks=True), "effects", "censored")


def test_marginal_censoring_weights_are_a_limit_where_censoring_differs_by_group():
    assert verdicts(plugin(CLASSIFIER), "group-censoring", "censoring-by-group") == {Verdict.LIMITED}
    assert verdicts(plugin(COX), "group-censoring", "censoring-by-group") == {Verdict.AGREES}
    assert verdicts(plugin(CLASSIFIER, (" / chance", "")), "group-censoring", "censoring-by-group") == {Verdict.FAILED}


class WrongRate(FifthPower):
    def _hazard_rate(self, X, times):
        return np.tile(self.rate_ * times**5, (len(X), 1))


class ForgetsSince(Cox):
    def _hazard_since(self, X, times, since):
        return super()._hazard_since(X, times, None)


@pytest.mark.parametrize(
    ("wrong", "right", "check"), [(ForgetsSince, Cox, "given"), (WrongRate, FifthPower, "hazard-rate")]
)
def test_a_shortcut_must_agree_with_the_cumulative_hazard(wrong, right, check):
    assert verdicts(rs.ModelSpec("wrong", wrong), check, "one-cause") == {Verdict.FAILED}
    assert verdicts(rs.ModelSpec("right", right), check, "one-cause") == {Verdict.AGREES}
