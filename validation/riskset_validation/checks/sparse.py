"""A model that declares `SPARSE` must not care whether a matrix stores its zeros."""

from collections.abc import Iterator, Sequence

import numpy as np

import riskset as rs
from riskset_validation.checks.check import (
    Check,
    CheckContext,
    predict_probabilities,
    probe_rows,
    probe_times,
    usual_datasets,
)
from riskset_validation.checks.same_fit import same_answers
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.results import Finding


def mostly_zeros(sample: Sample) -> np.ndarray:
    """The predictors as numbers: indicators of the levels, and each other column's excess over its median."""
    import pandas as pd

    X = pd.get_dummies(sample.predictors, drop_first=True).to_numpy(dtype=np.float64)
    is_indicator = np.isin(X, (0, 1)).all(axis=0)
    return np.where(is_indicator, X, np.maximum(X - np.median(X, axis=0), 0))


def sparse_equals_dense(context: CheckContext) -> Iterator[Finding]:
    import pandas as pd
    from scipy.sparse import csr_array

    dense, y = mostly_zeros(context.sample), context.sample.y
    sparse, rows, times = csr_array(dense), probe_rows(len(y), 30), probe_times(y)

    def from_array(part: Sample, seed: int) -> np.ndarray:
        return predict_probabilities(context.create(seed).fit(part.X.to_numpy(), part.y), dense[rows], times)

    yield same_answers(
        context,
        Sample(pd.DataFrame(dense), y),
        from_array,
        lambda seed: predict_probabilities(context.create(seed).fit(sparse, y), sparse[rows], times),
        "The fit to a sparse matrix differs from the fit to the same numbers in an array.",
    )
    model = context.create().fit(sparse, y)
    of_dense, of_sparse = (predict_probabilities(model, X[rows], times) for X in (dense, sparse))
    complaint = "One fit predicts differently for sparse rows and for the same rows in an array."
    yield Finding.compare(of_sparse, of_dense, np.sqrt(context.spec.precision), complaint)


def _datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
    """The usual datasets, the first of them with the entry times and weights that the model takes."""
    supports = spec.capabilities.supports
    if rs.Supports.SPARSE not in supports:
        return []
    first, *others = usual_datasets(spec, known, full)
    variants = {"entry": rs.Supports.ENTRY, "weights": rs.Supports.WEIGHTS}
    return ["+".join([first, *(name for name, support in variants.items() if support in supports)]), *others]


CHECKS = [
    Check(
        "sparse",
        sparse_equals_dense,
        datasets=_datasets,
        procedure="Fitted and predicted with predictors that are mostly 0, as an array and as a sparse matrix.",
        advice=(
            "A cell that is not stored is 0. Look for a mean or a variance over the stored values alone, and for a "
            "library that takes such a cell to be missing, as XGBoost does."
        ),
    )
]
