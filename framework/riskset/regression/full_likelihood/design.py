"""The rows that a model of distributions receives."""

from dataclasses import dataclass, replace
from typing import Any

from riskset.data.design import Design
from riskset.numerics.arrays import Array, Floats, read_only


@dataclass(frozen=True)
class DistributionDesign(Design):
    """A design with what else such a model may need to know.

    Attributes:
        second: Rows × the columns of the model's second formula. There are none if it has no such formula.
        step: For intervals, an amount to add to the estimates θ: one for all rows, or rows × P of each row's own.
    """

    second: Floats
    step: Floats | None = None

    def __getitem__(self, rows: Array | slice) -> "DistributionDesign":
        chosen: Any = super().__getitem__(rows)
        return replace(chosen, second=self.second[rows], step=self.step_of(rows))

    def detached(self) -> "DistributionDesign":
        alone: Any = super().detached()
        return replace(alone, second=read_only(self.second.copy()))

    def step_of(self, rows: Array | slice) -> Floats | None:
        return self.step if self.step is None or self.step.ndim == 1 else self.step[rows]
