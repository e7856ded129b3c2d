"""Reading tables for a model that has two formulas, such as one for the location and one for the shape."""

from dataclasses import replace
from typing import Any

from riskset.data.design import Design
from riskset.data.encoding import Encoder
from riskset.data.leakage import refuse_outcome_as_predictor
from riskset.data.outcome import Outcome
from riskset.data.roles import Roles
from riskset.data.table import Table
from riskset.models.inputs import Inputs
from riskset.models.training import usable_rows
from riskset.numerics.arrays import Bools
from riskset.regression.full_likelihood.design import DistributionDesign


class TwoFormulaInputs(Inputs):
    """Also encodes the model's `second_formula`, if it has one, and keeps what it learns in `second_encoder_`."""

    model: Any

    @property
    def formulas(self) -> list[str]:
        second = self.model.second_formula
        return super().formulas if second is None else [*super().formulas, second]

    def learn(self, table: Table, y: Outcome) -> tuple[Design, Outcome]:
        design, y = super().learn(table, y)
        self.model.second_encoder_ = None
        if (roles := self._second_roles(table)) is not None:
            refuse_outcome_as_predictor(design.table, roles.predictors, y)
            encoder = self.model.second_encoder_ = Encoder.learn(design.table, roles, level_codes=False)
            if encoder.fill:
                self.model.training_ = replace(self.model.training_, imputed=True)
        return self._with_second(design), y

    def usable_rows(self, table: Table, y: Outcome, roles: Roles | None = None) -> tuple[Bools, dict[str, Bools]]:
        used, gaps = super().usable_rows(table, y, roles)
        if (second := self._second_roles(table)) is None:
            return used, gaps
        also_used, other_gaps = usable_rows(table, y, second)
        return used & also_used, gaps | other_gaps

    @property
    def encoders(self) -> list[Encoder]:
        second = self.model.second_encoder_
        return super().encoders if second is None else [*super().encoders, second]

    def encode_complete(self, table: Table) -> Design:
        design = self._with_second(super().encode_complete(table))
        self.model.check_new_rows(design)
        return design

    def training_rows(self, X: Any, y: Any) -> tuple[Design, Outcome, Bools]:
        design, y, used = super().training_rows(X, y)
        return self._with_second(design), y, used

    def _second_roles(self, table: Table) -> Roles | None:
        model = self.model
        if model.second_formula is None:
            return None
        return Roles.assign(table, model.second_formula, model.strata, model.offset, model.missing, model.unseen)

    def _with_second(self, design: Design) -> DistributionDesign:
        encoder = self.model.second_encoder_
        second = design.matrix[:, :0] if encoder is None else encoder.encode(design.table).matrix
        return DistributionDesign(design.matrix, design.strata, design.offset, design.encoder, design.table, second)
