"""How the levels of a category become columns. The schemes and their names are R's `contr.*`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskset.data.formula.transforms import poly
from riskset.data.formula.values import find_level
from riskset.data.levels import MAX_LEVELS
from riskset.errors import listing
from riskset.numerics.arrays import Array, Floats, Ints
from riskset.storage import stored

Levels = tuple[Any, ...]


@stored("riskset.formula.coding")
@dataclass(frozen=True)
class Coding:
    """A category's levels, and its *reduced* columns: one fewer than the levels, since the baseline stands for one.

    Attributes:
        suffixes: What follows the category's name in each reduced column's name.
        reference: The position of the level that has no column, where the others have indicators; else None.
        contrasts: Otherwise, levels × reduced columns.
        use: "reduced" or "indicators" if the user has fixed the columns. By default, "as needed", it depends on
            the formula's other terms whether a term has the reduced columns or an indicator of every level.
    """

    levels: Levels
    suffixes: tuple[str, ...]
    reference: int | None = None
    contrasts: Floats | None = None
    use: str = "as needed"

    def names(self, reduced: bool) -> Sequence[str]:
        return self.suffixes if reduced else [str(level) for level in self.levels]

    def columns(self, codes: Ints, reduced: bool) -> list[Array]:
        """The columns for rows with these levels. What they hold for a missing row has no meaning."""
        if reduced and self.contrasts is not None:
            return [contrast[codes] for contrast in self.contrasts.T]
        return [codes == code for code in range(len(self.levels)) if not reduced or code != self.reference]

    def _check_state(self) -> None:
        count = len(self.levels)
        if self.contrasts is None:
            fits = self.reference in range(count) and len(self.suffixes) == count - 1
        else:
            fits = self.contrasts.shape == (count, len(self.suffixes)) and self.contrasts.dtype == np.float64
        if not fits or len(set(self.levels)) < count:
            raise ValueError("a category's columns do not match its levels")


def treatment(levels: Levels, base: Any = None, *, reference: Any = None) -> Coding:
    """Each level against one of them, by default the first."""
    base = reference if base is None else base
    position = 0 if base is None else find_level(levels, base)
    if position is None:
        raise ValueError(f"the reference {base!r} is not among the levels {listing([repr(each) for each in levels])}")
    return Coding(levels, _suffixes("T", levels[:position] + levels[position + 1 :]), reference=position)


def last_as_reference(levels: Levels, base: Any = None) -> Coding:
    return treatment(levels, levels[-1] if base is None else base)


def sum_to_zero(levels: Levels) -> Coding:
    """Each level but the last against the mean of all levels."""
    count = _count(levels)
    return Coding(levels, _suffixes("S", levels[:-1]), contrasts=np.vstack([np.eye(count - 1), -np.ones(count - 1)]))


def helmert(levels: Levels, reverse: bool = True, scale: bool = False) -> Coding:
    """Each level against the mean of those before it or, without `reverse`, of those after it."""
    level, compared = np.arange(_count(levels))[:, None], np.arange(1, len(levels))
    contrasts = np.where(level == compared, compared, 0.0) - (level < compared)
    if scale:
        contrasts /= compared + 1
    if reverse:
        return Coding(levels, _suffixes("H", levels[1:]), contrasts=contrasts)
    return Coding(levels, _suffixes("H", levels[:-1]), contrasts=contrasts[::-1, ::-1])


def differences(levels: Levels, backward: bool = True) -> Coding:
    """Each level against the one before it or, without `backward`, the one after it."""
    level, compared = np.arange(_count(levels))[:, None], np.arange(1, len(levels))
    contrasts = compared / len(levels) - (level < compared)
    if backward:
        return Coding(levels, _suffixes("D", levels[1:]), contrasts=contrasts)
    return Coding(levels, _suffixes("D", levels[:-1]), contrasts=-contrasts)


def polynomial(levels: Levels, scores: Any = None) -> Coding:
    """Linear, quadratic and higher trends over the levels, which are evenly spaced or stand at `scores`."""
    count = _count(levels)
    scores = np.arange(count, dtype=np.float64) if scores is None else np.array(scores, dtype=np.float64)
    if scores.shape != (count,):
        raise ValueError(f"it needs one score for each of the {count} levels")
    suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))[: count - 1]
    return Coding(levels, suffixes, contrasts=poly(scores, count - 1).apply(scores))


def custom(levels: Levels, contrasts: Any = (), names: Sequence[Any] | None = None) -> Coding:
    """The user's own columns: a row of numbers for each level, or a mapping from each column's name to its numbers."""
    if isinstance(contrasts, Mapping):
        names, contrasts = names or list(contrasts), np.transpose(list(contrasts.values()))
    matrix = np.array(contrasts, dtype=np.float64)
    if matrix.ndim != 2 or len(matrix) != len(levels) or (names and len(names) != matrix.shape[1]):
        raise ValueError(f"its contrasts need a row for each of the {len(levels)} levels, and a name for each column")
    return Coding(levels, tuple(map(str, names or range(1, matrix.shape[1] + 1))), contrasts=matrix, use="reduced")


def code_category(
    found: Levels, contrasts: Any = treatment, *, levels: Any = None, spans_intercept: bool = True
) -> Coding:
    """The coding that the options of C() ask for, given the levels that were `found` in the data."""
    if levels is not None:
        if not isinstance(levels, tuple):
            raise ValueError("levels= takes a list")
        positions = [find_level(found, level) for level in levels]
        if left_out := [repr(level) for position, level in enumerate(found) if position not in positions]:
            raise ValueError(f"the data have the level {listing(left_out)}, which levels= leaves out")
        found = tuple(level if at is None else found[at] for level, at in zip(levels, positions, strict=True))
        if len(set(found)) < len(found):
            raise ValueError("levels= names a level twice")
    if not found:
        raise ValueError("it is missing in every row")
    if len(found) == 1 or contrasts is None:
        contrasts = treatment
    coding = contrasts(found) if callable(contrasts) else custom(found, contrasts)
    return coding if spans_intercept or coding.use == "reduced" else replace(coding, use="indicators")


def _count(levels: Levels) -> int:
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"it has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}")
    return len(levels)


def _suffixes(letter: str, levels: Levels) -> tuple[str, ...]:
    return tuple(f"{letter}.{level}" for level in levels)


CONTRASTS: dict[str, Callable[..., Coding]] = {
    "contr.treatment": treatment,
    "contr.SAS": last_as_reference,
    "contr.sum": sum_to_zero,
    "contr.helmert": helmert,
    "contr.diff": differences,
    "contr.poly": polynomial,
    "contr.custom": custom,
    "Treatment": treatment,
    "Sum": sum_to_zero,
    "Helmert": helmert,
    "Diff": differences,
    "Poly": polynomial,
}
