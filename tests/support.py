"""What several test modules share. Six-decimal values in the tests come from R survival 3.8-12."""

import importlib
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
from click.testing import CliRunner
from hypothesis import strategies as st

import riskset as rs
from riskset.cli import main
from riskset.plugin.registry import registry


def close(got, expected, tolerance=1e-6):
    np.testing.assert_allclose(np.squeeze(got), np.squeeze(expected), rtol=0, atol=tolerance)


class Recorder(rs.HazardModel):
    """Keeps what a backend is given."""

    supports = rs.Supports.MISSING

    def _fit(self, X, y):
        self.X_ = X

    def _risk(self, X):
        self.asked_ = X
        return np.zeros(len(X))

    def encode(self, X):
        self.predict(X)
        return self.asked_


class ConstantHazard(rs.HazardModel):
    """h(t | x) = rate × exp(x's sum × effect), whatever the data. Its likelihood has a closed form."""

    rate: float = 0.2
    effect: float = 0.5

    supports = rs.Supports.INTERVALS | rs.Supports.ENTRY | rs.Supports.WEIGHTS
    smooth = True

    def _fit(self, X, y):
        self.rows_ = len(y)

    def _cumulative_hazard(self, X, times):
        return self.rate * np.exp(self.effect * X.sum(axis=1))[:, None] * times


def riskset(*arguments, **options):
    """Run the command line in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def install(package, target):
    """Install a plugin package into a folder of its own, and have the registry look again."""
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", str(target)]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, str(package)], check=True, capture_output=True)
    sys.path.append(str(target))
    importlib.invalidate_caches()
    registry.cache_clear()


@dataclass
class Drawn:
    X: np.ndarray
    time: np.ndarray
    code: np.ndarray
    entry: np.ndarray | None
    weight: np.ndarray
    strata: np.ndarray

    @property
    def y(self):
        return rs.Outcome(self.time, self.code, self.entry, self.weight, censored=0)

    def at_risk(self, t, stratum=None):
        """Straight from the definition."""
        entered = True if self.entry is None else self.entry < t
        return (self.time >= t) & entered & (True if stratum is None else self.strata == stratum)


@st.composite
def survival_data(draw, causes=1, entry=True, weights=True, strata=True, smallest=4, largest=40):
    """Small data in which ties, delayed entry, weights and strata each may or may not occur."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n = draw(st.integers(smallest, largest))
    time = random.integers(1, draw(st.sampled_from([4, 12, 1000])), n).astype(float)
    code = random.integers(1, causes + 1, n) * (random.random(n) < 0.7)
    code[:causes] = np.arange(1, causes + 1)
    groups = np.unique(random.integers(3 if strata and draw(st.booleans()) else 1, size=n), return_inverse=True)[1]
    return Drawn(
        random.normal(size=(n, 2)),
        time,
        code,
        np.floor(time * random.random(n) * (random.random(n) < 0.5)) if entry and draw(st.booleans()) else None,
        random.uniform(0.2, 3, n) if weights and draw(st.booleans()) else np.ones(n),
        groups,
    )


def numerical_derivative(function, at, step=1e-6):
    """Central differences: one row for each element of `at`."""
    at = np.asarray(at, dtype=float)
    return np.array([(function(at + h) - function(at - h)) / (2 * step) for h in np.eye(len(at)) * step])
