"""Proximal quasi-Newton descent on a working set, from one penalty to the next."""

from typing import Any

import numpy as np

from riskset.backend import Array, Evaluation, Floats, Ints, PartialLikelihood
from riskset_plugins.lasso import kernels
from riskset_plugins.lasso.curvature import Curvature, is_roughly_enough, with_room
from riskset_plugins.lasso.groups import Groups, columns_of
from riskset_plugins.lasso.inactive_gradient import InactiveGradient, SparseInactiveGradient
from riskset_plugins.lasso.sparse_columns import SparseColumns
from riskset_plugins.lasso.sparse_curvature import SparseCurvature
from riskset_plugins.lasso.sparse_gram import MOST_COLUMNS, SparseGram

MAX_STEPS = 300
# Steps on sparse columns are cheaper and less exact. After the first few at one λ, a `SparseGram` takes over if it can.
MAX_SPARSE_STEPS = 1_500
STEPS_BEFORE_GRAM = 30
HALVINGS = 40
# The share of the tolerance that is spent on solving the quadratic model inexactly.
INNER = 0.6
FEWEST_ADMITTED = 16
ROUGH_MODELS = 2
# A group whose gradient has reached this share of its threshold is likely to enter soon.
NEAR = 0.95
IDLE_SHARE = 0.2
# Below this change of any row's linear predictor, the trapezoid rule gives the change of the likelihood.
SHORT_STEP = 0.1

QuadraticModel = Curvature | SparseCurvature | SparseGram


