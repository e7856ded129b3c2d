"""Made these files with riskset 0.1.0, and must not be run with any later version.

`expected.json` holds that version's columns, and its risk scores for the rows that each model was fitted on.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import riskset as rs
from riskset.io.model_files.archive import VERSION
from riskset_plugins import Cox, SurvivalTree

assert VERSION == 1
warnings.simplefilter("ignore", rs.FitWarning)
folder, random, n = Path(__file__).parent, np.random.default_rng(0), 150
X = pd.DataFrame(
    {name: random.normal(mean, 1, n) for mean, name in enumerate(["a", "c", "CD4+", "CD4-", "ph.ecog", "ph_ecog"])}
)
X = X.assign(b=random.uniform(1, 5, n), gappy=X.c.mask(random.random(n) < 0.3) - 1).round(2)
X = X.assign(k=random.integers(1, 5, n), g=random.choice(list("uvw"), n), h=random.choice(list("pq"), n))
y = rs.Outcome(random.exponential(np.exp(X.gappy.fillna(0) > 0).astype(float)), random.random(n) < 0.9)
formulas = {
    "transforms": "center(a) + scale(b) + standardize(c) + poly(`CD4+`, 3) + poly(k, 2, raw=True) + abs(a)",
    "splines": "ns(a, df=3):h + bs(b, df=4, degree=2) + scale(ns(c, df=2)) + ns(log(k), knots=np.log([2, 3]))",
    "cubic": "cr(a, df=3, constraints='center') + cc(b, df=2) + cs(c, df=3, upper_bound=2, extrapolation='clip')",
    "contrasts": "C(g, contr.sum) * C(h, contr.treatment('q')) + C(k, contr.poly) + a:C(g, contr.helmert) + C(b > 2)",
    "interactions": "g:h + 2:a:g + C(k, contr.diff):b + `ph.ecog`:C(g, [[1, 0], [0, 1], [-1, -1]])",
    "conditions": "I((a > 0) + (b > 4)) + I((a > 1) ^ (c > 1)) + I(-(k > 2)) + I((a > 0) * (b > 2) + (g == 'u'))",
    "undefined": "I(log(a) > 0) + I(log(c) != 0):b + np.where(log(a - 1), b, 0) + exp10(b / 5)",
    "similar-names": "scale(`CD4+`) + scale(`CD4-`) + center(`ph.ecog`) + ph_ecog + I(center(`CD4+`) * center(`CD4-`))",
}
models = {name: Cox(formula=formula) for name, formula in formulas.items()}
models["gaps"] = SurvivalTree(formula="I(gappy > 0) + a", missing="keep", min_samples_leaf=20)
expected = {}
for name, model in models.items():
    model.fit(X, y).predict(X[:5])
    rs.save(model, folder / f"{name}.model")
    # That version learned some means again at each prediction, so only all the training rows give the fit's scores.
    expected[name] = {"columns": model.columns_, "risk": model.predict(X).round(11).tolist()}
X.to_csv(folder / "data.csv", index=False)
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
