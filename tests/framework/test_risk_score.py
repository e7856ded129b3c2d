"""A score from any learner gets Cox's baseline, and the partial likelihood as its loss."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import riskset as rs
from riskset.backend import PartialLikelihood, RiskSets, ScoreLoss
from riskset_plugins import Cox
from riskset_validation import load
from support import close

EVERYTHING = rs.Supports.WEIGHTS | rs.Supports.ENTRY | rs.Supports.STRATA | rs.Supports.OFFSET


class Linear(rs.RiskScoreModel):
    coef: object = None
    shift: float = 0.0

    supports = EVERYTHING

    def _fit(self, X, y):
        self.calls_ = []

    def _risk(self, X):
        self.calls_.append(len(X))
        return X.matrix @ self.coef + self.shift + (0 if X.offset is None else X.offset)


@pytest.mark.parametrize("shift", [900, -900])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_coxs_linear_predictor_plus_a_constant_gives_coxs_curves(ties, shift):
    sample = load("veteran+entry+strata+weights+offset")  # The harness holds this Cox fit to R's.
    cox = Cox(ties=ties, **sample.roles).fit(sample.X, sample.y)
    model = Linear(coef=cox.coef_, shift=shift, ties=ties, **sample.roles).fit(sample.X, sample.y)
    times, since = np.unique(sample.y.time)[:-8], np.arange(len(sample)) % 30
    close(
        model.predict_survival(sample.X, times, extend=True).values,
        cox.predict_survival(sample.X, times, extend=True).values,
        1e-9,
    )
    ours, theirs = (each.predict_survival(sample.X, given=since).remaining() for each in (model, cox))
    close(ours.restricted_mean(100), theirs.restricted_mean(100), 1e-9)
    close(ours.median(), theirs.median(), 1e-9)


def test_it_serves_competing_risks_as_cox_does():
    sample = load("two-causes+tied")
    cox = rs.CauseSpecific(Cox()).fit(sample.X, sample.y)
    model = rs.CauseSpecific({cause: Linear(coef=part.coef_) for cause, part in cox.models_.items()})
    got, expected = (each.predict_incidence(sample.X, [3, 9], cause=2) for each in (model.fit(sample.X, sample.y), cox))
    close(got.values, expected.values, 1e-9)


def test_whole_curves_ask_the_learner_once():
    sample = load("rossi")
    model = Linear(coef=np.full(7, 0.1)).fit(sample.X, sample.y)
    curves = model.predict_survival(sample.X[:50])
    curves.quantile(0.1), curves.restricted_mean(30)
    assert model.calls_ == [len(sample), 50]
    close(model.predict(sample.X), sample.X.sum(axis=1) / 10, 1e-12)
    assert model.predict_survival(sample.X[:0], [5]).values.shape == (0, 1)


@pytest.mark.parametrize(("coef", "says"), [(1e3, "must be a log relative hazard"), (np.inf, "NaN|infinite")])
def test_a_score_that_is_no_log_hazard_is_refused(coef, says):
    sample, model = load("larynx"), Linear(coef=np.full(4, coef))
    with pytest.raises(rs.PluginError, match=says), np.errstate(invalid="ignore"):
        model.fit(sample.X, sample.y)
    assert not model.__sklearn_is_fitted__()


@given(st.integers(0, 10_000), st.sampled_from(["efron", "breslow"]))
def test_the_gradient_and_curvature_are_the_derivatives_of_the_loss(seed, ties):
    random, rows = np.random.default_rng(seed), 12
    time = random.integers(2, 6, rows)
    y = rs.Outcome(time, np.arange(rows) % 4 > 0, random.integers(0, time), random.uniform(0.5, 2, rows))
    loss = ScoreLoss(PartialLikelihood(RiskSets(y, np.arange(rows) % 2, 2), ties), random.normal(size=rows))
    scores, steps = random.normal(size=rows), 1e-5 * np.eye(rows)
    close(loss.gradient(scores), [(loss.value(scores + h) - loss.value(scores - h)) / 2e-5 for h in steps], 1e-7)
    slopes = [(loss.gradient(scores + h) - loss.gradient(scores - h)) / 2e-5 for h in steps]
    close(loss.curvature(scores), np.diag(slopes), 1e-7)


class Booster(rs.RiskScoreModel):
    interface: str = "train"

    supports = EVERYTHING

    def _fit(self, X, y):
        import lightgbm

        options = {"objective": self.loss(X, y), "num_leaves": 2, "learning_rate": 0.5, "verbose": -1, "n_jobs": 1}
        if self.interface == "train":
            self.booster_ = lightgbm.train(options, lightgbm.Dataset(X.matrix, np.zeros(len(X))), 40)
        else:
            self.booster_ = lightgbm.LGBMRegressor(n_estimators=40, **options).fit(X.matrix, np.zeros(len(X))).booster_

    def _risk(self, X):
        return self.booster_.predict(X.matrix)


@pytest.mark.parametrize("interface", ["train", "scikit-learn"])
def test_lightgbm_on_one_indicator_finds_coxs_coefficient(interface):
    sample = load("rossi+entry+strata+weights")
    options = {"formula": "fin", "strata": "stratum"}
    got, expected = (
        model.fit(sample.X, sample.y).predict_survival(sample.X, [30]).values
        for model in (Booster(interface=interface, **options), Cox(**options))
    )
    close(got, expected, 1e-5)


def test_a_loss_refuses_the_scores_of_other_rows():
    with pytest.raises(rs.DataError, match="loss of those rows"):
        Linear().loss(np.zeros((3, 1)), rs.Outcome([1, 2, 3], [1, 1, 0])).gradient([0, 0])


def test_a_score_is_ranked_within_matched_sets():
    sample = load("one-cause")
    X = sample.X[["a"]].assign(set=np.arange(300) // 3)
    validated = rs.cross_validate(Linear(coef=np.ones(1), strata="set"), X, sample.y)
    close(validated.risk, X.a, 1e-12)


def test_the_offset_counts_once_whether_or_not_the_score_adds_it():
    class Forgetful(Linear):
        def _risk(self, X):
            return X.matrix @ self.coef

    sample = load("rossi+offset")
    cox = Cox(**sample.roles).fit(sample.X, sample.y)
    model = Forgetful(coef=cox.coef_, **sample.roles).fit(sample.X, sample.y)
    close(model.predict_survival(sample.X, [30]).values, cox.predict_survival(sample.X, [30]).values, 1e-9)


@pytest.mark.parametrize("fitted_on", [csr_array, np.asarray])
def test_xgboost_gets_new_rows_sparse_or_dense_as_its_training_rows_were(fitted_on):
    import xgboost

    class Trees(rs.RiskScoreModel):
        supports = rs.Supports.SPARSE

        def _fit(self, X, y):
            self.booster_ = xgboost.train({"nthread": 1}, xgboost.DMatrix(X), 5, obj=self.loss(X, y))

        def _risk(self, X):
            return self.booster_.predict(xgboost.DMatrix(X), output_margin=True)

    sample = load("rossi")
    X = sample.X.to_numpy(dtype=float)
    model = Trees().fit(fitted_on(X), sample.y)
    assert np.array_equal(model.predict(X), model.predict(csr_array(X)))
    assert model.score(X, sample.y) > 0.7
