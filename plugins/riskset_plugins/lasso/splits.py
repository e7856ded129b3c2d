"""The folds on which a penalty is chosen: riskset's own, or the user's after checking."""

from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Ints

Split = tuple[Ints, Ints]
FORMS = "folds takes a number, a fold label for each row, or a list of (train, test) pairs of row positions"


def read_splits(folds: Any, design: rs.Design, y: rs.Outcome, random_state: Any) -> list[Split]:
    """(train, test) positions in the design. The user's folds count the rows of X, with those that are left out."""
    if isinstance(folds, int | np.integer):
        splits = _balanced(int(folds), y, random_state)
    else:
        given = len(design.table.whole_column(design.table.names[0]))
        place = np.full(given, -1)
        place[design.table.positions] = np.arange(len(design))
        pairs = [(place[train], place[test]) for train, test in _pairs(folds, given)]
        splits = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
    if len(splits) < 2:
        raise rs.DataError(f"Cross-validation needs at least 2 folds, but folds= gives {len(splits)}.")
    for number, (train, test) in enumerate(splits, 1):
        _check(number, train, test, y)
    return splits


def _balanced(count: int, y: rs.Outcome, random_state: Any) -> list[Split]:
    if count < 2:
        raise rs.DataError(f"Cross-validation needs at least 2 folds, not {count}.")
    events = len(np.unique(y.cluster_codes[y.event]))
    if events < count:
        unit = "event" if y.cluster is None else "subject or cluster with an event"
        cause = f" of cause {y.causes[0]!r}" if y.competing else ""
        way = f"folds={events}, or give" if events > 1 else "more data, or give"
        raise rs.DataError(
            f"Each of the {count} folds needs at least one {unit}{cause}, but the data have {events}. "
            f"Use {way} penalty= a number."
        )
    return list(rs.folds(y, count, random_state=random_state))


def _pairs(folds: Any, rows: int) -> list[Split]:
    if isinstance(folds, str) or not hasattr(folds, "__len__"):
        raise rs.DataError(f"{FORMS}, not {folds!r}. Pass a splitter or generator as list(splitter.split(X)).")
    items = list(folds)
    if not any(hasattr(item, "__len__") and not isinstance(item, str) for item in items):
        if len(items) != rows:
            raise rs.DataError(f"folds has {len(items):,} labels, but X has {rows:,} rows.")
        if any(item is None or type(item).__name__ == "NAType" or item != item for item in items):
            raise rs.DataError("folds has missing labels. Give every row a fold.")
        codes = np.unique(np.asarray(items), return_inverse=True)[1]
        return [(np.flatnonzero(codes != k), np.flatnonzero(codes == k)) for k in range(codes.max() + 1)]
    if not all(hasattr(item, "__len__") and len(item) == 2 for item in items):
        raise rs.DataError(f"{FORMS}.")
    return [(_positions(train, rows), _positions(test, rows)) for train, test in items]


def _positions(given: Any, rows: int) -> Ints:
    at = np.asarray(given)
    if at.dtype == bool and at.shape == (rows,):
        return np.flatnonzero(at)
    if at.ndim != 1 or (at.size and (at.dtype.kind not in "iu" or at.min() < 0 or at.max() >= rows)):
        raise rs.DataError(f"{FORMS}. Positions are whole numbers from 0 to {rows - 1:,}.")
    if len(np.unique(at)) < len(at):
        raise rs.DataError("A part of a fold lists a row twice. List each once.")
    return at.astype(np.intp)


def _check(number: int, train: Ints, test: Ints, y: rs.Outcome) -> None:
    trained = np.zeros(len(y), dtype=bool)
    trained[y.cluster_codes[train]] = True
    if trained[y.cluster_codes[test]].any():
        unit = "a row" if y.cluster is None else "a subject or cluster"
        raise rs.DataError(
            f"Fold {number} has {unit} in both its training and its test part, so its loss would be too hopeful. "
            "rs.folds(y, k) makes folds that keep them apart."
        )
    for name, rows in (("training", train), ("test", test)):
        if not y.event[rows].any():
            raise rs.DataError(
                f"The {name} part of fold {number} has no events. Use fewer folds; rs.folds(y, k) balances the events."
            )
