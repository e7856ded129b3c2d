"""The log likelihood of censored and truncated times under any family, with its derivatives.

With density f and survival S, a row adds its weight times

    log f(t)                      for an event at t,
    log S(t)                      if it is right censored at t,
    log (S(lower) − S(upper))     for an event in (lower, upper], where S(0) = 1,

less log S(entry) if it enters after time 0. See Kalbfleisch and Prentice (2002), "The Statistical Analysis of Failure
Time Data", 2nd edition, sections 3.2 and 3.9.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.numerics.arrays import Floats, Ints, row_blocks, rows_by_value
from riskset.numerics.jets import Jet, value_of
from riskset.numerics.newton import Objective
from riskset.numerics.special import log_one_minus_exp
from riskset.numerics.threads import map_in_threads
from riskset.regression.full_likelihood.family import Family
from riskset.regression.full_likelihood.layout import ColumnsByParameter, ParameterLayout

BLOCK_ROWS = 2**13
# With fewer estimates than this a block is many short passes, between which threads would only wait for each other.
LEAST_FOR_THREADS = 40
# Past this cumulative hazard at entry, log S(t) − log S(entry) is mostly rounding error.
MOST_HAZARD_AT_ENTRY = 1e7


class Seen(IntEnum):
    """What is known about the time of a row's event."""

    EXACTLY = 0
    AFTER = 1
    BEFORE = 2
    BETWEEN = 3


@dataclass(frozen=True)
class Total:
    """A sum over rows at one θ, with its P first derivatives, and minus its P × P second derivatives."""

    value: float
    gradient: Floats
    curvature: Floats


@dataclass(frozen=True)
class RowBlock:
    """Rows of one stratum, each of which adds its weight times `formula(*its parameters)` to a sum.

    Attributes:
        rows: Their positions among all rows.
        centred: For each parameter, its centred columns × these rows.
    """

    formula: Callable[..., Any]
    layout: ParameterLayout
    stratum: int
    rows: Ints
    centred: Sequence[Floats]
    offset: Floats | None
    weight: Floats

    def terms(self, estimates: Floats, derivatives: bool) -> Any:
        """Each row's unweighted term: an array, or with `derivatives` a jet in the family's parameters."""
        parameters = self.layout.parameters(estimates, self.stratum, self.centred, self.offset)
        with np.errstate(all="ignore"):
            return self.formula(*(Jet.variables(parameters) if derivatives else parameters))

    @np.errstate(all="ignore")
    def total(self, estimates: Floats) -> Total:
        """The sum, with derivatives in the stratum's `ParameterLayout.positions`. Each parameter is linear in those."""
        terms, places = self.terms(estimates, derivatives=True), self._places()
        size = len(self.layout.positions(self.stratum))
        gradient, second = np.zeros(size), np.zeros((size, size))
        for j, derivative in terms.first.items():
            weighted = self.weight * derivative
            for place, columns in places[j]:
                gradient[place] += _sum_of_products(columns, None, weighted)[:, 0]
        for (j, k), derivative in terms.second.items():
            weighted = self.weight * derivative
            for place, columns in places[j]:
                for other_place, other_columns in places[k]:
                    products = _sum_of_products(columns, other_columns, weighted)
                    second[place, other_place] += products
                    if j != k:
                        second[other_place, place] += products.T
        return Total(float((self.weight * terms.value).sum()), gradient, -second)

    def scores(self, estimates: Floats) -> Floats:
        """Rows × the stratum's positions: the derivatives of each row's unweighted term."""
        scores, places = np.zeros((len(self.rows), len(self.layout.positions(self.stratum)))), self._places()
        for j, derivative in self.terms(estimates, derivatives=True).first.items():
            for place, columns in places[j]:
                scores[:, place] = np.transpose(np.atleast_2d(derivative) * (1 if columns is None else columns))
        return scores

    def _places(self) -> list[list[tuple[slice, Floats | None]]]:
        """For each parameter, where its intercept and its slopes lie, with their columns. An intercept's is None."""
        places, start = [], self.layout.intercepts
        for k, columns in enumerate(self.centred):
            own: list[tuple[slice, Floats | None]] = [(slice(k, k + 1), None)] if k < self.layout.intercepts else []
            if len(columns):
                own.append((slice(start, start + len(columns)), columns))
            places.append(own)
            start += len(columns)
        return places


def _sum_of_products(left: Floats | None, right: Floats | None, weight: Floats) -> Floats:
    """L diag(weight) Rᵀ, for L and R of columns × rows. None stands for one column of ones."""
    if left is None:
        return np.array([[weight.sum()]]) if right is None else (right @ weight)[None]
    return (left @ weight)[:, None] if right is None else (left * weight) @ right.T


