"""How a model reads the user's tables: checking them, choosing rows, and encoding them as a `Design`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.data.leakage import refuse_outcome_as_predictor
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.roles import Roles
from riskset.data.sparse import as_dense, is_sparse, read_sparse
from riskset.data.table import Table, as_table
from riskset.data.timeline import as_written
from riskset.errors import DataError, EstimandError
from riskset.estimands import Quantity, Supports
from riskset.models.convergence import warn_if_not_converged
from riskset.models.hook_methods import writes
from riskset.models.returned_values import checked_array
from riskset.models.training import Training, incomplete_rows, usable_rows, warn_of_gaps
from riskset.numerics.arrays import Bools, Floats, Ints, read_only, row_blocks

if TYPE_CHECKING:
    from riskset.models.base import Model


def inputs_of(model: "Model") -> "Inputs":
    """The object that reads tables for a model."""
    return model.__inputs__(model)


class Inputs:
    """Reads tables for one model. It keeps nothing: what is learned is in the model's `encoder_` and `training_`."""

    def __init__(self, model: "Model") -> None:
        self.model = model

    @property
    def formulas(self) -> list[str]:
        """Every formula that the model has."""
        return [] if self.model.formula is None else [self.model.formula]

    # Fitting.

    def learn(self, table: Table, y: Outcome) -> tuple[Any, Outcome]:
        """Check and encode the rows to fit on, and set `encoder_` and `training_`. Returns what `_fit` is given."""
        model, roles = self.model, self.roles(table)
        self._refuse_unsupported(roles, y)
        self._refuse_sparse(table, roles)
        used, gaps = self.usable_rows(table, y, roles)
        if not used.all():
            table, y = table[used], y[used]
        refuse_outcome_as_predictor(table, roles.used, y, roles.strata)
        encoder = Encoder.learn(table, roles, level_codes=Supports.CATEGORIES in model.supports)
        design = encoder.encode(table)
        warn_of_gaps(gaps, "were left out of the fit")
        model.encoder_, model.training_ = encoder, Training.describe(design, y, gaps)
        return self.for_backend(design), y

    def refuse_unsupported_data(self, table: Table, y: Outcome) -> None:
        """Raise what a fit would about kinds of data that the model does not take."""
        roles = self.roles(table)
        self._refuse_unsupported(roles, y)
        self._refuse_sparse(table, roles)

    def roles(self, table: Table) -> Roles:
        model = self.model
        roles = Roles.assign(table, model.formula, model.strata, model.offset, model.missing, model.unseen)
        if model.ignores_predictors and roles.formula is not None:
            raise DataError(f"{type(model).__name__} ignores predictors, so it takes no formula. Use strata=.")
        return replace(roles, predictors=()) if model.ignores_predictors else roles

    def usable_rows(self, table: Table, y: Outcome, roles: Roles | None = None) -> tuple[Bools, dict[str, Bools]]:
        """Mark the rows that `fit` would use; and the gaps that cost the others, by column."""
        return usable_rows(table, y, roles or self.roles(table))

    def usable(self, X: Any, y: Outcome) -> Bools:
        """Mark the rows that `fit` would use, and warn of those with missing values."""
        used, gaps = self.usable_rows(as_table(X, y), y)
        warn_of_gaps(gaps, "were left out")
        return used

    def columns_used(self, table: Table, y: Outcome) -> set[str]:
        """The columns that a fit would read."""
        used = set(self.roles(table).used)
        for formula in self.formulas:
            used.update(Roles.assign(table, formula, self.model.strata, self.model.offset, self.model.missing).used)
        return used

    def strata_columns(self, table: Table, y: Outcome) -> list[tuple[str, ...]]:
        """The columns that would define the strata of a fit, for each stratified baseline that it would have."""
        strata = self.roles(table).strata
        return [strata] if strata else []

    def for_backend(self, design: Design) -> Any:
        """The X that the model's own methods receive."""
        needs_more = self.model.supports & (Supports.STRATA | Supports.OFFSET | Supports.CATEGORIES)
        return design if self.model.uses_design or needs_more else design.matrix

    # Predicting.

    @property
    def encoders(self) -> list[Encoder]:
        """All that new rows pass through."""
        return [self.model.encoder_]

    def new_rows(self, X: Any) -> Table:
        """X as a table. A pandas series is one row if its labels are the training columns, and otherwise one column."""
        table = as_table(X)
        if len(table.names) != 1 or not (encoders := self.encoders):
            return table
        columns, used = encoders[0].source_names, {name for encoder in encoders for name in encoder.roles.used}
        if table.names == columns or set(table.names) == used or (labels := table.series_labels) is None:
            return table
        fits_by_position = not encoders[0].named and len(labels) == len(columns) > 1
        return table.as_one_row() if fits_by_position or set(labels).intersection(columns) else table

    def match(self, X: Any) -> tuple[Table, dict[str, Bools]]:
        """X under the training names, and the gaps that keep some of its rows from a prediction."""
        table, gaps = self.new_rows(X), dict[str, Bools]()
        for encoder in self.encoders:
            table = encoder.match(table)
            gaps |= encoder.gaps(table)
        return table, gaps

    def encode(self, X: Any) -> tuple[Design, Bools]:
        """The design of the complete rows of X, and which rows those are."""
        table, gaps = self.match(X)
        warn_of_gaps(gaps, "get NaN")
        complete = ~incomplete_rows(gaps, len(table))
        return self.encode_complete(table[complete] if gaps else table), complete

    def encode_complete(self, table: Table) -> Design:
        self._refuse_sparse(table, self.model.encoder_.roles)
        return self.prepared(self.model.encoder_.encode(table))

    def prepared(self, design: Design) -> Design:
        """The design with the model's own `_prepare_rows` as its matrix, if it writes one."""
        if not writes(type(self.model), "_prepare_rows"):
            return design
        if len(design) == 0:
            return replace(design, matrix=np.empty((0, 1)), offset=None)
        parts = [self.model._prepare_rows(self.for_backend(rows)) for rows in self._in_the_form_of_the_fit(design)]
        matrix = np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
        shape = (len(design), matrix.shape[1] if matrix.ndim == 2 else 1)
        matrix = checked_array(matrix, shape, f"{type(self.model).__name__}._prepare_rows")
        return replace(design, matrix=read_only(matrix), offset=None)

    def _in_the_form_of_the_fit(self, design: Design) -> Iterator[Design]:
        """The rows, sparse if the training rows were and else dense: a learner may take an unstored 0 to be missing."""
        if is_sparse(design.matrix) == self.model.training_.sparse:
            yield design
        elif self.model.training_.sparse:
            from scipy.sparse import csr_array

            yield replace(design, matrix=read_sparse(csr_array(design.matrix)))
        else:
            for rows in row_blocks(len(design), design.matrix.shape[1], 2**24):
                yield replace(part := design[rows], matrix=as_dense(part.matrix))

    def for_each_row(self, X: Any, compute: Callable[[Design], Floats]) -> Floats:
        """`compute` on the complete rows of X, with NaN for the others."""
        design, complete = self.encode(X)
        warn_if_not_converged(self.model)
        return restore_rows(compute(design), complete)

    def gaps(self, X: Any) -> dict[str, Bools]:
        """The rows that can have no prediction, by the column that they lack, even if the model would refuse them."""
        table, found = self.new_rows(X), dict[str, Bools]()
        for encoder in self.encoders:
            rule = "drop" if encoder.roles.missing == "raise" else encoder.roles.missing
            found |= replace(encoder, roles=replace(encoder.roles, missing=rule)).gaps(table)
        return found

    def strata(self, design: Design) -> Ints | None:
        """A number for each row, which is the same for rows with the same baselines."""
        return design.strata

    def knots(self, design: Design, quantity: Quantity, cause: Any) -> list[Floats]:
        """Where the curves of each of the model's parts may jump or have a kink."""
        return []

    def own_grids(self, design: Design) -> list[Floats]:
        """The grids of their own on which the model's parts have answered so far."""
        return []

    @property
    def has_smooth_curves(self) -> bool:
        """Whether the model, or any of its parts, has curves that move between their knots."""
        return self.model.smooth

    def follow_up(self, design: Design) -> Floats:
        """The time up to which each row's curve is known."""
        strata = np.zeros(len(design), dtype=np.intp) if design.strata is None else design.strata
        ends = self.model.training_.follow_up
        if self.model.training_.widened:
            ends = np.maximum(ends, as_written(ends.astype(np.float32)))
        return ends[strata]

    # Going back to the training data.

    def outcome_to_score(self, y: Any) -> Outcome:
        """The outcome with the same causes set aside as in the fit."""
        y, training, causes = as_outcome(y, intervals=True), self.model.training_, self.model.causes_
        if y.competing and (y.causes[0] not in causes or len(training.causes) + len(training.competing) == 1):
            raise EstimandError(f"This fit does not describe cause {y.causes[0]!r}, so it cannot be held against it.")
        return y.for_cause(causes[0]) if training.competing else y

    def training_rows(self, X: Any, y: Any) -> tuple[Design, Outcome, Bools]:
        """The rows of the fit again, from the user's X and y, since a model does not keep them; and which those are."""
        encoder, training, y = self.model.encoder_, self.model.training_, self.outcome_to_score(y)
        table = encoder.match(as_table(X, y))
        self._refuse_sparse(table, encoder.roles)
        used = np.all([usable_rows(table, y, each.roles)[0] for each in self.encoders or [encoder]], axis=0)
        if not used.all():
            table, y = table[used], y[used]
        if training.widened:
            y = y.widened()
        if y.fingerprint != training.fingerprint:
            raise DataError("This needs the very rows that the model was fitted on, in the same order. These differ.")
        design = encoder.encode(table)
        if design.fingerprint() != training.design_fingerprint:
            raise DataError("This needs the predictors of the fit, in the same order. These have other values.")
        return design, y, used

    def _refuse_sparse(self, table: Table, roles: Roles) -> None:
        if roles.predictors and Supports.SPARSE not in self.model.supports:
            others = " `riskset plugins` lists the models that support sparse X, such as the lasso."
            table.refuse_sparse(type(self.model).__name__, others)

    def _refuse_unsupported(self, roles: Roles, y: Outcome) -> None:
        if Supports.INTERVALS not in self.model.supports:
            y.require_exact_times(type(self.model).__name__)
        needs = {
            Supports.ENTRY: ("entry times", y.has_entry and bool(y.entry.any())),
            Supports.WEIGHTS: ("weights", y.has_weights),
            Supports.STRATA: ("strata", bool(roles.strata)),
            Supports.OFFSET: ("an offset", bool(roles.offset)),
            Supports.MISSING: ('missing="keep"', roles.missing == "keep"),
        }
        for support, (what, needed) in needs.items():
            if needed and support not in self.model.supports:
                raise DataError(
                    f"{type(self.model).__name__} does not support {what}, and ignoring that would give wrong "
                    f"answers. `riskset plugins` lists the models that support {str(support.name).lower()}."
                )


def restore_rows(values: Floats, complete: Bools) -> Floats:
    """Put the results for complete rows back among all rows, with NaN for the others."""
    if len(values) == len(complete):
        return values
    restored = np.full((len(complete), *values.shape[1:]), np.nan)
    restored[complete] = values
    return restored
