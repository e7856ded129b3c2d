"""What whole curves hold in place of an array: an object that gives their values at any time."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from riskset.errors import DataError
from riskset.numerics.arrays import Floats, Ints, row_blocks
from riskset.numerics.steps import step_values

BLOCK_CELLS = 2**21
# A call of a model costs about as much as this many of its values.
CELLS_PER_CALL = 2**14

SURFACES = ("values", "se", "lower", "upper")
# Arrays of rows × times by those names. Curves without intervals have only the first.
Surfaces = Mapping[str, Floats]


class Evaluator(ABC):
    """Some curves as functions of time, one for each row. It knows nothing of the end of follow-up.

    Attributes:
        is_step: Whether the curves are flat between the `knots`, and right-continuous.
        knots: The rising times at which a curve may jump or have a kink.
    """

    is_step: bool
    knots: Floats

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Ints) -> "Evaluator":
        """The curves of some rows, which may repeat."""

    @abstractmethod
    def values(self, times: Floats) -> Floats:
        """Rows × rising times."""

    def surfaces(self, times: Floats) -> Surfaces:
        """The values, with any errors and intervals."""
        return {"values": self.values(times)}

    def surfaces_at(self, times: Floats, intervals: bool) -> Surfaces:
        """As `surfaces`, for times in any order, or for rows × m of each row's own times."""
        if times.ndim == 2:
            return {name: self.values_by_row(times, name) for name in (SURFACES if intervals else SURFACES[:1])}
        if (times[1:] > times[:-1]).all():
            return self.surfaces(times) if intervals else {"values": self.values(times)}
        rising, column = np.unique(times, return_inverse=True)
        return {name: surface[:, column] for name, surface in self.surfaces_at(rising, intervals).items()}

    def values_by_row(self, times: Floats, surface: str = "values") -> Floats:
        """Each row at its own times. `times` and the result are rows × m."""
        if surface == "values":
            return values_by_row(lambda rows, common: self[rows].values(common), times)
        return values_by_row(lambda rows, common: self[rows].surfaces(common)[surface], times)

    def whole_areas(self) -> Floats:
        """The area under each curve from 0 to infinity by a formula, or NaN where there is none."""
        return np.full(len(self), np.nan)

    @property
    def directions(self) -> int:
        """For the curves of a parametric model, the number of its directions in `delta_method`. Others have none."""
        return 0

    def moved(self, distances: Floats) -> "Evaluator":
        """The curves with the parameters moved along each direction: all rows alike, or by rows × directions."""
        raise NotImplementedError

    @property
    def is_possible(self) -> bool:
        """False if moving the parameters has given some row a negative hazard."""
        return True

    def influence(self, t: float) -> Floats:
        """Subjects × rows: each subject's (or cluster's) influence on the values at `t`."""
        raise _no_influence()

    def area_influence(self, t: float) -> Floats:
        """The same for the area under each curve up to `t`."""
        raise _no_influence()


@dataclass(frozen=True)
class SampledSteps(Evaluator):
    """Step functions that are known as arrays of rows × `knots`. Before the first knot they have the value `start`."""

    knots: Floats
    sampled: Surfaces
    start: float

    is_step = True

    def __len__(self) -> int:
        return len(self.sampled["values"])

    def __getitem__(self, rows: Ints) -> "SampledSteps":
        return SampledSteps(self.knots, {name: surface[rows] for name, surface in self.sampled.items()}, self.start)

    def values(self, times: Floats) -> Floats:
        return step_values(self.knots, self.sampled["values"], times, self.start)

    def surfaces(self, times: Floats) -> Surfaces:
        return {
            name: step_values(self.knots, surface, times, 0.0 if name == "se" else self.start)
            for name, surface in self.sampled.items()
        }


def values_by_row(curves: Callable[[Ints, Floats], Floats], times: Floats) -> Floats:
    """Rows × m of each row's values at its own `times`, from `curves(rows, rising times)`.

    Rows with similar times are evaluated together, at all their times, so that no array of rows × rows is made.
    """
    result = np.empty(times.shape)
    for rows in _rows_to_evaluate_together(times):
        own = times[rows]
        if (own == own[0]).all():
            own = own[:1]
        common, column = np.unique(own, return_inverse=True)
        result[rows] = np.take_along_axis(curves(rows, common), column.reshape(own.shape), axis=1)
    return result


def _rows_to_evaluate_together(times: Floats) -> Iterator[Ints]:
    """Blocks of rows in order of their times. Rows that ask for the same times form large blocks, and others small."""
    rows, width = times.shape
    order = np.lexsort([times[:, -1], times[:, 0]])
    ends = times[order][:, [0, -1]]
    run_starts = np.append(np.flatnonzero((ends[1:] != ends[:-1]).any(axis=1)) + 1, rows)
    small, start = max(math.isqrt(CELLS_PER_CALL // width), 1), 0
    while start < rows:
        end_of_run = run_starts[np.searchsorted(run_starts, start, side="right")]
        stop = max(end_of_run, min(start + small, rows))
        for block in row_blocks(stop - start, width, BLOCK_CELLS):
            yield order[start:stop][block]
        start = stop


def _no_influence() -> DataError:
    return DataError(
        "These curves do not carry each subject's influence. Whole curves from rs.kaplan_meier, rs.nelson_aalen, "
        "rs.aalen_johansen and parametric models do."
    )
