"""Whole processes, from start to exit, beside a script that does the same with lifelines."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from typing import Any

from riskset_validation.peers.lifelines_fits import frame
from riskset_validation.speed.case import Case, Work
from riskset_validation.speed.data import SimulatedData, simulate

FIT = ["fit", "data.csv", "--time", "time", "--event", "event"]
FORMULA = "x0 * x1 + x2 + x3"
LIFELINES_FIT = """
import pickle, pandas, lifelines
fit = lifelines.CoxPHFitter().fit(pandas.read_csv("data.csv"), "time", "event", formula={formula!r})
"""
LIFELINES_PREDICT = """
import pickle, pandas
fit = pickle.load(open("model", "rb"))
print(fit.predict_survival_function(pandas.read_csv("data.csv"), [100, 365]).T.to_csv(index=False))
"""


class DataFolder:
    """A temporary folder that holds the data as CSV."""

    def __init__(self, data: SimulatedData) -> None:
        self._folder = tempfile.TemporaryDirectory()
        frame(data.X.round(4), time=data.time, event=data.cause).to_csv(f"{self._folder.name}/data.csv", index=False)

    def python(self, *arguments: str) -> str:
        return subprocess.run(
            [sys.executable, *arguments], cwd=self._folder.name, check=True, capture_output=True, text=True
        ).stdout

    def riskset(self, *arguments: str) -> str:
        return self.python("-m", "riskset", *arguments)


def fit(data: SimulatedData, formula: str | None) -> Work:
    folder, arguments = DataFolder(data), [*FIT, *(["--formula", formula] if formula else [])]

    def work() -> Any:
        folder.riskset(*arguments)
        return lambda: [list(json.loads(folder.riskset(*arguments, "--json"))["coefficients"].values())]

    return work


def fit_lifelines(data: SimulatedData, formula: str | None) -> Work:
    folder, script = (
        DataFolder(data),
        LIFELINES_FIT.format(formula=formula) + "print(fit.summary, list(fit.params_), sep='\\n')",
    )
    return lambda: [json.loads(folder.python("-c", script).splitlines()[-1])]


def _first_row(printed: str) -> list[list[float]]:
    return [[float(cell) for cell in printed.split("\n", 2)[1].split(",")]]


def predict(data: SimulatedData) -> Work:
    (folder := DataFolder(data)).riskset(*FIT, "--save", "model")
    return lambda: _first_row(folder.riskset("predict", "model", "data.csv", "--times", "100,365"))


def predict_lifelines(data: SimulatedData) -> Work:
    (folder := DataFolder(data)).python(
        "-c", LIFELINES_FIT.format(formula=None) + "pickle.dump(fit, open('model', 'wb'))"
    )
    return lambda: _first_row(folder.python("-c", LIFELINES_PREDICT))


def command(data: SimulatedData, arguments: list[str]) -> Work:
    folder = DataFolder(data)
    return lambda: [len(folder.riskset(*arguments))]


def _fits(formula: str | None) -> dict[str, Any]:
    return {"riskset": partial(fit, formula=formula), "lifelines": partial(fit_lifelines, formula=formula)}


def _alone(*arguments: str) -> dict[str, Any]:
    return {"riskset": partial(command, arguments=list(arguments))}


tied = partial(simulate, tied=True)

CASES = [
    Case("command-fit", "riskset fit", 500, tied, _fits(None)),
    Case("command-formula", "riskset fit --formula", 500, tied, _fits(FORMULA), target=1.5),
    Case("command-fit-large", "riskset fit, 20 columns", 200_000, partial(tied, columns=20), _fits(None)),
    Case(
        "command-predict",
        "riskset predict",
        20_000,
        tied,
        {"riskset": predict, "lifelines": predict_lifelines},
        tolerance=0.01,
    ),
    Case("command-report", "riskset fit --report", 500, tied, _alone(*FIT, "--report", "page.html")),
    Case("command-validate", "riskset validate cox --data", 500, tied, _alone("validate", "cox", "--data", *FIT[1:])),
    Case("command-plugins", "riskset plugins", 500, tied, _alone("plugins")),
]
