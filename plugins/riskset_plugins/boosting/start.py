"""A model to start from: fitting it beside the trees, and carrying it along with the rows to predict for."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import Array, Bools, Floats, Inputs, Ints, Part, Roles, Table, inputs_of, interface_of

if TYPE_CHECKING:
    from riskset_plugins.boosting.model import BoostedTrees


def unfitted_start(model: "BoostedTrees") -> rs.HazardModel | None:
    """A copy of the start, which takes from the model each of the shared options that it does not set itself."""
    if (start := model.start) is None:
        return None
    if not isinstance(start, rs.HazardModel):
        raise rs.EstimandError(f"start must be a hazard model, such as Cox(), not {start!r}.")
    shared = {}
    for name in ("formula", "strata", "offset", "missing", "unseen"):
        ours, theirs, default = getattr(model, name), getattr(start, name), getattr(rs.Model, name)
        if theirs == default and not (name == "formula" and start.ignores_predictors):
            shared[name] = ours
        elif name in ("strata", "offset") and ours not in (theirs, default):
            raise rs.DataError(f"{name}= is set both on BoostedTrees and on {start!r}. Set it in one place.")
    return start.clone(**shared)


def start_for(start: rs.Model | None, table: Table) -> Part | None:
    return None if start is None else Part(interface_of(start), inputs_of(start).encode_complete(table))


def with_score(matrix: Floats, start: Part | None) -> Floats:
    """The columns that the trees see, of which the last is the start's risk score."""
    if start is None:
        return matrix
    return np.column_stack([matrix, start.interface.risk(start.design, start.model.causes_[0])])


def hazard_of(start: Part, times: Floats) -> Floats:
    """The start's cumulative hazard, at times that are common to all rows, or rows × m of each row's own."""
    ask = start.interface.values if times.ndim == 1 else start.interface.values_by_row
    return ask(rs.Quantity.CUMULATIVE_HAZARD, start.design, times, start.model.causes_[0], None)


def expected_by_start(start: Part, y: rs.Outcome, periods: rs.PersonPeriods) -> Floats:
    """The start's hazard that each person-period row lived through.

    A row with an event lives through only part of a jump h at that time: on average 1 − h / (exp(h) − 1) of hazard.
    Counting all of it would make the trees lower a correct hazard wherever times are tied.
    """
    own = hazard_of(start, np.column_stack([y.entry, np.nextafter(y.time, 0), y.time]))
    at_entry, just_before = np.where(y.entry > 0, own[:, 0], 0), np.where(y.time > 0, own[:, 1], 0)
    with np.errstate(invalid="ignore"):
        jump = np.clip(own[:, 2] - just_before, 1e-12, 700)
    at_exit = np.where(y.event, just_before + 1 - jump / np.expm1(jump), own[:, 2])
    if (impossible := ~np.isfinite(at_exit)).any():
        raise rs.DataError(
            f"The start, {start.model!r}, gives no chance of surviving as long as "
            f"{start.design.table.name_rows(impossible)} did. Start from a model whose hazard is finite."
        )
    at_cuts = np.tile([0.0] * (len(periods.cuts) - 1) + [np.inf], (len(y), 1))
    if len(periods.cuts) > 2:
        at_cuts[:, 1:-1] = hazard_of(start, periods.cuts[1:-1])
    row, period = periods.row, periods.period
    lived = np.minimum(at_cuts[row, period + 1], at_exit[row]) - np.maximum(at_cuts[row, period], at_entry[row])
    return np.maximum(lived, 0)


@dataclass(frozen=True)
class ScoredDesign(rs.Design):
    """Rows to predict for, which have been down the trees once however often their curves are asked for.

    Attributes:
        scores: Rows × periods of the log of the factor on the start's hazard, or on the baseline.
    """

    scores: Floats
    start: Part | None

    def __getitem__(self, rows: Array | slice) -> "ScoredDesign":
        start = self.start and replace(self.start, design=self.start.design[rows])
        return replace(super().__getitem__(rows), scores=self.scores[rows], start=start)  # type: ignore

    def detached(self) -> "ScoredDesign":
        start = self.start and Part(interface_of(self.start.interface.snapshot()), self.start.design.detached())
        return replace(super().detached(), start=start)  # type: ignore


class BoostingInputs(Inputs):
    """Reads the user's tables for the trees and, in its own way, for the start. Both use the same rows."""

    model: "BoostedTrees"

    @property
    def formulas(self) -> list[str]:
        start = self.model.start
        return super().formulas + (inputs_of(start).formulas if isinstance(start, rs.Model) else [])

    def learn(self, table: Table, y: rs.Outcome) -> tuple[Any, rs.Outcome]:
        start = unfitted_start(self.model)
        if start is not None and start.missing == "keep" and rs.Supports.MISSING not in start.supports:
            name = type(start).__name__
            raise rs.DataError(f'The start cannot keep missing values. Use start={name}(missing="impute"), or "drop".')
        return super().learn(table, y)

    def usable_rows(self, table: Table, y: rs.Outcome, roles: Roles | None = None) -> tuple[Bools, dict[str, Bools]]:
        used, gaps = super().usable_rows(table, y, roles)
        if (start := unfitted_start(self.model)) is None:
            return used, gaps
        also_used, more_gaps = inputs_of(start).usable_rows(table, y)
        return used & also_used, gaps | more_gaps

    def strata_columns(self, table: Table, y: rs.Outcome) -> list[tuple[str, ...]]:
        start = unfitted_start(self.model)
        return super().strata_columns(table, y) if start is None else inputs_of(start).strata_columns(table, y)

    @property
    def encoders(self) -> list[Any]:
        start = self.model.start_
        return super().encoders + ([] if start is None else inputs_of(start).encoders)

    def prepared(self, design: rs.Design) -> ScoredDesign:
        from riskset_plugins.boosting.ensemble import sum_trees

        model, start = self.model, start_for(self.model.start_, design.table)
        scores = np.zeros((len(design), len(model.cuts_) + 1))
        if model.ensembles_:
            scores = sum_trees(model.ensembles_, with_score(design.matrix, start), scores.shape[1], model.n_jobs)
        if start is None and design.offset is not None:
            scores += design.offset[:, None]
        return ScoredDesign(design.matrix, design.strata, design.offset, design.encoder, design.table, scores, start)

    def strata(self, design: Any) -> Ints | None:
        return design.strata if design.start is None else inputs_of(design.start.model).strata(design.start.design)

    def knots(self, design: Any, quantity: rs.Quantity, cause: Any) -> list[Floats]:
        if design.start is None:
            return []
        return [self.model.cuts_, design.start.interface.knots(quantity, design.start.design, cause)]

    def own_grids(self, design: Any) -> list[Floats]:
        return [] if design.start is None else design.start.interface.own_grids(design.start.design)

    @property
    def has_smooth_curves(self) -> bool:
        return self.model.start_ is not None and inputs_of(self.model.start_).has_smooth_curves

    def follow_up(self, design: Any) -> Floats:
        if design.start is None:
            return super().follow_up(design)
        return inputs_of(design.start.model).follow_up(design.start.design)
