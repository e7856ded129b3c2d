"""Sums of an Epanechnikov kernel over many points, at many times, in time linear in both.

With x = (t − point) / bandwidth the kernel is ¾ (1 − x²) on [−1, 1]. At q < 1 bandwidths after the start of the data,
part of that range is empty. There it gives way to the boundary kernel of Müller and Wang (1994), Biometrics 50, 61-76,

    K(x) = 12 (1 + x) ((1 − 2q) x + (3q² − 2q + 1) / 2) / (1 + q)⁴   on [−1, q],

which still integrates to 1 and has a first moment of 0, and which can be negative. Its mirror image serves at the end.
Each is a polynomial, so its sum over a window follows from running sums of the powers of the points.
"""

from dataclasses import dataclass
from math import comb

import numpy as np

from riskset.numerics.arrays import Floats
from riskset.numerics.range_sums import RangeSums


@dataclass(frozen=True)
class BoundaryKernel:
    """The kernel for data on [start, end], which is at least two bandwidths long. All times lie within that range."""

    start: float
    end: float
    bandwidth: float

    def weights(self, t: float, points: Floats) -> Floats:
        """K((t − point) / bandwidth) / bandwidth for any points; 0 for those outside the range."""
        x = (t - points) / self.bandwidth
        inside = (np.abs(x) <= 1) & (self.start <= points) & (points <= self.end)
        constant, linear, quadratic = self._coefficients(np.array([t]), squared=False)
        return np.where(inside, constant + x * (linear + x * quadratic), 0) / self.bandwidth

    def sums(self, times: Floats, points: Floats, masses: Floats, squared: bool = False) -> Floats:
        """At each time, Σ mass × weight, or Σ mass × weight², over rising `points` within the range."""
        coefficients = self._coefficients(times, squared)
        # Powers of far points would cancel. So the range is cut into blocks one bandwidth long, and each point is
        # measured from the start of its own block. A window meets three blocks.
        centres, positions = (times - self.start) / self.bandwidth, (points - self.start) / self.bandwidth
        powers = masses[:, None] * np.vander(-(positions % 1), len(coefficients), increasing=True)
        total = np.zeros(len(times))
        for block in np.floor(centres) + np.array([[-1], [0], [1]]):
            first = positions.searchsorted(np.maximum(block, centres - 1))
            stop = positions.searchsorted(np.minimum(block + 1, centres + 1))
            moments = RangeSums(first, stop, len(points)).sum_slots(powers)
            for degree, coefficient in enumerate(coefficients):
                for k in range(degree + 1):
                    total += coefficient * comb(degree, k) * (centres - block) ** (degree - k) * moments[:, k]
        return total / self.bandwidth ** (2 if squared else 1)

    def roughness(self, times: Floats) -> Floats:
        """At each time, the integral of weight² over the range."""
        low = np.maximum((times - self.end) / self.bandwidth, -1)
        high = np.minimum((times - self.start) / self.bandwidth, 1)
        degrees = np.arange(1, 6)[:, None]
        terms = self._coefficients(times, squared=True) * (high**degrees - low**degrees) / degrees
        return terms.sum(axis=0) / self.bandwidth

    def _coefficients(self, times: Floats, squared: bool) -> Floats:
        """Powers × times: the coefficients of 1, x, x², ... in K or in K²."""
        after_start, before_end = times - self.start, self.end - times
        q = np.minimum(np.minimum(after_start, before_end) / self.bandwidth, 1)
        scale = 12 / (1 + q) ** 4
        a, c = scale * (3 * q**2 - 2 * q + 1) / 2, scale * (1 - 2 * q)
        b = np.where(after_start <= before_end, a + c, -(a + c))
        return np.array([a * a, 2 * a * b, b * b + 2 * a * c, 2 * b * c, c * c] if squared else [a, b, c])
