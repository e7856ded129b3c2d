"""The solver, held to optimality conditions that the harness works out from their definition."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.backend import PartialLikelihood, RiskSets
from riskset_plugins.lasso import CoxLasso, curvature, kernels
from riskset_plugins.lasso.groups import Groups, bounds_of
from riskset_plugins.lasso.inactive_gradient import InactiveGradient
from riskset_validation import Sample
from riskset_validation.agreement.lasso_optimality import residuals, score
from riskset_validation.peers.data import PeerData
from riskset_validation.speed.data import simulate
from support import close, survival_data

SEEDS = st.integers(0, 2**32 - 1)


def minimise_quadratic(curvature, estimate, l1, l2=0.0):
    """One group, with the same curvature in every direction."""
    width = len(estimate)
    coef, bounds = np.zeros(width), np.array([0, width])
    model = (curvature * np.eye(width), 0, np.full(width, curvature), -curvature * np.array(estimate))
    assert kernels.descend(*model, coef, np.zeros(width), bounds, np.array([l1]), np.array([l2]), 1e-14, 100)
    return coef


def test_soft_thresholding():
    close(minimise_quadratic(2.0, [0.8], 1.0), 0.30, 1e-14)
    close(minimise_quadratic(2.0, [-0.8], 1.0, 1.0), -0.20, 1e-14)
    assert minimise_quadratic(2.0, [0.8], 1.8) == 0


def test_a_group_shrinks_along_its_own_direction():
    close(minimise_quadratic(2.0, [0.48, -0.64], 1.0), [0.18, -0.24], 1e-12)
    assert not minimise_quadratic(2.0, [0.48, -0.64], 1.8).any()


@given(survival_data(), SEEDS, st.sampled_from([0, 0.05, 0.5, 1]), st.sampled_from(["efron", "breslow"]))
def test_every_solution_is_optimal_and_reports_its_residual(data, seed, l1_ratio, ties):
    random, rows = np.random.default_rng(seed), len(data.X)
    extra = data.X[:, :1] * random.random() + random.standard_t(2, (rows, random.choice([1, 5, 50])))
    X = pd.DataFrame(np.hstack([data.X, extra * 10.0 ** random.integers(-6, 6)])).add_prefix("x")
    X = X.assign(
        g=np.r_[list("abc"), random.choice(list("aaabcd"), rows - 3)], s=data.strata, o=random.normal(size=rows)
    )
    sample, penalties = Sample(X, data.y, "s", "o"), [0.3, 0.02]
    path = CoxLasso(l1_ratio=l1_ratio, ties=ties, **sample.roles).fit_path(X, data.y, penalties)
    found = residuals(sample, path.coef, penalties, l1_ratio, ties)
    assert max(found) <= 1e-10
    close(path.residual, found, 1e-12)


def lasso_residuals(data, path, at):
    """For plain continuous columns, all at once."""
    plain, scale = PeerData.from_arrays(data.X, data.outcome()), data.X.std(axis=0)
    for k in at:
        b, l1 = path.coef[k] * scale, path.penalties[k] * path.l1_ratio
        pull = score(plain, path.coef[k], "efron") / scale - (path.penalties[k] - l1) * b
        yield np.where(b != 0, np.abs(pull - l1 * np.sign(b)), np.maximum(np.abs(pull) - l1, 0)).max()


@pytest.mark.parametrize(
    ("rows", "columns", "l1_ratio", "options"),
    [
        (200, 50_000, 1, {}),
        (150, 4_000, 1, {"correlation": 0.6, "tied": True}),
        (100, 4_000, 0.05, {}),
        (100, 4_000, 0, {"correlation": 0.3}),
        (2_500, 150, 1, {"correlation": 0.8, "tied": True, "censored": 0.2}),
    ],
)
def test_large_paths_keep_their_promise(rows, columns, l1_ratio, options):
    data = simulate(rows, columns, **options)
    path, at = CoxLasso(l1_ratio=l1_ratio).fit_path(data.X, data.outcome(), 25), [0, 5, 12, -1]
    found = list(lasso_residuals(data, path, at))
    assert max(found) <= 1e-4
    assert path.converged.all()
    close(path.residual[at], found, 2e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 1])
def test_a_wide_path_can_be_polished(l1_ratio):
    data = simulate(60, 2_000)
    path = CoxLasso(l1_ratio=l1_ratio, tolerance=1e-10).fit_path(data.X, data.outcome(), [0.5, 0.1])
    assert max(lasso_residuals(data, path, [0, 1])) <= 1e-10


def test_memory_order_changes_nothing():
    data = simulate(1_500, 800)
    by_row, by_column = (
        CoxLasso(penalty=0.05).fit(X, data.outcome()).coef_ for X in (data.X, np.asfortranarray(data.X))
    )
    assert by_row.any()
    close(by_row, by_column, 1e-9)


def test_groups_are_solved_alike_on_the_factors_of_the_curvature(monkeypatch):
    random = np.random.default_rng(3)
    X = pd.DataFrame(random.choice(list("abcd"), (40, 40))).add_prefix("g")
    sample = Sample(X, rs.Outcome(random.exponential(1 + 3 * (X.g0 == "a")), random.random(40) < 0.8))
    monkeypatch.setattr(curvature, "MOST_GRAM_COLUMNS", 0)
    model = CoxLasso(penalty=0.05, l1_ratio=0.5).fit(X, sample.y)
    assert "g0" in model.selected_
    assert residuals(sample, [model.coef_], [0.05], 0.5, "efron") <= 1e-10


@given(survival_data(), SEEDS)
@settings(max_examples=25)
def test_curvature_is_the_information_and_follows_secants_into_new_columns(data, seed):
    random, X = np.random.default_rng(seed), np.column_stack([data.X, data.X[:, 0] ** 2])
    likelihood = PartialLikelihood(RiskSets(data.y, data.strata, data.strata.max() + 1), "breslow")
    fitted = likelihood.at(X @ random.normal(0, 0.3, 3))
    information = fitted.information(X) / likelihood.total_events
    model = curvature.Curvature(fitted, X.T[:2], is_rough=False)
    close(model.gram, information[:2, :2], 1e-10)
    if np.linalg.eigvalsh(information)[0] > 1e-3:
        step = random.normal(size=2)
        change = 1.5 * information[:2, :2] @ step + 1e-3 * step
        model.learn(step, change)
        model.add(X.T[2:])
        close(model.gram[:2, :2] @ step, change, 1e-9)
        # The update is a change of basis, which keeps the part of the new column that the old ones do not explain.
        close(np.linalg.inv(model.gram)[2, 2] / np.linalg.inv(information)[2, 2], 1, 1e-6)


@given(SEEDS)
@settings(max_examples=5)
def test_a_group_that_is_not_read_is_truly_below_its_threshold(seed):
    random, widths = np.random.default_rng(seed), np.tile([1, 1, 3], 1_000)
    Z, groups = random.normal(size=(5_000, 64)), Groups(bounds_of(widths), np.sqrt(widths), 0 * widths)
    outside, slope, skipped = InactiveGradient(Z, groups), random.normal(size=64) / 8, 0
    for _ in range(60):
        slope += random.normal(size=64) / 500
        gradient_norms, truth = outside.gradient_norms(slope, 2.2, np.array([], dtype=int)), groups.norms(Z @ slope)
        above = np.maximum(gradient_norms, truth) > 2.2 * groups.l1
        close(gradient_norms[above], truth[above], 1e-12)
        skipped += np.abs(gradient_norms - truth).max() > 1e-6
    assert 0 < skipped < 60


def test_a_solution_beyond_floating_point_is_reported_and_stays_finite():
    """The column orders 400 events perfectly, so the hazards would span far more than 1e600."""
    x = np.arange(400.0)[:, None]
    with pytest.warns(rs.FitWarning, match="order the events perfectly"):
        model = CoxLasso(penalty=1e-9).fit(x, rs.Outcome(np.exp(-x[:, 0] / 100), np.ones(400, dtype=bool)))
    assert not model.converged_
    with pytest.warns(rs.FitWarning, match="did not converge when it was fitted"):
        assert np.isfinite([model.loglik_, *model.predict_survival(x[:1], [0.5]).values[0]]).all()
