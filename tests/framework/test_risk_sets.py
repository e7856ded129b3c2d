import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset.backend import PartialLikelihood, RiskSets
from riskset.numerics.arrays import sort_values
from riskset.numerics.range_sums import RangeSums, accumulate
from support import close, numerical_derivative, survival_data

ties_methods = st.sampled_from(["efron", "breslow"])


def index(data, weight=None):
    y = rs.Outcome(data.time, data.code, data.entry, data.weight if weight is None else weight)
    return RiskSets(y, data.strata, data.strata.max() + 1)


def loglik_by_definition(data, eta, ties):
    total, risk = 0.0, data.weight * np.exp(eta)
    for stratum, t in set(zip(data.strata[data.code > 0], data.time[data.code > 0], strict=True)):
        events = (data.strata == stratum) & (data.time == t) & (data.code > 0)
        fractions = np.arange(events.sum()) / events.sum() * (ties == "efron")
        denominators = risk[data.at_risk(t, stratum)].sum() - fractions * risk[events].sum()
        total += data.weight[events] @ eta[events] - data.weight[events].mean() * np.log(denominators).sum()
    return total


@given(survival_data())
def test_sums_follow_the_definition_of_a_risk_set(data):
    sets = index(data)
    member = np.array([data.at_risk(t, s) for t, s in zip(sets.times, sets.steps.strata, strict=True)])
    close(sets.sum_at_risk(data.weight, data.X), member * data.weight @ data.X, 1e-12)
    steps = np.cos(np.arange(len(sets)))
    close(sets.sum_while_at_risk(steps), steps @ member, 1e-12)


@given(survival_data(), ties_methods, st.sampled_from([0, -2000, 2000]))
def test_likelihood_follows_its_definition_wherever_it_is_centred(data, ties, shift):
    eta = data.X @ [0.7, -0.4]
    close(PartialLikelihood(index(data), ties).at(eta + shift).loglik, loglik_by_definition(data, eta, ties), 1e-9)


@given(survival_data(), ties_methods)
def test_derivatives_match_numerical_ones(data, ties):
    likelihood, X, beta = PartialLikelihood(index(data), ties), data.X, np.array([0.7, -0.4])
    at = likelihood.at(X @ beta)
    close(at.score(X), numerical_derivative(lambda b: likelihood.at(X @ b).loglik, beta))
    close(at.information(X), -numerical_derivative(lambda b: likelihood.at(X @ b).score(X), beta))
    close(at.hazard_slope(X).T, -numerical_derivative(lambda b: likelihood.at(X @ b).hazard, beta))
    close(data.weight @ at.score_residuals(X), at.score(X), 1e-11)


@given(survival_data(largest=15))
def test_a_breslow_score_residual_is_the_derivative_in_the_weight(data):
    def at(weight):
        return PartialLikelihood(index(data, weight), "breslow").at(data.X @ [0.7, -0.4])

    close(at(data.weight).score_residuals(data.X), numerical_derivative(lambda w: at(w).score(data.X), data.weight))


@pytest.mark.parametrize("direction", [1, -1])
def test_sums_keep_their_digits_when_hazards_span_many_orders_of_magnitude(direction):
    random = np.random.default_rng(0)
    first = random.integers(0, 195, 2000)
    spans = RangeSums(first, first + random.integers(1, 6, 2000), 200)
    member = (spans.first <= np.arange(200)[:, None]) & (np.arange(200)[:, None] < spans.stop)
    weight, X = 10.0 ** (direction * first / 5) * random.random(2000), random.uniform(1, 2, (2000, 3))
    np.testing.assert_allclose(spans.sum_rows(weight), [math.fsum(weight[row]) for row in member], rtol=1e-11)
    np.testing.assert_allclose(spans.sum_rows(weight, X), member * weight @ X, rtol=1e-11)
    steps = 10.0 ** (direction * np.arange(200)[:, None] / 5) * random.uniform(1, 2, (200, 3))
    np.testing.assert_allclose(spans.sum_slots(steps), member.T @ steps, rtol=1e-11)
    np.testing.assert_allclose(spans.sum_slots(steps[:, 0]), member.T @ steps[:, 0], rtol=1e-11)


@pytest.mark.parametrize("shape", [(5, 3), (9001, 1), (4099, 7), (7, 3000), (40, 3000)])
def test_tiled_running_sums_are_running_sums(shape):
    values = np.random.default_rng(0).normal(size=shape)
    close(accumulate(values.copy()), values.cumsum(axis=0), 1e-10)
    close(accumulate(values.copy(), backwards=True), values[::-1].cumsum(axis=0)[::-1], 1e-10)


@pytest.mark.parametrize(
    "make",
    [
        lambda r: r.normal(size=5000),
        lambda r: r.integers(-3, 3, 5000) * 0.0,
        lambda r: 1 + r.integers(50, size=5000) * 2.0**-52,
        lambda r: 2**62 - r.integers(50, size=5000),
        lambda r: np.where(r.random(5000) < 0.1, np.inf, -r.random(5000)),
    ],
)
def test_the_packed_sort_is_a_stable_sort(make):
    values = make(np.random.default_rng(0))
    assert np.array_equal(sort_values(values)[1], np.argsort(values, kind="stable"))
