"""Search spaces with distributions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import riskset as rs
from riskset_validation.benchmark.config import read_config
from riskset_validation.benchmark.learners import read_learners
from riskset_validation.benchmark.search import KINDS, draw_candidates, read_values


def learner(config=None, **given):
    return read_learners(read_config(config, given), [], {})[0]


def draws(given, count):
    distribution, random = read_values(given, "x"), np.random.default_rng(0)
    return np.array([distribution.draw(random) for _ in range(count)])


@pytest.mark.parametrize(
    ("given", "truth"),
    [
        ({"uniform": [-1, 3]}, stats.uniform(-1, 4)),
        ({"log_uniform": [1e-4, 10]}, stats.loguniform(1e-4, 10)),
        (stats.beta(2, 5), stats.beta(2, 5)),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
    ],
)
def test_draws_follow_their_distribution(given, truth):
    assert stats.kstest(draws(given, 500), truth.cdf).pvalue > 0.01


@pytest.mark.parametrize(("kind", "chances"), [("integer", np.ones(4)), ("log_integer", np.diff(np.log(range(2, 7))))])
def test_whole_numbers_include_both_ends(kind, chances):
    values, counts = np.unique(draws({kind: [2, 5]}, 2000), return_counts=True)
    assert list(values) == [2, 3, 4, 5]
    assert stats.chisquare(counts, 2000 * chances / chances.sum()).pvalue > 0.01


@settings(max_examples=30)
@given(st.sampled_from(KINDS), st.integers(1, 100), st.integers(1, 100), st.integers(1, 9), st.integers(0, 2**31))
def test_candidates_are_distinct_within_range_and_fixed_by_the_seed(kind, low, width, limit, seed):
    space = {"x": read_values({kind: [low, low + width]}, "x"), "rule": ["a", None]}
    found = draw_candidates(space, limit, seed)
    assert found == draw_candidates(space, limit, seed) == draw_candidates(space, 20, seed)[: len(found)]
    assert len({tuple(each.values()) for each in found}) == len(found) <= limit
    assert all(low <= each["x"] <= low + width for each in found)
    assert {type(each["x"]) for each in found} == {int if "integer" in kind else float}


def test_toml_python_and_a_model_spec_take_distributions(tmp_path):
    (tmp_path / "b.toml").write_text('models = [{name = "lasso", search = {penalty = {log_uniform = [1e-3, 1]}}}]')
    lasso, space = type(rs.create("lasso")), {"penalty": {"log_uniform": (0.001, 1.0)}}
    expected = learner(tmp_path / "b.toml").candidates(5, 1)
    assert len(expected) == 5
    assert expected != learner(tmp_path / "b.toml").candidates(5, 2)
    assert learner(models={"name": lasso(), "search": space}).candidates(5, 1) == expected
    spec = rs.ModelSpec("own", lasso, search_space=space)
    assert learner(models={"name": spec, "tune": True}).candidates(5, 1) == expected
    spec = rs.ModelSpec("own", lasso, search_space={"screen": stats.randint(1, 4)})
    assert sorted(each["screen"] for each in learner(models={"name": spec, "tune": True}).candidates(9, 1)) == [1, 2, 3]


def test_a_scipy_distribution_is_known_by_its_parameters():
    first, same, other = (read_values(stats.loguniform(0.01, high), "x").description for high in (1, 1, 2))
    assert first == same != other


class Unseeded:
    def rvs(self, random_state):
        return np.random.default_rng().random()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"loguniform": [1, 2]}, "Did you mean 'log_uniform'"),
        ({"uniform": [1, 2], "integer": [1, 2]}, "exactly one of the keys"),
        ({"log_uniform": [0, 1]}, "must start above 0"),
        ({"uniform": [2, 1]}, "low below high"),
        ({"uniform": [0, np.inf]}, "two finite numbers"),
        ({"uniform": 1}, "two finite numbers"),
        ({"integer": [1, 2.5]}, "two whole numbers"),
        ({"uniform": [10, 99]}, "cannot take the draws of search.max_iter"),
        (stats.loguniform, "No value can be drawn"),
        (stats.loguniform(2, 1), "No value can be drawn"),
        (Unseeded(), "ignores the random_state"),
    ],
)
def test_a_bad_distribution_is_named(given, message):
    with pytest.raises(rs.DataError, match=message):
        learner(models={"name": "cox", "search": {"max_iter": given}})
