"""Transforms that remember the training rows: centring, scaling and polynomials. Missing rows are passed over."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.formula.values import as_column, as_numbers, whole_number
from riskset.numerics.arrays import Floats
from riskset.storage import stored

MAX_BASIS = 1_000


class Transform:
    """What a function such as `scale` or `ns` learned. `apply` repeats it on any rows."""

    def apply(self, x: Any) -> Floats:
        raise NotImplementedError


@stored("riskset.formula.scaling")
@dataclass(frozen=True)
class Scaling(Transform):
    """(x − centre) / spread. Each is one number, or one for each column of a basis."""

    centre: Floats
    spread: Floats

    def apply(self, x: Any) -> Floats:
        x = as_numbers(x)
        if not {self.centre.shape, self.spread.shape} <= {(), x.shape[1:]}:
            raise ValueError("its centre and its scale must each be one number")
        return (x - self.centre) / self.spread


def scale(x: Any, center: Any = True, scale: Any = True, ddof: Any = 1) -> Scaling:
    """R's `scale`. `center` and `scale` are each True, False or the number to use."""
    x = as_numbers(x)
    count = np.sum(~np.isnan(x), axis=0)
    if isinstance(center, bool):
        center = np.nansum(x, axis=0) / count if center else 0.0
    if isinstance(scale, bool):
        scale = np.sqrt(np.nansum((x - as_numbers(center)) ** 2, axis=0) / (count - ddof)) if scale else 1.0
    return Scaling(as_numbers(center), as_numbers(scale))


def center(x: Any) -> Scaling:
    return scale(x, scale=False)


def standardize(x: Any, center: Any = True, rescale: Any = True, ddof: Any = 0) -> Scaling:
    """As `scale`, but the variance is divided by n."""
    return scale(x, center, rescale, ddof)


@stored("riskset.formula.powers")
@dataclass(frozen=True)
class Powers(Transform):
    """x, x², ... up to `degree`."""

    degree: int

    def apply(self, x: Any) -> Floats:
        return as_column(x)[:, None] ** np.arange(1, whole_number("degree", self.degree, 1, MAX_BASIS) + 1)


@stored("riskset.formula.orthogonal-polynomials")
@dataclass(frozen=True)
class OrthogonalPolynomials(Transform):
    """R's `poly`: the columns Pₖ / √normsₖ for k = 1..degree, which are orthonormal on the training rows.

    P₀ = 1, and Pₖ₊₁ = (x − meansₖ) Pₖ − (normsₖ / normsₖ₋₁) Pₖ₋₁ (Kennedy and Gentle 1980).

    Attributes:
        means: Σ x Pₖ² / Σ Pₖ² over the training rows, for k = 0..degree − 1.
        norms: Σ Pₖ², for k = 0..degree.
    """

    means: Floats
    norms: Floats

    def apply(self, x: Any) -> Floats:
        x, degree = as_column(x), whole_number("degree", len(self.means), 1, MAX_BASIS)
        basis, previous, current = np.empty((len(x), degree), order="F"), np.zeros(len(x)), np.ones(len(x))
        for k in range(degree):
            previous, current = current, _next_polynomial(x, current, previous, self.means, self.norms, k)
            basis[:, k] = current / np.sqrt(self.norms[k + 1])
        return basis


def poly(x: Any, degree: Any = 1, raw: bool = False) -> Transform:
    degree = whole_number("degree", degree, 1, MAX_BASIS)
    if raw:
        return Powers(degree)
    x = known_values(x)
    if len(np.unique(x)) <= degree:
        raise ValueError(f"a polynomial of degree {degree} needs more than {degree} different values")
    means, norms = np.empty(degree), np.full(degree + 1, float(len(x)))
    previous, current = np.zeros(len(x)), np.ones(len(x))
    for k in range(degree):
        means[k] = np.sum(x * current**2) / norms[k]
        previous, current = current, _next_polynomial(x, current, previous, means, norms, k)
        norms[k + 1] = np.sum(current**2)
    return OrthogonalPolynomials(means, norms)


def known_values(x: Any) -> Floats:
    """The finite values of a column."""
    x = as_column(x)
    if not (finite := np.isfinite(x)).any():
        raise ValueError("it has no finite value to learn from")
    return x[finite]


def _next_polynomial(x: Floats, current: Floats, previous: Floats, means: Floats, norms: Floats, k: int) -> Floats:
    following = (x - means[k]) * current
    return following if k == 0 else following - norms[k] / norms[k - 1] * previous
