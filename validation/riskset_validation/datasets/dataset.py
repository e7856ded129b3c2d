"""A named source of data, and the data that it loads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs

if TYPE_CHECKING:
    import pandas as pd

FEATURES = ("ties", "entry", "start/stop", "recurrent", "intervals", "causes", "categories", "wide", "large")


def no_interval_censoring() -> rs.DataError:
    return rs.DataError(
        "A benchmark's datasets and the harness's files need the time of each event, so they cannot be interval "
        'censored. To compare models on such data, use rs.cross_validate, which scores them by "log_likelihood".'
    )


@dataclass(frozen=True)
class Sample:
    """Predictors and their outcome. `strata` and `offset` name columns of X that are no predictors."""

    X: "pd.DataFrame"
    y: rs.Outcome
    strata: str | None = None
    offset: str | None = None

    @property
    def roles(self) -> dict[str, str]:
        """The parameters that tell a model about those columns."""
        return {role: name for role, name in (("strata", self.strata), ("offset", self.offset)) if name}

    @property
    def predictors(self) -> "pd.DataFrame":
        return self.X.drop(columns=list(self.roles.values()))

    @property
    def needs(self) -> rs.Supports:
        needed = {
            rs.Supports.ENTRY: self.y.entry.any(),
            rs.Supports.WEIGHTS: self.y.has_weights,
            rs.Supports.STRATA: self.strata,
            rs.Supports.OFFSET: self.offset,
            rs.Supports.INTERVALS: self.y.has_intervals,
        }
        return rs.Supports(sum(support.value for support, present in needed.items() if present))

    @property
    def features(self) -> tuple[str, ...]:
        """Which of `FEATURES` these data have."""
        y, categories = self.y, self.predictors.select_dtypes(exclude="number")
        columns = self.predictors.shape[1] + int((categories.nunique() - 2).sum())
        found = {
            "ties": len(np.unique(y.time[y.event])) < y.event.sum(),
            "entry": y.has_entry,
            "start/stop": y.is_split,
            "recurrent": y.is_recurrent,
            "intervals": y.has_intervals,
            "causes": len(y.causes) > 1,
            "categories": categories.size,
            "wide": columns > y.event.sum(),
            "large": len(y) > 2_000,
        }
        return tuple(feature for feature in FEATURES if found[feature])

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, rows: np.ndarray) -> "Sample":
        return replace(self, X=self.X.iloc[rows], y=self.y[rows])

    def changed(self, rows: np.ndarray | None = None, **changes: Any) -> "Sample":
        """The sample rebuilt from some rows, which may repeat, with some arguments of its `Outcome` replaced.

        `lower` gives the lower end of each event's interval, whose upper end is `time`. With None, times are exact.
        """
        y = self.y.all_causes()
        if y.has_intervals and "time" in changes and "lower" not in changes:
            raise rs.DataError("Some of these events lie in intervals, so their times cannot change without lower=.")
        columns = {
            "time": y.time,
            "lower": y.lower if y.has_intervals else None,
            "event": np.array([None, *y.causes], dtype=object)[y.cause],
            "entry": y.entry if y.has_entry else None,
            "weight": y.weight if y.has_weights else None,
            "subject": y.subject,
            "cluster": y.cluster if y.has_clusters else None,
        }
        rows = np.arange(len(y)) if rows is None else rows
        arguments: dict[str, Any] = {k: v[rows] for k, v in columns.items() if v is not None} | changes
        # Causes may be any labels, so censoring gets one of the same type that no cause has.
        label = "" if isinstance(y.causes[0], str) else min(0, min(y.causes) - 1)
        is_censored = np.equal(arguments["event"], None)  # type: ignore[call-overload]
        arguments["event"] = np.where(is_censored, label, arguments["event"])
        if (lower := arguments.pop("lower", None)) is None:
            outcome = rs.Outcome(**arguments, censored=label if is_censored.any() else None)
        elif len(y.causes) > 1:
            raise rs.DataError("Events can lie in intervals only if there is one cause.")
        else:
            time, _ = arguments.pop("time"), arguments.pop("event")
            bounds = np.where(is_censored, time, lower), np.where(is_censored, np.inf, time)
            outcome = rs.Outcome.between(*bounds, **arguments)
        outcome = outcome.for_cause(self.y.causes[0]) if self.y.competing else outcome
        return replace(self, X=self.X.iloc[rows].reset_index(drop=True), y=outcome)


@dataclass(frozen=True)
class FileRecord:
    """What was read from a user's file.

    Attributes:
        sha256: The hash of the file's bytes. It is None for a pipe, which can be read only once.
        rows_dropped: The rows that lacked a value; `missing` counts them by column. Rows that an option such as
            `where` set aside are in `notes`.
        outcome: The outcome in a line, with its events.
    """

    file: str
    sha256: str | None
    rows_used: int
    rows_dropped: int
    missing: Mapping[str, int]
    outcome: str
    predictors: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Dataset:
    """Data under a name.

    Args:
        load: Returns the `Sample`. It is called only when the data are needed.
        source: Who collected the data, and where they come from.
        features: Which of `FEATURES` the data have. "wide" means more columns than events, and "large" more
            than 2,000 rows. "intervals" means that some events are left or interval censored.
        simulated: Simulated data serve the checks that name them, and no others.
        on_request: Data that serve only the runs that name them.
        own: Marks the user's own data in `riskset validate --data`, which every comparison is run on.
        record: For data from a file, what was read.
    """

    name: str
    load: Callable[[], Sample]
    source: str
    features: tuple[str, ...] = ()
    simulated: bool = False
    on_request: bool = False
    own: bool = False
    record: FileRecord | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.features).difference(FEATURES):
            raise rs.PluginError(f"The dataset {self.name!r} has the features {unknown}; choose from {FEATURES}.")
        if "+" in self.name:
            raise rs.PluginError(f"The dataset name {self.name!r} has a '+', which marks a variant of a dataset.")