class Descent:
    """Minimises −ℓ(Zᵀb + offset) / events + λ × the cost of `groups`, for one λ after another.

    Only the working set's columns take part in a step. The others are checked once it has converged.

    Args:
        Z: Columns × rows, in single or double precision: an array, or `SparseColumns`.
        start: The coefficients to start from.

    Attributes:
        fitted: The likelihood at the present coefficients.
        steps: How many steps have been taken.
    """

    def __init__(
        self, likelihood: PartialLikelihood, Z: Any, offset: Floats | None, groups: Groups, start: Floats
    ) -> None:
        self._Z, self._all, self.steps = Z, groups, 0
        self._is_sparse = isinstance(Z, SparseColumns)
        self._members: Ints = np.flatnonzero((groups.norms(start) > 0) | (groups.l1 == 0))
        self._columns = columns_of(groups.bounds, self._members)
        self._working = groups.take(self._members)
        self._buffer = Z if len(self._columns) == len(Z) else Z[self._columns]
        self._coef = start[self._columns]
        predictor = (self._coef.astype(Z.dtype) @ self._held).astype(np.float64)
        self.fitted = likelihood.at(predictor if offset is None else predictor + offset)
        self._slope = self._slope_at(self.fitted)
        self._gradient = self._gradient_of(self._slope, self._held)
        self._inactive = SparseInactiveGradient(Z) if self._is_sparse else InactiveGradient(Z, groups)
        self._gradient_norms = np.zeros(len(groups))
        self._check_inactive(0.0)
        self._curvature: QuadraticModel | None = None
        self._wasted, self._renewals, self._is_hard = 0.0, 0, False

    def write(self, coef: Floats) -> None:
        """Put the present coefficients into a vector of zeros."""
        coef[self._columns] = self._coef

    def solve(self, penalty: float, tolerance: float) -> float:
        """Move to the minimum for this λ, and return the optimality residual that is left."""
        with np.errstate(all="ignore"):
            limit, first = self.steps + (MAX_SPARSE_STEPS if self._is_sparse else MAX_STEPS), self.steps
            self._evict(penalty)
            if self._excess(penalty) > tolerance / 10:
                self._admit(penalty)
            while True:
                groups = self._working.times(penalty, penalty)
                residual = self._residual(self._gradient, self._coef, groups)
                # A new λ gets a step even if it is close enough already, so that a path has no flat stretches.
                while residual > (tolerance if self.steps > first else tolerance / 10) and self.steps < limit:
                    if (reached := self._step(groups, residual, tolerance, self.steps == first)) is None:
                        break
                    residual = reached
                    if self._is_sparse:
                        self._notice_slow_progress(self.steps - first)
                if len(self._columns) == len(self._Z):
                    return residual
                self._check_inactive(penalty)
                excess = self._excess(penalty)
                if not excess > tolerance or not residual <= tolerance:
                    return max(residual, excess)
                self._admit(penalty)

    @property
    def _held(self) -> Any:
        return self._buffer[: len(self._columns)]

    @property
    def _is_frugal(self) -> bool:
        """Whether to hold only the columns that are likely to enter: where they are many, or cheap to add."""
        return self._is_sparse or len(self._Z) > self._Z.shape[1]

    def _slope_at(self, fitted: Evaluation) -> Array:
        """The derivative of the loss in each row's linear predictor."""
        slope = fitted.gradient.astype(self._Z.dtype, copy=False)
        return slope / -fitted.likelihood.total_events

    def _gradient_of(self, slope: Array, columns: Array) -> Floats:
        return (columns @ slope).astype(np.float64, copy=False)

    def _residual(self, gradient: Floats, coef: Floats, groups: Groups) -> float:
        return float(kernels.violations(gradient, coef, groups.bounds, groups.l1, groups.l2).max(initial=0))

    def _check_inactive(self, penalty: float) -> None:
        self._gradient_norms = self._inactive.gradient_norms(self._slope, penalty, self._members)

    def _excess(self, penalty: float) -> float:
        """The optimality residual of the groups outside the working set, as of the last look."""
        return float((self._gradient_norms - penalty * self._all.l1).max(initial=0))

    def _admit(self, penalty: float) -> None:
        """Enlarge the working set. With many dense rows that is dear and spare columns are cheap, so it doubles."""
        pull = self._gradient_norms / self._all.l1
        new = np.flatnonzero(pull > (NEAR * penalty if self._is_frugal else -np.inf))
        most = max(len(self._members), FEWEST_ADMITTED)
        if len(new) > (most if self._is_frugal else 2 * most):
            new = new[np.argpartition(-pull[new], most)[:most]]
        added, used = columns_of(self._all.bounds, new), len(self._columns)
        self._members, self._columns = np.append(self._members, new), np.append(self._columns, added)
        if self._is_sparse:
            self._buffer = self._Z[self._columns]
        else:
            self._buffer = with_room(self._buffer, used, used + len(added))
            self._Z.take(added, axis=0, out=self._held[used:], mode="clip")
        self._working, self._gradient_norms[new] = self._all.take(self._members), -np.inf
        self._coef = np.append(self._coef, np.zeros(len(added)))
        self._gradient = np.append(self._gradient, self._gradient_of(self._slope, self._held[used:]))
        if isinstance(self._curvature, SparseGram) and len(self._columns) > MOST_COLUMNS:
            self._curvature = None
        if self._curvature is not None:
            self._curvature.add(self._held[used:])

    def _evict(self, penalty: float) -> None:
        """Let go of the groups that are zero and far from entering, once there are enough to slow the steps."""
        if not self._is_frugal:
            return
        groups, gradient_norms = self._working, self._working.norms(self._gradient)
        kept = np.flatnonzero((groups.norms(self._coef) > 0) | (gradient_norms >= NEAR * penalty * groups.l1))
        if len(groups) - len(kept) < IDLE_SHARE * len(groups) + FEWEST_ADMITTED:
            return
        at = columns_of(groups.bounds, kept)
        self._gradient_norms[self._members] = gradient_norms
        self._buffer, self._members, self._working = self._held[at], self._members[kept], groups.take(kept)
        self._columns, self._coef, self._gradient = self._columns[at], self._coef[at], self._gradient[at]
        self._gradient_norms[self._members], self._curvature = -np.inf, None

    def _step(self, groups: Groups, residual: float, tolerance: float, first: bool) -> float | None:
        """Take one step and return the new residual; or None if no step leads downhill."""
        self.steps += 1
        if self._curvature is None:
            self._curvature, self._wasted = self._new_curvature(), 0.0
        curvature, is_fresh = self._curvature, self._curvature.anchor is self.fitted
        accuracy = max(tolerance * INNER, residual / 1e3)
        step = curvature.minimise(self._gradient, self._coef, groups, accuracy) - self._coef
        change = step.astype(self._Z.dtype) @ self._held
        for halvings in range(HALVINGS if is_fresh else 2):
            if halvings:
                step, change = step / 2, change / 2
            trial = self.fitted.likelihood.at(self.fitted.linear_predictor + change)
            slope = self._slope_at(trial)
            gradient, coef = self._gradient_of(slope, self._held), self._coef + step
            reached = self._residual(gradient, coef, groups)
            is_finite = np.isfinite(reached + trial.loglik)
            if is_finite and (reached <= tolerance or self._is_downhill(trial, gradient, step, change, groups)):
                break
        else:
            self._curvature, self._renewals = None, self._renewals + 1
            return None if is_fresh else residual
        # Renew the model once the steps that a better one would have saved have cost as much as it does.
        self._wasted += halvings + (0 if first else (reached > residual / 30) + 2 * (reached > residual / 2))
        if reached > tolerance and self._wasted >= curvature.cost_in_steps():
            self._curvature, self._renewals = None, self._renewals + 1
        else:
            curvature.learn(step, gradient - self._gradient)
        self.fitted, self._slope, self._gradient, self._coef = trial, slope, gradient, coef
        return reached

    def _notice_slow_progress(self, steps: int) -> None:
        """Turn to a `SparseGram` for good, once the steps at one λ have cost about as much as building one."""
        size = len(self._columns)
        if not self._is_hard and size <= MOST_COLUMNS and steps > STEPS_BEFORE_GRAM + size / 20:
            self._is_hard, self._curvature = True, None

    def _new_curvature(self) -> QuadraticModel:
        if self._is_sparse:
            takes_gram = self._is_hard and len(self._columns) <= MOST_COLUMNS
            return (SparseGram if takes_gram else SparseCurvature)(self.fitted, self._held)
        is_rough = self._renewals < ROUGH_MODELS and is_roughly_enough(self.fitted, len(self._Z))
        return Curvature(self.fitted, self._held, is_rough)

    def _is_downhill(self, trial: Evaluation, gradient: Floats, step: Floats, change: Array, groups: Groups) -> bool:
        if max(change.max(), -change.min()) < SHORT_STEP:
            loss = float(step @ (gradient + self._gradient)) / 2
        else:
            loss = (self.fitted.loglik - trial.loglik) / trial.likelihood.total_events
        return loss + kernels.penalty_change(self._coef, step, groups.bounds, groups.l1, groups.l2) < 0
