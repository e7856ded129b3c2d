import os
import sys

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def A():
    """Ten rows with one cause, tied events, and a censoring tied with them."""
    import pandas as pd

    return pd.DataFrame(
        {
            "time": [2, 3, 3, 3, 5, 6, 6, 8, 9, 11],
            "event": [1, 1, 1, 0, 1, 1, 1, 0, 1, 0],
            "x": [1.5, 0, 2, 1, -1, 0.5, 1, -0.5, 0, -1.5],
            "z": [0, 1, 1, 0, 1, 0, 0, 1, 0, 1],
            "entry": [0, 0, 1, 2, 3, 0, 5, 2, 6, 4],
            "w": [1, 2, 1, 3, 1, 2, 1, 1, 2, 1],
            "g": list("bababababa"),
        }
    )


@pytest.fixture
def y(A):
    import riskset as rs

    return rs.Outcome(A.time, A.event)


@pytest.fixture
def D():
    """Twelve rows with two causes, which tie with each other and with censorings."""
    import pandas as pd

    return pd.DataFrame(
        {
            "time": [1, 2, 2, 2, 3, 4, 5, 5, 6, 7, 8, 9],
            "code": [1, 1, 2, 0, 2, 1, 0, 2, 1, 2, 0, 1],
            "x": [2, 1, 0, 1, -1, 0, 0.5, 1.5, 1, -0.5, 0, -1],
        }
    )


@pytest.fixture
def causes(D):
    import riskset as rs

    return rs.Outcome(D.time, D.code)


@pytest.fixture
def clean_registry(monkeypatch):
    """Forget whatever the test registers or installs."""
    from riskset.plugin.registry import registry

    monkeypatch.setattr("sys.path", list(sys.path))
    registry.cache_clear()
    yield
    registry.cache_clear()


@pytest.fixture(scope="session")
def bc():
    """flexsurv's `bc`: the German breast cancer study in years, in three groups by Sauerbrei and Royston's score."""
    import numpy as np
    import pandas as pd

    import riskset as rs
    from riskset_validation import load

    sample = load("gbsg2")
    X, age = sample.X, sample.X.age / 50
    terms = [age**-2, age**-0.5, X.tgrade != "I", np.exp(-0.12 * X.pnodes), np.sqrt(X.progrec + 1), X.horTh == "yes"]
    terms = np.column_stack(terms).astype(float)
    rank = rs.create("cox").fit(terms, sample.y).predict(terms).argsort().argsort()
    group = pd.Categorical.from_codes(rank // 229, ["good", "medium", "poor"])
    return pd.DataFrame({"group": group}), rs.Outcome(sample.y.time / 365, sample.y.event)
