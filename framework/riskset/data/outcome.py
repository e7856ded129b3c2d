"""The time-to-event outcome: who was at risk when, and what ended each row."""

import zlib
from typing import Any

import numpy as np

from riskset.data.columns import Column, plain, read_argument
from riskset.data.event_codes import Default, read_events
from riskset.data.event_intervals import needs_exact_times, read_bounds
from riskset.data.frames import index_of, shared_index
from riskset.data.subjects import check_subjects, consecutive_rows, without_gaps
from riskset.data.timeline import column_of_times, rank_times, widened
from riskset.errors import DataError, EstimandError, listing, name_rows
from riskset.numerics.arrays import Array, Bools, Floats, Ints, read_only
from riskset.numerics.lazy import lazy, without_lazy_values


class Outcome:
    """Follow-up times and how they ended. A row is at risk on (entry, time].

    For events that are known only to lie in an interval, see `between`.

    Args:
        time: When the row ends, as a number that is 0 or more.
        event: Booleans; or codes, where 0 is censored and every other value is a cause; or labels. The levels
            of a categorical column count whether or not they occur.
        entry: When the row starts, for delayed entry and start/stop rows. Without it rows are at risk
            from time 0 inclusive.
        weight: Case weights. A row of weight 0 is left out.
        subject: Ties one subject's start/stop rows together. They may not overlap.
        cluster: Groups of rows that are not independent; by default the subjects. Passing it turns on
            robust variance.
        censored: The value, or list of values, of `event` that means censored; None if nobody is. Needed
            for text labels, and for codes that have no 0, such as {1, 2}.

    Attributes:
        causes: The labels of the modelled causes.
        competing: The causes that `for_cause` set aside.
        cause: 0 for a row with no modelled event, else 1..K along `causes`.
        grid: Sorted times that include every `time` and `entry`.
        rank: Each row's `time` as a position on `grid`; `entry_rank` is the same for `entry`, or None.
        index: The pandas index of the inputs, or None.
    """

    _lower_rank: Ints | None = None

    def __init__(
        self,
        time: Any,
        event: Any,
        entry: Any = None,
        weight: Any = None,
        subject: Any = None,
        cluster: Any = None,
        censored: Any = Default.CENSORED,
    ) -> None:
        optional = {"entry": entry, "weight": weight, "subject": subject, "cluster": cluster}
        given = {"time": time, "event": event} | {k: v for k, v in optional.items() if v is not None}
        columns = {role: read_argument(values, role) for role, values in given.items()}
        rows = _common_length(columns)
        self.index = shared_index({role: index_of(values) for role, values in given.items()})

        times = [column_of_times(columns[role]) for role in ("time", "entry") if role in columns]
        self.grid, ranks = rank_times(np.concatenate(times) if entry is not None else times[0])
        self.rank: Ints = ranks[:rows]
        self.entry_rank: Ints | None = None if entry is None else ranks[rows:]
        self._all_causes, self._code = read_events(columns["event"], censored)
        self._target: int | None = None
        self._weight = None if weight is None else columns["weight"].non_negative()
        self._subject = None if subject is None else columns["subject"].complete().labelled()
        self._cluster = None if cluster is None else columns["cluster"].complete().labelled()

        if self.entry_rank is not None and (empty := self.entry_rank >= self.rank).any():
            raise DataError(
                f"{columns['entry'].name} is not before {columns['time'].name} in {name_rows(empty)}. A row "
                "is at risk on (entry, time], so it needs a length above rounding error. Correct or remove it."
            )
        if self._weight is not None and not self._weight.any():
            raise DataError(f"{columns['weight'].name} is 0 in every row, so no data are left.")
        if self._subject is not None:
            check_subjects(self._subject, self.consecutive_rows, self.rank, self.entry_rank, self._cluster)

    @classmethod
    def between(
        cls, lower: Any, upper: Any, entry: Any = None, weight: Any = None, subject: Any = None, cluster: Any = None
    ) -> "Outcome":
        """An outcome whose event lies in (lower, upper], as when it is found at a visit.

        Args:
            lower: The last time known to be event-free. It is 0 for a row that is left censored.
            upper: The first time by which the event had happened. It is `np.inf` for a row that is right censored,
                and equals `lower` for an exact time.
            entry, weight, subject, cluster: As for `Outcome`.
        """
        starts, ends = read_bounds(lower, upper, entry)
        has_event = np.isfinite(ends)
        time = np.where(has_event, ends, starts)
        y = cls(time, has_event, entry, weight, subject, cluster)
        index = shared_index({"lower": index_of(lower), "upper": index_of(upper), "the other columns": y.index})
        # Not `y.time`, whose near ties are merged already: an exact time could then part from its own lower end.
        grid, ranks = rank_times(np.concatenate([starts, time, y.entry] if y.has_entry else [starts, time]))
        lower_rank, rank, *entry_rank = ranks.reshape(-1, len(y))
        entered = entry_rank[0] if entry_rank else None
        return y._changed(index=index, grid=grid, rank=rank, entry_rank=entered, _lower_rank=lower_rank)

    @lazy
    def time(self) -> Floats:
        """When each row ends, with times that differ only by rounding made equal. An interval ends at `upper`."""
        return read_only(self.grid[self.rank])

    @lazy
    def lower(self) -> Floats:
        """The last time at which each row is known to be event-free: its `time`, unless it is interval censored."""
        return self.time if self._lower_rank is None else read_only(self.grid[self._lower_rank])

    @lazy
    def upper(self) -> Floats:
        """The time by which each row has had its event; infinite if it has none."""
        return read_only(np.where(self.event, self.time, np.inf))

    @lazy
    def in_interval(self) -> Bools:
        """Marks the events that are left or interval censored, and so have no exact time."""
        return read_only(np.zeros(len(self), dtype=bool) if self._lower_rank is None else self._lower_rank < self.rank)

    @property
    def has_intervals(self) -> bool:
        return self._lower_rank is not None and bool(self.in_interval.any())

    @lazy
    def entry(self) -> Floats:
        """When each row starts; zeros if no entry was given."""
        return read_only(np.zeros(len(self)) if self.entry_rank is None else self.grid[self.entry_rank])

    @lazy
    def weight(self) -> Floats:
        return read_only(np.ones(len(self)) if self._weight is None else self._weight)

    @lazy
    def cause(self) -> Ints:
        return read_only(self._code if self._target is None else (self._code == self._target).astype(np.intp))

    @lazy
    def event(self) -> Bools:
        """True where the row ends in a modelled event."""
        return read_only(self.cause > 0)

    @property
    def causes(self) -> tuple[Any, ...]:
        return self._all_causes if self._target is None else (self._all_causes[self._target - 1],)

    @property
    def competing(self) -> tuple[Any, ...]:
        return tuple(cause for cause in self._all_causes if cause not in self.causes)

    @property
    def censored(self) -> Bools:
        """True where follow-up of a subject ends without any event. Only a subject's last row can."""
        censored = self._code == 0
        censored[self.consecutive_rows[0]] = False
        return censored

    @property
    def subject(self) -> Array | None:
        return None if self._subject is None else self._subject[0][self._subject[1]]

    @property
    def cluster(self) -> Array | None:
        return self.subject if self._cluster is None else self._cluster[0][self._cluster[1]]

    @lazy
    def cluster_codes(self) -> Ints:
        """Each row's cluster, numbered from 0 without gaps. With no clusters or subjects, its own number."""
        return self.subject_codes if self._cluster is None else read_only(without_gaps(self._cluster))

    @lazy
    def subject_codes(self) -> Ints:
        """As `cluster_codes`, for the subjects."""
        return read_only(np.arange(len(self)) if self._subject is None else without_gaps(self._subject))

    @property
    def has_entry(self) -> bool:
        return self.entry_rank is not None

    @lazy
    def has_weights(self) -> bool:
        return self._weight is not None and bool((self._weight != 1).any())

    @property
    def has_clusters(self) -> bool:
        """Whether `cluster` was passed."""
        return self._cluster is not None

    @property
    def is_split(self) -> bool:
        """Whether some subject has several rows."""
        return len(self.consecutive_rows[0]) > 0

    @property
    def starts_subject(self) -> Bools:
        """Marks each subject's first row."""
        first = np.ones(len(self), dtype=bool)
        first[self.consecutive_rows[1]] = False
        return first

    @property
    def last_row_of_subject(self) -> Ints:
        """For each row, the position of its subject's last one."""
        is_last = np.ones(len(self), dtype=bool)
        is_last[self.consecutive_rows[0]] = False
        last = np.empty(len(self), dtype=np.intp)
        last[self.subject_codes[is_last]] = np.flatnonzero(is_last)
        return last[self.subject_codes]

    @property
    def has_late_entry(self) -> bool:
        """Whether some subject's first row starts after time 0."""
        return self.has_entry and bool(self.entry[self.starts_subject].any())

    @lazy
    def fingerprint(self) -> int:
        """A checksum of the rows, by which results on different rows are told apart."""
        arrays: list[Array] = [self.time, self.event]
        if self.has_entry:
            arrays.append(self.entry)
        if self.has_weights:
            arrays.append(self.weight)
        if self.has_intervals:
            arrays.append(self.lower)
        checksum = 0
        for array in arrays:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum

    @property
    def is_recurrent(self) -> bool:
        """Whether some row follows an event of its own subject."""
        return bool(self._code[self.consecutive_rows[0]].any())

    @property
    def needs_robust_variance(self) -> bool:
        """R's rule: clusters, weights that are not whole numbers, or a subject with several events."""
        if self.has_clusters or (self._weight is not None and (self._weight != np.floor(self._weight)).any()):
            return True
        return self._subject is not None and bool((np.bincount(self._subject[1][self.event]) > 1).any())

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def for_cause(self, cause: Any) -> "Outcome":
        """Make `cause` the event, and the other causes removals from the risk set."""
        number = self._all_causes.index(find_cause(cause, self._all_causes)) + 1
        return self if len(self._all_causes) == 1 else self._changed(_target=number)

    def all_causes(self) -> "Outcome":
        """Undo `for_cause`."""
        return self if self._target is None else self._changed(_target=None)

    def any_cause(self) -> "Outcome":
        """Pool all causes into one event."""
        if len(self._all_causes) == 1:
            return self
        return self._changed(_target=None, _all_causes=("any",), _code=np.minimum(self._code, 1))

    def to_structured(self) -> Array:
        """scikit-survival's array of (event, time). It has no room for causes, entry or weights."""
        self.require_exact_times("An array of (event, time)")
        array = np.empty(len(self), dtype=[("event", "?"), ("time", "f8")])
        array["event"], array["time"] = self.event, self.time
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """`to_structured`, for scikit-learn's steps that call `np.asarray(y)`, unless that would lose something."""
        parts = {
            "causes": len(self._all_causes) > 1,
            "entry times": bool(self.entry.any()),
            "weights": self.has_weights,
            "clusters": self.has_clusters,
        }
        if lost := [name for name, present in parts.items() if present]:
            raise DataError(
                f"An array of (event, time) has no room for this outcome's {' and '.join(lost)}, so a step that "
                "converts y to an array would ignore them. If that is what you want, pass y.to_structured()."
            )
        if copy is False:
            raise ValueError("An Outcome cannot be viewed as an array without a copy.")
        return np.asarray(self.to_structured(), dtype=dtype)

    def require_exact_times(self, what: str = "This") -> None:
        """Raise `DataError` if some event is known only to lie in an interval."""
        if self.has_intervals:
            raise needs_exact_times(int(self.in_interval.sum()), what)

    def widened(self) -> "Outcome":
        """The same rows, with times that came as float32 at their exact values and not as they print."""
        return self._changed(grid=widened(self.grid))

    def unweighted(self) -> "Outcome":
        return self._changed(_weight=None)

    def reweighted(self, weight: Floats) -> "Outcome":
        return self._changed(_weight=weight)

    def censoring(self) -> "Outcome":
        """The outcome with censoring as its event. Events leave before censorings at the same time."""
        self.require_exact_times()
        censored = self.censored
        return self._changed(
            _lower_rank=None,
            grid=np.repeat(self.grid, 2),
            rank=2 * self.rank + (self._code == 0),
            entry_rank=None if self.entry_rank is None else 2 * self.entry_rank + 1,
            _all_causes=(1,),
            _target=None,
            _code=censored.astype(np.intp),
            _subject=None,
        )

    def truncation(self) -> "Outcome":
        """The outcome run backwards, on negated times, with each subject's entry as its event."""
        assert self.entry_rank is not None
        self.require_exact_times()
        last = len(self.grid) - 1
        return self._changed(
            _lower_rank=None,
            grid=-self.grid[::-1],
            rank=last - self.entry_rank,
            entry_rank=last - self.rank,
            _all_causes=(1,),
            _target=None,
            _code=self.starts_subject.astype(np.intp),
            _subject=None,
        )

    def with_times(self, time: Floats, entry: Floats | None, keeps_event: Any) -> "Outcome":
        """The same rows over other spans of time. Those that `keeps_event` does not mark are censored."""
        self.require_exact_times()
        grid, ranks = rank_times(time if entry is None else np.concatenate([time, entry]), self.grid)
        entry_rank = None if entry is None else ranks[len(self) :]
        rank, code = ranks[: len(self)], self._code * keeps_event
        return self._changed(grid=grid, rank=rank, entry_rank=entry_rank, _lower_rank=None, _code=code)

    def cut_into(self, source: Ints, entry: Floats, time: Floats, is_last: Bools) -> "Outcome":
        """Start/stop rows made from the rows `source`. Only the last piece of a row keeps its event."""
        pieces = self[source].with_times(time, entry, is_last)
        return pieces._changed(index=None, _subject=pieces._subject or (np.arange(len(self)), source))

    def __len__(self) -> int:
        return len(self.rank)

    def __getitem__(self, rows: Any) -> "Outcome":
        """A subset of the rows, by position or mask. It keeps all of `causes`."""
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:  # as scikit-learn indexes
            rows = rows[0]
        shared_index({"the outcome": self.index, "the mask": index_of(rows) if _is_mask(rows) else None})
        rows = np.atleast_1d(np.arange(len(self))[rows])
        return self._changed(
            rank=self.rank[rows],
            _code=self._code[rows],
            index=None if self.index is None else self.index[rows],
            entry_rank=None if self.entry_rank is None else self.entry_rank[rows],
            _lower_rank=None if self._lower_rank is None else self._lower_rank[rows],
            _weight=None if self._weight is None else self._weight[rows],
            _subject=self._subject and (self._subject[0], self._subject[1][rows]),
            _cluster=self._cluster and (self._cluster[0], self._cluster[1][rows]),
        )

    def __repr__(self) -> str:
        counts = np.bincount(self.cause, minlength=len(self.causes) + 1)[1:]
        events = f"{counts.sum():,} events"
        if len(self._all_causes) > 1:
            events += f" ({listing([f'{k}: {n:,}' for k, n in zip(self.causes, counts, strict=True)])})"
        if self.has_intervals:
            events += f" ({self.in_interval.sum():,} within intervals)"
        notes = {
            f"competing with {listing(self.competing)}": bool(self.competing),
            "entry times": self.has_entry,
            "weights": self.has_weights,
            "subjects": self._subject is not None,
            "clusters": self.has_clusters,
        }
        return f"Outcome({', '.join([f'{len(self):,} rows', events, *filter(notes.get, notes)])})"

    def _changed(self, **changes: Any) -> "Outcome":
        other = without_lazy_values(self)
        vars(other).update(changes)
        return other

    @lazy
    def consecutive_rows(self) -> tuple[Ints, Ints]:
        """Each pair of rows of one subject that follow each other in time, as (earlier, later)."""
        return consecutive_rows(self._subject, self.rank)


