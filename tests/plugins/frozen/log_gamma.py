"""Writes log_gamma.json: log S(w, Q) of the log-gamma distribution and its derivatives, by mpmath at 60 digits."""

import json
from pathlib import Path

import mpmath

mpmath.mp.dps = 60
ORDERS = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]


def log_survival(w, Q):
    w, Q = mpmath.mpf(w), mpmath.mpf(Q)
    k = 1 / Q**2
    x = k * mpmath.exp(Q * w)
    upper, lower = mpmath.gammainc(k, x, mpmath.inf, regularized=True), mpmath.gammainc(k, 0, x, regularized=True)
    survival, incidence = (upper, lower) if Q > 0 else (lower, upper)
    return mpmath.log(survival) if survival < 0.5 else mpmath.log1p(-incidence)


rows = [
    [w, Q, *(float(mpmath.diff(log_survival, (w, Q), order, h=mpmath.mpf(10) ** -15)) for order in ORDERS)]
    for Q in (-20, -3, -0.4, -0.05, 0.05, 0.3, 1, 2.5, 15)
    for w in (-25, -3, -0.2, 0, 0.7, 4, 40)
    if Q * w < 13
]
Path(__file__).with_suffix(".json").write_text(json.dumps(rows) + "\n")
