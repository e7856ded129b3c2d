"""A sparse X reaches the models that declare it as a sparse matrix, and nothing makes it dense unasked."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import riskset as rs
from riskset_plugins import Cox, CoxLasso, KaplanMeier

random = np.random.default_rng(0)
DENSE = random.integers(1, 4, (80, 6)) * (random.random((80, 6)) < 0.3) * 1.0
X = sparse.csr_array(DENSE)
y = rs.Outcome(random.exponential(size=80), random.random(80) < 0.7)


class Recorder(rs.HazardModel):
    supports = rs.Supports.SPARSE | rs.Supports.MISSING | rs.Supports.WEIGHTS

    def _fit(self, X, y):
        self.seen_ = X

    def _risk(self, X):
        return X @ np.arange(X.shape[1])

    def _cumulative_hazard(self, X, times):
        return np.outer(1 + self._risk(X), times)


def with_cells(value, *cells):
    changed = DENSE.copy()
    changed[tuple(zip(*cells, strict=True))] = value
    return sparse.csr_array(changed)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_format_arrives_as_a_read_only_csr_array(form, kind):
    source = getattr(sparse, f"{form}_{kind}")(DENSE.astype(np.int8))
    model = Recorder().fit(source, y)
    assert (type(model.seen_), model.seen_.dtype, model.seen_.indices.dtype) == (sparse.csr_array, np.float64, np.int32)
    assert not model.seen_.data.flags.writeable
    np.testing.assert_array_equal(model.seen_.toarray(), DENSE)
    np.testing.assert_array_equal(model.predict(source), DENSE @ np.arange(6))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-2, 2)), max_size=12))
def test_unsorted_and_repeated_cells_add_up_and_the_users_matrix_is_left_alone(cells):
    columns, values = np.array(cells, dtype=int).reshape(-1, 2).T
    source = sparse.csr_array((values * 1.0, columns.copy(), [0, len(cells), len(cells), len(cells)]), shape=(3, 4))
    seen = Recorder().fit(source, rs.Outcome([7, 8, 9], [True] * 3)).seen_
    np.testing.assert_array_equal(seen.toarray()[0], np.bincount(columns, values, 4))
    assert seen.has_canonical_format
    assert source.indices.tolist() == columns.tolist()
    assert source.data.flags.writeable


def test_whole_curves_keep_their_own_copy_of_sparse_rows():
    rows = X[:3]
    curves = Recorder().fit(X, y).predict_cumulative_hazard(rows)
    rows.data[:] = 0
    np.testing.assert_allclose(curves.at(y.time[y.event][0])[:, 0], (1 + DENSE[:3] @ range(6)) * y.time[y.event][0])


def test_a_stored_nan_follows_missing():
    gaps = with_cells(np.nan, (2, 1), (5, 4))
    with pytest.raises(rs.DataError, match="'x1' has missing values in row 3 .* so do x4"):
        Recorder().fit(gaps, y)
    with pytest.warns(rs.DataWarning, match="2 of 80 rows"):
        assert Recorder(missing="drop").fit(gaps, y).seen_.shape == (78, 6)
    assert np.isnan(Recorder(missing="keep").fit(gaps, y).seen_.data).sum() == 2
    filled = np.where(np.isnan(gaps.toarray()), np.nanmean(gaps.toarray(), axis=0), DENSE)
    np.testing.assert_allclose(Recorder(missing="impute").fit(gaps, y).seen_.toarray(), filled)


def test_rows_are_dropped_however_many_columns_have_gaps():
    gaps = sparse.eye_array(80, 50) * np.nan
    with pytest.warns(rs.DataWarning, match="50 of 80 rows"):
        assert Recorder(missing="drop").fit(gaps, y).seen_.shape == (30, 50)


def test_a_model_that_ignores_predictors_takes_a_sparse_matrix():
    curves = (KaplanMeier().fit(each, y).predict_survival(each[:2], [0.5]).values for each in (X, DENSE))
    np.testing.assert_array_equal(*curves)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: Cox().fit(X, y), r"Cox needs a dense one. Pass X.toarray\(\).*lasso"),
        (lambda: Cox().fit(DENSE, y).predict(X), "Cox needs a dense one"),
        (lambda: rs.CauseSpecific(Cox()).fit(X, y), "Cox needs a dense one"),
        (lambda: Recorder(formula="x0 + x1").fit(X, y), "a formula needs a dense one"),
        (lambda: Recorder(formula="x0").fit(DENSE, y).predict(X), "fitted with a formula"),
        (lambda: Recorder().fit(X, y).predict(X[:, :5]), "5 columns, but the model was fitted on 6"),
        (lambda: Recorder().fit(X, y).predict(X[0]), r"Use X\[\[i\]\]"),
        (lambda: Recorder().fit(X * 1j, y), "real numbers"),
        (lambda: Recorder().fit(with_cells(np.inf, (6, 2)), y), "x2 is infinite or undefined in row 7"),
        (lambda: Recorder(missing="impute").fit(with_cells(np.nan, *((i, 3) for i in range(80))), y), "'x3' is miss"),
        (lambda: CoxLasso(penalty=0.1).fit(X, y).residuals(X, y), "as residuals .* needs a dense one"),
    ],
)
def test_what_cannot_be_done_with_a_sparse_matrix_is_refused(work, message):
    with pytest.raises(rs.DataError, match=message):
        work()


def test_the_outcome_is_found_among_sparse_columns_even_with_few_events():
    rare = rs.Outcome(y.time, np.arange(80) == 1)
    for column, what in [(rare.event, "event column"), (~rare.event, "event column"), (rare.time, "time")]:
        with pytest.raises(rs.DataError, match=f"'x6' is the outcome's own {what}"):
            Recorder().fit(sparse.csr_array(np.column_stack([DENSE, column])), rare)
