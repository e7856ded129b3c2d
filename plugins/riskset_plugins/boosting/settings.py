"""The parameters of a fit: checked, and with those that were left open chosen from the number of events."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

import riskset as rs
from riskset.backend import Array, check_choice, listing, suggest

if TYPE_CHECKING:
    from riskset_plugins.boosting.model import BoostedTrees

FEW_EVENTS = 500
DEEPEST = 12


@dataclass(frozen=True)
class Settings:
    """`BoostedTrees` describes these.

    Attributes:
        max_columns: How many predictors to try at a split.
        directions: For each encoded column, 1 if the hazard may only rise with it, −1 if only fall, and otherwise 0.
    """

    n_estimators: int | None
    learning_rate: float
    max_depth: int
    subsample: float
    max_columns: int
    ridge: float
    random_cuts: bool
    max_bins: int
    directions: Array


def read_settings(model: "BoostedTrees", X: rs.Design, events: float) -> Settings:
    if not X.columns:
        raise rs.DataError('BoostedTrees needs a predictor. For none, use rs.create("kaplan-meier").')
    for name, least, most in [
        ("n_estimators", 0, 100_000),
        ("max_depth", 1, DEEPEST),
        ("max_bins", 2, 255),
        ("random_state", 0, math.inf),
    ]:
        if (value := getattr(model, name)) is not None and (isinstance(value, bool) or not least <= value <= most):
            allowed = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
            raise rs.DataError(f"{name} must be a whole number, {allowed}, not {value!r}.")
    for name in ("learning_rate", "subsample"):
        if (value := getattr(model, name)) is not None and not 0 < value <= 1:
            raise rs.DataError(f"{name} must be above 0 and at most 1, not {value!r}.")
    if not 0 <= model.ridge < math.inf:
        raise rs.DataError(f"ridge must be a number of events, 0 or more, not {model.ridge!r}.")
    check_choice("cuts", model.cuts, ("auto", "best", "random"))

    has_few_events = events < FEW_EVENTS
    return Settings(
        n_estimators=model.n_estimators,
        learning_rate=float(model.learning_rate or np.clip(0.05 * math.sqrt(events / 2_000), 0.05, 0.2)),
        max_depth=int(model.max_depth or (3 if has_few_events else 4)),
        subsample=float(model.subsample),
        max_columns=_columns_per_split(model.max_features, len(X.columns)),
        ridge=float(model.ridge),
        random_cuts=has_few_events if model.cuts == "auto" else model.cuts == "random",
        max_bins=int(model.max_bins),
        directions=_directions(model.monotone, X, model.start is not None),
    )


def _columns_per_split(wanted: float | None, columns: int) -> int:
    if wanted is None:
        return columns
    if isinstance(wanted, bool) or not 0 < wanted <= (columns if isinstance(wanted, Integral) else 1):
        raise rs.DataError(
            f"max_features must be a count from 1 to the {columns} predictors, a share up to 1.0, or None for all, "
            f"not {wanted!r}."
        )
    return int(wanted) if isinstance(wanted, Integral) else math.ceil(wanted * columns - 1e-9)


def _directions(monotone: Any, X: rs.Design, has_start: bool) -> Array:
    directions = np.zeros(len(X.columns), dtype=np.int64)
    if monotone is None:
        return directions
    if not isinstance(monotone, Mapping) or not all(sign in (-1, 0, 1) for sign in monotone.values()):
        raise rs.DataError(
            f'monotone must give 1 (rising hazard) or -1 (falling) by column, as in {{"age": 1}}, not {monotone!r}.'
        )
    for name, sign in monotone.items():
        if name not in X.terms:
            raise rs.DataError(
                f"monotone names {name!r}, which is no predictor.{suggest(str(name), X.terms)} "
                f"The predictors are: {listing(X.terms)}."
            )
        term = X.terms[name]
        if term.levels is not None or len(term.columns) > 1:
            raise rs.DataError(f"monotone needs one column of numbers, and {name!r} is not. Code it as numbers.")
        sharing = [other.name for other in X.terms.values() if set(other.variables) & set(term.variables)]
        if sign and len(sharing) > 1:
            raise rs.DataError(f"monotone cannot hold for {name!r}, since {listing(sharing)} move together. Keep one.")
        directions[term.columns.start] = sign
    if has_start and directions.any():
        raise rs.DataError(
            "monotone cannot be used with start, since the trees have no say in the start's own effects. Drop one."
        )
    return directions
