"""Writes model files whose formulas only riskset 0.1.0 fitted this way, and its predictions from them.

Run it in this folder, with that release installed.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import riskset as rs
from riskset_plugins import Cox

FORMULAS = [
    "I(((a>0)&(b>2)&(k>1))==0) + I(((a>0)&~(b>2))==0) + I((~((a>0)&(k>2)))==1)",
    "I((a>0)&(b>2)==0) + I((a>0)&k==1)",
    "np.log(b)/np.log(2) + g:np.log(2)",
    "a:2019 + I(g=='absent')",
    "I(dose<=0.2) + a:C(dose)",
]

random = np.random.default_rng(0)
data = {
    "a": random.normal(size=60).round(2).tolist(),
    "b": random.uniform(1, 3, 60).round(2).tolist(),
    "k": random.integers(1, 4, 60).tolist(),
    "g": random.choice(["p", "q"], 60).tolist(),
    "dose": random.choice([0.1, 0.2, 0.3], 60).tolist(),
}
X, y = pd.DataFrame(data).astype({"dose": "float32"}), rs.Outcome(random.exponential(size=60), np.ones(60))
risks = []
for number, formula in enumerate(FORMULAS):
    model = Cox(formula=formula).fit(X, y)
    rs.save(model, f"{number}.model")
    risks.append(model.predict(X).tolist())
Path("expected.json").write_text(json.dumps({"data": data, "risks": risks}))
