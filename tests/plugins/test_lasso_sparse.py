"""The lasso on a sparse X. The dense fit, which the harness holds to glmnet, gives the expected values."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import riskset as rs
from riskset_plugins import CoxLasso
from riskset_plugins.lasso import coding, descent


def simulate(seed=0, rows=120, columns=12, share=0.25):
    """Tied times, entry and weights. Column 0 has two values, 1 is far from 0, 2 is constant, and 3 is empty."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < share)
    X[:, 0], X[:, 2], X[:, 3] = -3 * (X[:, 0] != 0), 0.1, 0
    time = np.ceil(5 * random.exponential(np.exp(-X[:, [0, 1, 4, 5]] @ [0.3, 0.5, 1, -1])))
    X[:, 1] += 1e5
    entry = np.floor(time * random.random(rows) / 2)
    return X, rs.Outcome(time, random.random(rows) < 0.8, entry, random.uniform(0.5, 2, rows))


DENSE, y = simulate()
X = sparse.csr_array(DENSE)


def assert_same_fit(model, dense, y):
    expected, found = model.clone().fit(dense, y), model.clone().fit(sparse.csc_matrix(dense), y)
    assert found.converged_
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-7)
    assert found.selected_ == expected.selected_
    times = np.quantile(y.time, [0.2, 0.5])
    curves = found.predict_survival(sparse.csr_array(dense), times), expected.predict_survival(dense, times)
    np.testing.assert_allclose(curves[0].values, curves[1].values, atol=1e-7)
    return expected, found


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1_000),
    ties=st.sampled_from(["efron", "breslow"]),
    l1_ratio=st.sampled_from([1, 0.5, 0]),
    standardize=st.sampled_from(["continuous", "all", "none"]),
    columns=st.sampled_from([8, 70]),
)
def test_the_fit_equals_the_dense_fit(seed, columns, **options):
    assert_same_fit(CoxLasso(penalty=0.04, **options), *simulate(seed, 60, columns))


@pytest.mark.parametrize(
    "options",
    [{"unpenalized": [1, 6], "penalty_factor": {4: 3}}, {"screen": 3}, {"offset": "x7"}, {"strata": "x0"}],
)
def test_options_mean_what_they_do_for_dense_columns(options):
    assert_same_fit(CoxLasso(penalty=0.02, **options), DENSE, y)


def test_an_imputed_value_is_no_third_value_of_a_column():
    gaps = DENSE.copy()
    gaps[:9, [0, 4]] = np.nan
    assert_same_fit(CoxLasso(penalty=0.02, missing="impute"), gaps, y)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_path_equals_the_dense_path(ties):
    expected, found = (CoxLasso(ties=ties, l1_ratio=0.7).fit_path(each, y, penalties=12) for each in (DENSE, X))
    np.testing.assert_allclose(found.penalties, expected.penalties, rtol=1e-8)
    np.testing.assert_allclose(found.coef, expected.coef, atol=1e-7)
    np.testing.assert_allclose(found.loglik, expected.loglik, rtol=1e-9)


@pytest.mark.parametrize("loss", ["deviance", "concordance"])
def test_cross_validation_chooses_as_for_dense_columns(loss):
    expected, found = assert_same_fit(CoxLasso(folds=3, penalties=[0.1, 0.03], loss=loss, tolerance=1e-9), DENSE, y)
    np.testing.assert_allclose(found.cv_.values, expected.cv_.values, rtol=1e-6)
    assert found.selection_frequency(X, y, 3).equals(expected.selection_frequency(DENSE, y, 3))


def test_a_fit_that_nearly_orders_the_events_converges_by_the_whole_curvature(monkeypatch):
    built, build = [], descent.SparseGram.__init__
    monkeypatch.setattr(descent.SparseGram, "__init__", lambda *arguments: built.append(build(*arguments)))
    dense, y = simulate(3, 50, 100, 0.1)
    expected, found = (CoxLasso(penalty=0.002).fit(each, y) for each in (dense, sparse.csr_array(dense)))
    assert built
    assert found.converged_
    assert found.loglik_ == pytest.approx(expected.loglik_, rel=1e-6)


def test_causes_are_composed_saved_and_cross_validated(tmp_path):
    causes = rs.Outcome(y.time, y.event * (1 + np.arange(len(y)) % 2))
    model = rs.CauseSpecific(CoxLasso(penalty=0.03))
    expected = model.clone().fit(DENSE, causes).predict_incidence(DENSE, cause=2).restricted_mean(5)
    rs.save(model.clone().fit(X, causes), tmp_path / "model")
    found = rs.load(tmp_path / "model").predict_incidence(X, cause=2).restricted_mean(5)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    risks = (rs.cross_validate(model, each, causes, folds=2, cause=1).risk for each in (X, DENSE))
    np.testing.assert_allclose(*risks, atol=1e-7)


def test_a_sparse_fit_takes_the_same_rows_as_an_array_for_its_residuals():
    expected, found = (CoxLasso(penalty=0.03).fit(each, y).residuals(X.toarray(), y) for each in (X.toarray(), X))
    np.testing.assert_allclose(found, expected, atol=1e-7)


def test_too_many_unpenalised_columns_are_refused_before_they_are_made_dense(monkeypatch):
    monkeypatch.setattr(coding, "MOST_DENSE_CELLS", 500)
    with pytest.raises(rs.DataError, match="Unpenalised columns are fitted as a dense matrix"):
        CoxLasso(penalty=0).fit(X, y)


def test_memory_follows_the_stored_values_and_the_true_effects_are_found():
    random = np.random.default_rng(0)
    wide = sparse.random_array((20_000, 5_000), density=0.002, format="csr", rng=random)
    wide = sparse.hstack([sparse.csr_array(random.random((20_000, 2)) < 0.1), wide], format="csr")
    outcome = rs.Outcome(random.exponential(np.exp(wide[:, :2] @ [-1, 1])), random.random(20_000) < 0.7)
    model = CoxLasso(penalties=[0.05, 0.01], standardize="none", folds=2, n_jobs=1)
    model.fit_path(wide[:500], outcome[:500], [0.05])  # The compiler's memory is no part of a fit.
    tracemalloc.start()
    try:
        model.fit(wide, outcome).predict_survival(wide, [1])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6  # As an array, X alone takes 800 MB.
    assert model.selected_ == ("x0", "x1")
    np.testing.assert_allclose(model.coef_[:2], [1, -1], atol=0.2)
