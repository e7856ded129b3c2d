"""How the strata of a model bear on cross-validation, where a held-out row may have no baseline to go with it."""

from dataclasses import dataclass, replace

import numpy as np

from riskset.data.columns import combine_labels
from riskset.data.folds import Split
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.models.base import Model
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Bools, Floats, Ints

EVENTS_IN_A_SET = 2
ROWS_IN_A_SET = 25


@dataclass(frozen=True)
class Strata:
    """The strata that a model would give the rows of a table.

    Attributes:
        codes: For each stratified baseline (a competing-risks model may have several), each row's stratum, numbered
            from 0. A row that the model cannot use has −1.
        can_rank: Whether the model has one risk score, which ranks the rows of a stratum without its baseline.
    """

    codes: list[Ints]
    can_rank: bool

    @classmethod
    def of(cls, model: Model, table: Table, y: Outcome, used: Bools) -> "Strata":
        codes = []
        for names in inputs_of(model).strata_columns(table, y):
            codes.append(np.full(len(table), -1))
            codes[-1][used] = combine_labels([table.column(name)[used] for name in names])[1]
        return cls(codes, len(codes) == 1 and model.capabilities.own_risk and len(y.causes) == 1)

    def are_matched_sets(self, y: Outcome, folds: int) -> bool:
        """Whether there is a stratum for every fold, and most rows lie in small strata with hardly any events.

        Such a baseline mostly tells whether the set's case was held out, so a risk that includes it ranks rows
        the wrong way round.
        """
        if not self.can_rank:
            return False
        used = self.codes[0] >= 0
        stratum = self.codes[0][used]
        events = np.bincount(stratum, y.event[used])
        is_set = (events <= EVENTS_IN_A_SET) & (np.bincount(stratum) <= ROWS_IN_A_SET)
        return bool(len(is_set) >= folds and is_set[stratum].mean() > 0.5)

    def have_baseline(self, splits: list[Split], rows: int) -> Bools:
        """Mark the test rows whose stratum occurs among their fold's training rows."""
        known = np.zeros(rows, dtype=bool)
        for train, test in splits:
            known[test] = True
            for stratum in self.codes:
                known[test] &= np.isin(stratum[test], stratum[train])
        return known


def risk_without_baseline(model: Model, table: Table) -> Floats:
    """A fitted model's own risk score for complete rows, whose strata it need not have seen."""
    encoder = model.encoder_
    unstratified = replace(encoder, roles=replace(encoder.roles, strata=()), strata_levels=())
    return interface_of(model).own_risk(inputs_of(model).prepared(unstratified.encode(encoder.match(table))))
