import csv
import io
import json

import numpy as np
import pytest

import riskset as rs
from riskset_validation import load
from support import close, riskset

OUTCOME = ["--time", "time", "--event", "event"]
MODELS = [name for name, spec in rs.registered_models().items() if not spec.peer]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch, A, D):
    monkeypatch.chdir(tmp_path)
    A.to_csv("A.csv", index=False)
    D.assign(event=D.code.map({0: "none", 1: "Relapse", 2: "Death"})).drop(columns="code").to_csv("D.csv", index=False)


def rows(finished):
    assert finished.exit_code == 0, finished.stderr
    return list(csv.reader(io.StringIO(finished.stdout)))


def test_fit_prints_the_estimand_counts_and_summary():
    printed = riskset("fit", "A.csv", *OUTCOME, "--formula", "X", "--entry", "entry").stdout
    assert printed.startswith("Estimand:   hazard\nRows:       10\nEvents:     7\nPredictors: X\n")
    assert "0.8271" in printed


@pytest.mark.parametrize(
    ("options", "coefficient"),
    [(["--weight", "w"], 0.899689), (["--strata", "g"], 0.707239), (["--set", "ties=breslow"], 0.868097)],
)
def test_options_reach_the_fit(options, coefficient):
    close(
        json.loads(riskset("fit", "A.csv", *OUTCOME, "--formula", "x", "--json", *options).stdout)["coefficients"]["x"],
        coefficient,
    )


def test_a_model_that_takes_missing_predictors_keeps_their_rows(A):
    A.assign(x=A.x.mask(A.index == 2)).to_csv("gap.csv", index=False)
    assert "Rows:       10\n" in riskset("fit", "gap.csv", *OUTCOME, "--formula", "x", "--model", "additive").stdout
    assert "Rows:       9 (1 more left out)" in riskset("fit", "gap.csv", *OUTCOME, "--formula", "x").stdout


def test_all_causes_are_fitted_unless_one_is_named():
    def fitted(*options):
        return json.loads(riskset("fit", "D.csv", *OUTCOME, "--censored", "none", "--json", *options).stdout)

    assert fitted()["coefficients"] == pytest.approx({"death:x": -0.017579, "relapse:x": 1.473771}, abs=1e-6)
    assert fitted()["events_by_cause"] == {"death": 4, "relapse": 5}
    assert fitted("--cause", "RELAPSE")["coefficients"] == pytest.approx({"x": 1.473771}, abs=1e-6)
    assert fitted("--cause", "death", "--model", "fine-gray")["coefficients"] == pytest.approx(
        {"x": -0.439224}, abs=1e-6
    )


def test_predict_gives_a_row_for_each_row_and_leaves_incomplete_ones_empty():
    riskset("fit", "A.csv", *OUTCOME, "--formula", "x", "--strata", "g", "--save", "model")
    finished = riskset(
        "predict", "model", "-", "--times", "6", "--keep", "id", input="G;id;X\nB;007;0\na;=1+1;0\nb;x;NA\nb;y;1\n"
    )
    header, *body = rows(finished)
    assert (header, [row[0] for row in body], body[2][1]) == (["id", "survival at 6"], ["007", "'=1+1", "x", "y"], "")
    close([float(body[row][1]) for row in (0, 1, 3)], [0.431638, 0.556418, 0.181921])
    assert "1 of 4 rows get empty cells: x is missing in 1" in finished.stderr
    assert "level 'c' in row 1" in riskset("predict", "model", "-", "--times", "6", input="g,x\nc,0\n").stderr


def test_one_causes_hazard_is_never_written_as_a_probability():
    riskset("fit", "D.csv", *OUTCOME, "--censored", "none", "--cause", "death", "--save", "model")
    refused = riskset("predict", "model", "D.csv", "--times", "5")
    assert (refused.exit_code, "Fit without --cause" in refused.stderr) == (2, True)
    header = rows(riskset("predict", "model", "D.csv", "--times", "5", "--quantity", "cumulative-hazard"))[0]
    assert header == ["cause-specific cumulative hazard of death at 5"]


