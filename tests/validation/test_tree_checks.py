"""The checks of trees and forests pass the real models, and fail small faults planted in them."""

from dataclasses import replace

import pytest

import riskset as rs
from riskset_plugins import SurvivalForest, SurvivalTree
from riskset_validation import Verdict, run_check
from riskset_validation.speed.forest import CASES


def failures(name, check, dataset, model=None):
    spec = rs.registered_models()[name]
    results = run_check(replace(spec, model=model or spec.model), check, dataset)
    assert not any(result.detail.startswith("Raised") for result in results), results
    return {result.check.partition("/")[2] for result in results if result.verdict is Verdict.FAILED}


class ApproximateVariance(SurvivalTree):
    def _fit(self, X, y):
        self.max_bins = 10_000
        super()._fit(X, y)


class Stumps(SurvivalForest):
    def _fit(self, X, y):
        self.max_depth = 1
        super()._fit(X, y)


def test_an_exact_tree_is_scikit_survivals_and_a_near_one_is_not():
    assert failures("tree", "log-rank-tree", "one-cause+tied") == set()
    assert "survival" in failures("tree", "log-rank-tree", "one-cause+tied", ApproximateVariance)


def test_a_forest_of_stumps_is_found_to_be_worse():
    assert failures("forest", "flexible", "curved-interaction") == set()
    assert failures("forest", "flexible", "curved-interaction", Stumps) == {""}
    assert failures("forest", "random-forest", "whas500") == set()
    assert "integrated Brier" in failures("forest", "random-forest", "whas500", Stumps)


@pytest.mark.parametrize("name", ["sksurv-forest", "sksurv-boosting"])
def test_the_adapters_give_valid_curves_that_point_the_right_way(name):
    for check in ("valid-curves", "risk-direction", "steps"):
        assert failures(name, check, "veteran") == set()


@pytest.mark.parametrize("case", [case for case in CASES if "deep" not in case.name], ids=lambda case: case.name)
def test_each_speed_case_times_a_forest_that_predicts(case):
    (concordance,) = case.implementations["riskset"](case.data(400))()()
    assert concordance > 0.6
