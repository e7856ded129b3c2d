"""Run R on the harness's cases, and write its answers to `values/`.

    python -m riskset_validation.reference.freeze [ESTIMATOR...]

Rscript must be on the PATH, with survival and jsonlite. The lasso needs glmnet too, competing risks and the metrics
need cmprsk and riskRegression, and the parametric models need flexsurv, rstpm2, numDeriv and statmod. All are on
conda-forge. Only the versions of the packages that a run used are replaced.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from riskset_validation.checks.check import probe_rows, probe_times
from riskset_validation.datasets.variants import load
from riskset_validation.discovery import collect
from riskset_validation.reference.frozen import VALUES, checksum

ESTIMATORS = {estimator.name: estimator for estimator in collect("agreement", "ESTIMATORS")}


def describe(case: str) -> dict[str, Any]:
    """A case as R needs it. Categories go as labels, so that R codes them itself."""
    sample = load(case)
    y, predictors = sample.y, sample.predictors
    categories = predictors.select_dtypes(exclude="number").astype("category")
    columns = {
        "time": y.time,
        "lower": y.lower if y.has_intervals else None,
        "cause": y.cause,
        "entry": y.entry if y.has_entry else None,
        "weight": y.weight,
        "subject": y.subject,
        "cluster": y.cluster if y.has_clusters else None,
        "stratum": sample.X[sample.strata] if sample.strata else None,
        "shift": sample.X[sample.offset] if sample.offset else None,
    } | {f"x{j}": predictors[name] for j, name in enumerate(predictors)}
    return {
        "data": {name: np.asarray(values).tolist() for name, values in columns.items() if values is not None},
        "levels": {f"x{j}": list(categories[n].cat.categories) for j, n in enumerate(predictors) if n in categories},
        "rows": (probe_rows(len(sample)) + 1).tolist(),
        "times": probe_times(y).tolist(),
        "checksum": checksum(sample),
    }


def freeze(names: Sequence[str]) -> None:
    request = {
        name: {case: describe(case) | ESTIMATORS[name].for_r(load(case)) for case in ESTIMATORS[name].cases}
        for name in names or ESTIMATORS
    }
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "request.json"), Path(folder, "answers.json")
        asked.write_text(json.dumps(request), encoding="utf-8")
        subprocess.run(["Rscript", "freeze.R", asked, answered], cwd=Path(__file__).parent, check=True)
        answers = json.loads(answered.read_text(encoding="utf-8"))
    answers["versions"] = json.loads((VALUES / "versions.json").read_text(encoding="utf-8")) | answers["versions"]
    for name, cases in answers.items():
        lines = (f"{json.dumps(case)}: {json.dumps(values, separators=(',', ':'))}" for case, values in cases.items())
        (VALUES / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    freeze(sys.argv[1:])
