"""Fine-Gray's tests, residuals and intervals against R. frozen/fine_gray.R makes the expected values."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskset as rs
from riskset_plugins import FineGray
from support import close

R = json.loads((Path(__file__).parent / "frozen" / "fine_gray.json").read_text("utf-8"))
X, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])
Y = rs.Outcome(X.time, X.code)
TOLERANCE = 1e-9

# For each of R's cases, how the model's parameters and the outcome's arguments differ from the plain ones.
CASES = {
    "efron": ({}, {}),
    "breslow": ({"ties": "breslow"}, {}),
    "second_cause": ({"cause": 2}, {}),
    "entry": ({}, {"entry": X.entry}),
    "strata": ({"strata": "s"}, {}),
    "families": ({}, {"cluster": X.family}),
    "offset": ({"offset": "shift"}, {}),
    "counts": ({"ties": "breslow"}, {"weight": X["count"]}),
    "fractions": ({}, {"weight": 0.5 + X["shift"], "time": X.time.where(X.code > 0, 17)}),
}


@dataclass
class Case:
    name: str
    model: FineGray
    y: rs.Outcome
    expected: dict


@pytest.fixture(scope="module", params=CASES)
def case(request):
    parameters, arguments = CASES[request.param]
    y = rs.Outcome(**{"time": X.time, "event": X.code} | arguments)
    model = FineGray(**{"formula": "x + g", "cause": 1} | parameters).fit(X, y)
    return Case(request.param, model, y, R["cases"][request.param])


def test_coefficients_and_their_covariance_are_rs(case):
    close(case.model.coef_, case.expected["coef"], TOLERANCE)
    close(case.model.covariance_, case.expected["covariance"], TOLERANCE)


def test_contrasts_and_ratios_between_rows_use_the_robust_covariance(case):
    contrast = case.model.contrast({"x": 2, "g[T.b]": 1, "g[T.c]": -1})
    between = case.model.hazard_ratio(NEW[:1], NEW[1:])
    for table, (coef, se) in [(contrast, case.expected["contrast"]), (between, case.expected["between_new_rows"])]:
        close(table[["coef", "se"]].to_numpy(), [coef, se], TOLERANCE)
        ratios = table[["subdistribution hazard ratio", "lower", "upper"]].to_numpy()
        close(np.log(ratios), coef + se * stats.norm.ppf([0.5, 0.025, 0.975]), TOLERANCE)


def test_terms_get_wald_tests_and_no_likelihood_ratio(case):
    table = case.model.test_terms(X, case.y)
    assert list(table.columns) == ["df", "Wald", "Wald p"]
    assert table.df.to_dict() == {"x": 1, "g": 2}
    close(table.Wald, case.expected["wald"], TOLERANCE)
    close(case.model.wald_test().statistic, case.expected["wald_all"], TOLERANCE)


@pytest.mark.parametrize("kind", ["martingale", "score", "dfbeta", "schoenfeld"])
def test_residuals_include_the_time_after_a_competing_event(case, kind):
    close(case.model.residuals(X, case.y, kind), case.expected[kind], TOLERANCE)


@pytest.mark.parametrize("case", [name for name in CASES if name not in ("counts", "fractions")], indirect=True)
def test_deviance_residuals_are_those_of_whole_subjects(case):
    close(case.model.residuals(X, case.y, "deviance"), case.expected["deviance"], TOLERANCE)


# Scaling and the scales "km" and "rank" count rows, and R was given a count as repeated rows.
@pytest.mark.parametrize("case", [name for name in CASES if name != "counts"], indirect=True)
def test_scaled_schoenfeld_residuals_are_rs(case):
    close(case.model.residuals(X, case.y, "scaled_schoenfeld"), case.expected["scaled_schoenfeld"], TOLERANCE)


def scales_shared_with_r(case, by_scale):
    """With strata, R's "km" depends on which pieces of follow-up `finegray` leaves out as holding no event."""
    differing = {"counts": ("km", "rank"), "strata": ("km",)}.get(case.name, ())
    return {scale: expected for scale, expected in by_scale.items() if scale not in differing}


