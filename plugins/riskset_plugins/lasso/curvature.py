"""The quadratic model that proposes each step. It only steers: what is reached is judged by the true gradient."""

from typing import Any

import numpy as np

from riskset.backend import Array, Evaluation, Floats, row_blocks
from riskset_plugins.lasso import kernels
from riskset_plugins.lasso.groups import Groups, columns_of

# A matrix H with more columns than this, and than twice the rows, costs more than working on its factors.
GRAM_COLUMNS = 1_000
MOST_GRAM_COLUMNS = 6_000
ROUNDS = 12
FACTOR_SWEEPS = 200


class GramModel:
    """A model whose H is held as a matrix of columns × columns. A subclass computes its entries.

    Attributes:
        anchor: The point at which it was built.
        gram: H, with its secant updates; None if a subclass finds it too large to hold.
    """

    def __init__(self, anchor: Evaluation, dtype: Any) -> None:
        self.anchor, self.dtype = anchor, dtype
        self.gram: Array | None = np.empty((0, 0), dtype)
        self._secants: list[tuple[Array, Array]] = []
        self._diagonal: Floats = np.empty(0)

    def learn(self, step: Floats, gradient_change: Floats) -> None:
        """Make H agree with the change of the gradient along a step."""
        if self.gram is None:
            return
        direction = step.astype(self.dtype)
        if update := secant_update(step, self.gram @ direction, gradient_change):
            kernels.add_symmetric(self.gram, *update)
            self._secants.append((direction, update[0]))

    def minimise(self, gradient: Floats, start: Floats, groups: Groups, tolerance: float) -> Floats:
        """The coefficients that minimise the model around `start`, plus the penalty."""
        assert self.gram is not None
        coef, penalty = start.copy(), (groups.bounds, groups.l1, groups.l2)
        # About as many sweeps as one factorisation costs.
        sweeps = 40 + len(coef) // 8
        diagonal, image = self.gram.diagonal().astype(np.float64), np.zeros(len(coef), self.dtype)
        for _ in range(ROUNDS):
            if kernels.descend(self.gram, 0, diagonal, gradient, coef, image, *penalty, tolerance, sweeps):
                break
            coef += _newton_step(self.gram, gradient + image, coef, groups)
            image = self.gram @ (coef - start).astype(self.dtype)
        return coef

    def _extend_diagonal(self, entries: Floats, raw: Floats) -> None:
        self._diagonal = np.append(self._diagonal, damped(entries, raw, self.dtype))

    def _extend_gram(self, cross: Array, own: Array) -> None:
        """Add new columns' entries: `cross` is old × new columns, and `own` new × new. Both are overwritten."""
        old, size = len(cross), len(self._diagonal)
        for step, turn in self._secants:
            cross[: len(step)] += turn[:, None] * (step @ cross[: len(step)])
        gram = np.empty((size, size), self.dtype)
        gram[:old, :old], gram[:old, old:], gram[old:, :old] = self.gram, cross, cross.T
        np.fill_diagonal(own, self._diagonal[old:])
        gram[old:, old:] = own
        self.gram = gram


class Curvature(GramModel):
    """H = AAᵀ − BBᵀ, for the columns added so far: the information per event at one linear predictor.

    A holds the columns weighted by expected events, and B their risk-set means. Taking the mean of Efron's
    terms makes H slightly too large at tied times, which is safe. Secant updates then follow the true curvature.
    A rough model leaves B out, which also errs on the safe side, and takes less than half the time to build.
    """

    def __init__(self, anchor: Evaluation, columns: Array, is_rough: bool) -> None:
        super().__init__(anchor, columns.dtype)
        events = anchor.likelihood.total_events
        self._row_weight = np.sqrt(np.maximum(anchor.expected, 0) / events).astype(self.dtype)
        self._slot_weight = np.empty(0) if is_rough else np.sqrt(anchor.risk_sets.events / events)
        self._rows = columns.shape[1]
        self._factors: Array = np.empty((0, self._rows + len(self._slot_weight)), self.dtype)
        self.add(columns)

    def add(self, columns: Array) -> None:
        """Take in more columns (columns × rows)."""
        old, rows = len(self._diagonal), self._rows
        size = old + len(columns)
        self._factors = with_room(self._factors, old, size)
        new, factors = self._factors[old:size], self._factors[:size]
        np.multiply(columns, self._row_weight, out=new[:, :rows])
        for block in row_blocks(len(columns), rows, 2**18, least=16) if len(self._slot_weight) else ():
            means = self.anchor.event_means(np.ascontiguousarray(columns[block].T, dtype=np.float64))
            np.multiply(means.T, self._slot_weight, out=new[block, rows:], casting="same_kind")
        A, B = new[:, :rows], new[:, rows:]
        raw = np.einsum("ij,ij->i", A, A).astype(np.float64)
        self._extend_diagonal(raw - np.einsum("ij,ij->i", B, B), raw)
        if self.gram is None or size > min(max(GRAM_COLUMNS, 2 * rows), MOST_GRAM_COLUMNS):
            self.gram = None
            return
        cross, own = factors[:old, :rows] @ A.T, A @ A.T
        if B.size:
            cross -= factors[:old, rows:] @ B.T
            own -= B @ B.T
        self._extend_gram(cross, own)

    def cost_in_steps(self) -> float:
        """About how many steps take as long as building the model anew. Both are in measured nanoseconds."""
        rows, size = self._rows, len(self._diagonal)
        if self.gram is None:
            return 1.0
        return (150_000 + rows * size * (8 + size / 90)) / (100_000 + rows * (15 + size / 4) + size**2)

    def minimise(self, gradient: Floats, start: Floats, groups: Groups, tolerance: float) -> Floats:
        if self.gram is not None:
            return super().minimise(gradient, start, groups, tolerance)
        coef, penalty = start.copy(), (groups.bounds, groups.l1, groups.l2)
        factors, image = self._factors[: len(coef)], np.zeros(self._factors.shape[1], self.dtype)
        kernels.descend(factors, self._rows, self._diagonal, gradient, coef, image, *penalty, tolerance, FACTOR_SWEEPS)
        return coef


