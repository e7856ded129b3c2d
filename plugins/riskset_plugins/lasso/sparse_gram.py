"""The whole curvature of sparse columns, for the problems on which `SparseCurvature` makes slow progress.

Those have nearly collinear columns, or so few events that the fit nearly orders them.
"""

import numpy as np

from riskset.backend import Evaluation, Floats, row_blocks
from riskset_plugins.lasso.curvature import GramModel
from riskset_plugins.lasso.sparse_columns import SparseColumns

MOST_COLUMNS = 4_000
BLOCK_CELLS = 2**21


class SparseGram(GramModel):
    """H = Z M Zᵀ as a matrix of columns × columns, built from a few dense columns at a time.

    M is Breslow's information per event in the rows' linear predictors. With r the rows' weighted risks, h the hazard
    steps, and v̄ the risk-set means of a vector v, (M v)ᵢ = rᵢ Σ h (vᵢ − v̄) over the slots at which row i is at risk.
    """

    def __init__(self, anchor: Evaluation, columns: SparseColumns) -> None:
        super().__init__(anchor, np.float64)
        self._Z, self._risk = columns[:0], anchor.relative_risk * anchor.risk_sets.weight
        self._total = anchor.risk_sets.sum_at_risk(self._risk)
        self._hazard = anchor.risk_sets.events / self._total / anchor.likelihood.total_events
        self._exposure = anchor.risk_sets.sum_while_at_risk(self._hazard)
        self.add(columns)

    def add(self, columns: SparseColumns) -> None:
        old, self._Z = len(self._Z), self._Z.followed_by(columns)
        Z = self._Z.to_scipy()
        new, products = Z[old:], np.empty((len(self._Z), len(columns)))
        for block in row_blocks(len(columns), columns.n_rows, BLOCK_CELLS):
            products[:, block] = Z @ self._information_times(new[block].T.toarray(order="C"))
        own = (products[old:] + products[old:].T) / 2
        raw = new.power(2) @ (self._risk * self._exposure)
        self._extend_diagonal(own.diagonal(), raw)
        self._extend_gram(products[:old], own)

    def cost_in_steps(self) -> float:
        """Each column costs a small part of a step."""
        return 2 + len(self._Z) / 20

    def _information_times(self, V: Floats) -> Floats:
        """M V, for V of rows × a few columns."""
        risk_sets = self.anchor.risk_sets
        means = risk_sets.sum_at_risk(self._risk, V) / self._total[:, None]
        centred = V * self._exposure[:, None] - risk_sets.sum_while_at_risk(means * self._hazard[:, None])
        return self._risk[:, None] * centred
