"""The models in this folder, and what each is asked. This runs under riskset 0.1.0 and every later version."""

from dataclasses import dataclass

import numpy as np

import riskset as rs
from riskset.backend import BaselineHazard, CentredRows, ProportionalCurves
from riskset_plugins import Cox
from riskset_validation import load

FORMULA = "ns(a, df=2) + C(group, contr.sum) + bs(b, df=3)"
TIMES = [2.0, 9.0]


@dataclass(frozen=True)
class Training:
    """A plugin's own record, which has the name of one of riskset's."""

    rate: float
    sizes: dict


class Outside(rs.HazardModel):
    """A plugin that declares nothing, and keeps its own records beside riskset's."""

    shape: float = 1.5
    smooth = True

    def _fit(self, X, y):
        self.own_ = Training(float(y.event.sum() / (y.time**self.shape).sum()), {("rows", 1): len(y)})
        self.effect_ = np.linalg.lstsq(X, y.event - y.event.mean())[0]
        self.curves_ = rs.Curves.survival([1, 5, 20], [0.9, 0.6, 0.2], whole=True)
        self.test_ = rs.logrank(y, by=X[:, 0] > 0)
        self.difference_ = rs.restricted_mean_difference(y, by=X[:, 0] > 0, t=5)

    def _cumulative_hazard(self, X, times):
        return np.outer(np.exp(X @ self.effect_), self.own_.rate * times**self.shape)


class OutsideBaseline(rs.HazardModel):
    """A plugin built from `riskset.backend`, with fixed coefficients."""

    uses_design = True

    def _fit(self, X, y):
        rows, coef = CentredRows.prepare(X, y, "efron"), np.full(len(X.columns), 0.1)
        baseline = BaselineHazard.estimate(rows.likelihood.at(rows.X @ coef))
        self.fit_ = ProportionalCurves(coef, rows.centre, 0.0, baseline)

    def _cumulative_hazard(self, X, times):
        return self.fit_.cumulative_hazard(X, times)


class OutsideCox(Cox):
    def _fit(self, X, y):
        super()._fit(X, y)
        self.note_ = "mine"


def register():
    for name, model in [("outside", Outside), ("outside-baseline", OutsideBaseline), ("outside-cox", OutsideCox)]:
        rs.register(rs.ModelSpec(name, model))


def models():
    make = rs.create
    return {
        "cox": make("cox", formula=FORMULA, strata="c"),
        "cox-robust": make("cox", robust=True, ties="breslow"),
        "time-varying-cox": make("time-varying-cox", formula="ns(a, df=2) + b", varying="b"),
        "kaplan-meier": make("kaplan-meier", strata="c"),
        "aalen-johansen": make("aalen-johansen", strata="c"),
        "fine-gray": make("fine-gray", formula=FORMULA, cause=1),
        "fine-gray-all": make("fine-gray", formula="a + b"),
        "lasso": make("lasso", formula=FORMULA, penalties=8, folds=3),
        "tree": make("tree"),
        "forest": make("forest", n_estimators=25, formula=FORMULA),
        "incidence-forest": make("incidence-forest", n_estimators=25),
        "cause-specific": rs.CauseSpecific(Cox(formula=FORMULA, strata="c")),
        "cause-specific-mixed": rs.CauseSpecific({1: Cox(formula="a + group"), 2: make("kaplan-meier")}),
        "outside": Outside(),
        "outside-baseline": OutsideBaseline(),
        "outside-cox": OutsideCox(formula="a + group"),
    }


def rows_for(model):
    sample = load("one-cause" if isinstance(model, rs.HazardModel) else "two-causes")
    return sample.X[:80], sample.y[:80]


def questions(model):
    """Each question, as a function. A model answers only some."""
    X, y = rows_for(model)
    new = X[:3]
    return {
        "risk": lambda: model.predict(new, cause=1),
        "incidence": lambda: model.predict_incidence(new, TIMES, cause=1).values,
        "conditional incidence": lambda: model.predict_incidence(new, TIMES, cause=1, given=[0.5, 1, 3]).values,
        "errors": lambda: model.predict_incidence(new, TIMES, cause=1, level=0.9).se,
        "conditional errors": lambda: model.predict_incidence(new, TIMES, cause=1, level=0.9, given=1).se,
        "survival's upper bound": lambda: model.predict_survival(new, TIMES, level=0.9).upper,
        "hazard": lambda: model.predict_cumulative_hazard(new, TIMES, cause=1).values,
        "hazard's errors": lambda: model.predict_cumulative_hazard(new, TIMES, cause=1, level=0.9).se,
        "coefficients": lambda: model.coef_,
        "standard errors": lambda: model.se_,
        "likelihood": lambda: model.loglik_,
        "second cause": lambda: model.models_[2].coef_,
        "martingale residuals": lambda: model.residuals(X, y)[:10],
        "dfbeta": lambda: model.residuals(X, y, "dfbeta")[:3],
        "path": lambda: model.path_.coef,
        "other rule": lambda: model.with_rule("1se").coef_,
        "out of bag": lambda: model.out_of_bag(X, y).predict(cause=1)[:10],
        "score": lambda: model.score(X, y),
        "kept curves": lambda: [*model.curves_.at([0.5, 6])[0], *model.curves_.restricted_mean(7)],
        "kept results": lambda: [model.test_.p_value, model.difference_.lower, model.own_.sizes["rows", 1]],
        "kept note": lambda: len(model.note_),
    }
