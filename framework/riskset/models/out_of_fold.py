"""Predictions for held-out rows, from copies of a model that were fitted without them."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from riskset.data.folds import Split
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.models.base import Model
from riskset.numerics.arrays import Floats
from riskset.numerics.threads import map_in_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


def fit_on_training_rows(model: Model, table: Table, y: Outcome, split: Split) -> Model:
    """A copy of the model, fitted to a split's training rows. It knows the levels of the held-out rows too."""
    return model.clone().fit(table.fold(split[0]), y[split[0]])


def map_fits(fit: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None) -> list[Result]:
    """`map_in_threads` for a function that fits models."""
    if n_jobs != 1:
        # Splines and large fits import SciPy, and an import changes the warning filters, which no thread may do.
        import scipy.interpolate  # noqa: F401

    return map_in_threads(fit, items, n_jobs)


def in_row_order(by_fold: Sequence[Floats], splits: Sequence[Split]) -> Floats:
    """Join the folds' results for their test rows, in the order that those rows have in the table."""
    return np.concatenate(by_fold)[np.argsort(np.concatenate([test for _, test in splits]))]
