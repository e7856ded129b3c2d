"""Newton's equations for the likelihood of interval-censored rows, solved without forming their matrix.

The negative Hessian is H = Σᵢ cᵢ aᵢ aᵢᵀ + diag(d), where aᵢ marks the run of intervals that may hold event i. It is
dense, but a product with it takes only running sums. Conjugate gradients need few such products if they are given an
approximate inverse, and here that is the sum of two:

- The diagonal bound (Σ vⱼ)² ≤ length × Σ vⱼ² on each run. It is right for changes that vary slowly, as an EM step is.
- In the cumulative sums of v a run involves only its two ends. Dropping their cross term, as the iterative convex
  minorant algorithm does, leaves a tridiagonal matrix. It is right for changes that vary quickly.
"""

import numpy as np

from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.kernels import summing_kernel

MAX_PRODUCTS = 200


def bounded_step(
    first: Ints, stop: Ints, of_run: Floats, diagonal: Floats, gradient: Floats, theta: Floats, accuracy: float
) -> Floats:
    """A step that raises gradientᵀ step − stepᵀ H step / 2 about as far as θ + step ≥ 0 allows.

    Whatever the solution makes negative is held at 0, and the rest is solved again.

    Args:
        first, stop, of_run: The runs `first <= j < stop`, and c for each.
        diagonal: d, above 0.
        accuracy: The factor by which each solution shrinks its residual.
    """
    size = len(theta)
    step, free, product = np.zeros(size), np.ones(size, dtype=bool), np.zeros(size)
    while free.any():
        position = np.append(0, free.cumsum())
        step[free] += _solve(first, stop, of_run, position, diagonal[free], (gradient - product)[free], accuracy)
        negative = theta + step < 0
        if not negative.any():
            break
        step[negative], free[negative] = -theta[negative], False
        _multiply(first, stop, of_run, diagonal, step, product)
    return step


@summing_kernel
def _multiply(first: Ints, stop: Ints, of_run: Floats, diagonal: Floats, v: Floats, out: Floats) -> float:
    """Write H v to `out`, and return vᵀ H v. It only steers the search, so its rounding needs no repair."""
    running, changes = np.zeros(len(v) + 1), np.zeros(len(v) + 1)
    total = 0.0
    for j in range(len(v)):
        total += v[j]
        running[j + 1] = total
    for i in range(len(first)):
        start, end = np.uintp(first[i]), np.uintp(stop[i])  # Unsigned, so that numba need not test for negative ones.
        term = of_run[i] * (running[end] - running[start])
        changes[end] += term
        changes[start] -= term
    total = bend = 0.0
    for j in range(len(v) - 1, -1, -1):
        total += changes[j + 1]
        out[j] = total + diagonal[j] * v[j]
        bend += v[j] * out[j]
    return bend


@summing_kernel
def _approximate_inverse(r: Floats, inverse_bound: Floats, inverse_pivot: Floats, link: Floats, out: Floats) -> float:
    """Write the sum of the two approximations of H⁻¹ r to `out`, and return its product with r."""
    size, carried = len(r), 0.0
    for j in range(size):
        carried = r[j] - (r[j + 1] if j + 1 < size else 0.0) + link[j] * carried
        out[j] = carried * inverse_pivot[j]
    cumulative, norm = out[size - 1], 0.0
    for j in range(size - 1, -1, -1):
        before = out[j - 1] + link[j] * cumulative if j > 0 else 0.0
        out[j] = cumulative - before + r[j] * inverse_bound[j]
        cumulative = before
        norm += r[j] * out[j]
    return norm


@summing_kernel
def _solve(
    all_first: Ints,
    all_stop: Ints,
    all_runs: Floats,
    position: Ints,
    diagonal: Floats,
    residual: Floats,
    accuracy: float,
) -> Floats:
    """H⁻¹ `residual` for the free intervals, which `position` counts. `diagonal` and `residual` are overwritten."""
    size, runs = len(residual), 0
    first, stop, of_run = np.empty_like(all_first), np.empty_like(all_first), np.zeros(len(all_runs))
    at_ends, bound_changes = np.zeros(size + 1), np.zeros(size + 1)
    for i in range(len(all_runs)):
        start, end, c = position[all_first[i]], position[all_stop[i]], all_runs[i]
        if end - start == 1:  # A run of one interval, such as an exact time, joins the diagonal.
            diagonal[start] += c
        elif end > start:
            first[runs], stop[runs], of_run[runs] = start, end, c
            runs += 1
            at_ends[start] += c
            at_ends[end] += c
            bound_changes[start] += c * (end - start)
            bound_changes[end] -= c * (end - start)

    # The tridiagonal matrix as L D Lᵀ, with −link below L's diagonal, in a form that has no subtraction.
    inverse_bound, inverse_pivot, link = np.zeros(size), np.zeros(size), np.zeros(size)
    bound, excess = 0.0, diagonal[0]
    for j in range(size):
        bound += bound_changes[j]
        inverse_bound[j] = 1 / (diagonal[j] + abs(bound))
        if j > 0:
            link[j] = diagonal[j] * inverse_pivot[j - 1]
            excess *= link[j]
        excess += at_ends[j + 1]
        inverse_pivot[j] = 1 / (excess + (diagonal[j + 1] if j + 1 < size else 0.0))

    solution, direction, work = np.zeros(size), np.zeros(size), np.zeros(size)
    norm = _approximate_inverse(residual, inverse_bound, inverse_pivot, link, direction)
    goal = accuracy * accuracy * norm
    for _ in range(MAX_PRODUCTS):
        if norm <= goal:
            break
        bend = _multiply(first[:runs], stop[:runs], of_run[:runs], diagonal, direction, work)
        if bend <= 0:
            break
        for j in range(size):
            solution[j] += norm / bend * direction[j]
            residual[j] -= norm / bend * work[j]
        previous, norm = norm, _approximate_inverse(residual, inverse_bound, inverse_pivot, link, work)
        for j in range(size):
            direction[j] = work[j] + norm / previous * direction[j]
    return solution
