"""Outcomes and models inside scikit-learn's selectors and pipelines, beside scikit-survival's own."""

import numpy as np
import pytest
import sklearn
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import riskset as rs
from riskset_plugins import Cox
from support import close

random = np.random.default_rng(0)
X = random.normal(size=(60, 3))
TIME, EVENT = random.exponential(np.exp(-X[:, 1])), random.random(60) < 0.8


def concordance_of_each_column(X, y):
    return np.array([CoxPHSurvivalAnalysis().fit(column, y).score(column, y) for column in np.hsplit(X, X.shape[1])])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("y", [rs.Outcome(TIME, EVENT), rs.Outcome(TIME, EVENT).to_structured()], ids=type)
@pytest.mark.parametrize("scoring", [None, rs.scorer()])
@pytest.mark.parametrize(
    "around",
    [
        lambda model: RFE(model, n_features_to_select=1),
        lambda model: make_pipeline(SelectKBest(concordance_of_each_column, k=1), model),
        lambda model: make_pipeline(StandardScaler(), model),
    ],
)
def test_selectors_and_pipelines_score_as_they_do_with_scikit_survival(around, scoring, y, routing):
    expected = cross_val_score(around(CoxPHSurvivalAnalysis()), X, Surv.from_arrays(EVENT, TIME), cv=2)
    with sklearn.config_context(enable_metadata_routing=routing):
        close(cross_val_score(around(Cox()), X, y, cv=2, scoring=scoring, error_score="raise"), expected)


def test_an_outcome_as_an_array_is_scikit_survivals():
    array, expected = np.asarray(rs.Outcome(TIME, EVENT)), Surv.from_arrays(EVENT, TIME)
    assert (array.dtype, array.dtype.type, array.tolist()) == (expected.dtype, np.void, expected.tolist())


@pytest.mark.parametrize(
    ("more", "lost"),
    [
        ({"entry": TIME / 2}, "entry times"),
        ({"weight": TIME}, "weights"),
        ({"cluster": np.arange(60) // 2}, "clusters"),
        ({"event": np.arange(60) % 3}, "causes"),
    ],
)
def test_an_array_never_drops_part_of_an_outcome(more, lost):
    with pytest.raises(rs.DataError, match=f"no room for this outcome's {lost}"):
        RFE(Cox()).fit(X, rs.Outcome(**{"time": TIME, "event": EVENT} | more))
