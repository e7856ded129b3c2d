"""Choosing the rows to fit on, and what every fit remembers about them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.data.outcome import Outcome
from riskset.data.roles import Roles
from riskset.data.sparse import is_sparse
from riskset.data.table import Table
from riskset.data.timeline import widened
from riskset.errors import DataError, DataWarning, EstimandError, listing, warn
from riskset.numerics.arrays import Bools, Floats
from riskset.storage import stored

SUMMARY_TIMES = 128
NO_ERRORS_AFTER_IMPUTING = (
    'After missing="impute" there are no standard errors or tests, since they would treat the imputed values as '
    'known. Use missing="drop", or multiple imputation.'
)


@stored("riskset.training")
@dataclass(frozen=True)
class Training:
    """The training data in outline.

    Attributes:
        rows: How many rows were used.
        events: The number of rows with each modelled cause.
        dropped: How many rows were left out for missing values; `missing` counts them by column.
        imputed: Whether missing predictors were set to be filled in.
        competing: The causes that were set aside by `for_cause`.
        event_times: The distinct times of the modelled events.
        follow_up: The last time at risk in each stratum.
        fingerprint: A checksum of which rows were used and of their outcomes.
        design_fingerprint: The same for their predictors.
        weighted: Whether some row had a weight other than 1.
        widened: Whether the times are exact values of float32, as in some model files of format 1. The times that such
            a model is asked about are widened too, or they could fall just short of its steps.
        sparse: Whether the predictors were a sparse matrix.
    """

    rows: int
    events: Mapping[Any, int]
    dropped: int
    missing: Mapping[str, int]
    imputed: bool
    competing: tuple[Any, ...]
    recurrent: bool
    event_times: Floats
    follow_up: Floats
    fingerprint: int
    design_fingerprint: int
    weighted: bool = False
    widened: bool = False
    sparse: bool = False

    @classmethod
    def describe(cls, design: Design, y: Outcome, gaps: Mapping[str, Bools]) -> "Training":
        counts = np.bincount(y.cause, minlength=len(y.causes) + 1)[1:]
        has_event = np.zeros(len(y.grid), dtype=bool)
        has_event[y.rank[y.event]] = True
        follow_up = np.full(design.n_strata, 0.0 if design.strata is not None else y.time.max())
        if design.strata is not None:
            np.maximum.at(follow_up, design.strata, y.time)
        return cls(
            rows=len(y),
            events=dict(zip(y.causes, counts.tolist(), strict=True)),
            dropped=int(incomplete_rows(gaps, 0).sum()),
            missing={name: int(mask.sum()) for name, mask in gaps.items()},
            imputed=bool(design.encoder.fill),
            competing=y.competing,
            recurrent=y.is_recurrent,
            event_times=y.grid[has_event],
            follow_up=follow_up,
            fingerprint=y.fingerprint,
            design_fingerprint=design.fingerprint(),
            weighted=y.has_weights,
            sparse=is_sparse(design.matrix),
        )

    @property
    def causes(self) -> tuple[Any, ...]:
        return tuple(self.events)

    def own_times(self, times: Floats) -> Floats:
        """Times that a user gave, as this fit spells them."""
        return widened(times) if self.widened else times

    def refuse_errors_after_imputing(self) -> None:
        if self.imputed:
            raise EstimandError(NO_ERRORS_AFTER_IMPUTING)

    def check_against(self, encoder: Encoder) -> None:
        if self.follow_up.shape != (max(len(encoder.strata_levels), 1),) or self.event_times.ndim != 1:
            raise ValueError("the follow-up does not match the strata")

    def __str__(self) -> str:
        if len(self.events) > 1 or self.competing:
            events = "events by cause " + listing([f"{cause}: {n:,}" for cause, n in self.events.items()], 20)
        else:
            events = f"{sum(self.events.values()):,} events"
        dropped = f"; {self.dropped:,} more rows were left out for missing values" if self.dropped else ""
        return f"{self.rows:,} rows, {events}{dropped}"

    @property
    def times(self) -> Floats:
        """The grid of whole curves: the event times, then the end of follow-up."""
        end = self.follow_up.max()
        return self.event_times if end in self.event_times[-1:] else np.append(self.event_times, end)

    @property
    def summary_times(self) -> Floats:
        """Times spread evenly over the events, on which a curve is averaged into a risk score."""
        times = self.times
        return times[np.linspace(0, len(times) - 1, min(len(times), SUMMARY_TIMES)).round().astype(np.intp)]


def usable_rows(table: Table, y: Outcome, roles: Roles) -> tuple[Bools, dict[str, Bools]]:
    """Mark the rows that have a weight and lack no value that `roles` needs; and return the gaps among them."""
    used = y.weight > 0
    if gaps := roles.gaps(table if used.all() else table[used]):
        used[used] = ~incomplete_rows(gaps, 0)
    if not used.any():
        raise DataError(f"No rows are left to fit on: {describe_gaps(gaps) or 'every weight is 0'}.")
    return used, gaps


def incomplete_rows(gaps: Mapping[str, Bools], rows: int) -> Bools:
    return np.any(list(gaps.values()), axis=0) if gaps else np.zeros(rows, dtype=bool)


def describe_gaps(gaps: Mapping[str, Bools]) -> str:
    return listing([f"{name} is missing in {int(mask.sum()):,}" for name, mask in gaps.items()])


def warn_of_gaps(gaps: Mapping[str, Bools], consequence: str) -> None:
    if gaps:
        rows = incomplete_rows(gaps, 0)
        warn(f"{int(rows.sum()):,} of {len(rows):,} rows {consequence}: {describe_gaps(gaps)}.", DataWarning)
