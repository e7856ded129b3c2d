"""The folds on which a penalty is chosen: riskset's own, or the user's after checking."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Ints, read_folds

Split = tuple[Ints, Ints]
FORMS = "folds takes a number, a fold label for each row, or a list of (train, test) pairs of row positions"


def read_splits(folds: Any, design: rs.Design, y: rs.Outcome, random_state: int | None) -> list[Split]:
    """(train, test) positions in the design, with events on both sides."""
    if isinstance(folds, int | np.integer):
        _require_events(int(folds), y)
    else:
        folds = _in_design(folds, design)
    splits = read_folds(folds, y, random_state)
    for number, split in enumerate(splits, 1):
        for name, rows in zip(("training", "test"), split, strict=True):
            if not y.event[rows].any():
                raise rs.DataError(
                    f"The {name} part of fold {number} has no events. rs.folds(y, k) deals the events out evenly."
                )
    return splits


def _require_events(count: int, y: rs.Outcome) -> None:
    events = len(np.unique(y.cluster_codes[y.event]))
    if events < count:
        unit = "event" if y.cluster is None else "subject or cluster with an event"
        cause = f" of cause {y.causes[0]!r}" if y.competing else ""
        way = f"folds={events}" if events > 1 else "more data"
        raise rs.DataError(
            f"Too few events for {count} folds: each needs at least one {unit}{cause}, and the data have {events}. "
            f"Use {way}, or give penalty= a number."
        )


def _in_design(folds: Any, design: rs.Design) -> list[Split]:
    """The user's folds count all the rows of X, including those that the fit leaves out."""
    index = folds.index if hasattr(folds, "iloc") else None
    if isinstance(folds, str) or not (hasattr(folds, "__len__") and np.iterable(folds)):
        raise rs.DataError(f"{FORMS}, not {folds!r}. Pass a splitter or a generator as list(splitter.split(X)).")
    items, table = list(folds), design.table
    rows = len(table.whole_column(table.names[0])) if table.names else len(table)
    if not any(np.iterable(item) and not isinstance(item, str) for item in items):
        if len(items) != rows:
            raise rs.DataError(f"folds has {len(items):,} labels, but X has {rows:,} rows.")
        if any(item is None or type(item).__name__ == "NAType" or item != item for item in items):
            raise rs.DataError("folds has missing labels. Give every row a fold.")
        if index is not None and table.index is not None and not index[table.positions].equals(table.index):
            raise rs.DataError("The pandas index of folds differs from that of X. Align them, or pass .to_numpy().")
        labels = np.asarray(items)[table.positions]
        return [(np.flatnonzero(labels != label), np.flatnonzero(labels == label)) for label in np.unique(labels)]
    place = np.full(rows, -1)
    place[table.positions] = np.arange(len(design))
    try:
        pairs = [(place[train], place[test]) for train, test in items]
    except (TypeError, ValueError, IndexError) as error:
        raise rs.DataError(f"{FORMS}: {error}.") from None
    return [(train[train >= 0], test[test >= 0]) for train, test in pairs]
