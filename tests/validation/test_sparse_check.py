"""The check `sparse` passes the lasso, and fails models that read only the stored values."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

import riskset as rs
from riskset_plugins.lasso import SPECS
from riskset_validation import Verdict, run_check


class CentresOnStoredValues(rs.HazardModel):
    supports = rs.Supports.SPARSE

    def _fit(self, X, y):
        self.centre_ = X.data.mean() if issparse(X) else X.mean()

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp((X.mean(axis=1) - self.centre_) / 10), times / 100)


class PredictsFromStoredValues(CentresOnStoredValues):
    def _cumulative_hazard(self, X, times):
        return np.outer(np.diff(X.indptr) if issparse(X) else np.full(len(X), X.shape[1]), times / 1_000)


def verdicts(spec, dataset="veteran"):
    return [result.verdict for result in run_check(spec, "sparse", dataset)]


def test_the_lasso_passes():
    quick = replace(SPECS[0], check_params={"penalty": 0.05})
    assert verdicts(quick, "veteran+entry+weights") == [Verdict.AGREES, Verdict.AGREES]


def test_a_fit_or_a_prediction_from_the_stored_values_alone_fails():
    assert verdicts(rs.ModelSpec("centres", CentresOnStoredValues)) == [Verdict.FAILED, Verdict.AGREES]
    assert verdicts(rs.ModelSpec("predicts", PredictsFromStoredValues)) == [Verdict.FAILED, Verdict.FAILED]
