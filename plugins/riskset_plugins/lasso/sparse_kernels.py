"""The compiled loops for sparse columns. Importing this module imports numba.

Column j holds `values[starts[j]:starts[j + 1]]`, in the rows that `rows` lists at the same places. `chosen` names the
columns that take part, and every array with a number for each column follows its order. Positions are unsigned, which
spares each look-up the test for a negative index.
"""

import numpy as np

from riskset.backend import Array, Floats, Ints, kernel, summing_kernel
from riskset_plugins.lasso.kernels import dot, shuffle, soft_threshold


@summing_kernel
def _column_dot(starts: Array, rows: Array, values: Array, j: int, vector: Array) -> float:
    total = values.dtype.type(0)
    for at in range(starts[j], starts[j + 1]):
        total += values[at] * vector[rows[at]]
    return np.float64(total)


@kernel
def products(starts: Array, rows: Array, values: Array, chosen: Ints, vector: Array) -> Floats:
    """Z × vector: a number for each column."""
    result = np.empty(len(chosen))
    for k in range(len(chosen)):
        result[k] = _column_dot(starts, rows, values, chosen[k], vector)
    return result


@kernel
def add_combination(starts: Array, rows: Array, values: Array, chosen: Ints, coef: Array, target: Array) -> None:
    """target += Zᵀ × coef. Columns whose coefficient is 0 are not read."""
    for k in range(len(chosen)):
        amount = coef[k]
        if amount != 0:
            for at in range(starts[chosen[k]], starts[chosen[k] + 1]):
                target[rows[at]] += amount * values[at]


@kernel
def weighted_sums(starts: Array, rows: Array, values: Array, chosen: Ints, weight: Array) -> tuple[Floats, Floats]:
    """For each column z, Σ weight × z and Σ weight × z²."""
    first, second = np.empty(len(chosen)), np.empty(len(chosen))
    for k in range(len(chosen)):
        total = square = 0.0
        for at in range(starts[chosen[k]], starts[chosen[k] + 1]):
            term = np.float64(weight[rows[at]]) * values[at]
            total += term
            square += term * values[at]
        first[k], second[k] = total, square
    return first, second


@kernel
def descend(
    starts: Array,
    rows: Array,
    values: Array,
    chosen: Ints,
    weight: Array,
    left: Floats,
    right: Floats,
    diagonal: Floats,
    gradient: Floats,
    coef: Floats,
    l1: Floats,
    l2: Floats,
    tolerance: float,
    sweeps: int,
) -> None:
    """Coordinate descent on gradientᵀd + dᵀHd / 2 + penalty, where d is how far `coef` has been moved.

    H = Z diag(weight) Zᵀ + left rightᵀ, and `left` and `right` are columns × a small rank. It ends once a whole sweep
    finds nothing off by more than `tolerance`.
    """
    image, projection = np.zeros_like(weight), np.zeros(right.shape[1])  # weight × Zᵀd, and rightᵀd
    order, state = np.arange(len(chosen)), 1
    for _ in range(sweeps):
        state, worst = shuffle(order, state), 0.0
        for k in order:
            curved = _column_dot(starts, rows, values, chosen[k], image) + dot(left[k], projection)
            new = soft_threshold(diagonal[k] * coef[k] - gradient[k] - curved, l1[k]) / (diagonal[k] + l2[k])
            if new == coef[k]:
                continue
            change = new - coef[k]
            coef[k], worst = new, max(worst, abs(change) * (diagonal[k] + l2[k]))
            amount = image.dtype.type(change)
            for at in range(starts[chosen[k]], starts[chosen[k] + 1]):
                image[rows[at]] += amount * values[at] * weight[rows[at]]
            for r in range(len(projection)):
                projection[r] += change * right[k, r]
        if worst <= tolerance:
            return
