"""A whole method benchmark, with riskset's models and with scikit-survival's."""

from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from riskset_validation.datasets.variants import load
from riskset_validation.speed.case import Case, Work

DATASETS = ("gbsg2", "whas500", "flchain")
LASSO = {"folds": 10}
FOREST = {"n_estimators": 300, "min_samples_leaf": 15}


def datasets(rows: int) -> list[dict[str, Any]]:
    """Real data, each cut to at most this many rows."""
    samples = {name: load(name) for name in DATASETS}
    # This column is so rarely 1 that it is constant in small folds, on which scikit-survival's Cox model raises.
    samples["flchain"] = replace(samples["flchain"], X=samples["flchain"].X.drop(columns="mgus"))
    return [
        {"name": sample.rows(np.random.default_rng(0).permutation(len(sample))[:rows]), "label": name}
        for name, sample in samples.items()
    ]


def comparison(cox: str, lasso: str, forest: str, data: list[dict[str, Any]]) -> Work:
    """Starting workers, fitting, storing and scoring are all timed. The answer is each model's mean concordance."""
    from riskset_validation.benchmark import run_benchmark

    models = [cox, {"name": lasso, "params": LASSO}, {"name": forest, "params": FOREST}]

    def work() -> Any:
        with TemporaryDirectory() as folder:
            results = run_benchmark(out=folder, models=models, datasets=data, repeats=1, report=False, quiet=True)
        return [results.summary().concordance.groupby("model").mean()[[cox, lasso, forest]].to_numpy()]

    return work


CASES = [
    Case(
        "benchmark",
        "Compare Cox, a tuned lasso and a forest on three real datasets",
        2_000,
        datasets,
        {
            "riskset": partial(comparison, "cox", "lasso", "forest"),
            "sksurv": partial(comparison, "sksurv-cox", "sksurv-coxnet", "sksurv-forest"),
        },
        target=5,
        tolerance=0.02,
    )
]
