"""Small bugs planted in Cox, each of which the agreement checks must fail."""

import numpy as np
import pytest

import riskset as rs
from riskset_plugins import AalenJohansen, Cox
from riskset_validation import Verdict, run_check


class BreslowAsEfron(Cox):
    def centred_rows(self, design, y):
        return Cox(ties="breslow").centred_rows(design, y)


class IgnoresEntry(Cox):
    def _fit(self, X, y):
        super()._fit(X, rs.Outcome(y.time, y.event))


class OneStepLate(Cox):
    def _cumulative_hazard(self, X, times):
        return super()._cumulative_hazard(X, np.nextafter(times, -1))


class ErrorsSlightlyOff(Cox):
    @property
    def se_(self):
        return super().se_ * 1.001


class CensorsOtherCauses(AalenJohansen):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.incidence_ = {k: 1 - rs.kaplan_meier(rs.Outcome(y.time, y.cause == k)).values[0] for k in y.causes}


def results(model, dataset):
    return run_check(rs.ModelSpec("planted", model, "cox-efron"), "cox-efron", dataset)


@pytest.mark.parametrize(
    ("model", "dataset", "quantity", "peers"),
    [
        (BreslowAsEfron, "rossi", "coefficients", {"R", "lifelines", "scikit-survival", "statsmodels"}),
        (IgnoresEntry, "macs", "coefficients", {"R", "lifelines", "statsmodels"}),
        (OneStepLate, "rossi", "Breslow curves", {"R", "lifelines", "scikit-survival"}),
        (ErrorsSlightlyOff, "rossi", "standard errors", {"R", "lifelines", "statsmodels"}),
    ],
)
def test_a_planted_bug_fails_against_every_peer_that_has_the_quantity(model, dataset, quantity, peers):
    failed = [result for result in results(model, dataset) if result.verdict is Verdict.FAILED]
    assert {result.peer for result in failed if result.check == f"cox-efron/{quantity}"} == peers
    assert Verdict.FAILED not in {result.verdict for result in results(Cox, dataset)}


def test_a_peer_is_blamed_only_when_the_model_matches_r():
    def verdict(model):
        found = results(model, "macs")
        return next(r.verdict for r in found if (r.check, r.peer) == ("cox-efron/Breslow curves", "lifelines"))

    assert (verdict(Cox), verdict(OneStepLate)) == (Verdict.PEER_FAULT, Verdict.FAILED)


@pytest.mark.parametrize(
    ("model", "claim", "dataset", "mistake"),
    [
        (BreslowAsEfron, "cox-efron", "rossi", "It matches Breslow ties."),
        (IgnoresEntry, "cox-efron", "macs", "It matches ignoring entry."),
        (CensorsOtherCauses, "aalen-johansen", "bmt", "It matches 1 − Kaplan-Meier"),
    ],
)
def test_a_known_mistake_is_named(model, claim, dataset, mistake):
    found = run_check(rs.ModelSpec("planted", model, claim), claim, dataset)
    assert mistake in next(result for result in found if result.verdict is Verdict.FAILED).detail
