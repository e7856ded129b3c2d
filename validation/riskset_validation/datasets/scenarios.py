"""Simulated scenarios whose true curves are known, so that a benchmark can score models against them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset_validation.datasets.dataset import Dataset, Sample

FOLLOW_UP = 3.0


@dataclass(frozen=True, kw_only=True)
class Scenario(Sample):
    """A sample in which cause k has the cumulative hazard `rates[k] * t ** shape`, each with a value for every row.

    Attributes:
        training_entry: When each row would enter a study. A benchmark trains only on the rows that last that long,
            from then on, and tests on whole lives.
    """

    rates: Floats
    shape: Floats
    training_entry: Floats | None = None

    def incidence(self, times: Floats) -> Floats:
        """Causes × rows × times of the true cumulative incidence."""
        total = self.rates.sum(axis=0)
        return (self.rates / total)[..., None] * -np.expm1(-total[:, None] * times ** self.shape[:, None])

    def rows(self, rows: np.ndarray) -> "Scenario":
        entry = None if self.training_entry is None else self.training_entry[rows]
        subset = {"rates": self.rates[:, rows], "shape": self.shape[rows], "training_entry": entry}
        return replace(self, X=self.X.iloc[rows], y=self.y[rows], **subset)


Truth = tuple[list[Floats], Floats | float]


def _proportional(x: Floats) -> Truth:
    return [0.7 * x[0] - 0.5 * x[1] + 0.3 * x[2]], 1.5


def _crossing(x: Floats) -> Truth:
    return [0.3 * x[1]], np.where(x[0] > 0, 3.0, 0.6)


def _nonlinear(x: Floats) -> Truth:
    return [1.2 * np.abs(x[0]) - 1 + np.sign(x[1] * x[2]) * 0.6 + 0.8 * np.sin(2 * x[3])], 1.5


def _sparse(x: Floats) -> Truth:
    return [0.6 * (x[0] - x[1] + x[2] - x[3] + x[4])], 1.5


def _competing(x: Floats) -> Truth:
    return [0.7 * x[0] + 0.4 * x[1] - 0.6, 0.7 * x[0] - 0.6 * x[2] - 0.8], 1.2


def simulate(truth: Callable[[Floats], Truth], rows: int, columns: int, delayed: bool = False) -> Scenario:
    """Independent normal predictors, and uniform censoring. `truth` gives each cause's log rate, and the shape."""
    import pandas as pd

    # NumPy promises never to change the stream of RandomState.
    random = np.random.RandomState([*truth.__name__.encode(), rows])
    X = random.normal(size=(rows, columns))
    log_rates, power = truth(X.T)
    rates, shape = np.exp(log_rates), np.broadcast_to(power, rows)
    latent = np.vstack([random.uniform(0, FOLLOW_UP, rows), random.exponential(1 / rates) ** (1 / shape)])
    # A third are followed from the start, so that the early hazard can be learned.
    entry = np.maximum(random.uniform(-0.5, 1, rows), 0) if delayed else None
    table = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(columns)])
    y = rs.Outcome(latent.min(axis=0), latent.argmin(axis=0))
    return Scenario(table, y, rates=rates, shape=shape, training_entry=entry)


DATASETS = [
    Dataset(f"scenario-{name}", load, f"Simulated: {source}", features, simulated=True)
    for name, load, source, features in [
        (
            "proportional",
            partial(simulate, _proportional, 900, 6),
            "proportional hazards, linear in 3 of 6 predictors",
            (),
        ),
        (
            "crossing",
            partial(simulate, _crossing, 900, 6),
            "a falling and a rising hazard, whose survival curves cross",
            (),
        ),
        ("nonlinear", partial(simulate, _nonlinear, 900, 6), "a V shape, a wave and an interaction", ()),
        ("sparse-wide", partial(simulate, _sparse, 300, 500), "5 of 500 predictors matter", ("wide",)),
        (
            "competing",
            partial(simulate, _competing, 900, 6),
            "two causes with proportional cause-specific hazards",
            ("causes",),
        ),
        (
            "delayed-entry",
            partial(simulate, _proportional, 1200, 6, delayed=True),
            "proportional hazards, delayed entry in training rows",
            (),
        ),
    ]
]
