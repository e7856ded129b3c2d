"""Checking the times that curves are asked about, and the values of curves that were made elsewhere."""

from typing import Any

import numpy as np

from riskset.data.columns import read_column
from riskset.data.event_intervals import times_or_infinity
from riskset.data.timeline import LAST_DIGITS
from riskset.errors import DataError, EstimandError, listing
from riskset.estimands import Quantity
from riskset.numerics.arrays import Floats, Ints


def read_horizons(t: Any, rows: int) -> Floats:
    """A time for each row, which may be infinite."""
    column = read_column(np.reshape(t, 1) if np.ndim(t) == 0 else t, "t")
    if len(column) not in (1, rows):
        raise DataError(f"t must be one time, or one for each of the {rows:,} curves, but has {len(column):,}.")
    return np.broadcast_to(times_or_infinity(column), rows)


def known_columns(known: Floats, times: Floats) -> Ints:
    """The position of each of `times` among those at which some curves were made."""
    order = np.argsort(known)
    columns = order[np.interp(times, known[order], np.arange(len(order))).round().astype(np.intp)]
    if (unknown := ~np.isclose(known[columns], times, rtol=LAST_DIGITS, atol=0)).any():
        raise DataError(
            f"These curves were made at the times {listing(known)}, so their value at {listing(times[unknown])} is "
            "not known. Predict at those times, or without times=."
        )
    return columns


def on_knots(knots: Floats, sums: Floats) -> Floats:
    """A sum such as 0.7 + 0.1 may fall short of a jump at 0.8 by rounding alone. It is moved there."""
    following = np.append(knots, np.inf)[np.searchsorted(knots, sums)]
    return np.where(following - sums <= LAST_DIGITS * sums, following, sums)


def read_probabilities(values: Any, times: Floats, quantity: Quantity) -> Floats:
    """Rows × `times` of probabilities, which move in the direction that their `quantity` does."""
    try:
        values = np.atleast_2d(np.array(values, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise DataError(f"values must be a table of numbers, rows × times: {error}") from None
    if values.ndim != 2 or values.shape[1] != len(times):
        raise DataError(f"values must be rows × {len(times)} times, but has shape {values.shape}.")
    if ((values < -1e-6) | (values > 1 + 1e-6)).any():
        raise DataError(f"The {quantity} must lie in [0, 1], but goes from {values.min():g} to {values.max():g}.")
    order = np.argsort(times)
    change = np.diff(values[:, order], axis=1) * (-1 if quantity is Quantity.SURVIVAL else 1)
    if change.size and np.nanmean(change) < -1e-9:
        other = "Curves.incidence" if quantity is Quantity.SURVIVAL else "Curves.survival"
        raise EstimandError(f"These values move the wrong way over time for a {quantity} curve. Is it {other}?")
    return values
