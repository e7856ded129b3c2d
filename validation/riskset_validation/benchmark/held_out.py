"""The held-out outcomes that models are scored against. They are stored with the results, without predictors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Array, Floats, Ints, lazy
from riskset.metrics.catalog import time_grid

Split = tuple[int, int]
BASELINES = ("kaplan-meier", "aalen-johansen")


@dataclass(frozen=True)
class TestSet:
    """One dataset's test rows.

    Attributes:
        causes: The labels of all causes, as text. In `y` they are numbered from 1, and `scored` holds such numbers.
        horizon: Where curves end; None if the outcome allows no probabilities to be scored.
        external: Whether one fit to another dataset is tested on all these rows.
        seeds: The `random_state` of `rs.folds` in each repeat; none for external data or the user's own splits.
        arrays: The arguments of `y`; "fold", repeats × rows of the fold that tests each row, or −1 if none does; for
            the user's own splits "train", splits × rows that mark the training rows; and for a scenario "truth",
            scored causes × rows × times of the true incidence.
    """

    __test__ = False  # pytest would otherwise collect a class whose name starts with "Test".

    label: str
    source: str
    estimand: str
    causes: list[str]
    scored: list[int]
    horizon: float | None
    external: bool
    simulated: bool
    predictors: int
    seeds: list[int]
    arrays: Mapping[str, Array]

    @property
    def outcome_arguments(self) -> dict[str, Any]:
        return {name: values for name, values in self.arrays.items() if name not in ("fold", "train", "truth")}

    @lazy
    def y(self) -> rs.Outcome:
        y = rs.Outcome(**self.outcome_arguments, censored=0)
        return y.for_cause(self.scored[0]) if self.estimand == str(rs.Estimand.CAUSE_SPECIFIC_HAZARD) else y

    @property
    def baseline(self) -> str:
        return "aalen-johansen" if self.estimand == str(rs.Estimand.CUMULATIVE_INCIDENCE) else "kaplan-meier"

    @property
    def folds(self) -> int:
        return int(self.arrays["fold"].max()) + 1

    @property
    def splits(self) -> list[Split]:
        """Every (repeat, fold), each counted from 1."""
        return [(r + 1, f + 1) for r in range(len(self.arrays["fold"])) for f in range(self.folds)]

    @property
    def has_own_splits(self) -> bool:
        return "train" in self.arrays

    @property
    def test_to_train(self) -> float:
        """The ratio of test rows to training rows, over all splits."""
        if self.has_own_splits:
            return float((self.arrays["fold"] >= 0).sum() / self.arrays["train"].sum())
        return 1 / (self.folds - 1)

    @property
    def resampling(self) -> str:
        """How the test rows were chosen, in words."""
        if self.external:
            return "an external test set"
        if self.has_own_splits:
            return "1 given split" if len(self.splits) == 1 else f"{len(self.splits)} given splits"
        return f"{len(self.seeds)} × {self.folds}-fold cross-validation"

    @property
    def times(self) -> Floats:
        return np.empty(0) if self.horizon is None else time_grid(self.horizon)

    def test_rows(self, split: Split) -> Ints:
        return np.flatnonzero(self.arrays["fold"][split[0] - 1] == split[1] - 1)

    def training_rows(self, split: Split) -> Ints:
        """Those among these rows, and so none if they are external."""
        if self.has_own_splits:
            return np.flatnonzero(self.arrays["train"][self.splits.index(split)])
        return np.delete(np.arange(len(self.y)), self.test_rows(split))

    def metadata(self) -> dict[str, Any]:
        """All but the arrays."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "arrays"}


def outcome_arrays(y: rs.Outcome) -> dict[str, Array]:
    """The arguments that make `y` again, with numbers in place of causes' labels and subjects' identifiers."""
    optional = {
        "entry": y.entry if y.has_entry else None,
        "weight": y.weight if y.has_weights else None,
        "subject": None if y.subject is None else y.subject_codes,
        "cluster": y.cluster_codes if y.has_clusters else None,
    }
    return {"time": y.time, "event": y.all_causes().cause} | {k: v for k, v in optional.items() if v is not None}


def last_horizon(parts: Iterable[rs.Outcome]) -> float:
    """The last observed time that some row of every part outlasts."""
    times = [part.time[part.weight > 0] for part in parts]
    pooled = np.concatenate(times)
    return float(pooled[pooled < min(each.max() for each in times)].max(initial=0))


def derive_seed(*numbers: int) -> int:
    """A seed that depends on these numbers alone, and so not on the order in which work is done."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0] >> 1)
