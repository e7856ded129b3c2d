"""Small simulated datasets that stay the same for ever, so that values from R can be frozen for them."""

from functools import partial

import numpy as np

import riskset as rs
from riskset_validation.datasets.dataset import Dataset, Sample


def _simulate(causes: int, rows: int = 300) -> Sample:
    import pandas as pd

    # NumPy promises never to change the stream of RandomState.
    random = np.random.RandomState(causes)
    X = pd.DataFrame({"a": random.normal(size=rows), "b": random.normal(size=rows), "c": random.randint(2, size=rows)})
    X = X.round(3).assign(group=np.array(["low", "mid", "top"])[random.randint(3, size=rows)])
    rates = np.exp([0.7 * X.a + 0.5 * X.c - 0.5 * (X.group == "top"), -0.3 - 0.4 * X.a + 0.6 * X.b][:causes]) / 10
    latent = np.vstack([random.uniform(0, 25, size=rows), random.exponential(1 / rates)])
    return Sample(X, rs.Outcome(latent.min(axis=0).round(5), latent.argmin(axis=0)))


DATASETS = [
    Dataset("one-cause", partial(_simulate, 1), "Simulated proportional hazards", ("categories",), simulated=True),
    Dataset(
        "two-causes",
        partial(_simulate, 2),
        "Simulated proportional cause-specific hazards",
        ("categories", "causes"),
        simulated=True,
    ),
]
