"""Tests of terms and of proportional hazards, and what summaries say. R's values: tests/reference/small_cases.R."""

import numpy as np
import pandas as pd
import pytest

import riskset as rs
from riskset_plugins import Cox, CoxLasso, TimeVaryingCox
from riskset_validation import load
from support import close


def test_a_robust_fit_gets_the_robust_test_of_proportional_hazards_and_can_ask_for_rs(A):
    X, y = A[["x", "z"]], rs.Outcome(A.time, A.event, A.entry, A.w / 3, cluster=[1, 1, 2, 3, 4, 5, 5, 6, 7, 7])
    cox = Cox().fit(X, y)
    robust, plain = cox.test_ph(X, y, "identity"), cox.test_ph(X, y, "identity", robust=False)
    close(robust.statistic, [2.733656572, 4.081857589, 4.280513444])
    close(plain.statistic, [0.5672043618, 0.5331534383, 0.591045525])
    assert repr(robust).startswith("Robust test")
    assert repr(plain).startswith("Test")


@pytest.mark.parametrize("setting", ["weights of 100.5", "five equal rows"])
@pytest.mark.parametrize(("bend", "runs", "lowest", "highest"), [(0, 300, 0.02, 0.09), (0.5, 30, 0.8, 1)])
def test_the_robust_test_keeps_its_level_and_has_power(setting, bend, runs, lowest, highest):
    random, subjects, rejected = np.random.default_rng(0), 300, []
    rows = np.arange(subjects).repeat(5 if setting == "five equal rows" else 1)
    options = {"cluster": rows} if setting == "five equal rows" else {"weight": np.full(subjects, 100.5)}
    for _ in range(runs):
        x, censoring = random.integers(2, size=subjects), random.exponential(3, subjects)
        time = random.exponential(np.exp(-x / 2)) ** (1 / (1 + bend * x))
        X, y = x[rows, None], rs.Outcome(np.minimum(time, censoring)[rows], (time < censoring)[rows], **options)
        rejected.append(Cox().fit(X, y).test_ph(X, y).p_value[-1] < 0.05)
    assert lowest <= np.mean(rejected) <= highest


@pytest.mark.parametrize("recoded", [False, True])
def test_a_term_is_tested_with_its_interactions_so_that_coding_changes_no_row(recoded):
    veteran = load("veteran")
    X, y = veteran.X.set_axis(["age", "cell", "karno", "months", "prior", "arm"], axis=1), veteran.y
    X = X.assign(arm=(X.arm == "test").astype(float))
    if recoded:
        X = X.assign(arm=5 - X.arm, cell=pd.Categorical(X.cell, ["squamous", "large", "smallcell", "adeno"]))
    cox = Cox(formula="arm * cell + karno").fit(X, y)
    table = cox.test_terms(X, y)
    rows = table.loc[["arm", "cell", "karno", "arm:cell"]]
    close(rows["likelihood ratio"], [8.343169261, 24.74812199, 33.6411687, 6.645751615])
    assert rows.df.tolist() == [4, 6, 1, 3]
    close(rows.Wald["arm"], cox.wald_test(["arm", "arm:cell"]).statistic)
    assert "arm is tested together with arm:cell." in table.notes


@pytest.mark.parametrize("model", [Cox(), TimeVaryingCox(), rs.CauseSpecific(Cox())])
def test_the_summary_says_when_weights_are_counts_and_how_to_get_robust_errors(A, model):
    def summary(weight):
        return repr(model.fit(A[["x"]], rs.Outcome(A.time, A.event, weight=weight)).summary())

    assert "counts of identical rows" in summary(A.w)
    assert "robust=True" in summary(A.w)
    assert "counts of identical rows" not in summary(A.w / 2) + summary(None)


@pytest.mark.parametrize("model", [rs.CauseSpecific(Cox()), Cox(), CoxLasso(penalty=0.01)])
def test_the_summary_says_that_transitions_are_pooled_when_rows_go_on_after_an_event(model):
    random = np.random.default_rng(0)
    x, first, ill = random.normal(size=60), random.exponential(size=60), np.arange(30)
    y = rs.Outcome(
        np.append(first, first[ill] + random.exponential(size=30)),
        ["illness"] * 30 + ["death"] * 60,
        entry=np.append(np.zeros(60), first[ill]),
        subject=np.append(np.arange(60), ill),
        censored=None,
    )
    X, y = np.append(x, x[ill])[:, None], y if isinstance(model, rs.CauseSpecific) else y.for_cause("death")
    pooled, first_events = (repr(model.fit(X[:rows], y[:rows]).summary()) for rows in (90, 60))
    assert "pools every transition" in pooled
    assert "multi-state" in pooled
    assert "among those still event-free" not in pooled
    assert "among those still event-free" in first_events
