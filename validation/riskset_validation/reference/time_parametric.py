"""Time riskset and R on the parametric and additive speed cases, and measure how far apart their answers lie.

    python -m riskset_validation.reference.time_parametric [SCALE]

Rscript must be on the PATH, with survival, flexsurv, rstpm2 and mgcv. SCALE multiplies each case's rows.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from riskset_validation.peers.lifelines_fits import frame
from riskset_validation.reference.time_glmnet import RUNS, Run
from riskset_validation.speed.case import Work
from riskset_validation.speed.catalog import find_cases
from riskset_validation.speed.data import SimulatedData

PACKAGES = {
    "parametric-weibull": "survival",
    "parametric-generalized-gamma": "flexsurv",
    "parametric-spline": "rstpm2",
    "additive": "mgcv",
}


def run_r(data: SimulatedData, package: str) -> Run:
    """Only the call that fits is timed."""
    with tempfile.TemporaryDirectory() as folder:
        frame(data.X, time=data.time, event=data.cause).to_csv(Path(folder, "data.csv"), index=False)
        subprocess.run(["Rscript", str(Path(__file__).with_suffix(".R")), folder, package], check=True)
        wall, cpu, *coef = np.fromfile(Path(folder, "answer"), "<f8")
        return wall, cpu, np.array(coef)


def run_riskset(work: Work) -> Run:
    wall, cpu = time.perf_counter(), time.process_time()
    coef, *_ = work()
    return time.perf_counter() - wall, time.process_time() - cpu, coef


def main(scale: float) -> None:
    for case in find_cases(list(PACKAGES)):
        data, package = case.data(round(case.rows * scale)), PACKAGES[case.name]
        work = case.implementations["riskset"](data)
        ours, *_ = work()
        print(f"{case.description}, {len(data.X):,} rows; best of {RUNS}")
        timed = {"riskset": [run_riskset(work) for _ in range(RUNS)]}
        timed[f"R {package}"] = [run_r(data, package) for _ in range(RUNS)]
        for name, runs in timed.items():
            walls, cpus, coefs = zip(*runs, strict=True)
            gap = np.abs(coefs[0] - ours).max()
            print(f"  {name:<12}{min(walls):8.3f} s wall{min(cpus):8.3f} s CPU    differs by {gap:.1e}", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
