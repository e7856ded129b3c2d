"""The quadratic model that proposes each step for sparse columns. As in `curvature`, it only steers."""

import numpy as np

from riskset.backend import Array, Evaluation, Floats
from riskset_plugins.lasso import sparse_kernels
from riskset_plugins.lasso.curvature import damped, secant_update
from riskset_plugins.lasso.groups import Groups
from riskset_plugins.lasso.sparse_columns import SparseColumns

MOST_SECANTS = 30
SWEEPS = 30
STEPS_TO_RENEW = 30.0
LEAST_SHARE_OF_EXPECTED = 0.01


class SparseCurvature:
    """H = Z W Zᵀ − m mᵀ + Σ (t vᵀ + v tᵀ), which is never formed. It has the methods of `Curvature`.

    The risk-set means of sparse columns are dense, so they are left out. W is the diagonal of the curvature in the
    rows' linear predictors, per event, as in Simon, Friedman, Hastie and Tibshirani (2011), J. Stat. Softw. 39(5). The
    vector m = Z W 1 / √(1ᵀW 1) centres the columns. Each pair (t, v) is a secant update, which brings back what the
    diagonal misses along one step.
    """

    def __init__(self, anchor: Evaluation, columns: SparseColumns) -> None:
        self.anchor, self._Z = anchor, columns[:0]
        self._weight = (_row_curvature(anchor) / anchor.likelihood.total_events).astype(columns.dtype)
        self._weighted = np.empty_like(columns.whole.data)  # The values of Z W, where its columns have been added.
        self._root_of_total = np.sqrt(self._weight.sum(dtype=np.float64))
        self._mean, self._diagonal = np.empty(0), np.empty(0)
        self._turns, self._partners = np.empty((0, 0)), np.empty((0, 0))  # Columns × secants of t, and of v.
        # For each secant's step s: W Zᵀs, mᵀs, and the product of s with each earlier t.
        self._secants: list[tuple[Array, float, Floats]] = []
        self.add(columns)

    def add(self, columns: SparseColumns) -> None:
        """Take in more columns. Their t is 0, and their v is the entry that H s had for them at that update."""
        self._Z = self._Z.followed_by(columns)
        total, raw = sparse_kernels.weigh(*columns.arrays, self._weight, self._weighted)
        mean, partners = total / self._root_of_total, np.empty((len(columns), len(self._secants)))
        for k, (image, mean_of_step, turned) in enumerate(self._secants):
            partners[:, k] = columns @ image - mean * mean_of_step + partners[:, :k] @ turned
        self._diagonal = np.append(self._diagonal, damped(raw - mean**2, raw, columns.dtype))
        self._mean = np.append(self._mean, mean)
        self._turns = np.vstack([self._turns, np.zeros_like(partners)])
        self._partners = np.vstack([self._partners, partners])

    def cost_in_steps(self) -> float:
        """A new model is quickly built, but has to learn the secants again. With no room for more, that is no loss."""
        return STEPS_TO_RENEW if len(self._secants) < MOST_SECANTS else 1.0

    def learn(self, step: Floats, gradient_change: Floats) -> None:
        if len(self._secants) == MOST_SECANTS:
            return
        image = self._weight * (step.astype(self._Z.dtype) @ self._Z)
        left, right = self._low_rank()
        if update := secant_update(step, self._Z @ image + left @ (step @ right), gradient_change):
            self._secants.append((image, float(self._mean @ step), step @ self._turns))
            self._turns = np.column_stack([self._turns, update[0]])
            self._partners = np.column_stack([self._partners, update[1]])

    def minimise(self, gradient: Floats, start: Floats, groups: Groups, tolerance: float) -> Floats:
        """The coefficients that minimise the model around `start`, plus the penalty. Each group is one column."""
        coef = start.copy()
        diagonal = self._diagonal + 2 * np.einsum("ij,ij->i", self._turns, self._partners)
        model = (*self._Z.arrays, self._weighted, self._Z.n_rows, *self._low_rank(), diagonal)
        sparse_kernels.descend(*model, gradient, coef, groups.l1, groups.l2, tolerance, SWEEPS)
        return coef

    def _low_rank(self) -> tuple[Floats, Floats]:
        """`left` and `right` in H = Z W Zᵀ + left rightᵀ."""
        left = np.column_stack([-self._mean, self._turns, self._partners])
        return left, np.column_stack([self._mean, self._partners, self._turns])


def _row_curvature(fitted: Evaluation) -> Floats:
    """−∂²ℓ / ∂η² for each row, kept above a small share of its expected events so that no step is far too long."""
    expected, curvature = np.maximum(fitted.expected, 0), fitted.curvature
    return np.where(np.isfinite(curvature), np.maximum(curvature, LEAST_SHARE_OF_EXPECTED * expected), expected)
