"""Proximal quasi-Newton descent on a working set, from one penalty to the next."""

import numpy as np

from riskset.backend import Array, Evaluation, Floats, Ints, PartialLikelihood
from riskset_plugins.lasso import kernels
from riskset_plugins.lasso.curvature import Curvature, with_room
from riskset_plugins.lasso.groups import Groups, columns_of

MAX_STEPS = 300
HALVINGS = 40
FEWEST_ADMITTED = 16
# A group whose gradient has reached this share of its threshold is likely to enter soon.
NEAR = 0.9
# Below this change of any row's linear predictor, the trapezoid rule gives the change of the likelihood.
SHORT_STEP = 0.1


class Descent:
    """Minimises −ℓ(Zᵀb + offset) / events + λ × the cost of `groups`, for one λ after another.

    Only the working set's columns take part in a step. The others are checked once it has converged.

    Args:
        Z: Columns × rows, in single or double precision.
        start: The coefficients to start from.

    Attributes:
        fitted: The likelihood at the present coefficients.
        steps: How many steps have been taken.
    """

    def __init__(
        self, likelihood: PartialLikelihood, Z: Array, offset: Floats | None, groups: Groups, start: Floats
    ) -> None:
        self._Z, self._all, self.steps = Z, groups, 0
        self._members: Ints = np.flatnonzero((groups.norms(start) > 0) | (groups.l1 == 0))
        self._columns = columns_of(groups.bounds, self._members)
        self._working = groups.take(self._members)
        self._buffer = Z if len(self._columns) == len(Z) else Z[self._columns]
        self._coef = start[self._columns]
        predictor = (self._coef.astype(Z.dtype) @ self._held).astype(np.float64)
        self.fitted = likelihood.at(predictor if offset is None else predictor + offset)
        self._full_gradient = self._gradient_of(self.fitted, Z)
        self._gradient = self._full_gradient[self._columns]
        self._curvature: Curvature | None = None
        self._wasted = 0.0

    def write(self, coef: Floats) -> None:
        """Put the present coefficients into a vector of zeros."""
        coef[self._columns] = self._coef

    def solve(self, penalty: float, tolerance: float) -> float:
        """Move to the minimum for this λ, and return the optimality residual that is left."""
        with np.errstate(all="ignore"):
            limit, first = self.steps + MAX_STEPS, self.steps
            outside = self._admit(penalty, tolerance / 10)
            while True:
                groups = self._working.times(penalty, penalty)
                residual = self._residual(self._gradient, self._coef, groups)
                # A new λ gets a step even if it is close enough already, so that a path has no flat stretches.
                while residual > (tolerance if self.steps > first else tolerance / 10) and self.steps < limit:
                    if (reached := self._step(groups, residual, tolerance, self.steps == first)) is None:
                        break
                    residual = reached
                if len(self._columns) == len(self._Z):
                    return residual
                if self.steps > first:
                    self._full_gradient = self._gradient_of(self.fitted, self._Z)
                size = len(self._members)
                outside = self._admit(penalty, tolerance if residual <= tolerance else np.inf)
                if len(self._members) == size:
                    return max(residual, outside)

    @property
    def _held(self) -> Array:
        return self._buffer[: len(self._columns)]

    def _gradient_of(self, fitted: Evaluation, columns: Array) -> Floats:
        score = columns @ fitted.gradient.astype(columns.dtype, copy=False)
        return np.divide(score, -fitted.likelihood.total_events, dtype=np.float64)

    def _residual(self, gradient: Floats, coef: Floats, groups: Groups) -> float:
        return float(kernels.violations(gradient, coef, groups.bounds, groups.l1, groups.l2).max(initial=0))

    def _admit(self, penalty: float, tolerance: float) -> float:
        """If a group outside the working set is off by more than `tolerance`, enlarge the set. Returns the worst."""
        (columns, rows), size = self._Z.shape, len(self._members)
        if size == len(self._all):
            return 0.0
        pull = self._all.norms(self._full_gradient)
        pull[self._members] = -np.inf
        worst = float((pull - penalty * self._all.l1).max())
        if not worst > tolerance:
            return max(worst, 0.0)
        pull /= self._all.l1
        # With many rows, each enlargement is dear and spare columns are cheap, so the set doubles.
        new = np.flatnonzero(pull > (NEAR * penalty if columns > rows else -np.inf))
        most = max(size, FEWEST_ADMITTED)
        if len(new) > (most if columns > rows else 2 * most):
            new = new[np.argpartition(-pull[new], most)[:most]]
        added, used = columns_of(self._all.bounds, new), len(self._columns)
        self._buffer = with_room(self._buffer, used, used + len(added))
        self._members, self._columns = np.append(self._members, new), np.append(self._columns, added)
        self._Z.take(added, axis=0, out=self._held[used:], mode="clip")
        self._working = self._all.take(self._members)
        self._coef = np.append(self._coef, np.zeros(len(added)))
        self._gradient = np.append(self._gradient, self._full_gradient[added])
        if self._curvature is not None:
            self._curvature.add(self._held[used:])
        return worst

    def _evict(self, penalty_groups: Groups) -> None:
        """Let go of the groups that are zero and far from entering."""
        norms = penalty_groups.norms
        kept = np.flatnonzero((norms(self._coef) > 0) | (norms(self._gradient) >= NEAR * penalty_groups.l1))
        at = columns_of(penalty_groups.bounds, kept)
        self._buffer = self._held[at]
        self._members, self._working = self._members[kept], self._working.take(kept)
        self._columns, self._coef, self._gradient = self._columns[at], self._coef[at], self._gradient[at]

    def _step(self, groups: Groups, residual: float, tolerance: float, first: bool) -> float | None:
        """Take one step and return the new residual; or None if no step leads downhill."""
        self.steps += 1
        if self._curvature is None:
            self._curvature, self._wasted = Curvature(self.fitted, self._held), 0.0
        curvature, is_fresh = self._curvature, self._curvature.anchor is self.fitted
        step = curvature.minimise(self._gradient, self._coef, groups, max(tolerance / 3, residual / 1e3)) - self._coef
        change = step.astype(self._Z.dtype) @ self._held
        for halvings in range(HALVINGS if is_fresh else 2):
            if halvings:
                step, change = step / 2, change / 2
            trial = self.fitted.likelihood.at(self.fitted.linear_predictor + change)
            gradient, coef = self._gradient_of(trial, self._held), self._coef + step
            reached = self._residual(gradient, coef, groups)
            if reached <= tolerance or self._is_downhill(trial, gradient, step, change, groups):
                break
        else:
            self._curvature = None
            return None if is_fresh else residual
        # Renew the model once the steps that a better one would have saved have cost as much as it does.
        self._wasted += halvings + (0 if first else 1 + 2 * (reached > residual / 2))
        if self._wasted >= 2 + len(step) / 40 and reached > tolerance:
            self._curvature = None
        else:
            curvature.learn(step, gradient - self._gradient)
        self.fitted, self._gradient, self._coef = trial, gradient, coef
        return reached

    def _is_downhill(self, trial: Evaluation, gradient: Floats, step: Floats, change: Array, groups: Groups) -> bool:
        if max(change.max(), -change.min()) < SHORT_STEP:
            loss = step @ (gradient + self._gradient) / 2
        else:
            loss = (self.fitted.loglik - trial.loglik) / trial.likelihood.total_events
        total = loss + kernels.penalty_change(self._coef, step, groups.bounds, groups.l1, groups.l2)
        return bool(total < 0 and np.isfinite(gradient).all())