def test_the_model_based_test_of_proportionality_is_cox_zph(case):
    for scale, expected in scales_shared_with_r(case, case.expected["zph"]).items():
        close(case.model.test_ph(X, case.y, scale, robust=False).statistic, expected, TOLERANCE)


def test_the_default_test_of_proportionality_is_the_robust_score_test(case):
    for scale, expected in scales_shared_with_r(case, case.expected["robust"]).items():
        test = case.model.test_ph(X, case.y, scale)
        assert (test.robust, list(test.names), list(test.df)) == (True, ["x", "g", "global"], [1, 2, 3])
        close(test.statistic, expected, TOLERANCE)


def test_intervals_are_symmetric_in_log_minus_log_of_the_incidence(case):
    curves = case.model.predict_incidence(NEW, R["times"], level=0.9)
    incidence, se = np.array(case.expected["incidence"]), np.array(case.expected["incidence_se"])
    close([curves.values, curves.se], [incidence, se], TOLERANCE)
    power = np.exp(stats.norm.ppf(0.95) * se / (incidence * -np.log(incidence)))
    close([curves.lower, curves.upper], [incidence**power, incidence ** (1 / power)], TOLERANCE)


def test_with_breslows_ties_and_no_censoring_at_an_event_it_is_crr():
    y = rs.Outcome(X.time + (X.code == 0) / 2, X.code)
    model = FineGray(formula="x + g", cause=1, ties="breslow").fit(X, y)
    close(model.coef_, R["crr"]["coef"], TOLERANCE)
    close(model.predict_incidence(NEW, R["times"]).values, R["crr"]["incidence"], TOLERANCE)
    by_time = pd.DataFrame(model.residuals(X, y, "schoenfeld")).groupby(np.sort(X.time[X.code == 1])).sum()
    close(by_time.to_numpy(), R["crr"]["schoenfeld_by_time"], TOLERANCE)


def test_a_fit_of_several_causes_answers_through_the_model_of_each():
    y = rs.Outcome(X.time, X.code.replace(3, 1))  # To cause 2, one competing cause is like another.
    model, expected = FineGray(formula="x + g").fit(X, y), R["cases"]["second_cause"]
    close(model.models_[2].residuals(X, y), expected["martingale"], TOLERANCE)
    close(model.models_[2].test_ph(X, y).statistic, expected["robust"]["km"], TOLERANCE)
    close(model.models_[2].test_terms().Wald, expected["wald"], TOLERANCE)
    for ask in (model.residuals, model.test_ph, model.test_terms, lambda *_: model.contrast({"x": 1})):
        with pytest.raises(rs.EstimandError, match=r"models_\[1\]"):
            ask(X, y)


def test_cutting_follow_up_into_rows_changes_no_subjects_residual_and_no_test():
    rows, episodes = rs.split_follow_up(X[["x", "g", "id"]], Y, cuts=[2, 4.5])
    model, expected = FineGray(formula="x + g", cause=1).fit(rows, episodes), R["cases"]["efron"]
    by_subject = pd.Series(model.residuals(rows, episodes)).groupby(rows.id.to_numpy()).sum()
    close(by_subject, expected["martingale"], TOLERANCE)
    close(model.test_ph(rows, episodes).statistic, expected["robust"]["km"], TOLERANCE)


def test_diagnostics_refuse_an_outcome_whose_causes_were_recoded():
    model = FineGray(formula="x + g", cause=1).fit(X, Y)
    with pytest.raises(rs.DataError, match="other causes"):
        model.test_ph(X, rs.Outcome(X.time, X.code.replace({1: 2, 2: 1})))


def test_a_column_without_a_coefficient_changes_no_test():
    doubled = X.assign(twice=2 * X.x)
    with pytest.warns(rs.FitWarning, match="twice"):
        model = FineGray(formula="x + g + twice", cause=1).fit(doubled, Y)
    close(model.test_ph(doubled, Y).statistic, R["cases"]["efron"]["robust"]["km"], TOLERANCE)
