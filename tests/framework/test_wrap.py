"""A wrapped estimator gives what the estimator gives alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, CoxTimeVaryingFitter, KaplanMeierFitter, WeibullAFTFitter
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge

import riskset as rs
from riskset_plugins import Cox, FineGray
from riskset_validation import load
from support import close


@pytest.mark.parametrize(
    "estimator",
    [
        GradientBoostingSurvivalAnalysis(loss="squared", n_estimators=10, random_state=0),
        GradientBoostingSurvivalAnalysis(n_estimators=10, random_state=0),
        make_pipeline(StandardScaler(), IPCRidge()),
    ],
    ids=["squared", "cox", "ridge"],
)
def test_the_score_points_the_way_that_the_estimator_means(estimator):
    sample = load("one-cause")
    X, y = sample.X[["a", "b", "c"]], sample.y
    model = rs.wrap(estimator).fit(X, y)
    close(model.score(X, y), estimator.fit(X, y.to_structured()).score(X, y.to_structured()), 1e-4)
    curves = model.predict_survival(X, [5])
    assert rs.metrics.concordance(y, curves, horizon=5).value > 0.6
    close(curves.values.mean(), rs.kaplan_meier(y).at(5).item(), 0.02)


def test_a_pipeline_gets_names_text_and_gaps_and_takes_nested_parameters():
    sample = load("one-cause")
    X, y = sample.X.assign(a=sample.X.a.mask(sample.X.index % 9 == 0), c=sample.X.c > 0), sample.y
    columns = make_column_transformer(
        (SimpleImputer(), ["a"]),
        (OneHotEncoder(drop="first"), make_column_selector(dtype_include=[object, bool])),
    )
    pipeline = make_pipeline(columns, CoxPHSurvivalAnalysis())
    changes = {"coxphsurvivalanalysis__alpha": 5.0, "columntransformer__simpleimputer__strategy": "median"}
    wrapped = rs.wrap(pipeline)
    model = wrapped.clone(**changes).fit(X, y)
    assert wrapped.get_params()["coxphsurvivalanalysis__alpha"] == pipeline[-1].alpha == 0
    close(model.predict(X.iloc[:, ::-1]), pipeline.set_params(**changes).fit(X, y.to_structured()).predict(X), 1e-12)
    assert len(model.estimator_.coef_) == 4


def test_an_estimator_sees_the_encoded_columns_by_name():
    sample = load("one-cause")
    model = rs.wrap(CoxPHSurvivalAnalysis()).fit(sample.X, sample.y)
    assert list(model.estimator_.feature_names_in_) == ["a", "b", "c", "group[T.mid]", "group[T.top]"]


@pytest.mark.parametrize("last", [Cox(), rs.CauseSpecific(Cox()), FineGray()], ids=repr)
def test_scaling_before_a_riskset_model_changes_nothing_and_is_saved(last, tmp_path, clean_registry):
    sample = load(f"{'one-cause' if isinstance(last, Cox) else 'two-causes'}+entry+weights")
    X, y = sample.X.set_axis(sample.X.index + 5), sample.y
    model = rs.wrap(make_pipeline(StandardScaler().set_output(transform="pandas"), last))
    rs.register(rs.ModelSpec("scaled", model))
    rs.save(model.fit(X, y), tmp_path / "model")
    expected = last.clone().fit(X, y)
    for each in (model, rs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        close(
            each.predict_incidence(X, cause=1).at([2, 9]), expected.predict_incidence(X, [2, 9], cause=1).values, 1e-9
        )
    assert model.capabilities.joint == expected.capabilities.joint


def test_lifelines_weibull_takes_entry_and_weights():
    sample = load("lung+entry+counts")
    X, y = sample.X[["age", "sex"]], sample.y
    model = rs.wrap(WeibullAFTFitter()).clone(penalizer=0.1).fit(X, y)
    table = X.assign(time=y.time, event=y.event, entry=y.entry, weight=y.weight)
    alone = WeibullAFTFitter(penalizer=0.1).fit(table, "time", "event", entry_col="entry", weights_col="weight")
    close(model.predict_survival(X, [0, 99.5]).values[:, 1], alone.predict_survival_function(X, [99.5]).iloc[0], 1e-9)


def test_lifelines_cox_steps_keeps_its_strata_and_refuses_entry():
    sample = load("veteran+untied")
    model, times = rs.wrap(CoxPHFitter(strata=["Celltype"])), [0.5, 30.3, 100]
    expected = Cox(strata="Celltype").fit(sample.X, sample.y).predict_survival(sample.X, times).values
    close(model.fit(sample.X, sample.y).predict_survival(sample.X, times).values, expected, 1e-4)
    with pytest.raises(rs.DataError, match="does not support entry"):
        model.fit(sample.X, load("veteran+entry").y)


def test_it_serves_competing_risks_and_cross_validation():
    sample = load("two-causes")
    wrapped, own = rs.wrap(CoxPHSurvivalAnalysis(tol=1e-14)), Cox(ties="breslow")
    got, expected = (
        rs.cross_validate(rs.CauseSpecific(model), sample.X, sample.y, folds=2, cause=2) for model in (wrapped, own)
    )
    close(got.curves.values, expected.curves.values, 1e-9)


def test_it_also_stands_for_its_class():
    wrapped = rs.wrap(CoxPHSurvivalAnalysis(ties="efron"))

    class Mine(wrapped):
        pass

    assert (wrapped(alpha=2).alpha, Mine().ties, rs.ModelSpec("x", wrapped).model) == (2, "efron", type(wrapped))
    with pytest.raises(rs.PluginError, match="before it is wrapped"):
        rs.ModelSpec("x", wrapped(alpha=2))


@pytest.mark.parametrize(
    ("estimator", "says"),
    [
        (KaplanMeierFitter(), "regression fitters"),
        (CoxTimeVaryingFitter(), "regression fitters"),
        (LogisticRegression(), "DiscreteHazard"),
        (StandardScaler(), "needs the methods"),
        (Cox(), "already"),
        (CoxPHFitter, "not its class"),
    ],
)
def test_what_cannot_be_wrapped_says_why(estimator, says):
    with pytest.raises(rs.PluginError, match=says):
        rs.wrap(estimator)


def test_an_estimator_that_cannot_be_saved_says_what_to_do(tmp_path, clean_registry):
    model = rs.wrap(WeibullAFTFitter())
    rs.register(rs.ModelSpec("aft", model))
    model.fit(pd.DataFrame({"x": np.arange(6) % 2}), rs.Outcome([1, 2, 3, 4, 5, 6], [1, 1, 0, 1, 1, 1]))
    with pytest.raises(rs.PluginError, match="_get_state.*use pickle"):
        rs.save(model, tmp_path / "model")


def test_a_pipeline_may_choose_columns_by_any_type_and_swap_its_steps():
    sample = load("one-cause")
    X, y = sample.X.astype({"group": "string", "c": "int32"}), sample.y
    columns = make_column_transformer(
        ("passthrough", make_column_selector(dtype_include="integer")),
        (OneHotEncoder(drop="first"), make_column_selector(dtype_include="string")),
    )
    model = rs.wrap(make_pipeline(FunctionTransformer(), columns, Cox())).clone(cox=Cox(ties="breslow")).fit(X, y)
    expected = Cox(formula="c + group", ties="breslow").fit(X, y)
    for new in (X, {"a": 0, "b": 0, "c": 0.5, "group": "top"}):
        close(model.predict(new), expected.predict(new), 1e-9)
    fitter = rs.wrap(make_pipeline(StandardScaler(), CoxPHFitter())).clone(coxphfitter__penalizer=0.5)
    assert fitter.fit(X, y).estimator_.penalizer == 0.5


def test_a_last_step_keeps_the_follow_up_of_its_strata():
    sample, own = load("veteran"), Cox(strata="Celltype")
    wrapped = rs.wrap(make_pipeline(own)).fit(sample.X, sample.y)
    with pytest.warns(rs.FollowUpWarning):
        got, expected = (
            each.predict_survival(sample.X, [400]).values for each in (wrapped, own.fit(sample.X, sample.y))
        )
    close(got, expected, 1e-12)
    close(wrapped.score(sample.X, sample.y), own.score(sample.X, sample.y), 1e-12)
