"""Newton's method, against closed forms and other optimisers."""

import numpy as np
import pytest
from scipy import optimize, stats

from riskset.backend import Objective, PartialLikelihood, RiskSets, maximise, newton
from support import close


class Function(Objective):
    def __init__(self, value, gradient, curvature):
        self._parts = value, gradient, curvature

    def value(self, point):
        return float(np.sum(self._parts[0](point)))

    def gradient(self, point):
        return self._parts[1](point)

    def curvature(self, point):
        return np.atleast_2d(self._parts[2](point))


def least_squares(X, y):
    return Function(lambda b: -((y - X @ b) ** 2) / 2, lambda b: X.T @ (y - X @ b), lambda b: X.T @ X)


class Weibull(Objective):
    """log T = Xβ + σW, with W from the smallest extreme value distribution. The parameters are β and log σ."""

    def __init__(self, X, time, event):
        self.X, self.log_time, self.event = X, np.log(time), event

    def at(self, parameters):
        sigma = np.exp(parameters[-1])
        return (self.log_time - self.X @ parameters[:-1]) / sigma, sigma

    def value(self, point):
        z, sigma = point
        return self.event @ (z - np.log(sigma) - self.log_time) - np.exp(z).sum()

    def gradient(self, point):
        z, sigma = point
        excess = np.exp(z) - self.event
        return np.append(excess @ self.X / sigma, excess @ z - self.event.sum())

    def curvature(self, point):
        z, sigma = point
        slopes, excess = np.column_stack([self.X / sigma, z]), np.exp(z) - self.event
        curvature = slopes.T @ (slopes * np.exp(z)[:, None])
        curvature[-1] += excess @ slopes
        curvature[:-1, -1] = curvature[-1, :-1]
        return curvature


@pytest.fixture
def regression():
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 4))
    return X, X @ [1, -2, 0, 30] + random.normal(size=30)


@pytest.fixture
def lifetimes():
    random = np.random.default_rng(1)
    time, end = 5 * random.weibull(1.5, 200), random.uniform(0, 12, 200)
    return np.minimum(time, end), 1.0 * (time <= end)


SECOND_DIFFERENCES = np.diff(np.eye(4), 2, axis=0)


@pytest.mark.parametrize("penalty", [np.array([0, 1, 5, 20.0]), 7 * SECOND_DIFFERENCES.T @ SECOND_DIFFERENCES])
def test_penalised_least_squares_has_its_closed_form(regression, penalty):
    X, y = regression
    P = np.diag(penalty) if penalty.ndim == 1 else penalty
    found, expected = newton(least_squares(X, y), np.zeros(4), penalty), np.linalg.solve(X.T @ X + P, X.T @ y)
    assert found.converged
    close(found.parameters, expected, 1e-11)
    close(found.covariance, np.linalg.inv(X.T @ X + P), 1e-13)
    close(found.value, -(y @ y - y @ X @ expected) / 2, 1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_a_parameter_does_not_change_the_answer(regression, unit):
    X, y = regression
    found = newton(least_squares(X * unit, y), np.zeros(4))
    assert found.converged
    close(found.parameters * unit, np.linalg.lstsq(X, y)[0], 1e-10)


def test_an_aliased_parameter_is_held_at_its_start_unless_a_penalty_settles_it(regression):
    X, y = regression
    wide = np.column_stack([X[:, :2], X[:, 0] - X[:, 1], np.zeros(30), X[:, 2:]])
    found = newton(least_squares(wide, y), [0, 0, 3, 0, 0, 0])
    assert found.converged
    assert found.estimable.tolist() == [True, True, False, False, True, True]
    close(found.parameters, np.insert(np.linalg.lstsq(X, y)[0] - [3, -3, 0, 0], 2, [3, 0]), 1e-10)
    close(found.covariance[np.ix_(found.estimable, found.estimable)], np.linalg.inv(X.T @ X), 1e-12)
    ridge = newton(least_squares(wide, y), np.zeros(6), np.ones(6))
    assert ridge.estimable.all()
    close(ridge.parameters, np.linalg.solve(wide.T @ wide + np.eye(6), wide.T @ y), 1e-10)


@pytest.mark.parametrize("start", [[0, 0], [8, 0], [20, 3], [-5, 1], [6, -2]])
def test_a_weibull_fit_reaches_the_root_of_its_profile_equation_from_far_away(lifetimes, start):
    time, event = lifetimes

    def profile_score(k):
        return 1 / k + np.average(np.log(time), weights=event) - np.average(np.log(time), weights=time**k)

    shape = optimize.brentq(profile_score, 0.1, 10, xtol=1e-14)
    scale = ((time**shape).sum() / event.sum()) ** (1 / shape)
    found = newton(Weibull(np.ones((200, 1)), time, event), start)
    assert found.converged
    assert found.estimable.all()
    close(found.parameters, [np.log(scale), -np.log(shape)], 1e-10)
    law = stats.weibull_min(shape, scale=scale)
    close(found.value, np.where(event, law.logpdf(time), law.logsf(time)).sum(), 1e-9)


def test_aliasing_is_found_from_a_start_that_is_not_concave(lifetimes):
    x = np.linspace(-1, 1, 200)
    objective, start = Weibull(np.column_stack([np.ones(200), x, 2 - 3 * x]), *lifetimes), np.array([8.0, 0, 0, 0])
    assert np.linalg.eigvalsh(objective.curvature(objective.at(start)))[0] < -1
    found = newton(objective, start)
    assert found.converged
    assert found.estimable.tolist() == [True, True, False, True]
    close(objective.gradient(found.point), np.zeros(4), 1e-9)


@pytest.mark.parametrize("level_without_events", [0, 1])
def test_a_level_without_events_diverges_and_is_named(lifetimes, level_without_events):
    time, event = lifetimes
    level = np.arange(200) % 2
    objective = Weibull(np.column_stack([np.ones(200), level]), time, event * (level != level_without_events))
    found = newton(objective, np.zeros(3))
    assert found.status == "diverged"
    assert found.unsettled.tolist() == [level_without_events == 0, True, False]


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 3], [-20, 50]])
def test_rosenbrocks_valley_is_followed_to_its_end(start):
    found = newton(Function(lambda x: -optimize.rosen(x), lambda x: -optimize.rosen_der(x), optimize.rosen_hess), start)
    assert found.converged
    close(found.parameters, [1, 1], 1e-10)


