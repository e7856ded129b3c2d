"""The base of models that are made of other models."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from riskset.data.columns import plain
from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.data.outcome import Outcome
from riskset.data.roles import Roles
from riskset.data.table import Table
from riskset.errors import DataError
from riskset.estimands import Quantity, Supports
from riskset.models.base import Model
from riskset.models.inputs import Inputs, inputs_of
from riskset.models.interface import Interface, interface_of
from riskset.models.training import Training, warn_of_gaps
from riskset.numerics.arrays import Array, Bools, Floats, Ints
from riskset.storage import stored

SHARED_OPTIONS = ("formula", "strata", "offset", "missing", "unseen")


@dataclass(frozen=True)
class Part:
    """One fitted part of a composed model, ready to answer for some rows. Each curve is rows × rising times.

    Attributes:
        hazard_only: Whether the composed model describes one cause's hazard, or recurrent events. Its `_survival` is
            then only exp(−hazard), which no user sees, and so is that of its parts.
    """

    interface: Interface
    design: Design
    hazard_only: bool = False

    @property
    def model(self) -> Model:
        return self.interface.model

    def survival(self, times: Floats) -> Floats:
        if self.hazard_only:
            return self.interface.values(Quantity.SURVIVAL, self.design, times, None, None)
        return self._values(Quantity.SURVIVAL, times, None)

    def cumulative_hazard(self, times: Floats, cause: Any = None) -> Floats:
        return self._values(Quantity.CUMULATIVE_HAZARD, times, cause)

    def incidence(self, times: Floats, cause: Any = None) -> Floats:
        return self._values(Quantity.INCIDENCE, times, cause)

    def _values(self, quantity: Quantity, times: Floats, cause: Any) -> Floats:
        cause = self.interface.check_question(quantity, cause, None)
        return self.interface.values(quantity, self.design, times, cause, None)


@dataclass(frozen=True)
class PartDesigns(Design):
    """The X that a composed model's curve methods receive. `parts` has a `Part` for each of `models_`."""

    parts: Mapping[Any, Part] = field(default_factory=dict)

    def __getitem__(self, rows: Array | slice) -> "PartDesigns":
        parts = {label: replace(part, design=part.design[rows]) for label, part in self.parts.items()}
        return replace(self, matrix=self.matrix[rows], table=self.table[rows], parts=parts)

    def detached(self) -> "PartDesigns":
        parts = {
            label: replace(part, interface=interface_of(part.interface.snapshot()), design=part.design.detached())
            for label, part in self.parts.items()
        }
        return replace(self, table=self.table.without_columns(), parts=parts)


class PartInputs(Inputs):
    """Leaves the encoding to the parts, and uses the rows that all of them can use."""

    model: "ComposedModel"

    @property
    def formulas(self) -> list[str]:
        return [*super().formulas, *(each for part in self.model.parts.values() for each in inputs_of(part).formulas)]

    def parts_for(self, table: Table, y: Outcome) -> dict[Any, Model]:
        """The unfitted parts that a fit to these data would have."""
        return self.model.unfitted_parts(y)

    def learn(self, table: Table, y: Outcome) -> tuple[Any, Outcome]:
        used = self.learn_rows(self.parts_for(table, y), table, y)
        return (table, y) if used.all() else (table[used], y[used])

    def learn_rows(self, parts: Mapping[Any, Model], table: Table, y: Outcome) -> Bools:
        """Mark the rows that all these parts can use, and set `encoder_` and `training_` from them."""
        if not parts:
            raise DataError(
                f"{type(self.model).__name__} has no parts. Give it models as parameters, or a dict of them by label."
            )
        used, gaps = _usable_by_all(parts, table, y)
        warn_of_gaps(gaps, "were left out of the fit")
        if not used.all():
            table, y = table[used], y[used]
        encoder = Encoder.learn(table, Roles((), None, (), (), "raise"), level_codes=False)
        imputed = any(part.missing == "impute" and not part.ignores_predictors for part in parts.values())
        self.model.encoder_ = encoder
        self.model.training_ = replace(Training.describe(encoder.encode(table), y, gaps), imputed=imputed)
        return used

    def refuse_unsupported_data(self, table: Table, y: Outcome) -> None:
        for part in self.parts_for(table, y).values():
            inputs_of(part).refuse_unsupported_data(table, y)

    def usable_rows(self, table: Table, y: Outcome, roles: Roles | None = None) -> tuple[Bools, dict[str, Bools]]:
        return _usable_by_all(self.parts_for(table, y), table, y)

    def columns_used(self, table: Table, y: Outcome) -> set[str]:
        return {name for part in self.parts_for(table, y).values() for name in inputs_of(part).columns_used(table, y)}

    def strata_columns(self, table: Table, y: Outcome) -> list[tuple[str, ...]]:
        parts = self.parts_for(table, y).values()
        return [names for part in parts for names in inputs_of(part).strata_columns(table, y)]

    def for_backend(self, design: Design) -> Design:
        return design

    @property
    def encoders(self) -> list[Encoder]:
        return [encoder for part in self.model.models_.values() for encoder in inputs_of(part).encoders]

    def encode_complete(self, table: Table) -> PartDesigns:
        hazard_only = self.model.training_.competing or self.model.training_.recurrent
        parts = {
            label: Part(interface_of(part), inputs_of(part).encode_complete(table), bool(hazard_only))
            for label, part in self.model.models_.items()
        }
        return PartDesigns(np.empty((len(table), 0)), None, None, self.model.encoder_, table, parts)

    def strata(self, design: Any) -> Ints | None:
        each = [inputs_of(part.model).strata(part.design) for part in design.parts.values()]
        stratified = [strata for strata in each if strata is not None]
        return np.unique(np.column_stack(stratified), axis=0, return_inverse=True)[1].ravel() if stratified else None

    def knots(self, design: Any, quantity: Quantity, cause: Any) -> list[Floats]:
        return [part.interface.knots(quantity, part.design, cause) for part in design.parts.values()]

    def own_grids(self, design: Any) -> list[Floats]:
        return [grid for part in design.parts.values() for grid in part.interface.own_grids(part.design)]

    @property
    def has_smooth_curves(self) -> bool:
        return self.model.smooth or any(inputs_of(part).has_smooth_curves for part in self.model.models_.values())

    def follow_up(self, design: Any) -> Floats:
        return np.min([inputs_of(part.model).follow_up(part.design) for part in design.parts.values()], axis=0)


