import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln, log_ndtr

import riskset as rs
from riskset.backend import Jet, exp_remainder, log_one_minus_exp
from support import numerical_derivative

FORMULAS = [
    lambda a, b: a * b - a / b + 2 / a - (3 - b),
    lambda a, b: np.exp(-a * a * b) + np.log(a + b) * np.sqrt(a),
    lambda a, b: a**b + 2**a + b**3 + np.square(a - b),
    lambda a, b: np.log1p(a * b) * np.expm1(-b) + np.logaddexp(a, b * a),
    lambda a, b: log_ndtr(a - 3 * b) + gammaln(a * b),
    lambda a, b: np.where(np.array([True]), a * b, 7.0) + np.where(a < -1, a, b * b),
    lambda a, b: exp_remainder(a - b, 1) + exp_remainder(a * b, 2) + log_one_minus_exp(-a * b),
]


@pytest.mark.parametrize("formula", FORMULAS)
@given(st.floats(0.3, 2), st.floats(0.3, 2))
def test_a_jet_carries_the_derivatives_of_its_formula(formula, a, b):
    def first(at):
        jet = formula(*Jet.variables(at))
        return np.ravel([jet.first[0], jet.first[1]])

    jet, at = formula(*Jet.variables(np.array([a, b]))), [a, b]
    assert jet.value == pytest.approx(formula(*np.array(at)))
    assert first(np.array(at)) == pytest.approx(numerical_derivative(lambda x: formula(*x), at).ravel(), abs=1e-6)
    second = [np.ravel(jet.second.get((min(j, k), max(j, k)), 0))[0] for j in (0, 1) for k in (0, 1)]
    assert second == pytest.approx(numerical_derivative(first, at).ravel(), abs=1e-5)


def test_a_function_with_no_rule_is_named():
    (x,) = Jet.variables([np.ones(2)])
    for call, name in [(np.sin, "sin"), (np.sum, "sum"), (lambda x: np.clip(x, 0, 1), "clip")]:
        with pytest.raises(rs.PluginError, match=f"derivatives of {name} are not known"):
            call(x)


def test_the_special_functions_keep_their_digits_at_the_ends():
    assert exp_remainder(np.array([0, 1e-9, -1e6]), 2) == pytest.approx([1 / 2, 1 / 2 + 1e-9 / 6, 1e-6 - 1e-12], 1e-14)
    assert log_one_minus_exp(np.array([-1e-200, -500])) == pytest.approx([np.log(1e-200), -np.exp(-500)], 1e-14, 0)