@pytest.mark.parametrize("start", [0.0, 1e-9, 0.3, 3**-0.5])
def test_a_minimum_or_an_inflection_is_not_taken_for_the_maximum(start):
    found = newton(Function(lambda x: x**2 / 2 - x**4 / 4, lambda x: x - x**3, lambda x: 3 * x**2 - 1), [start])
    assert found.converged
    close([abs(found.parameters[0]), found.covariance[0, 0]], [1, 0.5], 1e-9)


def test_no_curvature_at_the_start_is_no_aliasing():
    found = newton(Function(np.sin, np.cos, np.sin), [0.0])
    assert found.estimable.all()
    close(found.value, 1, 1e-12)


def test_parameters_that_act_only_through_their_product_are_aliased():
    def curvature(x):
        return np.outer(x[::-1], x[::-1]) + (x.prod() - 2) * (1 - np.eye(2))

    product = Function(lambda x: -((x.prod() - 2) ** 2) / 2, lambda x: (2 - x.prod()) * x[::-1], curvature)
    found = newton(product, [3.0, 0.2])
    assert found.converged
    assert found.estimable.tolist() == [True, False]
    close(found.parameters.prod(), 2, 1e-10)


def test_steps_that_would_swing_back_and_forth_are_shortened():
    hill = Function(lambda x: -np.hypot(1, x), lambda x: -x / np.hypot(1, x), lambda x: np.hypot(1, x) ** -3)
    close(newton(hill, [1.0]).parameters, 0, 1e-10)


def test_a_step_out_of_the_allowed_parameters_is_halved():
    found = newton(Function(lambda x: np.log(x) - 10 * x, lambda x: 1 / x - 10, lambda x: x**-2), [3.0])
    close(found.parameters, 0.1, 1e-12)


def test_failures_are_told_apart(regression):
    assert newton(least_squares(*regression), np.zeros(4), max_iter=1).status == "unfinished"
    assert newton(Function(lambda x: -(x**2), lambda x: 2 * x, lambda x: 2.0), [1.0]).status == "stuck"
    with pytest.raises(ValueError, match="not finite at the start"):
        newton(Function(lambda x: -np.inf, np.cos, np.sin), [0.0])


@pytest.mark.parametrize("penalty", [1.0, np.ones(3), -np.ones(4), np.full((4, 4), np.nan)])
def test_a_malformed_penalty_is_refused(regression, penalty):
    with pytest.raises(ValueError, match="The penalty must"):
        newton(least_squares(*regression), np.zeros(4), penalty)


@pytest.mark.parametrize("start", [None, np.array([3.0, -2.0])])
@pytest.mark.parametrize(("ties", "expected"), [("efron", [0.829168, 0.329768]), ("breslow", [0.751740, 0.289262])])
def test_ridge_cox_equals_glmnet(A, y, ties, expected, start):
    """glmnet divides the log likelihood by the 10 rows, so its λ = 0.1 is a penalty of 1."""
    X = (A[["x", "z"]] - A[["x", "z"]].mean()).to_numpy()
    optimum = maximise(PartialLikelihood(RiskSets(y), ties), X, start=start, penalty=np.ones(2))
    assert optimum.converged
    close(optimum.coef, expected)
    close(np.linalg.inv(optimum.covariance), optimum.fitted.information(X) + np.eye(2), 1e-8)


def test_an_aliased_cox_column_counts_as_zero_whatever_its_start(A, y):
    x = (A.x - A.x.mean()).to_numpy()
    optimum = maximise(PartialLikelihood(RiskSets(y)), np.column_stack([x, 2 * x]), start=np.array([0.5, 0.4]))
    assert optimum.estimable.tolist() == [True, False]
    close([optimum.coef[0], optimum.covariance[0, 0] ** 0.5, optimum.fitted.loglik], [0.962967, 0.504831, -9.865003])
