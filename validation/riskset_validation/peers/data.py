"""Data and answers as the peers see them. Nothing here uses riskset's encoding or arithmetic."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.datasets.dataset import Sample


class Unsupported(Exception):
    """A library cannot take these data."""


@dataclass(frozen=True)
class PeerAnswer:
    """A peer's value.

    Attributes:
        mapping: The convention that had to be translated to get it, if any.
        fault: The known fault of the peer that these data can trigger, if any.
    """

    value: Any
    mapping: str = ""
    fault: str = ""


@dataclass(frozen=True)
class PeerData:
    """A sample as arrays. What the data do not have is None.

    With interval censoring, an event lies in (`lower`, `time`], or is exact where the two are equal.
    """

    X: np.ndarray
    time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray | None
    weight: np.ndarray | None
    strata: np.ndarray | None
    offset: np.ndarray | None
    cluster: np.ndarray | None
    lower: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample) -> "PeerData":
        import pandas as pd

        strata = None if sample.strata is None else pd.factorize(sample.X[sample.strata], sort=True)[0]
        offset = None if sample.offset is None else sample.X[sample.offset].to_numpy()
        return cls.from_arrays(encoded_predictors(sample).to_numpy(dtype=float), sample.y, strata, offset)

    @classmethod
    def from_arrays(
        cls, X: np.ndarray, y: rs.Outcome, strata: np.ndarray | None = None, offset: np.ndarray | None = None
    ) -> "PeerData":
        entry, weight = y.entry.copy() if y.entry.any() else None, y.weight.copy() if y.has_weights else None
        lower = y.lower.copy() if y.has_intervals else None
        return cls(np.array(X), y.time.copy(), y.cause.copy(), entry, weight, strata, offset, y.cluster, lower)

    @property
    def event(self) -> np.ndarray:
        return self.cause > 0

    @property
    def has_ties(self) -> bool:
        return len(np.unique(self.time[self.event])) < int(self.event.sum())

    @property
    def shares_event_times(self) -> bool:
        """Whether some event is tied with another event or with a censoring."""
        return int(np.isin(self.time, self.time[self.event]).sum()) > len(np.unique(self.time[self.event]))

    @property
    def structured(self) -> np.ndarray:
        return np.asarray(np.rec.fromarrays([self.event, self.time], dtype=[("event", "?"), ("time", "f8")]))

    def refuse(self, library: str, *features: str) -> None:
        if present := [feature for feature in features if getattr(self, feature) is not None]:
            raise Unsupported(f"{library} does not take {' or '.join(present)}.")


def encoded_predictors(sample: Sample) -> Any:
    """A data frame of the predictors in their order, with an indicator for each level of a category but the first."""
    import pandas as pd

    columns = [
        pd.get_dummies(sample.predictors[[name]], prefix_sep=": ", drop_first=True) for name in sample.predictors
    ]
    return pd.concat([sample.predictors[[]], *columns], axis=1)


def step(jumps: Any, values: Any, times: np.ndarray, start: float) -> np.ndarray:
    """Look up step functions, given along the last axis, by counting the jumps so far."""
    values = np.asarray(values, dtype=float)
    padded = np.concatenate([np.full((*values.shape[:-1], 1), start), values], axis=-1)
    return padded[..., (np.asarray(jumps, dtype=float)[:, None] <= times).sum(axis=0)]
