"""A formula with everything that it learned: its terms, levels, knots and means. It needs no parser."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from riskset.data.design import Term, check_design_size
from riskset.data.formula.algebra import ParsedFormula, ParsedTerm
from riskset.data.formula.factors import CodesOf, Factor, Inputs
from riskset.data.formula.full_rank import Piece, pieces_of_terms
from riskset.data.formula.values import Labels
from riskset.data.levels import Recoded
from riskset.errors import DataError
from riskset.numerics.arrays import Array, Floats, Ints
from riskset.numerics.lazy import lazy
from riskset.storage import stored

MAX_COLUMNS = 250_000

Levels = Mapping[str, tuple[Any, ...]]


@stored("riskset.formula.product")
@dataclass(frozen=True)
class Product:
    """Adjacent columns of the matrix: `multiplier` times every product of one column from each factor of the piece."""

    piece: Piece
    multiplier: float


@stored("riskset.formula.term")
@dataclass(frozen=True)
class FittedTerm:
    """A term, with the positions of its factors in `Formula.factors`."""

    name: str
    factors: tuple[int, ...]
    products: tuple[Product, ...]


@stored("riskset.formula")
@dataclass(frozen=True)
class Formula:
    """The right-hand side of a formula, as fitted. It has no intercept, since the baseline hazard stands for one.

    Its methods take `variables`, each column's numbers or its positions in `levels`, and the `positions` of those
    rows in the user's table, for messages.

    Attributes:
        reads_as_written: Whether a float32 counts as the decimal that it prints as, so that a dose of 0.2 is not
            above 0.2. Only formulas from model files of format 1 were fitted otherwise.
    """

    text: str
    factors: tuple[Factor, ...]
    fitted_terms: tuple[FittedTerm, ...]
    levels: Levels
    reads_as_written: bool = True

    @classmethod
    def learn(cls, parsed: ParsedFormula, variables: Mapping[str, Array], levels: Levels, positions: Ints) -> "Formula":
        inputs = _as_inputs(variables, levels)
        factors = tuple(Factor.learn(expression, inputs, positions) for expression in parsed.expressions)
        return cls.assemble(parsed.text, factors, parsed.terms, levels)

    @classmethod
    def assemble(cls, text: str, factors: tuple[Factor, ...], terms: Sequence[ParsedTerm], levels: Levels) -> "Formula":
        """Decide the columns of each term, once it is known which factors are categories."""
        fitted, columns = [], 0
        all_pieces = pieces_of_terms([term.factors for term in terms], [factor.coding for factor in factors])
        for term, pieces in zip(terms, all_pieces, strict=True):
            width = sum(_width(factors, piece) for piece in pieces)
            if width == 0:
                raise DataError(f"{term.name} has only one level in these rows. Remove it from the formula.")
            if (columns := columns + width) > MAX_COLUMNS:
                raise DataError(f"With {term.name} the formula has over {MAX_COLUMNS:,} columns, which is the limit.")
            fitted.append(FittedTerm(term.name, term.factors, tuple(Product(each, term.multiplier) for each in pieces)))
        return cls(text, factors, tuple(fitted), dict(levels))

    def relearn(self, variables: Mapping[str, Array], positions: Ints) -> "Formula":
        """Learn the means, knots and the like again from other rows. The columns stay the same."""
        inputs = _as_inputs(variables, self.levels)
        factors = [
            Factor.learn(factor.expression, inputs, positions, factor.coding) if factor.transforms else factor
            for factor in self.factors
        ]
        return replace(self, factors=tuple(factors))

    @lazy
    def columns(self) -> tuple[str, ...]:
        names: list[str] = []
        for each in self._products:
            choices = [self.factors[at].names(reduced) for at, reduced in each.piece]
            names += map(":".join, _combinations(choices))
        return tuple(names)

    def terms(self) -> dict[str, Term]:
        terms, start = {}, 0
        for term in self.fitted_terms:
            stop = start + sum(_width(self.factors, each.piece) for each in term.products)
            variables = dict.fromkeys(name for at in term.factors for name in self.factors[at].expression.columns)
            terms[term.name] = Term(term.name, range(start, stop), tuple(variables), self._levels_of(term))
            start = stop
        return terms

    def made_categories(self, variables: Mapping[str, Array], rows: int) -> list[Recoded]:
        """The categories that expressions make, such as C(round(age)). Known values can give these new levels."""
        inputs = _as_inputs(variables, self.levels)
        made = (factor for factor in self.factors if factor.coding is not None and not factor.expression.is_column)
        return [factor.category(inputs, rows) for factor in made]

    def matrix(self, variables: Mapping[str, Array], positions: Ints, codes_of: CodesOf | None = None) -> Floats:
        """Rows × columns. A row that lacks a value has NaN in the columns that depend on it, and only there."""
        check_design_size(len(positions), len(self.columns), len(variables))
        inputs = _as_inputs(variables, self.levels)
        values = [factor.values(inputs, positions, codes_of) for factor in self.factors]
        matrix, j = np.empty((len(positions), len(self.columns)), order="F"), 0
        with np.errstate(all="ignore"):
            for each in self._products:
                start, choices = j, [self.factors[at].columns(values[at], reduced) for at, reduced in each.piece]
                for first, *others in _combinations(choices):
                    np.multiply(first, each.multiplier, out=matrix[:, j])
                    for other in others:
                        matrix[:, j] *= other
                    j += 1
                for at, _ in each.piece:
                    if self.factors[at].coding is not None and (gaps := values[at] < 0).any():
                        matrix[gaps, start:j] = np.nan
        return matrix

    @property
    def _products(self) -> list[Product]:
        return [each for term in self.fitted_terms for each in term.products]

    def _levels_of(self, term: FittedTerm) -> tuple[Any, ...] | None:
        """The levels of a category that stands alone and has indicators, with the reference first."""
        coding = self.factors[term.factors[0]].coding
        if len(term.factors) > 1 or coding is None or coding.reference is None or coding.use != "as needed":
            return None
        return (
            coding.levels[coding.reference],
            *coding.levels[: coding.reference],
            *coding.levels[coding.reference + 1 :],
        )

    def _check_state(self) -> None:
        """Try a formula from a file on no rows, which costs no memory."""
        if not all(isinstance(factor, Factor) for factor in self.factors):
            raise ValueError("its formula holds something else than factors")
        used = {at for each in self._products for at, _ in each.piece}
        widths = [_width(self.factors, each.piece) for each in self._products]
        if used != set(range(len(self.factors))) or min(widths, default=0) < 0 or sum(widths) > MAX_COLUMNS:
            raise ValueError("the terms of its formula do not match their factors")
        names = {name for factor in self.factors for name in factor.expression.columns}
        no_rows = np.empty(0, dtype=np.intp)
        self.matrix({name: no_rows if name in self.levels else np.empty(0) for name in names}, no_rows)
        self.terms()


def _as_inputs(variables: Mapping[str, Array], levels: Levels) -> Inputs:
    return {name: Labels(values, levels[name]) if name in levels else values for name, values in variables.items()}


def _width(factors: Sequence[Factor], piece: Piece) -> int:
    return math.prod(factors[at].width(reduced) for at, reduced in piece)


def _combinations(choices: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """One item from each list in every way, with the first list changing fastest, as R orders an interaction."""
    return [combination[::-1] for combination in product(*reversed(choices))]