@pytest.mark.parametrize("name", MODELS)
def test_every_model_is_fitted_reported_saved_and_used_from_a_file(name, tmp_path):
    sample = load("two-causes")
    hostile = sample.X.assign(group=sample.X.group + "<script>alert(1)</script>").rename(columns={"a": "<img src=x>"})
    hostile.assign(time=sample.y.time, event=sample.y.cause).to_csv("data.csv", index=False)
    parameters = rs.registered_models()[name].check_params
    settings = [part for key, value in parameters.items() for part in ("--set", f"{key}={value}")]
    finished = riskset(
        "fit", "data.csv", *OUTCOME, "--model", name, *settings, "--save", "model", "--report", "page.html"
    )
    assert "128 of cause 1, 100 of cause 2" in finished.stdout
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "integrated_brier" in page
    assert not [mark for mark in ("<script", "<img src=x", "Not available") if mark in page]
    model = rs.create(name, **parameters)
    model = (rs.CauseSpecific(model) if isinstance(model, rs.HazardModel) else model).fit(hostile, sample.y)
    predicted = rows(riskset("predict", "model", "data.csv", "--times", "2,9", "--cause", "2"))[1:]
    close(np.array(predicted, dtype=float), model.predict_incidence(hostile, [2, 9], cause=2).values, 1e-10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nowhere.csv", *OUTCOME], "does not exist"),
        (["fit", "A.csv", "--time", "tim", "--event", "event"], "Did you mean 'time'"),
        (["fit", "A.csv", *OUTCOME, "--model", "forrest"], "Did you mean 'forest'"),
        (["fit", "A.csv", *OUTCOME, "--set", "tie=breslow"], "Did you mean 'ties'"),
        (["fit", "A.csv", *OUTCOME, "--set", "max_iter=many"], "max_iter must be a whole number"),
        (["fit", "A.csv", *OUTCOME, "--formula", "x + entri"], "Did you mean 'entry'"),
        (["fit", "A.csv", *OUTCOME, "--formula", "x + time"], "own time"),
        (["fit", "A.csv", *OUTCOME, "--cause", "3"], "no cause"),
        (["fit", "A.csv", *OUTCOME, "--save", "./A.csv"], "would be lost"),
        (["fit", "A.csv", *OUTCOME, "--encoding", "klingon"], "--encoding"),
        (["predict", "A.csv", "A.csv", "--times", "1"], "no riskset model file"),
        (["predict", "A.csv", "A.csv", "--times", "1;2"], "commas"),
    ],
)
def test_bad_input_gives_one_message_and_exit_status_two(arguments, message):
    finished = riskset(*arguments)
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert message in finished.stderr


@pytest.mark.parametrize("command", ["fit", "predict", "plugins", "validate", "speed", "benchmark"])
def test_every_command_shows_an_example(command):
    assert f"Example:\n    riskset {command}" in riskset(command, "--help").stdout


@pytest.mark.parametrize(("formula", "content"), [("x + z", "x,z\n1,0\n,\n\n0,1\n,\n"), ("x", "x\n1\n\n0\n\n")])
def test_a_row_of_empty_cells_keeps_its_place(formula, content):
    riskset("fit", "A.csv", *OUTCOME, "--formula", formula, "--save", "model")
    assert [bool(row[0]) for row in rows(riskset("predict", "model", "-", "--times", "3", input=content))[1:]] == [
        1,
        0,
        1,
    ]


def test_predict_reads_codes_as_fit_did(A):
    A.assign(site=["01", "02", "10", "01", "02"] * 2)[["time", "event", "site"]].to_csv("codes.csv", index=False)
    riskset("fit", "codes.csv", *OUTCOME, "--categorical", "site", "--save", "model")
    assert len({row[0] for row in rows(riskset("predict", "model", "codes.csv", "--times", "3"))[1:]}) == 3
