"""How one vector of estimates θ gives each row the parameters of its distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.numerics.arrays import Floats, Ints
from riskset.storage import stored

# For each of a family's parameters, rows × the columns that act on it. There may be no such column.
ColumnsByParameter = Sequence[Floats]


@stored("riskset.parameter-layout")
@dataclass(frozen=True)
class ParameterLayout:
    """Parameter k of a row in stratum s is αₛₖ + (zₖ − z̄ₖ) βₖ, where zₖ are the row's columns for that parameter.

    θ holds the intercepts α, stratum by stratum, and then the slopes β₀, β₁, ... The location also gets any offset.

    Attributes:
        intercepts: How many of the parameters have an intercept. Those come first.
        centres: z̄ for each parameter.
    """

    strata: int
    intercepts: int
    centres: tuple[Floats, ...]

    def __len__(self) -> int:
        return self.first_slope + sum(len(centre) for centre in self.centres)

    @property
    def first_slope(self) -> int:
        return self.strata * self.intercepts

    def slopes(self, k: int) -> slice:
        """The positions of βₖ in θ."""
        start = self.first_slope + sum(len(centre) for centre in self.centres[:k])
        return slice(start, start + len(self.centres[k]))

    def positions(self, stratum: int) -> Ints:
        """The positions in θ of all that the rows of one stratum depend on: its intercepts, and every slope."""
        return np.append(stratum * self.intercepts + np.arange(self.intercepts), np.arange(self.first_slope, len(self)))

    def centred(self, columns: ColumnsByParameter, rows: Any) -> list[Floats]:
        """For each parameter, z − z̄ of some rows, as columns × rows."""
        return [
            np.subtract(_rows_of(matrix, rows).T, centre[:, None], order="C")
            for matrix, centre in zip(columns, self.centres, strict=True)
        ]

    def parameters(
        self, estimates: Floats, stratum: int, centred: Sequence[Floats], offset: Floats | None
    ) -> list[Any]:
        """Each parameter for rows of one stratum: a value for each row, or one number if they all share it.

        `estimates` is θ, or P × rows of each row's own.
        """
        parameters: list[Any] = []
        for k, columns in enumerate(centred):
            intercept = estimates[stratum * self.intercepts + k] if k < self.intercepts else 0.0
            slopes = estimates[self.slopes(k)]
            if len(columns) == 0:
                parameters.append(intercept)
            else:
                parameters.append(
                    intercept + (slopes @ columns if slopes.ndim == 1 else (slopes * columns).sum(axis=0))
                )
        if offset is not None:
            parameters[0] = parameters[0] + offset
        return parameters

    def uncentring(self) -> Floats:
        """The matrix that takes θ to the same with each intercept at z = 0, which is how R reports it."""
        matrix = np.eye(len(self))
        for k in range(self.intercepts):
            matrix[k : self.first_slope : self.intercepts, self.slopes(k)] = -self.centres[k]
        return matrix


def _rows_of(matrix: Floats, rows: Ints | slice) -> Floats:
    """`matrix[rows]`. Where each row lies in one piece, `take` is several times quicker."""
    return matrix.take(rows, axis=0) if matrix.flags.c_contiguous and not isinstance(rows, slice) else matrix[rows]
