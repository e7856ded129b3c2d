"""Spline terms for formulas. Both keep their training knots, and go on past the training range."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from formulaic.utils.stateful_transforms import stateful_transform

from riskset.arrays import Floats


@stateful_transform  # type: ignore[untyped-decorator]
def ns(x: Any, df: int | None = None, knots: Sequence[float] | None = None, _state: Any = None) -> Any:
    """R's `splines::ns`: a natural cubic spline, which is linear outside the training range."""
    x = np.asarray(x, dtype=np.float64)
    spline, low, high = _spline(x, _state, 3, knots, None if df is None else df - 1)
    edge = np.clip(x, low, high)
    basis = spline(edge)
    outside = x != edge
    basis[outside] += spline(edge[outside], nu=1) * (x - edge)[outside, None]
    # The natural splines are the B-spline combinations with no curvature at either boundary.
    rotation, _ = np.linalg.qr(spline([low, high], nu=2).T, mode="complete")
    return _numbered(basis @ rotation[:, 2:])


@stateful_transform  # type: ignore[untyped-decorator]
def bs(x: Any, df: int | None = None, knots: Sequence[float] | None = None, degree: int = 3, _state: Any = None) -> Any:
    """R's `splines::bs`: B-splines, whose outer pieces go on as polynomials outside the training range."""
    x = np.asarray(x, dtype=np.float64)
    return _numbered(_spline(x, _state, degree, knots, None if df is None else df - degree)[0](x))


def _spline(
    x: Floats, state: dict[str, Any], degree: int, knots: Sequence[float] | None, count: int | None
) -> tuple[Any, float, float]:
    """All B-splines but the first, on `knots` or on `count` knots at quantiles; and the boundaries."""
    from scipy.interpolate import BSpline

    if "knots" not in state:
        if (knots is not None and count is not None) or (count or 0) < 0:
            raise ValueError("give either knots, or a df that is at least the spline's smallest")
        known = x[np.isfinite(x)]
        inner = np.quantile(known, np.linspace(0, 1, (count or 0) + 2)[1:-1]) if knots is None else knots
        state["knots"] = [float(knot) for knot in (known.min(), *sorted(inner), known.max())]
        if (np.diff(state["knots"]) <= 0).any():
            raise ValueError(
                f"the knots and boundaries {state['knots']} must rise strictly; use a smaller df or other knots"
            )
    padded = np.pad(state["knots"], degree, mode="edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1)[:, 1:], degree), padded[0], padded[-1]


def _numbered(basis: Floats) -> dict[int, Floats]:
    return dict(enumerate(basis.T, start=1))