def damped(diagonal: Floats, raw: Floats, dtype: Any) -> Floats:
    """H's diagonal, raised so that H stays positive definite through rounding, and when columns outnumber rows.

    `raw` is the diagonal before the means are taken out, which sets the rounding error.
    """
    return np.maximum(diagonal, 0) + 100 * np.finfo(dtype).eps * (raw + 1e-6)


def secant_update(step: Floats, predicted: Array, gradient_change: Floats) -> tuple[Array, Array] | None:
    """t and v for the BFGS update H → H + t vᵀ + v tᵀ, given `predicted` = H step; None if the step tells nothing.

    That is H → TᵀHT with T = I + step tᵀ, a form that columns which are added later can follow.
    """
    expected, found = float(step @ predicted), float(step @ gradient_change)
    if not expected / 100 < found < expected * 100:
        return None
    turn = ((np.sqrt(expected / found) * gradient_change - predicted) / expected).astype(predicted.dtype)
    return turn, predicted + expected / 2 * turn


def is_roughly_enough(fitted: Evaluation, columns: int) -> bool:
    """With many events and large risk sets, the means lie along a few directions, which secant updates soon find."""
    risk_sets = fitted.risk_sets
    return risk_sets.strata is None and len(risk_sets.event_rows) > max(5 * columns, 1_000)


def _newton_step(gram: Array, slope: Floats, coef: Floats, groups: Groups) -> Floats:
    """Solve for the non-zero groups at once, where descent is slow. A coefficient that would change sign stops at 0."""
    norms, step = groups.norms(coef), np.zeros(len(coef))
    members = np.flatnonzero((norms > 0) | (groups.l1 == 0))
    at, active = columns_of(groups.bounds, members), groups.take(members)
    b, widths = coef[at], active.widths
    bend = np.divide(active.l1, norms[members], out=np.zeros(len(members)), where=active.l1 > 0)
    H = gram[at][:, at].astype(np.float64)
    system = H.copy()
    system[np.diag_indices(len(at))] += np.repeat(active.l2 + bend * (widths > 1), widths)
    for k in np.flatnonzero((widths > 1) & (bend > 0)):
        own = slice(active.bounds[k], active.bounds[k + 1])
        system[own, own] -= bend[k] * np.outer(b[own], b[own]) / norms[members[k]] ** 2
    try:
        full = -np.linalg.solve(system, slope[at] + np.repeat(active.l2 + bend, widths) * b)
    except np.linalg.LinAlgError:
        return step
    crosses = np.repeat((widths == 1) & (active.l1 > 0), widths) & (b * (b + full) < 0)
    first_crossing = (-b[crosses] / full[crosses]).min(initial=1)
    best = 0.0
    for length in {first_crossing, *(0.5**halvings for halvings in range(5))}:
        trial = np.where(crosses & (length * np.abs(full) >= np.abs(b) * (1 - 1e-12)), -b, length * full)
        change = trial @ (slope[at] + H @ trial / 2)
        change += kernels.penalty_change(b, trial, active.bounds, active.l1, active.l2)
        if change < best:
            best, step[at] = float(change), trial
    return step


def with_room(buffer: Array, used: int, needed: int) -> Array:
    """`buffer`, or a larger one with the same first `used` rows. Spare rows take no memory until written."""
    if needed <= len(buffer):
        return buffer
    larger = np.empty((2 * needed, buffer.shape[1]), buffer.dtype)
    larger[:used] = buffer[:used]
    return larger
