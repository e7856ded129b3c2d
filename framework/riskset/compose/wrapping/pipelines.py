"""Pipelines that end in a riskset model. The rows are transformed, and that model answers."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from riskset.compose.wrapping.base import Wrapped
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import DataError
from riskset.estimands import Quantity, Supports
from riskset.models.hazard import HazardModel
from riskset.models.incidence import IncidenceModel
from riskset.models.inputs import Inputs, inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Floats, Ints


class PipelineInputs(Inputs):
    """A last step with strata knows how long each was followed, and which rows may be compared."""

    model: "ModelPipeline"

    def strata(self, design: Design) -> Ints | None:
        last = inputs_of(self.model.estimator_)
        return last.strata(self.model.rows_for_last_step(design)) if self._is_stratified(design) else None

    def follow_up(self, design: Design) -> Floats:
        if not self._is_stratified(design):
            return super().follow_up(design)
        return inputs_of(self.model.estimator_).follow_up(self.model.rows_for_last_step(design))

    def _is_stratified(self, design: Design) -> bool:
        return len(design) > 0 and any(each.strata_levels for each in inputs_of(self.model.estimator_).encoders)


class ModelPipeline(Wrapped):
    """Takes and answers what its last step does. That step's intervals would ignore the others, so there are none."""

    __inputs__ = PipelineInputs

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        return self.input_supports | self.last_step.supports & (Supports.WEIGHTS | Supports.ENTRY | Supports.INTERVALS)

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return bool(self.last_step.smooth)

    @property
    def joint(self) -> bool:  # type: ignore[override]
        return bool(self.last_step.joint)

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return bool(self.estimator_.converged_)

    def _fit(self, X: Design, y: Outcome) -> None:
        table = self.fit_transformers(X, y)
        self.estimator_.fit(table, y)

    def _risk(self, X: Design) -> Floats:
        return interface_of(self.estimator_).risk(self.rows_for_last_step(X), self.causes_[0])

    def _drop_patients(self) -> None:
        self.estimator_ = copy.copy(self.estimator_)
        self.estimator_._drop_patients()

    def rows_for_last_step(self, X: Design) -> Design:
        design, complete = inputs_of(self.estimator_).encode(self.transformed(X))
        if not complete.all():
            raise DataError(f"The pipeline's steps give missing values in {X.table.name_rows(~complete)}.")
        return design

    def _ask(self, X: Design, times: Floats, curves: Callable[[Any, Design, Floats], Floats]) -> Any:
        """`curves` of the last step at `times` or, if it steps at times of its own, on those."""
        interface, design = interface_of(self.estimator_), self.rows_for_last_step(X)
        values = curves(interface, design, times)
        if self.smooth or not interface.own_grids(design):
            return values
        grid = np.unique(np.concatenate([self.training_.times, *interface.own_grids(design)]))
        return grid, curves(interface, design, grid)


class HazardPipeline(ModelPipeline, HazardModel):
    def _cumulative_hazard(self, X: Design, times: Floats) -> Any:
        return self._ask(X, times, lambda last, rows, at: last.hazard(rows, at, None, of_survival=False))

    def _survival(self, X: Design, times: Floats) -> Any:
        return self._ask(X, times, lambda last, rows, at: last.values(Quantity.SURVIVAL, rows, at, None, None))


class IncidencePipeline(ModelPipeline, IncidenceModel):
    def _incidence(self, X: Design, times: Floats, cause: Any) -> Any:
        return self._ask(X, times, lambda last, rows, at: last.values(Quantity.INCIDENCE, rows, at, cause, None))
