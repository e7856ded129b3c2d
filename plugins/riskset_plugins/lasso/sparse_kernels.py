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
def _add_column(starts: Array, rows: Array, values: Array, j: int, amount: float, target: Array) -> None:
    factor = values.dtype.type(amount)
    for at in range(starts[j], starts[j + 1]):
        target[rows[at]] += factor * values[at]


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
        if coef[k] != 0:
            _add_column(starts, rows, values, chosen[k], np.float64(coef[k]), target)


@kernel
def weigh(
    starts: Array, rows: Array, values: Array, chosen: Ints, weight: Array, weighted: Array
) -> tuple[Floats, Floats]:
    """Write each value times its row's weight to `weighted`. Returns Σ weight × z and Σ weight × z² for each column."""
    first, second = np.empty(len(chosen)), np.empty(len(chosen))
    for k in range(len(chosen)):
        total = square = 0.0
        for at in range(starts[chosen[k]], starts[chosen[k] + 1]):
            weighted[at] = weight[rows[at]] * values[at]
            term = np.float64(weighted[at])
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
    weighted: Array,
    n_rows: int,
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

    H = Z diag(weight) Zᵀ + left rightᵀ, where `weighted` is from `weigh`, and `left` and `right` are columns × a small
    rank. It ends once a whole sweep finds nothing off by more than `tolerance`.
    """
    image, projection = np.zeros(n_rows, values.dtype), np.zeros(right.shape[1])  # Zᵀd, and rightᵀd
    order, state = np.arange(len(chosen)), 1
    for _ in range(sweeps):
        state, worst = shuffle(order, state), 0.0
        for k in order:
            curved = _column_dot(starts, rows, weighted, chosen[k], image) + dot(left[k], projection)
            new = soft_threshold(diagonal[k] * coef[k] - gradient[k] - curved, l1[k]) / (diagonal[k] + l2[k])
            if new == coef[k]:
                continue
            change = new - coef[k]
            coef[k], worst = new, max(worst, abs(change) * (diagonal[k] + l2[k]))
            _add_column(starts, rows, values, chosen[k], change, image)
            for r in range(len(projection)):
                projection[r] += change * right[k, r]
        if worst <= tolerance:
            return
