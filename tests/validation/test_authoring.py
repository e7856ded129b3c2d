import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import riskset as rs
from riskset_validation import Verdict, load, run_check
from support import install, riskset

EXAMPLE = Path(__file__).parents[2] / "docs" / "example-plugin"
BUGGY = """
import numpy as np
import riskset as rs

class Careless(rs.HazardModel):
    smooth = True

    def _fit(self, X, y):
        print("fitting")
        self.rate_ = 1 / y.time.mean()

    def _cumulative_hazard(self, X, times):
        return np.tile(self.rate_ * times, (len(X), 1))

rs.register(rs.ModelSpec("<script>document.title='run'</script>", Careless))
"""


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch, clean_registry):
    monkeypatch.chdir(tmp_path)


def test_the_example_package_adds_something_through_every_hook(tmp_path):
    install(EXAMPLE, tmp_path / "site")
    sample = load("wear-out")
    assert [result.verdict for result in run_check("weibull", "weibull-shape", "wear-out")] == [Verdict.AGREES]
    assert {result.verdict for result in run_check("weibull", "reference", "rossi")} == {Verdict.AGREES}
    model = rs.create("weibull").fit(sample.X, sample.y)
    assert (
        rs.scorer("mean_risk", horizon=1)(model, sample.X, sample.y)
        == -model.predict_incidence(sample.X, [1]).values.mean()
    )
    rs.save(model, "model")
    assert float(riskset("shape", "model").stdout) == pytest.approx(2, abs=0.15)
    arguments = [
        "-q",
        "-p",
        "no:cacheprovider",
        "-o",
        f"pythonpath={tmp_path / 'site'}",
        "-k",
        "row-order or shape",
        EXAMPLE / "tests",
    ]
    finished = subprocess.run([sys.executable, "-m", "pytest", *arguments], capture_output=True, text=True)
    assert "3 passed" in finished.stdout


def test_a_failing_file_gets_its_cause_a_reproduction_and_a_page(tmp_path):
    Path("careless.py").write_text(BUGGY)
    finished = riskset("validate", "careless.py", "--json", "-", "--report", "page.html")
    failure = next(result for result in json.loads(finished.stdout)["results"] if result["verdict"] == "failed")
    assert (finished.exit_code, failure["kind"]) == (1, "truth")
    again = subprocess.run([sys.executable, "-c", failure["reproduce"]], capture_output=True, text=True)
    assert failure["detail"] in again.stdout
    assert "<script" not in Path("page.html").read_text("utf-8")
    assert re.search(r"Failed: &lt;script.* fails .*true-curves", Path("page.html").read_text("utf-8"))
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("No Chromium to open the page in.")
    flags = [
        "headless",
        "disable-gpu",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "dump-dom",
    ]
    flags += [f"user-data-dir={tmp_path / 'browser'}", *(["no-sandbox"] if getattr(os, "geteuid", int)() == 0 else [])]
    command = [browser, *(f"--{flag}" for flag in flags), (tmp_path / "page.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=90).stdout
    assert "<title>riskset validation</title>" in shown
    assert all(
        part in shown for part in ("&lt;script&gt;document.title", "Models by checks", '<img src="data:image/png')
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1\nundefined", "broken.py, line 2: NameError"),
        ("x = 1", "neither registers nor defines"),
        ("import riskset as rs\n@rs.hookimpl\ndef riskset_modles(): pass", "Did you mean 'riskset_models'"),
        (
            "import riskset as rs, riskset_plugins as p\n@rs.hookimpl\n"
            "def riskset_models(): return [rs.ModelSpec('cox', p.Cox)]",
            "taken",
        ),
    ],
)
def test_a_broken_file_is_bad_input(source, message):
    Path("broken.py").write_text(source)
    finished = riskset("validate", "broken.py")
    assert (finished.exit_code, message in finished.stderr) == (2, True)


def test_differences_on_a_users_data_are_explained_and_recorded():
    sample = load("lung+entry")
    table = sample.X.assign(start=sample.y.entry, stop=sample.y.time, died=sample.y.event)[5:]
    table.assign(age=table.age.mask(table.index < 8)).to_csv("mine.csv", sep=";", index=False)
    columns = ["--time", "stop", "--event", "died", "--entry", "start"]
    arguments = ["validate", "cox", "--data", "mine.csv", *columns, "--json", "results.json", "--report", "page.html"]
    finished = riskset(*arguments)
    record, page = json.loads(Path("results.json").read_text()), Path("page.html").read_text("utf-8")
    results = record["results"]
    assert (finished.exit_code, {result["dataset"] for result in results}) == (0, {"mine (yours)"})
    (fault,) = [r for r in results if (r["check"], r["peer"]) == ("cox-efron/Breslow curves", "lifelines")]
    assert (fault["verdict"], "these data can trigger it, and on stanford" in fault["detail"]) == ("peer-fault", True)
    printed = " ".join(finished.stdout.split())
    assert all(
        part in printed
        for part in ("baseline ignores entry", "statsmodels includes its own time", "does not take entry")
    )

    data, digest = record["data"], hashlib.sha256(Path("mine.csv").read_bytes()).hexdigest()
    assert (data["sha256"], data["rows_used"], data["rows_dropped"]) == (digest, len(table) - 3, 3)
    assert (data["predictors"], data["missing"]) == (list(sample.X), {"age": 3})
    assert record["command"] == " ".join(["riskset", *arguments])
    shown = {each["check"]: each for each in record["side_by_side"]}
    coefficients, curves = shown["cox-efron/coefficients"], shown["cox-efron/Breslow curves"]
    assert (coefficients["labels"], list(coefficients["values"])) == (
        list(sample.X),
        ["cox", "lifelines", "statsmodels"],
    )
    assert {len(curve) for curve in curves["values"]["lifelines"]} == {len(curves["times"])}
    first = f"{coefficients['values']['lifelines'][0]:.10g}"
    assert all(part in page for part in (digest, record["command"], record["date"], "age is missing in 3", first))
