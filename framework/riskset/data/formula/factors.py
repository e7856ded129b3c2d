"""One factor of a formula, with what it learned from the training rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.data.formula.contrasts import Coding, code_category
from riskset.data.formula.evaluation import Interpreter
from riskset.data.formula.expressions import Expression
from riskset.data.formula.transforms import Powers, Transform
from riskset.data.formula.values import Labels, as_labels, as_numbers
from riskset.data.levels import MAX_LEVELS, Recoded
from riskset.errors import DataError
from riskset.numerics.arrays import Array, Ints
from riskset.storage import stored

# Each column of the table: an array of numbers, or `Labels`.
Inputs = Mapping[str, Any]
# Gives a category's level codes, and so decides what becomes of a level that the fit did not have.
CodesOf = Callable[[Recoded], Ints]


@stored("riskset.formula.factor")
@dataclass(frozen=True)
class Factor:
    """An expression whose values are numbers or, given a `coding`, categories.

    Attributes:
        transforms: What its calls of `scale`, `ns` and the like learned, by where each starts in the source.
        basis: If it has several numeric columns, as a spline has, the numbers in their names; else None.
    """

    expression: Expression
    transforms: dict[int, Transform]
    coding: Coding | None
    basis: range | None

    @classmethod
    def learn(cls, expression: Expression, inputs: Inputs, positions: Ints, coding: Coding | None = None) -> "Factor":
        """Learn from the training rows, which stand at `positions` in the user's table. A given `coding` is kept."""
        interpreter = Interpreter([inputs[name] for name in expression.columns], None)
        with blamed_on(expression):
            values = _evaluate(expression, interpreter, len(positions))
            if not isinstance(values, Labels):
                factor = cls(expression, interpreter.transforms, None, _basis(values, interpreter.transforms))
            elif len(values.levels) > MAX_LEVELS:
                raise ValueError(f"it has {len(values.levels):,} levels, and the limit is {MAX_LEVELS:,}")
            else:
                factor = cls(
                    expression, interpreter.transforms, coding or learn_coding(expression, values.levels), None
                )
        if not expression.is_listed:
            factor._refuse_dependence_on_other_rows(inputs, positions)
        return factor

    def values(self, inputs: Inputs, positions: Ints, codes_of: CodesOf | None = None) -> Array:
        """For each row its number, its row of the basis, or its position in the coding's levels (−1 if missing).

        Without `codes_of`, a new level is an error.
        """
        if self.coding is not None:
            category = self.category(inputs, len(positions))
            return codes_of(category) if codes_of else category.refuse_new(positions)
        with blamed_on(self.expression):
            numbers = as_numbers(self._evaluate(inputs, len(positions)))
            if numbers.shape[1:] != (() if self.basis is None else (len(self.basis),)):
                raise ValueError("it does not give the columns that it was fitted with")
            return numbers

    def category(self, inputs: Inputs, rows: int) -> Recoded:
        """The values of a factor that has a coding, held against its levels."""
        assert self.coding is not None
        with blamed_on(self.expression):
            labels = as_labels(self._evaluate(inputs, rows))
        return Recoded(self.expression.name, labels.levels, labels.codes, self.coding.levels)

    def _evaluate(self, inputs: Inputs, rows: int) -> Any:
        interpreter = Interpreter([inputs[name] for name in self.expression.columns], self.transforms)
        return _evaluate(self.expression, interpreter, rows)

    def width(self, reduced: bool) -> int:
        if self.coding is not None:
            return len(self.coding.suffixes if reduced else self.coding.levels)
        return 1 if self.basis is None else len(self.basis)

    def names(self, reduced: bool) -> list[str]:
        name = self.expression.name
        if self.coding is not None:
            return [f"{name}[{suffix}]" for suffix in self.coding.names(reduced)]
        return [name] if self.basis is None else [f"{name}[{number}]" for number in self.basis]

    def columns(self, values: Array, reduced: bool) -> list[Array]:
        if self.coding is not None:
            return self.coding.columns(values, reduced)
        return [values] if self.basis is None else list(values.T)

    def _check_state(self) -> None:
        is_sound = isinstance(self.expression, Expression) and isinstance(self.coding, Coding | None)
        if not is_sound or not all(isinstance(each, Transform) for each in self.transforms.values()):
            raise ValueError("a factor of its formula holds something else than an expression and its transforms")

    def _refuse_dependence_on_other_rows(self, inputs: Inputs, positions: Ints) -> None:
        """A term such as I(x - x.mean()) would silently mean something else on new data."""
        whole = self.values(inputs, positions).reshape(len(positions), -1)
        for row in {0, *whole.argmin(axis=0)[:25], *whole.argmax(axis=0)[:25]}:
            one = {name: take_rows(inputs[name], [row]) for name in self.expression.columns}
            if not np.allclose(self.values(one, positions[[row]]), whole[row], equal_nan=True):
                raise DataError(
                    f"{self.expression.name} depends on the other rows of the table, so it would mean something else "
                    "on new data. Use center(), scale(), ns() or bs(), which remember the training data, or write "
                    "the constant into the formula."
                )


def learn_coding(expression: Expression, levels: tuple[Any, ...]) -> Coding:
    """The coding that the options of C(...) ask for, or the default one if there is no such call."""
    if (call := expression.category_call) is None:
        return code_category(levels)
    return Interpreter((), None).call_with_options(code_category, levels, call)


def take_rows(column: Any, rows: Any) -> Any:
    return Labels(column.codes[rows], column.levels) if isinstance(column, Labels) else column[rows]


@contextmanager
def blamed_on(expression: Expression) -> Iterator[None]:
    """Name the term in any error. Undefined values, such as log(0), are reported later with their rows."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:  # Python that a user has typed can raise anything.
        reason = str(error) if str(error).endswith((".", "?")) else f"{error}."
        raise DataError(f"The term {expression.name[:200]} cannot be evaluated: {reason}") from None


def _basis(values: Array, transforms: dict[int, Transform]) -> range | None:
    first = 0 if isinstance(transforms.get(0), Powers) else 1
    return range(first, first + values.shape[1]) if values.ndim == 2 else None


def _evaluate(expression: Expression, interpreter: Interpreter, rows: int) -> Any:
    """`Labels`, or an array with a row for each row."""
    categorised = expression.categorised
    values = interpreter.value(expression.tree) if categorised is None else as_labels(interpreter.value(categorised))
    values = values if isinstance(values, Labels) else as_numbers(values)
    if not expression.columns:  # The log(2) of x:log(2), which a model file of format 1 may hold.
        values = np.full(rows, as_numbers(values))
    array = values.codes if isinstance(values, Labels) else values
    if array.shape[:1] != (rows,) or array.ndim > 2:
        raise ValueError("it does not give a value for each row")
    return values
