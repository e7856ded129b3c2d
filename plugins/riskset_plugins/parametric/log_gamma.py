"""The log-gamma distribution, in the form that passes smoothly through the normal at Q = 0.

W = log(Q² G) / Q, where G has the gamma distribution of shape k = 1 / Q². By Stirling's formula its density is

    log f(w) = −h(w) − log √(2π) − e(k),    h(w) = (exp(Qw) − 1 − Qw) / Q²,

where e(k) is that formula's error in log Γ(k). As Q → 0, h → w² / 2 and e → 0, and no term is large.

Survival is an incomplete gamma function, but libraries give neither its derivatives in k, nor its logarithm once it
underflows, nor its limit as k → ∞. So the tail on the far side of w from the mode 0 is written as f(w) times Mills'
ratio R, which is integrated together with its derivatives. Since f(w, Q) = f(−w, −Q), one side is enough.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from riskset.backend import (
    Floats,
    chain_rule,
    exp_remainder,
    exp_remainder_derivatives,
    has_derivatives,
    log_one_minus_exp,
    row_blocks,
    value_of,
)
from riskset_plugins.parametric.standard import LOG_ROOT_TWO_PI, StandardDistribution

# Stirling's series: e(k) = 1 / 12k − 1 / 360k³ + ... It is used for k above 16.
STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
STIRLING_BELOW = 0.25
# The panels of Mills' ratio: their Gauss-Legendre nodes; the fall in log f that each aims for, and at which they end;
# and the most by which Q × w may change within one.
NODES, FALL, LAST_FALL, BEND = 16, 12.0, 35.0, 2.0
# SciPy's incomplete gamma function serves for plain values, outside these limits.
LEAST_Q, SMALLEST = 0.01, 1e-290


@dataclass(frozen=True)
class LogGamma(StandardDistribution):
    Q: Any

    def log_density(self, w: Any) -> Any:
        return -np.square(w) * exp_remainder(self.Q * w, 2) - (LOG_ROOT_TWO_PI + _stirling_error(self.Q))

    def log_survival(self, w: Any) -> Any:
        tail = self._log_tail(w) if has_derivatives(w, self.Q) else self._log_tail_without_derivatives(w)
        return np.where(value_of(w) >= 0, tail, log_one_minus_exp(tail))

    def log_hazard(self, w: Any) -> Any:
        log_survival = self.log_survival(w)
        hazard = np.array(self.log_density(w) - log_survival)
        if (far := log_survival < np.log(SMALLEST)).any():  # The hazard is 1 / R, and the difference has lost digits.
            hazard[far] = -log_mills_ratio(*(each[far] for each in np.broadcast_arrays(w, self.Q)))
        return hazard

    def _log_tail(self, w: Any) -> Any:
        """log S(w) for w ≥ 0, and log (1 − S(w)) for w < 0."""
        side = np.where(value_of(w) >= 0, 1.0, -1.0)
        return self.log_density(w) + log_mills_ratio(side * w, side * self.Q)

    def _log_tail_without_derivatives(self, w: Floats) -> Floats:
        from scipy.special import gammainc, gammaincc

        w, Q = np.broadcast_arrays(w, self.Q)
        k = 1 / np.maximum(Q**2, LEAST_Q**2)
        x, is_upper = k * np.exp(Q * w), (w >= 0) == (Q > 0)
        tail = np.empty(w.shape)
        tail[is_upper], tail[~is_upper] = gammaincc(k[is_upper], x[is_upper]), gammainc(k[~is_upper], x[~is_upper])
        beyond = (np.abs(Q) < LEAST_Q) | (tail < SMALLEST) | (x < SMALLEST)
        np.log(tail, out=tail)
        if beyond.any():
            tail[beyond] = LogGamma(Q[beyond])._log_tail(w[beyond])
        return tail


def _stirling_error(Q: Any) -> Any:
    """log Γ(k) − (k − ½) log k + k − log √(2π), at k = 1 / Q²."""
    from scipy.special import gammaln

    is_small, series, square = np.abs(value_of(Q)) < STIRLING_BELOW, 0.0, np.square(Q)
    if is_small.any():
        for coefficient in reversed(STIRLING):
            series = coefficient + series * np.square(square)
        series = series * square
    if is_small.all():
        return series
    k = 1 / square
    return np.where(is_small, series, gammaln(k) - (k - 0.5) * np.log(k) + k - LOG_ROOT_TWO_PI)


def log_mills_ratio(w: Any, Q: Any) -> Any:
    """log R for w ≥ 0, where R = S(w) / f(w). With a = h′(w) and c = exp(Qw), the fall in log f from w to w + s is

        D(s) = a s + c h(s),    and    R = ∫₀^∞ exp(−D(s)) ds.

    The derivatives in Q are those of this integral. Those in w follow from ∂R/∂w = aR − 1.
    """
    at, shape = np.broadcast_arrays(value_of(w), value_of(Q))
    at = np.where(shape * at > 600, 600 / shape, at)  # There R is below 1e-260, and soon c would overflow.
    sums = np.empty((3, at.size))
    for block in row_blocks(at.size, NODES, 2**15):
        sums[:, block] = _integrals(at.ravel()[block], shape.ravel()[block])
    ratio, first, second = sums.reshape(3, *at.shape)
    if not has_derivatives(w, Q):
        return np.log(ratio)
    a, a_in_Q, _ = _slope_of_h(at, shape)
    in_w, in_Q = a - 1 / ratio, first / ratio
    bends = {(0, 0): np.exp(shape * at) + in_w / ratio, (0, 1): a_in_Q + in_Q / ratio, (1, 1): second / ratio - in_Q**2}
    return chain_rule(np.log(ratio), [w, Q], [in_w, in_Q], bends)


def _integrals(w: Floats, Q: Floats) -> Floats:
    """3 × rows: R and its first two derivatives in Q, summed over panels until the density has all but vanished."""
    nodes, weights = _gauss_legendre()
    sums, live, start = np.zeros((3, len(w))), np.arange(len(w)), np.zeros(len(w))
    a, a1, a2 = _slope_of_h(w, Q)
    c = np.exp(Q * w)
    while len(live):
        # The width over which D would rise by FALL if it were a parabola, cut to where exp(Qs) is still smooth enough.
        slope, bend = a + c * start * exp_remainder(Q * start, 1), c * np.exp(Q * start)
        width = 2 * FALL / (slope + np.hypot(slope, np.sqrt(2 * FALL * bend)))
        width = np.minimum(width, (BEND + np.maximum(-Q * (w + start), 0)) / np.abs(Q))

        s = start + width * nodes[:, None]
        e, e1, e2 = exp_remainder_derivatives(Q * s, 2)  # h(s) = s² E₂(Qs).
        scaled, e1, e2 = c * s * s, s * e1, s * s * e2
        fall = a * s + scaled * e
        inner = w * e + e1
        fall_in_Q = a1 * s + scaled * inner
        bend_in_Q = a2 * s + scaled * (w * (inner + e1) + e2)
        density = np.exp(-fall)
        integrands = (density, -fall_in_Q * density, (fall_in_Q**2 - bend_in_Q) * density)
        sums[:, live] += [width * (weights @ each) for each in integrands]

        goes_on = fall[-1] < LAST_FALL
        live, start, w, Q, a, a1, a2, c = (each[goes_on] for each in (live, start + width, w, Q, a, a1, a2, c))
    return sums


def _slope_of_h(w: Floats, Q: Floats) -> tuple[Floats, Floats, Floats]:
    """h′(w) = w E₁(Qw), and its first two derivatives in Q."""
    value, first, second = exp_remainder_derivatives(Q * w, 1)
    return w * value, w**2 * first, w**3 * second


@cache
def _gauss_legendre() -> tuple[Floats, Floats]:
    """The nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(NODES)
    return (nodes + 1) / 2, weights / 2
