"""A copy of the user's predictors in which columns can be replaced."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from riskset.data.columns import Column
from riskset.data.table import Table
from riskset.errors import DataError, listing, suggest
from riskset.models.base import Model
from riskset.models.inputs import inputs_of
from riskset.models.training import incomplete_rows, warn_of_gaps
from riskset.numerics.arrays import Bools, Floats, Ints


class Predictors:
    """The rows of X that a fitted model can predict for, whichever library X comes from.

    Attributes:
        used: The columns that the model uses; `levels` has those of the categorical ones.
        kept: Marks those rows in X.
        frame: Their values, with labels as pandas categories.
    """

    def __init__(self, model: Model, X: Any) -> None:
        import pandas as pd

        if not isinstance(model, Model):
            raise DataError(
                f"This needs a fitted riskset model, not a {type(model).__name__}. Of a search pass its "
                "best_estimator_, and of a pipeline its last step with the transformed X."
            )
        encoders = [encoder for encoder in inputs_of(model).encoders if encoder.roles.used]
        if not encoders:
            raise DataError(f"{type(model).__name__} uses no column of X, so there is nothing to inspect.")
        self.used = tuple(dict.fromkeys(name for encoder in encoders for name in encoder.roles.used))
        self.levels = {name: levels for encoder in encoders for name, levels in encoder.levels.items()}
        self._named = encoders[0].named
        table, gaps = inputs_of(model).match(X)
        table.refuse_sparse("inspecting a model")
        warn_of_gaps(gaps, "were left out")
        self.kept: Bools = ~incomplete_rows(gaps, len(table))
        if not self.kept.any():
            raise DataError("X has no row that the model can predict for.")
        table = table[self.kept]
        for encoder in encoders:
            encoder.encode(table)  # So that an error names the user's own rows.
        columns = {name: table.column(name) for name in (self.used if self._named else table.names)}
        self.frame = pd.DataFrame(
            {
                name: each.values if each.levels is None else pd.Categorical.from_codes(each.values, each.levels)
                for name, each in columns.items()
            }
        )

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, column: Any) -> str:
        """The name of a column that the model uses. The columns of an array may be given by position."""
        used = self.used
        name = f"x{column}" if isinstance(column, int | np.integer) and not self._named else str(column)
        if name not in used:
            raise DataError(f"The model uses no column {name!r}.{suggest(name, used)} It uses: {listing(used, 20)}.")
        return name

    def groups(self, columns: Any) -> dict[str, list[str]]:
        """Named groups of columns: from None for all, a name, a list of names, or a mapping to such lists."""
        if not isinstance(columns, Mapping):
            names = self.used if columns is None else map(self.find, _as_list(columns))
            columns = {name: name for name in names}
        groups = {str(label): [self.find(name) for name in _as_list(names)] for label, names in columns.items()}
        if not groups or not all(groups.values()):
            raise DataError("columns= must name at least one column, and so must each of its groups.")
        return groups

    def replaced(self, columns: Mapping[str, Any]) -> Table:
        frame = self.frame.copy(deep=False)
        for name, values in columns.items():
            frame[name] = values
        return Table(frame)


class ShuffledTable(Table):
    """A whole table in which row i has the values of row `source[i]` in the columns `shuffled`.

    It works on the arrays that `table` has already read. That keeps pandas out of worker threads, where it would
    race to change the process's warning filters.
    """

    def __init__(self, table: Table, shuffled: Sequence[str], source: Ints) -> None:
        vars(self).update(vars(table))
        self._original, self._shuffled, self._source_rows = table, set(shuffled), source

    def whole_column(self, name: str) -> Column:
        column = self._original.whole_column(name)
        return column[self._source_rows] if name in self._shuffled else column

    def block(self, names: Sequence[str], rows: Ints | None = None) -> Floats:
        matrix = self._original.block(names).copy(order="K")
        for j, name in enumerate(names):
            if name in self._shuffled:
                matrix[:, j] = matrix[self._source_rows, j]
        if self._rows is not None:
            matrix = matrix[self._rows]
        return matrix if rows is None else matrix[rows]


def _as_list(names: Any) -> list[Any]:
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]
