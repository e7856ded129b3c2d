"""Time riskset and glmnet on the speed case `lasso-sparse`, and measure how close each comes to the optimum.

    python -m riskset_validation.reference.time_glmnet [ROWS]

Rscript must be on the PATH, with glmnet 5.0 or later. glmnet runs at its default threshold. riskset runs at its default
tolerance, and then at the largest optimality residual that glmnet left, so that it is at least as accurate.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from riskset.backend import Floats, PartialLikelihood, RiskSets
from riskset_validation.speed.lasso import PathInput, sparse_input, with_sparse_riskset

RUNS = 3
GLMNET_THRESHOLD = 1e-7

# Wall seconds, CPU seconds, and the coefficients as penalties × columns.
Run = tuple[float, float, Floats]


def run_glmnet(given: PathInput) -> Run:
    """Only the call of glmnet is timed. It divides the likelihood by the rows, where riskset divides by the events."""
    data, X = given.data, given.data.X.tocsc()
    arrays = {"rows": X.indices, "starts": X.indptr, "values": X.data, "time": data.time, "event": data.event}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in (arrays | {"lambda": given.penalties * data.event.mean()}).items():
            values.astype("<f8").tofile(Path(folder, name))
        subprocess.run(["Rscript", str(Path(__file__).with_suffix(".R")), folder, str(GLMNET_THRESHOLD)], check=True)
        wall, cpu = np.fromfile(Path(folder, "seconds"), "<f8")
        return wall, cpu, np.fromfile(Path(folder, "coef"), "<f8").reshape(-1, X.shape[1])


def run_riskset(given: PathInput, tolerance: float | None) -> Run:
    wall, cpu = time.perf_counter(), time.process_time()
    coef = with_sparse_riskset(given, tolerance)()
    return time.perf_counter() - wall, time.process_time() - cpu, coef


def largest_residual(given: PathInput, path: Floats) -> float:
    """The largest distance along the path from 0 to the objective's subdifferential, per standard deviation."""
    X, likelihood = given.data.X, PartialLikelihood(RiskSets(given.data.outcome()), "breslow")
    spread = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    residuals = []
    for coef, penalty in zip(path, given.penalties, strict=True):
        score = likelihood.at(X @ coef).score(X) / likelihood.total_events / np.where(spread > 0, spread, 1)
        residuals.append(np.where(coef == 0, np.abs(score) - penalty, np.abs(score - penalty * np.sign(coef))).max())
    return float(max(residuals))


def report(name: str, given: PathInput, runs: list[Run]) -> float:
    """Print the best times of some runs, and return their residual."""
    walls, cpus, paths = zip(*runs, strict=True)
    residual = largest_residual(given, paths[0])
    print(f"{name:<26}{min(walls):8.2f} s wall{min(cpus):8.2f} s CPU    largest residual {residual:.1e}", flush=True)
    return residual


def main(rows: int) -> None:
    given = sparse_input(rows)
    print(f"{rows:,} rows, {given.data.X.shape[1]:,} columns, {given.data.X.nnz:,} stored values; best of {RUNS}")
    residual = report("glmnet", given, [run_glmnet(given) for _ in range(RUNS)])
    for name, tolerance in [("riskset", None), ("riskset, equally accurate", residual)]:
        report(name, given, [run_riskset(given, tolerance) for _ in range(RUNS)])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