@dataclass(frozen=True)
class Observation:
    """The formula for rows that were all seen in one way. The times are as `Family.prepare` gives them."""

    family: Family
    seen: Seen
    time: Any
    lower: Any
    entry: Any

    def __call__(self, *parameters: Any) -> Any:
        log_survival = self.family.log_survival
        if self.seen is Seen.EXACTLY:
            term = self.family.log_density(self.time, *parameters)
        elif self.seen is Seen.AFTER:
            term = log_survival(self.time, *parameters)
        elif self.seen is Seen.BEFORE:
            term = log_one_minus_exp(log_survival(self.time, *parameters))
        else:
            at_lower = log_survival(self.lower, *parameters)
            term = at_lower + log_one_minus_exp(log_survival(self.time, *parameters) - at_lower)
        if self.entry is None:
            return term
        at_entry = log_survival(self.entry, *parameters)
        return term - at_entry + np.where(value_of(at_entry) < -MOST_HAZARD_AT_ENTRY, np.nan, 0.0)


def observed_blocks(
    families: Sequence[Family], layout: ParameterLayout, columns: ColumnsByParameter, design: Design, y: Outcome
) -> Iterator[RowBlock]:
    """The rows in blocks that share a stratum and a formula. Those censored at time 0 add nothing, and are in none."""
    seen = np.select([~y.event, ~y.in_interval, y.lower == 0], [Seen.AFTER, Seen.EXACTLY, Seen.BEFORE], Seen.BETWEEN)
    enters_late, strata = y.entry > 0, np.zeros(len(y), dtype=np.intp) if design.strata is None else design.strata
    adds_nothing = ~y.event & (y.time == 0)
    for _, alike in rows_by_value(np.where(adds_nothing, 0, 1 + (strata * len(Seen) + seen) * 2 + enters_late)):
        first = alike[0]
        if adds_nothing[first]:
            continue
        stratum, kind = int(strata[first]), Seen(seen[first])
        family = families[stratum]
        for block in row_blocks(len(alike), 1, BLOCK_ROWS):
            rows = alike[block]
            lower = family.prepare(y.lower[rows]) if kind is Seen.BETWEEN else None
            entry = family.prepare(y.entry[rows]) if enters_late[first] else None
            formula = Observation(family, kind, family.prepare(y.time[rows]), lower, entry)
            offset = None if design.offset is None else design.offset[rows]
            yield RowBlock(formula, layout, stratum, rows, layout.centred(columns, rows), offset, y.weight[rows])


class FullLikelihood(Objective[Total]):
    """The sum of some blocks' terms, as a function of θ. It is −inf wherever a term or a derivative is not finite.

    Args:
        origin, large_changes: For each entry of θ, a plain value and the size of a large change. They measure steps.
        events: The summed weight of the events.
    """

    def __init__(
        self, blocks: Sequence[RowBlock], layout: ParameterLayout, origin: Floats, large_changes: Floats, events: float
    ) -> None:
        self.blocks, self.layout, self.events = blocks, layout, events
        self.origin, self.large_changes = origin, large_changes
        self._threads = None if len(layout.positions(0)) >= LEAST_FOR_THREADS else 1

    def with_blocks(self, blocks: Sequence[RowBlock]) -> "FullLikelihood":
        return FullLikelihood(blocks, self.layout, self.origin, self.large_changes, self.events)

    def at(self, parameters: Floats) -> Total:
        value, gradient, curvature = 0.0, np.zeros(len(parameters)), np.zeros((len(parameters),) * 2)
        totals = map_in_threads(lambda block: block.total(parameters), self.blocks, self._threads)
        with np.errstate(all="ignore"):
            for block, total in zip(self.blocks, totals, strict=True):
                positions = self.layout.positions(block.stratum)
                value += total.value
                gradient[positions] += total.gradient
                curvature[np.ix_(positions, positions)] += total.curvature
            is_finite = np.isfinite(value + gradient.sum() + curvature.sum())
        return Total(value if is_finite else -np.inf, gradient, curvature)

    @np.errstate(all="ignore")
    def value_at(self, parameters: Floats) -> float:
        """The value alone, which is several times quicker."""
        value = sum(float((block.weight * block.terms(parameters, derivatives=False)).sum()) for block in self.blocks)
        return value if np.isfinite(value) else -np.inf

    def value(self, point: Total) -> float:
        return point.value

    def gradient(self, point: Total) -> Floats:
        return point.gradient

    def curvature(self, point: Total) -> Floats:
        return point.curvature

    def scale(self, point: Total) -> float:
        return self.events

    def along(self, point: Total, parameters: Floats, step: Floats) -> tuple[float, Callable[[float], Total]]:
        sizes = np.abs(step) / np.maximum(np.abs(parameters - self.origin), self.large_changes)
        return float(sizes.max()), lambda share: self.at(parameters + share * step)

    def scores(self, estimates: Floats, strata: Ints | None, rows: int) -> Any:
        """Rows × P: the derivatives of each row's unweighted term. With strata it is a sparse matrix."""
        layout = self.layout
        own = np.zeros((rows, len(layout.positions(0))))
        for block in self.blocks:
            own[block.rows] = block.scores(estimates)
        if strata is None:
            return own
        from scipy.sparse import csr_array

        positions = np.array([layout.positions(stratum) for stratum in range(layout.strata)])[strata]
        starts = np.arange(0, own.size + 1, own.shape[1])
        return csr_array((own.ravel(), positions.ravel(), starts), shape=(rows, len(layout)))
