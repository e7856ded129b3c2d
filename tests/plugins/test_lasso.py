"""What CoxLasso minimises. Six-decimal values come from glmnet 5.0, whose λ is riskset's × events / rows."""

import numpy as np
import pytest

from riskset_plugins.lasso import CoxLasso
from support import close


def raw(**options):
    return CoxLasso(standardize="none", **options)


@pytest.mark.parametrize("shift", [0, 2000])
@pytest.mark.parametrize(
    ("ties", "l1_ratio", "expected"),
    [
        ("efron", 1, [0.727048, 0]),
        ("efron", 0, [0.829168, 0.329768]),
        ("breslow", 1, [0.645453, 0]),
        ("breslow", 0, [0.751740, 0.289262]),
    ],
)
def test_penalty_is_per_event_and_the_origin_of_a_column_is_immaterial(A, y, shift, ties, l1_ratio, expected):
    model = raw(penalty=0.1 * 10 / 7, l1_ratio=l1_ratio, ties=ties).fit(A[["x", "z"]] + shift, y)
    close(model.coef_, expected)
    assert list(model.coef_ == 0) == [value == 0 for value in expected]
    assert model.residual_ <= 1e-10


def test_curves_of_a_column_far_from_zero_do_not_overflow(A, y):
    model = CoxLasso(penalty=1e-9).fit(A[["x"]] + 2000, y)
    close(model.predict_survival({"x": [2000]}, [6]).values, 0.470809)


def test_automatic_path_starts_at_the_smallest_penalty_that_gives_all_zeros(A, y):
    path = raw().fit_path(A[["x", "z"]], y)
    close(path.penalties[0] * 7 / 10, 0.488333)
    assert not path.coef[0].any()
    assert raw(penalty=path.penalties[0] * 0.9999).fit(A[["x", "z"]], y).coef_.any()


def test_every_penalty_asked_for_is_returned(A, y):
    penalties = np.geomspace(0.5, 1e-4, 50) * 10 / 7
    path = raw().fit_path(A[["x", "z"]], y, penalties)
    assert np.array_equal(path.penalties, penalties)
    assert (path.stopped, path.coef.shape, path.converged.all()) == ("", (50, 2), True)
    close(path.coef[[0, -1]], [[0, 0], [1.062942, 0.676709]])
