"""Fitting every part without each fold, and what came of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.compose.stacking.plan import StackTask
from riskset.data.folds import Split
from riskset.data.outcome import Outcome
from riskset.errors import DataError, holding_warnings
from riskset.estimands import Quantity
from riskset.metrics.concordance import concordance_at_risk_if_needed
from riskset.models.base import Model
from riskset.models.inputs import inputs_of
from riskset.models.interface import interface_of
from riskset.models.out_of_fold import fit_on_training_rows, map_fits
from riskset.models.prediction import curve_values
from riskset.numerics.arrays import Floats, Ints
from riskset.numerics.threads import blas_for, count_threads

# Smaller fits spend most of their time in Python, where threads only get in each other's way.
CELLS_FOR_THREADS = 5_000


@dataclass(frozen=True)
class FoldFit:
    """One model's attempt at one fold.

    Attributes:
        incidence: Test rows × causes × times; None if there was an `error`.
        warning: The first that the fit gave, or "".
    """

    incidence: Floats | None
    converged: bool = True
    warning: str = ""
    error: Exception | None = None


def fit_folds(
    task: StackTask, y: Outcome, times: Floats, n_jobs: int | None, advance: Callable[[], Any]
) -> dict[str, list[FoldFit]]:
    """For each part and reference, its attempt at each fold."""

    def attempt(job: tuple[Model, Split]) -> FoldFit:
        model, split = job
        try:
            with holding_warnings() as held:
                fitted = fit_on_training_rows(model, task.table, y, split)
                design, complete = inputs_of(fitted).encode(task.table[split[1]])
                if not complete.all():
                    raise DataError(f"It has no prediction for {task.table[split[1]].name_rows(~complete)}.")
                interface = interface_of(fitted)
                curves = [curve_values(interface, Quantity.INCIDENCE, design, times, cause) for cause in y.causes]
            return FoldFit(np.stack(curves, axis=1), bool(fitted.converged_), held[0][0] if held else "")
        except MemoryError:
            raise
        except Exception as error:  # A part may be anybody's code. The stack reports the error.
            return FoldFit(None, error=error)
        finally:
            advance()

    models, cells = {**task.parts, **task.references}, len(y) * len(task.table.names)
    threads = 1 if n_jobs is None and cells < CELLS_FOR_THREADS else count_threads(n_jobs)
    # BLAS is held to one thread without a pool too, since its sums may depend on their number.
    with blas_for(cells):
        fits = map_fits(attempt, [(model, split) for model in models.values() for split in task.splits], threads)
    count = len(task.splits)
    return {label: fits[j * count : (j + 1) * count] for j, label in enumerate(models)}


def describe_trouble(fits: list[FoldFit]) -> str:
    """The worst that happened in a model's folds, as the rest of a sentence about it; "" if all went well."""
    of_folds = f"of {len(fits)} folds" if len(fits) > 1 else "split"
    if errors := [fit.error for fit in fits if fit.error is not None]:
        return f"failed in {len(errors)} {of_folds}: {describe_error(errors[0])}"
    if stopped := [fit.warning for fit in fits if not fit.converged]:
        return f"did not converge in {len(stopped)} {of_folds}. {stopped[0]}".strip()
    if warned := [fit.warning for fit in fits if fit.warning]:
        return f"warned in {len(warned)} {of_folds}: {warned[0]}"
    return ""


def describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, DataError) else f"{type(error).__name__}: {error}"


def pooled_concordance(y: Outcome, risk: Floats, groups: Ints) -> float:
    """Harrell's C of rows × causes of risks, within groups and averaged over the causes; NaN if no pair compares."""
    found = []
    for k, cause in enumerate(y.causes):
        try:
            named = cause if len(y.causes) > 1 else None
            found.append(concordance_at_risk_if_needed(y, risk[:, k], named, groups).value)
        except DataError:
            continue
    return float(np.mean(found)) if found else np.nan
