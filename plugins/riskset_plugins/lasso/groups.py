"""Runs of coefficients that are selected together, and what each run costs."""

from dataclasses import dataclass

import numpy as np

from riskset.backend import Array, Floats, Ints


@dataclass(frozen=True)
class Groups:
    """Group k holds the coefficients `bounds[k]:bounds[k + 1]`, and costs `l1[k]` ‖b‖ + `l2[k]` ‖b‖² / 2."""

    bounds: Ints
    l1: Floats
    l2: Floats

    def __len__(self) -> int:
        return len(self.l1)

    @property
    def widths(self) -> Ints:
        return self.bounds[1:] - self.bounds[:-1]

    def times(self, l1: float, l2: float) -> "Groups":
        return Groups(self.bounds, self.l1 * l1, self.l2 * l2)

    def take(self, members: Ints) -> "Groups":
        return Groups(bounds_of(self.widths[members]), self.l1[members], self.l2[members])

    def norms(self, values: Floats) -> Floats:
        """The length of each group's part of `values`."""
        if len(values) == len(self):
            return np.abs(values)
        return np.sqrt(np.add.reduceat(values**2, self.bounds[:-1]))


def bounds_of(widths: Array) -> Ints:
    return np.concatenate([[0], np.cumsum(widths)]).astype(np.intp)


def columns_of(bounds: Ints, members: Ints) -> Ints:
    """The columns of some groups, in the order of `members`."""
    if bounds[-1] == len(bounds) - 1:
        return members
    widths = bounds[members + 1] - bounds[members]
    return np.repeat(bounds[members] - bounds_of(widths)[:-1], widths) + np.arange(widths.sum())
