"""Which columns of a design are penalised together, and how heavily, from the names that the user gave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats, Ints, listing, suggest


@rs.stored("riskset.lasso.layout")
@dataclass(frozen=True)
class Layout:
    """Group k is called `names[k]`, holds the columns `bounds[k]:bounds[k + 1]`, and has the factor `factor[k]`.

    A group of several columns is a categorical predictor, coded as indicators of all levels but the first.
    The unpenalised ones are taken apart again by `for_solver`, so that an aliased level can be named.
    """

    names: tuple[str, ...]
    bounds: Ints
    factor: Floats

    @classmethod
    def read(cls, design: rs.Design, unpenalized: Any, factors: Any, group_levels: bool) -> "Layout":
        factor = _factors(design, unpenalized, factors)
        starts, names = np.ones(len(factor), dtype=bool), list(design.columns)
        # Listing the terms of 50,000 plain columns would take longer than a short path.
        has_levels = design.encoder.levels or design.encoder.formula
        for term in design.terms.values() if group_levels and has_levels else ():
            own = factor[term.columns.start : term.columns.stop]
            if term.levels is None:
                continue
            if np.ptp(own) > 0:
                raise rs.DataError(
                    f"The levels of {term.name!r} are penalised as one group, so they share one penalty factor. "
                    f"Name {term.name!r} itself, or pass group_levels=False."
                )
            starts[term.columns.start + 1 : term.columns.stop], names[term.columns.start] = False, term.name
        first = np.flatnonzero(starts)
        shown = tuple(names[j] for j in first) if has_levels else design.columns
        return cls(shown, np.append(first, len(factor)), factor[first])

    @classmethod
    def unpenalised(cls, design: rs.Design) -> "Layout":
        plain = cls.read(design, (), None, group_levels=False)
        return replace(plain, factor=0 * plain.factor)

    def for_solver(self) -> tuple[Ints, Floats]:
        """The bounds and factors, with each unpenalised column as a group of its own."""
        factor = np.repeat(self.factor, np.diff(self.bounds))
        starts = factor == 0
        starts[self.bounds[:-1]] = True
        return np.append(np.flatnonzero(starts), len(factor)), factor[starts]

    def selected(self, coef: Floats) -> Any:
        """Mark the groups that have a non-zero coefficient, along the last axis."""
        used = np.abs(coef) > 0
        return used if used.shape[-1] == len(self.names) else np.logical_or.reduceat(used, self.bounds[:-1], axis=-1)


def _factors(design: rs.Design, unpenalized: Any, factors: Any) -> Floats:
    if factors is not None and not hasattr(factors, "items"):
        raise rs.DataError(f"penalty_factor takes factors by column name, such as {{'age': 0.5}}, not {factors!r}.")
    if isinstance(unpenalized, Mapping):
        raise rs.DataError("unpenalized takes a list of column names. For factors by name, use penalty_factor.")
    free = [] if unpenalized is None else [unpenalized] if np.isscalar(unpenalized) else list(unpenalized)
    given = [("unpenalized", name, 0.0) for name in free]
    given += [("penalty_factor", name, value) for name, value in (() if factors is None else factors.items())]
    factor = np.full(len(design.columns), np.nan)
    positions = _positions_by_name(design) if given else {}
    for option, key, value in given:
        name = f"x{key}" if isinstance(key, int | np.integer) and not design.encoder.named else str(key)
        if name not in positions:
            raise rs.DataError(
                f"{option} names {key!r}, which is not a predictor.{suggest(name, positions)} "
                f"The predictors are: {listing(positions)}."
            )
        if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
            raise rs.DataError(f"The penalty factor of {key!r} must be a finite number, 0 or more, not {value!r}.")
        at = list(positions[name])
        if (~np.isnan(factor[at]) & (factor[at] != value)).any():
            raise rs.DataError(f"{key!r} is given two different factors by unpenalized and penalty_factor. Keep one.")
        factor[at] = value
    return np.nan_to_num(factor, nan=1.0)


def _positions_by_name(design: rs.Design) -> dict[str, Sequence[int]]:
    """A user's column stands for every term made of it alone. Terms and encoded columns go by their own names."""
    variables: dict[str, list[int]] = {}
    for term in design.terms.values():
        if len(term.variables) == 1:
            variables.setdefault(term.variables[0], []).extend(term.columns)
    columns: dict[str, Sequence[int]] = {name: [j] for j, name in enumerate(design.columns)}
    return columns | {name: term.columns for name, term in design.terms.items()} | variables
