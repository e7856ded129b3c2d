"""Which of the user's columns play which part in a fit, and which rows lack a value that is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.data.sparse import cells_of, stored_values
from riskset.data.table import Table
from riskset.errors import DataError, check_choice, listing
from riskset.numerics.arrays import Bools
from riskset.numerics.lazy import lazy
from riskset.storage import stored

if TYPE_CHECKING:
    from riskset.data.formula import ParsedFormula

MISSING_RULES = ("raise", "drop", "impute", "keep")
UNSEEN_RULES = ("raise", "missing")
MOST_SPARSE_GAPS = 20


@stored("riskset.roles", upgrades=[lambda fields: fields | {"unseen": "raise"}])
@dataclass(frozen=True)
class Roles:
    """Which of the user's columns play which part, and what happens to their missing values.

    Attributes:
        formula: As it was read. An `Encoder` keeps the fitted formula in its place.
        unseen: Whether a level that the fit did not have is an error ("raise"), or counts as "missing".
    """

    predictors: tuple[str, ...]
    formula: "ParsedFormula | None"
    strata: tuple[str, ...]
    offset: tuple[str, ...]
    missing: str
    unseen: str = "raise"

    @classmethod
    def assign(
        cls, table: Table, formula: str | None, strata: Any, offset: Any, missing: str, unseen: str = "raise"
    ) -> "Roles":
        check_choice("missing", missing, MISSING_RULES)
        check_choice("unseen", unseen, UNSEEN_RULES)
        strata, offset = _names(table, strata, "strata"), _names(table, offset, "offset")
        others = tuple(name for name in table.names if name not in strata and name not in offset)
        if formula is None:
            return cls(others, None, strata, offset, missing, unseen)
        table.refuse_sparse("a formula")
        from riskset.data.formula import names_in, parse_formula

        parsed = parse_formula(formula, others)
        table.require(names_in(formula), f"the formula {formula!r} uses")
        return cls(parsed.variables, parsed, strata, offset, missing, unseen)

    @lazy
    def used(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.predictors + self.strata + self.offset))

    @property
    def new_level_advice(self) -> str:
        """Why a new level is an error, as what to do about it; "" if it is none."""
        rules = 'missing="impute" to give such rows the commonest level, or missing="drop" to predict NaN for them'
        if self.unseen == "raise":
            also = f", and with {rules}" if self.missing == "raise" else ""
            return f'To treat a new level as a missing value, fit with unseen="missing"{also}.'
        if self.missing == "raise":
            return f'With unseen="missing" it counts as missing, which is an error too. Fit with {rules}.'
        return ""

    def gaps(self, table: Table) -> dict[str, Bools]:
        """The rows that cannot be used, by the column that they lack. Raises unless `missing` is "drop"."""
        required = self.strata + self.offset if self.missing in ("impute", "keep") else self.used
        gaps = {name: mask for name, mask in _missing(table, required).items() if mask.any()}
        if gaps and self.missing != "drop":
            name, mask = next(iter(gaps.items()))
            also = f", and so do {listing(list(gaps)[1:])}" if len(gaps) > 1 else ""
            ways = 'missing="drop" to leave such rows out'
            if name not in self.strata + self.offset:
                ways += ', or missing="impute" to fill them in'
            raise DataError(f"Column {name!r} has missing values in {table.name_rows(mask)}{also}. Pass {ways}.")
        return gaps


def _names(table: Table, option: Any, role: str) -> tuple[str, ...]:
    if option is None:
        return ()
    keys = list(option) if isinstance(option, list | tuple) else [option]
    if not all(isinstance(key, str | int) for key in keys) or len(set(keys)) < len(keys):
        raise DataError(f"{role}= takes the name of a column of X, or a list of names, not the values.")
    names = tuple(f"x{key}" if isinstance(key, int) and not table.named else str(key) for key in keys)
    table.require(names, f"{role}= names")
    return names


def _missing(table: Table, names: Sequence[str]) -> dict[str, Bools]:
    plain_numbers = [name for name in names if name in table.plain_numbers]
    suspects = set(names).difference(plain_numbers)
    with np.errstate(all="ignore"):
        if np.isnan(stored_values(block := table.block(plain_numbers)).sum()):
            if table.is_sparse:
                return _missing_in_sparse(block, plain_numbers)
            suspects.update(plain_numbers[j] for j in np.flatnonzero(np.isnan(block).any(axis=0)))
    return {name: table.column(name).missing for name in names if name in suspects}


def _missing_in_sparse(block: Any, names: Sequence[str]) -> dict[str, Bools]:
    """As `_missing`. All but the first few columns share one entry, since a mask for each would be a dense table."""
    rows, columns = cells_of(block, np.isnan(block.data))
    found, place = np.unique(columns, return_inverse=True)
    labels = [names[j] for j in found[:MOST_SPARSE_GAPS]]
    if len(found) > MOST_SPARSE_GAPS:
        labels.append("another column")
    masks = np.zeros((len(labels), block.shape[0]), dtype=bool)
    masks[np.minimum(place, MOST_SPARSE_GAPS), rows] = True
    return dict(zip(labels, masks, strict=True))