def find_cause(cause: Any, causes: tuple[Any, ...]) -> Any:
    """The label in `causes` that the user means by `cause`."""
    labels = listing([repr(label) for label in causes])
    if cause is None and len(causes) > 1:
        raise EstimandError(f"There are {len(causes)} causes ({labels}). Say which one with cause=.")
    if cause is not None and plain(cause) not in causes:
        raise DataError(f"There is no cause {plain(cause)!r} here. The causes are: {labels}.")
    return causes[0 if cause is None else causes.index(plain(cause))]


def as_outcome(y: Any, intervals: bool = False, what: str = "This") -> Outcome:
    """Take an `Outcome`, or scikit-survival's structured array of (event, time).

    An outcome with interval censoring is refused in the name of `what`, unless the caller handles `intervals`.
    """
    if isinstance(y, Outcome):
        if len(y) == 0 or (y.has_weights and not y.weight.any()):
            raise DataError("The outcome has no rows, or none with a weight above 0.")
        if not intervals:
            y.require_exact_times(what)
        return y
    fields: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(fields) != 2:
        raise DataError(
            "y must be rs.Outcome(time, event), or a structured array of (event, time) as in "
            f"scikit-survival, but is a {type(y).__name__}."
        )
    event, time = fields
    if y.dtype[time].kind == "b" or "time" in event.lower():
        raise DataError(
            f"A structured y must have the event first and the time second, but its fields are {fields}. "
            "Pass rs.Outcome(time, event) instead."
        )
    return Outcome(y[time], y[event])


def _is_mask(rows: Any) -> bool:
    return getattr(getattr(rows, "dtype", None), "kind", "") == "b"


def _common_length(columns: dict[str, Column]) -> int:
    rows = len(columns["time"])
    for column in columns.values():
        if len(column) != rows:
            raise DataError(f"{column.name} has {len(column):,} rows, but time has {rows:,}.")
    if rows == 0:
        raise DataError("The outcome has no rows.")
    return rows
