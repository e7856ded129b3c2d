"""Identifiers, strata and kept columns are text from the file to the prediction. Fitted values are R's."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import riskset as rs
from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.sheet import Sheet
from riskset.io.data_files.study import read_study
from support import close, riskset

OUTCOME = ["--time", "time", "--event", "event"]
STRATIFIED_BY_G = 0.707239
SURVIVAL_AT_6 = {"a": 0.556418, "b": 0.431638}
THREE_LEVELS = [0.464652, 0.466989]
LONG = 10**17


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(A):
    return A[["time", "event", "x"]]


def write(table, name):
    suffix = name.rpartition(".")[2]
    getattr(table, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[suffix])(name, index=False)
    return name


def fitted(*arguments):
    finished = riskset("fit", *arguments, *OUTCOME, "--json")
    assert finished.exit_code == 0, finished.stderr
    return json.loads(finished.stdout)


def predicted(*arguments, **options):
    finished = riskset("predict", "model", *arguments, "--times", "6", **options)
    assert finished.exit_code == 0, finished.stderr
    return list(csv.reader(io.StringIO(finished.stdout)))[1:]


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx", "data.parquet"])
@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("01", "1"), ("1", "1.0"), ("1e3", "1000"), (LONG, LONG + 1)])
def test_strata_that_are_equal_as_numbers_stay_apart_in_fit_and_predict(table, name, labels):
    write(table.assign(g=list(map(str, labels)) * 5), name)
    close(fitted(name, "--strata", "g", "--save", "model")["coefficients"]["x"], STRATIFIED_BY_G)
    survival = predicted("-", input=f"g,x\n{labels[1]},0\n{labels[0]},0\n")
    close(np.array(survival, dtype=float), list(SURVIVAL_AT_6.values()))


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_long_cluster_ids_with_a_gap_stay_apart(table, name):
    ids = pd.array([*(LONG + k for k in range(5)), *(LONG + k for k in range(5)), None], dtype="Int64")
    write(pd.concat([table, table[:1]]).assign(k=ids), name)
    found = fitted(name, "--cluster", "k")
    assert found["missing"] == {"k": 1}
    close(found["standard_errors"]["x"], 0.350673)


def test_one_text_id_far_down_a_long_file_splits_no_label():
    rows = 70_000  # pandas guesses the types of 20 columns in blocks of 32,768 rows.
    ids = [str(row % 100) for row in range(rows - 1)] + ["A7"]
    kinds = ["01", "1", "x1", "x2", "x3", "x4", "x5"]
    kind = ["01", "1"] * 16_400 + [kinds[row % 7] for row in range(rows - 32_800)]
    columns = {"time": 1, "event": 1, "k": ids, "kind": kind} | {f"pad{j}": 0 for j in range(16)}
    write(pd.DataFrame(columns), "data.csv")
    study = read_study("data.csv", Columns("time", "event", cluster="k", predictors=[]), FileOptions())
    assert study.y.cluster.tolist() == ids
    assert Sheet("data.csv", ["time"], FileOptions()).raw("kind").tolist() == kind


@given(st.lists(st.text("01.-e", min_size=1, max_size=4).filter(lambda label: label != "."), min_size=2, max_size=8))
def test_rows_share_a_cluster_only_if_they_share_its_text(labels):
    write(pd.DataFrame({"time": 1, "event": 1, "k": labels}), "data.csv")
    options = FileOptions(decimal=".")
    codes = read_study("data.csv", Columns("time", "event", cluster="k"), options).y.cluster_codes
    assert (codes[:, None] == codes).tolist() == [[first == second for second in labels] for first in labels]


@pytest.mark.parametrize("fitted_as", [[1, 2], ["1", "2"], [1.0, 2.0], [1, "A7"], [0.5, 1.0]], ids=str)
@pytest.mark.parametrize(("first", "second"), [("a.xlsx", "b.csv"), ("a.csv", "b.xlsx")])
def test_a_stratum_matches_whether_it_was_typed_as_a_number_or_as_text(table, fitted_as, first, second):
    fitted(write(table.assign(g=fitted_as * 5), first), "--strata", "g", "--save", "model")
    typed = [float(label) if label != "A7" else label for label in fitted_as]
    new = typed if second.endswith("xlsx") else [str(label).removesuffix(".0") for label in fitted_as]
    survival = predicted(write(pd.DataFrame({"g": new[::-1], "x": 0}), second))
    close(np.array(survival, dtype=float), list(SURVIVAL_AT_6.values()))


def test_a_label_that_only_equals_a_stratum_as_a_number_is_unseen(table):
    fitted(write(table.assign(g=["1.1", "1.2"] * 5), "data.csv"), "--strata", "g", "--save", "model")
    assert "level '1.10'" in riskset("predict", "model", "-", "--times", "6", input="g,x\n1.10,0\n").stderr


def test_a_long_integer_does_not_match_the_stratum_next_to_it(table):
    fitted(write(table.assign(g=[LONG, 2 * LONG] * 5), "data.csv"), "--strata", "g", "--save", "model")
    write(pd.DataFrame({"g": [LONG + 1], "x": 0}), "new.parquet")
    assert f"level {LONG + 1}" in riskset("predict", "model", "new.parquet", "--times", "6").stderr


def test_a_model_whose_levels_are_numbers_takes_any_spelling_of_them(table, y):
    rs.save(rs.create("cox", strata="g").fit(table[["x"]].assign(g=[1.1, 2] * 5), y), "model")
    survival = predicted("-", input="g,x\n02,0\n1.10,0\n")
    close(np.array(survival, dtype=float), list(SURVIVAL_AT_6.values()))


@pytest.mark.parametrize("labels", [[1, 2], [True, False]])
def test_a_model_fitted_to_a_file_takes_the_same_file_from_pandas(table, labels):
    fitted(write(table.assign(g=labels * 5), "data.csv"), "--strata", "g", "--save", "model")
    new = pd.read_csv("data.csv").assign(x=0)[:2]
    close(rs.load("model").predict_survival(new, [6]).values, [SURVIVAL_AT_6["b"], SURVIVAL_AT_6["a"]])


def contrasts(found, levels):
    """The log ratios of the second and third level to the first, whichever is the reference."""
    by_level = {name.rpartition("[T.")[2][:-1]: value for name, value in found["coefficients"].items()}
    return [by_level.get(level, 0) - by_level.get(levels[0], 0) for level in levels[1:]]


@pytest.mark.parametrize(
    ("levels", "options"),
    [
        (["<65", "65-80", ">80"], []),
        (["<65", ">=80", "≥65"], []),
        (["0", "1-3", "4+"], []),
        (["1", "2", "4ER+"], ["--formula", "C(h)"]),
        (["1.1", "1.10", "2"], ["--formula", "C(h)"]),
        (["0.5", "1.5", "2.5"], ["--formula", "C(h)"]),
        (["EU", "NA", "AS"], ["--not-na", "NA"]),
        (["EU", "NA", "AS"], ["--not-na", "h=NA", "--categorical", "h"]),
    ],
    ids=str,
)
def test_bands_and_declared_categories_are_categories(table, levels, options):
    write(table.drop(columns="x").assign(h=(levels * 4)[:10]), "data.csv")
    close(contrasts(fitted("data.csv", *options, "--save", "model"), levels), THREE_LEVELS, 2e-6)
    assert len({row[0] for row in predicted("data.csv")} - {""}) == 3


def test_values_below_a_limit_of_detection_are_no_bands(table):
    write(table.assign(x=["<0.1", "<0.2", "0.4", ">9", "<0.1"] * 2), "data.csv")
    assert "should hold numbers, but has '<0.1'" in riskset("fit", "data.csv", *OUTCOME).stderr


def test_a_lost_region_na_is_pointed_out(table):
    write(table.assign(region=["EU", "AS", "EU", "NA", "AS"] * 2), "data.csv")
    assert "--not-na region=NA" in riskset("fit", "data.csv", *OUTCOME).stderr


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.parquet"])
def test_kept_columns_are_exact_copies_but_for_text_that_a_spreadsheet_would_run(table, name):
    fitted(write(table, "data.csv"), "--save", "model")
    exact = ["-1", "NA", "007", "1.10", "+1.5e3", "-", "null", "a,b", 'say "hi"', "患者", str(LONG + 1), "'--"]
    dangerous = ["-1+2", "+A1", "@SUM(A1)", "-cmd|x"]
    write(pd.DataFrame({"id": exact + dangerous, "x": 0}), name)
    kept = [row[0] for row in predicted(name, "--keep", "id", "--na", "007")]
    assert kept == exact + [f"'{text}" for text in dangerous]


def test_kept_integers_and_dates_of_a_parquet_file_are_written_as_they_were_typed(table):
    fitted(write(table, "data.csv"), "--save", "model")
    new = {"id": pd.array([LONG + 1, None], dtype="Int64"), "seen": pd.to_datetime(["2020-01-31", None]), "x": 0}
    rows = predicted(write(pd.DataFrame(new), "new.parquet"), "--keep", "id", "--keep", "seen")
    assert [row[:2] for row in rows] == [[str(LONG + 1), "2020-01-31"], ["", ""]]
