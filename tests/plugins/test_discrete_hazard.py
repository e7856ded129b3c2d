import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import riskset as rs
from riskset_plugins import DiscreteHazard
from riskset_validation import load
from support import close


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.sampled_from([1, 3, [0.5, 2, 2.5, 2.7, 99]]), st.booleans())
def test_a_classifier_that_learns_nothing_gives_kaplan_meier(seed, periods, late):
    random, rows = np.random.default_rng(seed), 30
    time = random.integers(int(late), 7, rows)
    y = rs.Outcome(
        time, np.arange(rows) % 3 > 0, random.integers(0, time) if late else None, random.uniform(1, 2, rows)
    )
    model = DiscreteHazard(classifier=DummyClassifier(), periods=periods).fit(None, y)
    times = np.arange(0, time.max(), 0.5)
    close(model.predict_survival(None, times).values, rs.kaplan_meier(y).at(times), 1e-5)


@pytest.mark.parametrize(
    "classifier",
    [None, DecisionTreeClassifier(), make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())],
    ids=["logistic", "tree", "takes no weights"],
)
def test_censoring_and_entry_inside_long_periods_bias_nothing(classifier):
    random, rows = np.random.default_rng(0), 40_000
    group = np.arange(rows) % 2
    rate, entry = np.where(group, 1.0, 0.5), np.maximum(random.uniform(-1, 1, rows), 0)
    time, censoring = entry + random.exponential(1 / rate), entry + random.exponential(np.where(group, 0.5, 2))
    y = rs.Outcome(np.minimum(time, censoring), time < censoring, entry)
    model, times = (
        DiscreteHazard(classifier=classifier, periods=[0.5, 1, 1.5]).fit({"group": group}, y),
        np.array([0.5, 1, 1.5]),
    )
    close(model.predict_survival({"group": [0, 1]}, times).values, np.exp(-np.outer([0.5, 1], times)), 0.015)


def test_trees_find_hazards_that_cross():
    random, group = np.random.default_rng(0), np.arange(20_000) % 2
    time = random.exponential(size=20_000) ** np.where(group, 1 / 2, 1 / 0.7)
    model = DiscreteHazard(classifier=DecisionTreeClassifier(), periods=20)
    model.fit({"group": group}, rs.Outcome(np.minimum(time, 2), time < 2))
    times = np.array([0.3, 1, 1.6])
    close(model.predict_survival({"group": [0, 1]}, times).values, np.exp(-(times ** np.c_[[0.7, 2]])), 0.015)


def test_with_no_effects_competing_risks_are_aalen_johansens():
    y = load("two-causes+tied+entry+weights").y
    model = rs.CauseSpecific(DiscreteHazard(classifier=DummyClassifier())).fit(None, y)
    close(model.predict_incidence(None, [3, 12], cause=2).values, rs.aalen_johansen(y, cause=2).at([3, 12]), 1e-9)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"classifier": LinearSVC()}, "no predict_proba"),
        ({"classifier": LogisticRegression}, "must be an estimator"),
        ({"classifier": make_pipeline(LogisticRegression(class_weight="balanced"))}, "class_weight='balanced'"),
        ({"classifier": AdaBoostClassifier(n_estimators=5)}, "times as many events"),
        ({"periods": 0}, "periods must be"),
        ({"periods": 2.5}, "periods must be"),
        ({"periods": [-1]}, "negative"),
        ({"missing": "keep"}, "does not support"),
    ],
)
def test_what_would_give_wrong_hazards_is_refused(options, says):
    sample = load("rossi")
    with pytest.raises(rs.DataError, match=says):
        DiscreteHazard(**options).fit(sample.X, sample.y)


def test_the_unit_of_the_weights_changes_nothing():
    sample = load("rossi+weights")
    shares = sample.changed(weight=sample.y.weight / sample.y.weight.sum())
    close(*(DiscreteHazard().fit(each.X, each.y).predict(sample.X) for each in (sample, shares)), 1e-9)


def test_a_classifier_that_takes_nan_gets_it():
    sample = load("rossi")
    X = sample.X.assign(age=sample.X.age.mask(sample.X.index % 5 == 0))
    model = DiscreteHazard(classifier=HistGradientBoostingClassifier(max_iter=5), missing="keep").fit(X, sample.y)
    assert np.isfinite(model.predict(X)).all()


class Forest(DiscreteHazard):
    classifier: object = RandomForestClassifier(3, max_depth=3)
    trusted_types = ("sklearn.tree._tree.Tree",)


def test_models_do_not_share_a_default_classifier():
    Forest().set_params(classifier__max_depth=9)
    assert Forest().classifier.max_depth == 3


def test_trees_are_saved_and_loaded_only_by_a_class_that_trusts_them(tmp_path, clean_registry, monkeypatch):
    sample, path = load("rossi"), tmp_path / "model"
    with pytest.raises(rs.PluginError, match=r"trusted_types = \('sklearn.tree._tree.Tree',\)"):
        rs.save(DiscreteHazard(classifier=Forest().classifier).fit(sample.X, sample.y), path)
    rs.register(rs.ModelSpec("trusting", Forest))
    for model in (DiscreteHazard(), Forest()):
        rs.save(model.fit(sample.X, sample.y), path)
        assert np.array_equal(rs.load(path).predict(sample.X), model.predict(sample.X))
    monkeypatch.setattr(Forest, "trusted_types", ())
    with pytest.raises(rs.DataError, match="Untrusted"):
        rs.load(path)


def test_a_pipeline_with_a_cache_is_not_saved(tmp_path):
    sample, classifier = load("rossi"), make_pipeline(StandardScaler(), LogisticRegression(), memory=str(tmp_path))
    with pytest.raises(rs.PluginError, match="memory names a folder"):
        rs.save(DiscreteHazard(classifier=classifier).fit(sample.X, sample.y), tmp_path / "model")