def _usable_by_all(parts: Mapping[Any, Model], table: Table, y: Outcome) -> tuple[Bools, dict[str, Bools]]:
    found = [inputs_of(part).usable_rows(table, y) for part in parts.values()]
    return np.all([used for used, _ in found], axis=0), {k: v for _, gaps in found for k, v in gaps.items()}


@stored("riskset.composed-model", ["models_"])
class ComposedModel(Model):
    """A model made of other models. List it first among the bases, beside one of the three kinds of model.

    Its parts are the parameters that hold a model, or a mapping from labels to models. They can be tuned as
    `name__parameter` or `label__parameter`. Each part encodes the user's table in its own way, and all are fitted on
    the rows that all can use. `formula`, `strata`, `offset`, `missing` and `unseen` may be set here for all
    parts.

    `_fit` receives the user's table, and by default fits each part to it. The curve methods receive an X whose
    `parts` maps each label to a `Part`.

    Attributes:
        models_: The fitted parts, by label.
        supports, smooth, joint, converged_: What holds for every part.
    """

    __inputs__ = PartInputs

    @property
    def parts(self) -> dict[Any, Model]:
        """The models among the parameters, by name or label, as the user gave them."""
        found: dict[Any, Model] = {}
        for name, value in self.get_params(deep=False).items():
            labelled = value if isinstance(value, Mapping) else {name: value}
            found |= {plain(label): part for label, part in labelled.items() if isinstance(part, Model)}
        return found

    def unfitted_parts(self, y: Outcome) -> dict[Any, Model]:
        """The copies to fit to this outcome, with the shared options set. Override it to choose other parts."""
        return {label: self.with_shared_options(part) for label, part in self.parts.items()}

    def with_shared_options(self, part: Model) -> Model:
        """An unfitted copy of a part, with the options that were set on this model."""
        shared = {name: getattr(self, name) for name in SHARED_OPTIONS if getattr(self, name) != getattr(Model, name)}
        if part.ignores_predictors and not all(each.ignores_predictors for each in self.parts.values()):
            shared.pop("formula", None)
        for name, value in shared.items():
            if getattr(part, name) not in (value, getattr(Model, name)):
                raise DataError(f"{name}= is set both on {type(self).__name__} and on {part!r}. Set it in one place.")
        return part.clone(**shared)

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        return reduce(and_, (part.supports for part in self.parts.values()), ~Supports.NOTHING)

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return all(part.smooth for part in self.current_parts.values())

    @property
    def joint(self) -> bool:  # type: ignore[override]
        return all(part.joint for part in self.current_parts.values())

    @property
    def converged_(self) -> bool:  # type: ignore[override]
        return all(part.converged_ for part in self.models_.values())

    @property
    def current_parts(self) -> dict[Any, Model]:
        """The fitted parts, or before a fit the given ones."""
        return vars(self).get("models_") or self.parts

    def _fit(self, X: Table, y: Outcome) -> None:
        self.models_: dict[Any, Model] = {label: part.fit(X, y) for label, part in self.unfitted_parts(y).items()}

    def _drop_patients(self) -> None:
        self.models_ = {label: copy.copy(part) for label, part in self.models_.items()}
        for part in self.models_.values():
            part._drop_patients()

    def _check_state(self) -> None:
        if not self.models_ or not all(isinstance(part, Model) for part in self.models_.values()):
            raise ValueError("its parts are no models")
