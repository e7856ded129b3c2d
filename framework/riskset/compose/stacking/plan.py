"""What a stack is to fit: its parts, checked against the data, and its folds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.compose.cause_specific import CauseSpecific
from riskset.data.folds import Split, folds, held_out_split, read_pairs
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.errors import DataError, DataWarning, EstimandError, warn
from riskset.models.base import Model
from riskset.models.composed import PartInputs
from riskset.models.fold_strata import Strata
from riskset.models.hazard import HazardModel
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.numerics.arrays import Bools, Ints

if TYPE_CHECKING:
    from riskset.compose.stacking.model import StackedModel


@dataclass(frozen=True)
class StackPlan:
    """What a stack fits to one table and outcome.

    Attributes:
        models: The unfitted parts by label, with all their options set.
        folds: A number of folds; a share of the rows to hold out once; or pairs of (training rows, test rows).
        references: Models that are only scored, for the summary. They get no weight, and may fail without a warning.
    """

    models: Mapping[str, Model]
    folds: Any = 5
    references: Mapping[str, Model] = field(default_factory=dict)


@dataclass(frozen=True)
class StackTask:
    """A checked plan, on the rows that every part can use. A stack's `_fit` receives it as X.

    Attributes:
        splits: Their test rows are those that can be scored.
        strata: For each row, a number that is the same for rows with the same baselines in all parts.
        unscored: How many held-out rows have a stratum that their training rows lack.
        from_start: Whether each subject has one curve from time 0 that can be scored as a probability.
    """

    table: Table
    parts: Mapping[str, Model]
    references: Mapping[str, Model]
    splits: list[Split]
    strata: Ints
    unscored: int
    from_start: bool


class StackInputs(PartInputs):
    """Asks the stack for its plan, and refuses what no choice of weights could put right."""

    model: "StackedModel"

    def parts_for(self, table: Table, y: Outcome) -> dict[Any, Model]:
        return _for_outcome(self.model.plan(table, y).models, y)

    def learn(self, table: Table, y: Outcome) -> tuple[Any, Outcome]:
        y.require_exact_times("A stack, which weighs its parts by their Brier scores,")
        plan = self.model.plan(table, y)
        parts = _for_outcome(plan.models, y)
        for label, part in parts.items():
            _check_part(label, part, table, y)
        if shared := set(parts) & set(plan.references):
            raise DataError(f"A part and a reference both have the label {min(shared)!r}. Give each its own.")
        used = self.learn_rows(parts, table, y)
        splits = _splits(plan.folds, y, used, self.model.random_state)
        if not used.all():
            table, y = table[used], y[used]
        if not y.event.any():
            raise DataError("There are no events, so no part of a stack can be shown to predict better than another.")

        every_row = np.ones(len(y), dtype=bool)
        codes = [code for part in parts.values() for code in Strata.of(part, table, y, every_row).codes]
        scored = Strata(codes, can_rank=False).have_baseline(splits, len(y))
        if not y.event[scored].any():
            raise DataError(
                "No held-out event can be scored: the test rows have none, or none whose stratum occurs among the "
                "training rows. Use folds that divide the events of each stratum."
            )
        if unscored := sum(len(test) for _, test in splits) - int(scored.sum()):
            warn(describe_unscored(unscored), DataWarning)
        splits = [(train, test[scored[test]]) for train, test in splits if scored[test].any()]
        strata = np.unique(codes, axis=1, return_inverse=True)[1].ravel() if codes else np.zeros(len(y), dtype=np.intp)
        from_start = _is_followed_from_start(parts, table, y)
        return StackTask(table, parts, _for_outcome(plan.references, y), splits, strata, unscored, from_start), y


def describe_unscored(rows: int) -> str:
    return f"Rows that had no say in the weights, because their stratum has no row among the training rows: {rows:,}."


def _for_outcome(models: Mapping[str, Model], y: Outcome) -> dict[str, Model]:
    """The models, of which those of one hazard are fitted for each cause if there are several."""
    return {
        label: CauseSpecific(model, intervals=False) if len(y.causes) > 1 and isinstance(model, HazardModel) else model
        for label, model in models.items()
    }


def _is_followed_from_start(models: Mapping[str, Model], table: Table, y: Outcome) -> bool:
    """Start/stop rows count too if they only cut up a subject's follow-up, with no gap and no change."""
    if y.competing or y.has_late_entry or y.is_recurrent:
        return False
    if not y.is_split:
        return True
    earlier, later = y.consecutive_rows
    if table.is_sparse or (y.time[earlier] != y.entry[later]).any() or (y.weight[earlier] != y.weight[later]).any():
        return False
    used = {name for model in models.values() for name in inputs_of(model).columns_used(table, y)}
    columns = (table.column(name).values for name in used)
    return all(np.array_equal(values[earlier], values[later], equal_nan=True) for values in columns)


def _check_part(label: str, part: Model, table: Table, y: Outcome) -> None:
    if len(y.causes) > 1 and not part.joint:
        raise EstimandError(
            f"The part {label!r} fits the incidence of each cause on its own, so its incidences may sum above 1, and "
            "so could the stack's. Use hazard models, such as Cox(), or models of all causes together."
        )
    try:
        interface_of(part).estimand_of(y)
        inputs_of(part).refuse_unsupported_data(table, y)
    except (DataError, EstimandError) as error:
        raise type(error)(f"For the part {label!r}: {error}") from None


def _splits(plan: Any, y: Outcome, used: Bools, random_state: int | None) -> list[Split]:
    """The splits, as positions among the `used` rows. The user's own pairs count all rows."""
    if isinstance(plan, int | np.integer):
        return folds(y[used], int(plan), random_state)
    if isinstance(plan, float | np.floating):
        return [held_out_split(y[used], float(plan), random_state)]
    position = np.cumsum(used) - 1
    pairs = read_pairs(plan, y, every_row=False)
    return [(position[train[used[train]]], position[test[used[test]]]) for train, test in pairs]
