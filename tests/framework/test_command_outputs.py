"""What the commands write and print, and what they never replace."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import riskset as rs
from support import close, riskset

OUTCOME = ["--time", "time", "--event", "event"]
FIT = ["fit", "A.csv", *OUTCOME]
WRITERS = {
    "model": [*FIT, "--save"],
    "report": [*FIT, "--report"],
    "results": ["validate", "kaplan-meier", "--json"],
    "validation page": ["validate", "kaplan-meier", "--report"],
    "timings": ["speed", "cox-small", "--json"],
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, A):
    monkeypatch.chdir(tmp_path)
    A[["time", "event", "x"]].to_csv("A.csv", index=False)


def as_a_process(*arguments, encoding="utf-8", **streams):
    command = [sys.executable, "-m", "riskset", *arguments]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": encoding}, **streams)


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("content", ["id,age\n1,50\n", '{"name": "mine"}', "<!doctype html>\n<html>mine</html>"])
def test_no_output_replaces_a_file_of_another_kind(command, content):
    Path("other").write_text(content)
    finished = riskset(*command, "other")
    assert (finished.exit_code, Path("other").read_text()) == (2, content)
    assert "--force" in finished.stderr


def test_an_output_replaces_its_own_kind_and_with_force_any_but_an_input():
    Path("other.csv").write_text("id\n1\n")
    assert riskset(*FIT, "--save", "other.csv", "--force", "--report", "page.html").exit_code == 0
    assert riskset(*FIT, "--save", "other.csv", "--report", "page.html", "--set", "ties=breslow").exit_code == 0
    close(rs.load("other.csv").coef_, 0.868097)
    assert "is not a model file" in riskset(*FIT, "--save", "page.html").stderr
    assert "would be lost" in riskset(*FIT, "--save", "A.csv", "--force").stderr
    assert "would be lost" in riskset(*FIT, "--save", "new", "--report", "new").stderr


def test_a_workbook_is_not_taken_for_a_model_file(A):
    A.to_excel("data.xlsx")
    assert "is not a model file" in riskset(*FIT, "--save", "data.xlsx").stderr


def test_the_file_that_is_standard_input_is_never_replaced():
    before = Path("A.csv").read_bytes()
    with open("A.csv") as data:
        finished = as_a_process("fit", "-", *OUTCOME, "--save", "A.csv", "--force", stdin=data)
    assert (finished.returncode, Path("A.csv").read_bytes()) == (2, before)


@pytest.mark.parametrize("name", ["model", "report", "validation page"])
def test_a_dash_makes_no_file_of_that_name(name):
    assert (riskset(*WRITERS[name], "-").exit_code, os.listdir()) == (2, ["A.csv"])


def test_a_dash_prints_the_timings():
    finished = riskset(*WRITERS["timings"], "-", "--scale", "0.2", "--one-size", "--peer", "lifelines")
    assert (json.loads(finished.stdout)["cases"][0]["case"], os.listdir()) == ("cox-small", ["A.csv"])


def test_output_in_an_encoding_that_lacks_a_letter_cannot_fail(A):
    A[["time", "event", "x"]].rename(columns={"x": "β"}).assign(id="患者").to_csv("A.csv", index=False)
    fitted = as_a_process(*FIT, "--formula", "β", "--save", "model", encoding="cp1252")
    assert (fitted.returncode, rb"Predictors: \u03b2" in fitted.stdout) == (0, True)
    predicted = as_a_process("predict", "model", "A.csv", "--times", "3", "--keep", "id", encoding="cp1252")
    assert predicted.stdout.decode().splitlines()[1].startswith("患者,")


def test_validate_writes_its_results_whatever_the_encoding_and_can_replace_them():
    arguments = ["validate", "kaplan-meier", "--data", "A.csv", *OUTCOME, "--json", "results.json"]
    assert as_a_process(*arguments, encoding="ascii").returncode == 0
    assert json.loads(Path("results.json").read_text())["results"]
    # A second run gets past the check of its output, to the bad option.
    assert "no column 'y'" in riskset(*arguments, "--offset", "y").stderr


def test_the_model_is_saved_even_if_nobody_reads_the_summary():
    reader, writer = os.pipe()
    os.close(reader)
    as_a_process(*FIT, "--save", "model", stdout=writer)
    os.close(writer)
    close(rs.load("model").coef_, 0.962967)


def test_json_says_whether_the_fit_converged_and_lists_its_warnings(D):
    found = json.loads(riskset(*FIT, "--json").stdout)
    assert (found["converged"], found["warnings"]) == (True, [])
    D.rename(columns={"code": "event"}).to_csv("D.csv", index=False)
    for name in ("A.csv", "D.csv"):
        finished = riskset("fit", name, *OUTCOME, "--json", "--set", "max_iter=1")
        found = json.loads(finished.stdout)
        assert found["converged"] is False
        assert "converge" in found["warnings"][0]
        assert f"Warning: {found['warnings'][0]}" in finished.stderr


def test_predict_says_why_fine_gray_incidences_sum_above_one(D):
    D.to_csv("D.csv", index=False)
    for model, is_above in (("fine-gray", True), ("cox", False)):
        riskset("fit", "D.csv", "--time", "time", "--event", "code", "--model", model, "--save", "model")
        finished = riskset("predict", "model", "-", "--times", "9", input="x\n2\n")
        total = np.array(finished.stdout.splitlines()[1].split(","), dtype=float).sum()
        assert (total > 1 + 1e-9, "fits each cause on its own" in finished.stderr) == (is_above, is_above)
