"""Simulated inputs for timing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.peers.data import PeerData


@dataclass(frozen=True)
class SimulatedData:
    X: Any
    time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray | None = None
    weight: np.ndarray | None = None
    subject: np.ndarray | None = None
    strata: np.ndarray | None = None

    @property
    def event(self) -> np.ndarray:
        return self.cause > 0

    def peer_data(self) -> PeerData:
        return PeerData(self.X, self.time, self.cause, self.entry, self.weight, self.strata, None, self.subject)

    def outcome(self) -> rs.Outcome:
        return rs.Outcome(self.time, self.cause, self.entry, self.weight, self.subject)


def simulate(
    rows: int,
    columns: int = 10,
    *,
    tied: bool = False,
    causes: int = 1,
    correlation: float = 0.0,
    censored: float = 0.4,
    split: bool = False,
    weighted: bool = False,
    strata: int = 0,
) -> SimulatedData:
    """Normal predictors, ten with effects from 0.1 to 0.5, and exponential times in days.

    Args:
        tied: Round the times up to whole days.
        censored: About this share of subjects is censored.
        split: Give each subject four start/stop rows.
    """
    random = np.random.default_rng(rows + columns)
    X = random.standard_normal((rows, columns))
    if correlation:
        X = np.sqrt(1 - correlation) * X + np.sqrt(correlation) * random.standard_normal((rows, 1))
    effects = np.linspace(0.1, 0.5, 10)[:columns]
    subject = np.arange(rows) // 4 if split else None
    own = slice(None) if subject is None else subject * 4
    rates = np.exp([X[:, :10] @ np.roll(effects, 5 * k) * (-1) ** k for k in range(causes)]) / causes
    latent = (
        365 * np.vstack([random.exponential((1 - censored) / censored, rows), random.exponential(1 / rates)])[:, own]
    )
    time, cause, entry = latent.min(axis=0), latent.argmin(axis=0).astype(np.int32), None
    time = np.ceil(time) if tied else time
    if split:
        part, length = np.arange(rows) % 4, (time + 1) / 4
        entry, time, cause = part * length, (part + 1) * length, cause * (part == 3)
    weight = random.integers(1, 4, rows).astype(float) if weighted else None
    groups = random.integers(strata, size=rows, dtype=np.int32)[own] if strata else None
    return SimulatedData(X, time, cause, entry, weight, subject, groups)
