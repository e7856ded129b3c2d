"""The compiled loops. Importing this module imports numba.

Group k holds the coefficients `bounds[k]:bounds[k + 1]`, and costs `l1[k]` ‖b‖ + `l2[k]` ‖b‖² / 2.
"""

import math

import numpy as np

from riskset.backend import Array, Floats, Ints, kernel, summing_kernel

GROUP_STEPS = 50


@kernel
def violations(gradient: Floats, coef: Floats, bounds: Ints, l1: Floats, l2: Floats) -> Floats:
    """For each group, the distance from 0 to the objective's subdifferential. It is 0 at the optimum."""
    result = np.empty(len(l1))
    for k in range(len(l1)):
        size = total = 0.0
        for j in range(bounds[k], bounds[k + 1]):
            size += coef[j] ** 2
        pull = l2[k] + l1[k] / math.sqrt(size) if size > 0 else 0.0
        for j in range(bounds[k], bounds[k + 1]):
            total += (gradient[j] + pull * coef[j]) ** 2
        excess = math.sqrt(total) - (0.0 if size > 0 else l1[k])
        result[k] = 0.0 if excess < 0 else excess
    return result


@kernel
def penalty_change(coef: Floats, step: Floats, bounds: Ints, l1: Floats, l2: Floats) -> float:
    """The penalty at coef + step less that at coef, in a form that keeps its digits for a tiny step."""
    change = 0.0
    for k in range(len(l1)):
        before = after = growth = 0.0
        for j in range(bounds[k], bounds[k + 1]):
            before += coef[j] ** 2
            after += (coef[j] + step[j]) ** 2
            growth += step[j] * (2 * coef[j] + step[j])
        if before + after > 0:
            change += growth * (l2[k] / 2 + l1[k] / (math.sqrt(before) + math.sqrt(after)))
    return change


@kernel
def _add_row(target: Array, matrix: Array, j: int, amount: float) -> None:
    row, factor = matrix[j], target.dtype.type(amount)
    for i in range(len(target)):
        target[i] += factor * row[i]


@summing_kernel
def dot(x: Array, z: Array) -> float:
    total = x.dtype.type(0)
    for i in range(len(x)):
        total += x[i] * z[i]
    return np.float64(total)


@kernel
def _signed_dot(row: Array, image: Array, plus: int) -> float:
    """Σ row × image, with the terms from `plus` on subtracted."""
    return dot(row[:plus], image[:plus]) - dot(row[plus:], image[plus:])


@kernel
def add_products(target: Array, matrix: Array, chosen: Ints, vector: Array) -> None:
    """target[chosen] += matrix[chosen] @ vector, without copying those rows."""
    for j in chosen:
        target[j] += dot(matrix[j], vector)


@kernel
def soft_threshold(value: float, threshold: float) -> float:
    """The value moved towards 0 by `threshold`, and no further."""
    return math.copysign(abs(value) - threshold, value) if abs(value) > threshold else 0.0


@kernel
def shuffle(order: Ints, state: int) -> int:
    """Shuffle in place, and return the generator's next state. In a fixed order, descent crawls on similar columns."""
    for i in range(len(order) - 1, 0, -1):
        state = (state * 1_103_515_245 + 12_345) & 0x7FFFFFFF
        other = (state * (i + 1)) >> 31
        order[i], order[other] = order[other], order[i]
    return state


@kernel
def _minimise_group(block: Floats, slope: Floats, coef: Floats, l1: float, l2: float, tolerance: float) -> None:
    """Proximal gradient steps on one group, whose curvature is `block`. `slope` and `coef` are updated."""
    width, steepest = len(coef), 1e-300
    for i in range(width):
        for j in range(width):
            steepest += block[i, j] ** 2
    steepest, aim = math.sqrt(steepest), np.empty(width)
    for _ in range(GROUP_STEPS):
        size = moved = 0.0
        for i in range(width):
            aim[i] = steepest * coef[i] - slope[i]
            size += aim[i] ** 2
        shrink = (1 - l1 / math.sqrt(size)) / (steepest + l2) if size > l1**2 else 0.0
        for i in range(width):
            change = shrink * aim[i] - coef[i]
            coef[i] = shrink * aim[i]
            moved += change**2
            for j in range(width):
                slope[j] += change * block[i, j]
        if math.sqrt(moved) * (steepest + l2) <= tolerance / 4:
            break


@kernel
def descend(
    matrix: Array,
    plus: int,
    diagonal: Floats,
    gradient: Floats,
    coef: Floats,
    image: Array,
    bounds: Ints,
    l1: Floats,
    l2: Floats,
    tolerance: float,
    sweeps: int,
) -> bool:
    """Coordinate descent on gradientᵀd + dᵀHd / 2 + penalty, where d is how far `coef` has been moved.

    With `plus` = 0, `matrix` is H. Otherwise it is [A B], A has `plus` columns, and H = AAᵀ − BBᵀ. `image` is
    matrixᵀd, and is kept up to date. Returns whether a whole sweep found nothing off by more than `tolerance`.
    """
    order, state = np.arange(len(l1)), 1
    for _ in range(sweeps):
        state, worst = shuffle(order, state), 0.0
        for k in order:
            j, width = bounds[k], bounds[k + 1] - bounds[k]
            if width == 1:
                curved = _signed_dot(matrix[j], image, plus) if plus else image[j]
                aim = diagonal[j] * coef[j] - gradient[j] - curved
                new = soft_threshold(aim, l1[k]) / (diagonal[j] + l2[k])
                if new != coef[j]:
                    worst = max(worst, abs(new - coef[j]) * (diagonal[j] + l2[k]))
                    _add_row(image, matrix, j, new - coef[j])
                    coef[j] = new
                continue
            block, slope, moved = np.empty((width, width)), np.empty(width), np.empty(width)
            for a in range(width):
                row = matrix[j + a]
                slope[a] = gradient[j + a] + (_signed_dot(row, image, plus) if plus else image[j + a])
                moved[a] = coef[j + a]
                for b in range(width):
                    block[a, b] = _signed_dot(row, matrix[j + b], plus) if plus else row[j + b]
            _minimise_group(block, slope, moved, l1[k], l2[k], tolerance)
            distance = 0.0
            for a in range(width):
                if moved[a] != coef[j + a]:
                    distance += ((moved[a] - coef[j + a]) * (diagonal[j + a] + l2[k])) ** 2
                    _add_row(image, matrix, j + a, moved[a] - coef[j + a])
                    coef[j + a] = moved[a]
            worst = max(worst, math.sqrt(distance))
        if worst <= tolerance:
            return True
    return False


@kernel
def add_symmetric(matrix: Array, u: Array, v: Array) -> None:
    """matrix += uvᵀ + vuᵀ."""
    for i in range(len(u)):
        row, a, b = matrix[i], u[i], v[i]
        for j in range(len(u)):
            row[j] += a * v[j] + b * u[j]
