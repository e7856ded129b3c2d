"""The preprocessing that turns a table into a `Design`: learned at fitting, and repeated at prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.columns import Column, as_level, combine_labels, is_number
from riskset.data.design import Design, Term, check_design_size
from riskset.data.levels import MISSING, Recoded, codes_by_level, learn_levels, possible_levels
from riskset.data.roles import Roles
from riskset.data.sparse import SparseMatrix, cells_of, imputed, known_means, protected, stored_values
from riskset.data.table import Table
from riskset.data.timeline import column_as_written
from riskset.errors import DataError, DataWarning, listing, warn
from riskset.numerics.arrays import Array, Bools, Floats, Ints
from riskset.numerics.lazy import lazy
from riskset.storage import stored

if TYPE_CHECKING:
    from riskset.data.formula import Formula

NEW_STRATUM = "A new stratum has no baseline hazard, so unseen= does not apply to it."


@stored("riskset.encoder")
@dataclass(frozen=True)
class Encoder:
    """What was learned about the training table.

    Attributes:
        source_names: All the training table's columns, used or not.
        levels: The levels of each categorical predictor.
        fill: The imputed value of each predictor: its mean, or the position of its commonest level. Where new
            levels are imputed, it also has that position for each category that the formula makes, by its name.
        level_codes: Whether a categorical predictor becomes one column of codes instead of indicators.
    """

    roles: Roles
    source_names: tuple[str, ...]
    named: bool
    levels: Mapping[str, tuple[Any, ...]]
    strata_levels: tuple[Any, ...]
    level_codes: bool
    fill: Mapping[str, float]
    formula: "Formula | None"

    @classmethod
    def learn(cls, table: Table, roles: Roles, level_codes: bool) -> "Encoder":
        labelled = (name for name in roles.predictors if name not in table.plain_numbers)
        categorical = {name for name in labelled if _is_categorical(table.column(name))}
        declared = roles.formula.categorical if roles.formula else set()
        as_codes = level_codes and roles.formula is None
        levels = {
            name: learn_levels(table, name, name in declared, as_codes) for name in sorted(categorical | declared)
        }
        strata = _find_strata(table, roles.strata)[0] if roles.strata else ()
        encoder = cls(roles, table.names, table.named, levels, strata, level_codes, {}, None).relearn(table)
        if roles.formula is None:
            return encoder
        from riskset.data.formula import Formula
        from riskset.data.formula.named_levels import refuse_unknown_levels

        formula = Formula.learn(roles.formula, encoder._variables(table), levels, table.positions)
        possible = {name: possible_levels(table, name) for name in categorical}
        for factor in formula.factors:
            refuse_unknown_levels(factor, possible)
        return replace(encoder, roles=replace(roles, formula=None))._with_formula(formula, table)

    @property
    def learns_from_values(self) -> bool:
        return self.roles.missing == "impute" or self.formula is not None

    def relearn(self, table: Table) -> "Encoder":
        """Learn the imputed values and the formula's transforms again. Levels stay as they are."""
        encoder = self
        if self.roles.missing == "impute":
            encoder = replace(self, fill=self._learn_fills(table))
        if self.formula:
            encoder = encoder._with_formula(self.formula.relearn(encoder._variables(table), table.positions), table)
        return encoder

    def _with_formula(self, formula: "Formula", table: Table) -> "Encoder":
        encoder = replace(self, formula=formula)
        if (self.roles.unseen, self.roles.missing) != ("missing", "impute"):
            return encoder
        made = formula.made_categories(encoder._variables(table), len(table))
        return replace(encoder, fill={**self.fill, **{each.name: _commonest(each.codes) for each in made}})

    @lazy
    def terms(self) -> Mapping[str, Term]:
        if self.formula:
            return self.formula.terms()
        terms, start = {}, 0
        for name in self.roles.predictors:
            width = len(self._column_names(name))
            terms[name] = Term(name, range(start, start + width), (name,), self.levels.get(name))
            start += width
        return terms

    @lazy
    def columns(self) -> tuple[str, ...]:
        if self.formula:
            return self.formula.columns
        return tuple(column for name in self.roles.predictors for column in self._column_names(name))

    @property
    def inputs(self) -> dict[str, tuple[Any, ...] | None]:
        """Each column that new rows need, with its levels if it is categorical or a stratum."""
        strata = self.roles.strata
        by_stratum = [self.strata_levels] if len(strata) == 1 else list(zip(*self.strata_levels, strict=True))
        known = {
            name: levels for name, levels in zip(strata, by_stratum, strict=True) if name not in self.roles.predictors
        }
        known |= self.levels
        return {name: tuple(dict.fromkeys(known[name])) if name in known else None for name in self.roles.used}

    def match(self, table: Table) -> Table:
        """Check that new rows have the training columns: by name, or by position if a side has no names."""
        if self.roles.used and not (self.named and table.named):
            if len(table.names) != len(self.source_names):
                raise DataError(
                    f"X has {len(table.names)} columns, but the model was fitted on {len(self.source_names)} "
                    f"({listing(self.source_names)}), and without names they can only be matched by position."
                )
            if table.names != self.source_names:
                if len(table.names) > 1:
                    warn(
                        "Only one of X and the training data has column names, so columns are matched by "
                        f"position: {listing(self.source_names if self.named else table.names)}.",
                        DataWarning,
                    )
                table = table.renamed(self.source_names)
        table.require(self.roles.used, "the model was fitted on")
        return table

    def gaps(self, table: Table) -> dict[str, Bools]:
        """The new rows that can have no prediction, by what they lack. Raises unless `missing` is "drop"."""
        gaps = self.roles.gaps(table)
        if (self.roles.unseen, self.roles.missing) != ("missing", "drop"):
            return gaps
        new = {name: self._category(table, name).is_new for name in self.levels if name not in self.roles.strata}
        if self.formula:
            # Python in a formula need not cope with missing values, so it sees only the rows that are left.
            left = np.flatnonzero(~np.any([np.zeros(len(table), dtype=bool), *gaps.values(), *new.values()], axis=0))
            for category in self.formula.made_categories(self._variables(table[left]), len(left)):
                new.setdefault(category.name, np.zeros(len(table), dtype=bool))[left] = category.is_new
        return gaps | {f"a known level of {name}": rows for name, rows in new.items() if rows.any()}

    def encode(self, table: Table) -> Design:
        """Encode rows that `gaps` finds complete."""
        strata = self._strata(table)
        if table.is_sparse:
            matrix = self._sparse_matrix(table)
        elif self.formula:
            matrix = self.formula.matrix(self._variables(table), table.positions, partial(self._made_codes, table))
        else:
            matrix = self._matrix(table)
        self._require_finite(matrix, table)
        offsets = [table.column(name).numbers() for name in self.roles.offset]
        offset = np.sum(offsets, axis=0) if offsets else None
        return Design(protected(matrix), strata, offset, self, table)

    def _require_finite(self, matrix: Floats | SparseMatrix, table: Table) -> None:
        values = stored_values(matrix)
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(values.sum()):
                return
        bad = np.isinf(values) if self.roles.missing == "keep" else ~np.isfinite(values)
        if bad.any():
            rows, columns = cells_of(matrix, bad)
            j = columns.min()
            raise DataError(
                f"{self.columns[j]} is infinite or undefined in {table.name_rows(rows[columns == j])}. "
                "Correct those rows."
            )

    def _sparse_matrix(self, table: Table) -> SparseMatrix:
        if self.formula or self.levels:
            table.refuse_sparse("a model that was fitted with a formula or with categories")
        matrix = table.block(self.roles.predictors)
        return imputed(matrix, np.array([self.fill[name] for name in self.roles.predictors])) if self.fill else matrix

    def _column_names(self, name: str) -> Sequence[str]:
        if name not in self.levels or self.level_codes:
            return (name,)
        # A lone level keeps a constant column, so that the model reports it and it does not just vanish.
        return [f"{name}[T.{level}]" for level in self.levels[name][1:] or self.levels[name]]

    def _matrix(self, table: Table) -> Floats:
        predictors = self.roles.predictors
        whole = self._plain_predictors(table)
        numbers = table.block(whole)
        if self.fill and (is_missing := np.isnan(numbers)).any():
            numbers = np.where(is_missing, [self.fill[name] for name in whole], numbers)
        if len(whole) == len(predictors):
            return numbers
        check_design_size(len(table), len(self.columns), len(predictors))
        matrix = np.empty((len(table), len(self.columns)), order="F")
        matrix[:, [self.terms[name].columns.start for name in whole]] = numbers
        for name in sorted(set(predictors).difference(whole), key=lambda name: self.terms[name].columns.start):
            values, at = self._variable(table, name), self.terms[name].columns
            if name not in self.levels:
                matrix[:, at.start] = values
                continue
            block = matrix[:, at.start : at.stop]
            indicated = np.arange(len(self.levels[name]))[-len(at) :]
            block[:] = values[:, None] if self.level_codes else (values == indicated[:, None]).T
            block[values < 0] = np.nan
        return matrix

    def _plain_predictors(self, table: Table) -> list[str]:
        """Those that are read as one block of numbers, which is much quicker for a wide table."""
        return [name for name in self.roles.predictors if name in table.plain_numbers and name not in self.levels]

    def _variables(self, table: Table) -> dict[str, Array]:
        return {name: self._variable(table, name) for name in self.roles.predictors}

    def _variable(self, table: Table, name: str) -> Array:
        """A predictor's numbers or level codes, with any imputed values in place."""
        values = self._raw_variable(table, name)
        if name in self.fill:
            missing = values < 0 if name in self.levels else np.isnan(values)
            if missing.any():
                return np.where(missing, self.fill[name], values)
        return values

    @property
    def _reads_as_written(self) -> bool:
        """Only a formula has thresholds and named levels, where the last digits of a float32 matter."""
        if self.formula:
            return self.formula.reads_as_written
        return self.roles.formula is not None  # It is about to be learned.

    def _column(self, table: Table, name: str) -> Column:
        return column_as_written(table.column(name)) if self._reads_as_written else table.column(name)

    def _category(self, table: Table, name: str) -> Recoded:
        found, codes = self._column(table, name).labelled()
        return Recoded(f"Column {name!r}", tuple(map(as_level, found)), codes, self.levels[name], self._code_of[name])

    @lazy
    def _code_of(self) -> dict[str, dict[Any, int]]:
        return {name: codes_by_level(levels) for name, levels in self.levels.items()}

    def _codes(self, table: Table, category: Recoded, new: int = MISSING) -> Ints:
        """A category's level codes. A new level gets the code `new`, unless it is an error."""
        if advice := self.roles.new_level_advice:
            return category.refuse_new(table.positions, advice)
        return category.with_new_as(new)

    def _made_codes(self, table: Table, category: Recoded) -> Ints:
        """The level codes of a factor of the formula, such as C(round(age))."""
        return self._codes(table, category, int(self.fill.get(category.name, MISSING)))

    def _raw_variable(self, table: Table, name: str) -> Array:
        if name in self.levels:
            return self._codes(table, self._category(table, name))
        column = self._column(table, name)
        if column.levels is None:
            return column.values.astype(np.float64)
        if column.holds_dates:
            raise DataError(column.describe_text())
        numbers = np.array([level if is_number(level) else np.nan for level in column.levels], dtype=np.float64)
        values = np.append(numbers, np.nan)[column.values]
        if (text := np.isnan(values) & ~column.missing).any():
            raise DataError(
                f"Column {name!r} held numbers when the model was fitted, but has text such as "
                f"{column.levels[column.values[text][0]]!r} in {table.name_rows(text)}."
            )
        return values

    def _learn_fills(self, table: Table) -> dict[str, float]:
        names = self.roles.predictors
        if table.is_sparse and names:
            fill = dict(zip(names, known_means(table.block(names)).tolist(), strict=True))
        else:
            whole = [] if self._reads_as_written else self._plain_predictors(table)
            is_known = ~np.isnan(numbers := table.block(whole))
            with np.errstate(invalid="ignore"):
                means = dict(zip(whole, (numbers.sum(0, where=is_known) / is_known.sum(0)).tolist(), strict=True))
            fill = {name: means[name] if name in means else self._learn_fill(table, name) for name in names}
        for name in names:
            if not np.isnan(fill[name]):
                continue
            if table.whole_column(name).missing.all():
                raise DataError(f"Column {name!r} is missing in every row, so it cannot be imputed. Remove it.")
            fill[name] = 0  # Only these rows, such as a fold's, have no value. Any constant tells a model nothing.
        return fill

    def _learn_fill(self, table: Table, name: str) -> float:
        values = self._raw_variable(table, name)
        known = values[values >= 0] if name in self.levels else values[~np.isnan(values)]
        if len(known) == 0:
            return np.nan
        return _commonest(known) if name in self.levels else float(known.mean())

    def _strata(self, table: Table) -> Ints | None:
        if not self.roles.strata:
            return None
        found, codes = _find_strata(table, self.roles.strata)
        strata = Recoded(f"The stratum {listing(self.roles.strata)}", found, codes, self.strata_levels)
        return strata.refuse_new(table.positions, NEW_STRATUM)


def _commonest(codes: Ints) -> int:
    return int(np.bincount(codes[codes >= 0], minlength=1).argmax())


def _is_categorical(column: Column) -> bool:
    return column.declared or not column.holds_numbers


def _find_strata(table: Table, names: Sequence[str]) -> tuple[tuple[Any, ...], Ints]:
    """The strata that occur, and each row's position among them."""
    found, codes = combine_labels([table.column(name) for name in names])
    return tuple(map(as_level, found)), codes
