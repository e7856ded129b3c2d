"""Newton's method for the maximum of any smooth objective less a quadratic penalty.

For parameters θ it maximises f(θ) − θᵀPθ / 2. With g the gradient of that and C its curvature (minus the second
derivative: for a log likelihood, the observed information plus P), each step is C⁻¹g, halved until it is no worse.
Where C is not positive definite its eigenvalues are replaced by their sizes, so that the step still leads uphill. See
Nocedal and Wright (2006), "Numerical Optimization", 2nd edition: section 3.4 for that, and 6.1 for the BFGS update.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar, cast

import numpy as np

from riskset.numerics.arrays import Bools, Floats
from riskset.numerics.linear_algebra import REDUNDANT, independent_columns, invert

Point = TypeVar("Point")
Status = Literal["converged", "diverged", "stuck", "unfinished"]

# Sizes of a step, as `Objective.along` measures them.
CONVERGED = 1e-10
NEGLIGIBLE = 1e-3
QUADRATIC = 1e-2
KEEPS_CURVATURE = 1.0
# Shares of `Objective.scale`: a gain that counts as none, and the rounding error of the value.
FLAT = 1e-11
ROUNDING = 1e-12
# The share of its predicted gain that a step must achieve (Armijo's condition).
SUFFICIENT_GAIN = 1e-4
# An eigenvalue below this, with the curvature scaled to a unit diagonal, is more than rounding error.
CLEARLY_NEGATIVE = -1e-6
MAX_HALVINGS = 30
MAX_STALLS = 3


class Objective(ABC, Generic[Point]):
    """A function to maximise, usually a log likelihood. Write `value`, `gradient` and `curvature`.

    Each takes a point, which by default is the vector of p parameters itself. If they share work, write `at` too, and
    return whatever they need.

    Attributes:
        steady: Whether it is concave, and the size of a step also bounds the relative change in the curvature. Short
            steps then need neither a check of the value nor a new curvature.
        longest_step: The size to which a longer step is cut before it is tried.
    """

    steady = False
    longest_step = 2.0

    def at(self, parameters: Floats) -> Point:
        """The point that the other methods are given."""
        return cast(Point, parameters)

    @abstractmethod
    def value(self, point: Point) -> float:
        """f; −inf or NaN where the parameters are not allowed."""

    @abstractmethod
    def gradient(self, point: Point) -> Floats:
        """The p first derivatives."""

    @abstractmethod
    def curvature(self, point: Point) -> Floats:
        """p × p: minus the second derivatives."""

    def scale(self, point: Point) -> float:
        """The size beside which a gain in the value is negligible, such as the number of events."""
        return max(abs(self.value(point)), 1.0)

    def along(self, point: Point, parameters: Floats, step: Floats) -> tuple[float, Callable[[float], Point]]:
        """The size of a step, and a function that gives the point after any share of it.

        By default the size is the largest change in a parameter, relative to that parameter if it is above 1. That
        suits a problem which is scaled so that a change of 1 is a large one.
        """
        size = float((np.abs(step) / np.maximum(np.abs(parameters), 1)).max(initial=0))
        return size, lambda share: self.at(parameters + share * step)


@dataclass(frozen=True)
class Maximum(Generic[Point]):
    """Where Newton's method stopped, and why.

    Attributes:
        parameters: The p estimates. One that is not `estimable` was held fixed.
        point: The objective's point there. It may lack the last, negligible, step.
        value: The value at `point`, less the penalty.
        covariance: p × p: the inverse of the penalised curvature, with 0 for the parameters held fixed. It is NaN
            if an objective that is not `steady` stopped without a positive definite curvature.
        estimable: False for an aliased parameter: one that does nothing which those before it cannot do.
        status: "converged"; "diverged" if the value has levelled off while parameters keep growing, so that there is
            no maximum; "stuck" if no step gains, as at the edge of the allowed parameters or with a wrong gradient;
            or "unfinished" after `max_iter` steps.
        unsettled: The parameters that were still moving. None is, after convergence.
        start_score: gᵀC⁻¹g at the start. For a log likelihood that is the score test of the starting values.
    """

    parameters: Floats
    point: Point
    value: float
    covariance: Floats
    estimable: Bools
    status: Status
    unsettled: Bools
    iterations: int
    start_score: float

    @property
    def converged(self) -> bool:
        return self.status == "converged"


class Penalised(Generic[Point]):
    """An objective less θᵀPθ / 2. `penalty` is P, as from `penalty_matrix`."""

    def __init__(self, objective: Objective[Point], penalty: Floats | None) -> None:
        self.objective, self.penalty = objective, penalty

    def value(self, point: Point, parameters: Floats) -> float:
        value = self.objective.value(point)
        return value if self.penalty is None else value - float(parameters @ self.penalty @ parameters) / 2

    def gradient(self, point: Point, parameters: Floats) -> Floats:
        gradient = self.objective.gradient(point)
        return gradient if self.penalty is None else gradient - self.penalty @ parameters

    def curvature(self, point: Point) -> Floats:
        curvature = self.objective.curvature(point)
        return curvature if self.penalty is None else curvature + self.penalty


def penalty_matrix(penalty: Any, count: int) -> Floats | None:
    """The symmetric matrix of a penalty on `count` parameters, given a matrix or its diagonal."""
    if penalty is None:
        return None
    given = np.asarray(penalty, dtype=np.float64)
    if given.shape not in ((count,), (count, count)):
        raise ValueError(f"The penalty must have the shape ({count},) or ({count}, {count}), not {given.shape}.")
    matrix = np.diag(given) if given.ndim == 1 else (given + given.T) / 2
    if not np.isfinite(matrix).all() or (np.diag(matrix) < 0).any():
        raise ValueError("The penalty must be finite, with no negative number on its diagonal.")
    return matrix


def newton(objective: Objective[Point], start: Any, penalty: Any = None, max_iter: int = 100) -> Maximum[Point]:
    """Find a local maximum of the objective less θᵀPθ / 2. It does not warn: read the result's `status`.

    Args:
        start: The p starting values, at which the objective must be finite.
        penalty: P, as a positive semi-definite p × p matrix or as its diagonal.
    """
    start = np.array(start, dtype=np.float64)
    penalised, point = Penalised(objective, penalty_matrix(penalty, len(start))), objective.at(start)
    if not np.isfinite(objective.value(point)):
        raise ValueError("The objective is not finite at the starting values.")
    curvature = penalised.curvature(point)
    estimable = _estimable(penalised, start, point, curvature)
    found = climb(penalised, start, point, curvature, estimable, max_iter)
    # Away from the maximum the curvature can be singular by accident, or hide an aliasing. So judge again there.
    for _ in range(len(start)):
        if not found.converged:
            break
        curvature = penalised.curvature(found.point)
        estimable = _estimable(penalised, found.parameters, found.point, curvature)
        if np.array_equal(estimable, found.estimable):
            break
        further = climb(penalised, found.parameters, found.point, curvature, estimable, max_iter - found.iterations)
        found = replace(further, iterations=found.iterations + further.iterations, start_score=found.start_score)
    return found


def climb(
    penalised: Penalised[Point], parameters: Floats, point: Point, curvature: Floats, estimable: Bools, max_iter: int
) -> Maximum[Point]:
    """Take Newton steps in the `estimable` parameters, from a point whose penalised `curvature` is known."""
    objective, free = penalised.objective, None if estimable.all() else estimable
    spread = np.sqrt(np.abs(curvature.diagonal()))
    covariance, escape = _inverse(curvature, free)
    gradient = penalised.gradient(point, parameters)
    start_score = float(gradient @ covariance @ gradient)

    status: Status = "unfinished"
    # `drift` is the summed size of the steps since the curvature was computed.
    drift, last_size, stalls, iterations, moved = 0.0, np.inf, 0, 0, np.zeros(len(parameters))
    while True:
        step = covariance.dot(gradient)
        gain = float(step.dot(gradient))
        is_flat = gain < FLAT * objective.scale(point)
        if is_flat and escape is not None and escape.any():  # A saddle or a minimum, which the gradient cannot leave.
            step, is_flat = escape if escape @ gradient >= 0 else -escape, False
        size, point_after = objective.along(point, parameters, step)
        # Near a maximum the steps shrink fast. Steps that gain nothing and do not shrink are rounding error if they
        # are tiny, and otherwise the way to infinity.
        is_slow = size > last_size / 2
        stalls = stalls + 1 if is_flat and is_slow else 0
        if size < CONVERGED and (is_flat or objective.steady):
            status = "converged"
        elif stalls >= MAX_STALLS:
            status = "converged" if size < NEGLIGIBLE else "diverged"
        if status != "unfinished" or iterations >= max_iter:
            break

        better = _halve_until_better(penalised, point, parameters, step, size, gain, point_after)
        if better is None:
            status = "stuck"
            break
        point, share = better
        del point_after  # It holds the last point, whose arrays may be large.
        moved, last_size = share * step, size
        parameters, drift, iterations = parameters + moved, drift + share * size, iterations + 1
        last_gradient, gradient = gradient, penalised.gradient(point, parameters)
        # The curvature costs several gradients. Where it hardly changes, the change in the gradient is enough to keep
        # it up to date.
        if objective.steady and drift <= KEEPS_CURVATURE and not is_slow:
            covariance = _secant_update(covariance, moved, last_gradient - gradient)
            continue
        inverse, escape = _inverse(penalised.curvature(point), free)
        if objective.steady and escape is not None:  # Rounding has taken the last curvature in some direction.
            status = "diverged"
            break
        covariance, drift = inverse, 0.0

    value = penalised.value(point, parameters)
    if status == "converged" and (objective.steady or size < CONVERGED):
        parameters = parameters + step
    elif status == "converged" and (
        better := _halve_until_better(penalised, point, parameters, step, size, 0.0, point_after)
    ):
        point, share = better
        parameters = parameters + share * step
        value, drift = penalised.value(point, parameters), share * size
    if status in ("converged", "unfinished") and drift > CONVERGED:
        inverse, escape = _inverse(penalised.curvature(point), free)
        if objective.steady and escape is not None:
            status = "diverged"
        else:
            covariance = inverse
    if escape is not None and not objective.steady:
        covariance = np.full_like(covariance, np.nan)
    if status == "converged":
        unsettled = np.zeros(len(parameters), dtype=bool)
    else:
        pace = np.abs(moved if iterations else step) * spread
        unsettled = (pace >= NEGLIGIBLE * pace.max(initial=0)) & estimable
    return Maximum(parameters, point, value, covariance, estimable, status, unsettled, iterations, start_score)


def _halve_until_better(
    penalised: Penalised[Point],
    point: Point,
    parameters: Floats,
    step: Floats,
    size: float,
    gain: float,
    point_after: Callable[[float], Point],
) -> tuple[Point, float] | None:
    """The first good enough point along the step, and the share of the step that leads there."""
    objective = penalised.objective
    if objective.steady and size < QUADRATIC:
        return point_after(1.0), 1.0
    value = penalised.value(point, parameters)
    # Near the maximum the gain is below the rounding error of the value itself.
    floor = value - ROUNDING * (abs(value) + objective.scale(point))
    required = 0.0 if objective.steady else SUFFICIENT_GAIN * gain
    share = objective.longest_step / size if size > objective.longest_step else 1.0
    for _ in range(MAX_HALVINGS):
        # A trial may overflow or leave the allowed parameters, and is then refused by its value.
        with np.errstate(all="ignore"):
            trial = point_after(share)
            if floor + share * required <= penalised.value(trial, parameters + share * step) < np.inf:
                return trial, share
        share /= 2
    return None


def _inverse(curvature: Floats, free: Bools | None) -> tuple[Floats, Floats | None]:
    """A positive definite inverse for the `free` parameters, with 0 for the others; and a way out of a saddle.

    The way out is None if the curvature is positive definite. Otherwise it is the direction in which the objective
    bends upwards most, or all 0 if it clearly does in none.
    """
    if free is not None:
        inverse, (part, direction) = np.zeros_like(curvature), _inverse(curvature[np.ix_(free, free)], None)
        inverse[np.ix_(free, free)] = part
        return inverse, None if direction is None else np.eye(len(free))[:, free] @ direction
    try:
        return invert(curvature), None
    except np.linalg.LinAlgError:
        return _uphill_inverse(curvature)


@np.errstate(all="ignore")  # A fit that has run off may bring any numbers here. Its next step then fails.
def _uphill_inverse(curvature: Floats) -> tuple[Floats, Floats]:
    """As `_inverse`, for a curvature that is not positive definite: each eigenvalue is replaced by its size."""
    values, vectors, unit = _eigenvectors(curvature)
    vectors /= unit[:, None]
    escape = vectors[:, 0] if values[0] < CLEARLY_NEGATIVE else np.zeros(len(values))
    return (vectors / np.maximum(np.abs(values), REDUNDANT)) @ vectors.T, escape


def _eigenvectors(curvature: Floats) -> tuple[Floats, Floats, Floats]:
    """The rising eigenvalues and the eigenvectors of Cᵢⱼ / (uᵢ uⱼ), and u = √|diag C|, which removes the units."""
    unit = np.sqrt(np.abs(curvature.diagonal()))
    unit[unit == 0] = 1
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature / unit / unit[:, None], posinf=0, neginf=0))
    return values, vectors, unit


def _estimable(penalised: Penalised[Point], parameters: Floats, point: Point, curvature: Floats) -> Bools:
    """Mark the parameters that are not aliased. Along an aliased direction there is neither curvature nor slope."""
    if not np.isfinite(curvature).all():
        raise ValueError("The curvature of the objective is not finite.")
    if (np.diag(curvature) > 0).all() and (independent := independent_columns(curvature)).all():
        return independent
    # Taking the sizes of the eigenvalues gives a positive semi-definite matrix with the same null space.
    values, vectors, unit = _eigenvectors(curvature)
    slope = penalised.gradient(point, parameters) / unit
    slope /= max(float(np.linalg.norm(slope)), 1.0)
    return independent_columns((vectors * np.abs(values)) @ vectors.T + np.outer(slope, slope), scale=1.0)


def _secant_update(covariance: Floats, step: Floats, gradient_drop: Floats) -> Floats:
    """The BFGS update of an inverse curvature, after a step over which the gradient fell by `gradient_drop`."""
    curvature = float(step.dot(gradient_drop))
    if curvature <= 0:
        return covariance
    predicted = covariance.dot(gradient_drop)
    stretch = (1 + float(predicted.dot(gradient_drop)) / curvature) / 2
    correction = step[:, None] / curvature * (stretch * step - predicted)
    return covariance + correction + correction.T
