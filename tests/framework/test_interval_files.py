"""`riskset fit --lower --upper`."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.study import read_study
from support import riskset

INF, NAN = np.inf, np.nan
ENDS = ["--lower", "lo", "--upper", "hi"]
# Interval, left censored twice, right censored twice, exact, and a row that has neither end.
TABLE = pd.DataFrame({"lo": [1, 0, NAN, 4, 6, 2, NAN], "hi": [3, 2, 5, NAN, INF, 2, NAN], "x": [1, 5, 2, 2, 0, 3, 1]})
EXPECTED = [[1, 0, 0, 4, 6, 2], [3, 2, 5, INF, INF, 2]]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, **options):
    return read_study(name, Columns(lower="lo", upper="hi", **options), FileOptions())


def ends(study):
    return [study.y.lower.tolist(), study.y.upper.tolist()]


WRITERS = {
    "a.csv": lambda frame, name: frame.to_csv(name, index=False),
    "a.tsv": lambda frame, name: frame.to_csv(name, index=False, sep="\t", decimal=",", na_rep="NA"),
    "a.parquet": lambda frame, name: frame.to_parquet(name),
    "single.parquet": lambda frame, name: frame.astype("float32").to_parquet(name),
    "a.xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "a.dta": lambda frame, name: frame.replace(INF, NAN).to_stata(name, write_index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_row_is_read_and_counted(name):
    WRITERS[name](TABLE, name)
    study = read(name)
    assert ends(study) == EXPECTED
    assert study.predictors == ["x"]
    assert study.missing == {"lo or hi": 1}
    assert "Of 6 rows, 1 are interval censored, 2 left censored, 2 right censored and 1 exact." in study.notes


def test_an_untidy_file_gives_the_same_outcome():
    rows = ["Visits", "LO; Hi ;x", "1,0;3;1", "0;2;5", "", "-Inf;5;2", "4; Inf ;2", "6;∞;0", "2;2,0;3", "NA;infinity;1"]
    Path("a.csv").write_text("\n".join(rows), "utf-8")
    assert ends(read("a.csv")) == EXPECTED


@pytest.mark.parametrize(
    ("name", "spelling", "no_lower", "no_upper"),
    [
        ("a.csv", "%Y-%m-%d", "0", "Inf"),
        ("a.csv", "%d/%m/%Y", "", "31/12/9999"),
        ("a.csv", "%d%b%Y", "NA", "inf"),
        ("a.csv", "%Y%m%d", "0", "Inf"),
        ("a.xlsx", None, 0, "Inf"),
        ("a.parquet", None, None, None),
    ],
)
def test_dates_count_from_the_start(name, spelling, no_lower, no_upper):
    def dated(days, absent=None):
        dates = [
            datetime.datetime(2020, 1, 13 + row) + datetime.timedelta(day) if np.isfinite(day) else None
            for row, day in enumerate(days)
        ]
        return [absent if date is None else date.strftime(spelling) if spelling else date for date in dates]

    WRITERS[name](TABLE.assign(lo=dated(TABLE.lo, no_lower), hi=dated(TABLE.hi, no_upper), born=dated([0] * 7)), name)
    assert ends(read(name, start="born")) == EXPECTED


def test_calendar_years_count_from_the_start():
    TABLE.assign(lo=(TABLE.lo + 1990).fillna(0), hi=TABLE.hi + 1990, born=1990).to_csv("a.csv", index=False)
    assert ends(read("a.csv", start="born")) == EXPECTED


def test_entry_weights_and_clusters_reach_the_outcome_of_the_complete_rows():
    TABLE.assign(e=[0.5, 1, NAN, 2, 0, 1, 0], w=[1, 2, 3, 4, 5, 6, 7], k=list("aabbccd")).to_csv("a.csv", index=False)
    y = read("a.csv", entry="e", weight="w", cluster="k").y
    assert (y.lower.tolist(), y.entry.tolist()) == ([1, 1, 4, 6, 2], [0.5, 1, 2, 0, 1])
    assert (y.weight.tolist(), y.cluster.tolist()) == ([1, 2, 4, 5, 6], list("aabcc"))


@pytest.mark.parametrize(
    ("formula", "shape", "predictors"),
    [("x", "C(arm)", ["x", "arm"]), ("x", ".", ["x", "arm"]), (None, "site_id", ["x", "arm", "site_id"])],
)
def test_the_columns_of_every_formula_are_read(formula, shape, predictors):
    TABLE.assign(arm=[1, 2, 1, 2, 1, 2, 1], site_id=[1, 2, 3, 1, 2, 3, 1]).to_csv("a.csv", index=False)
    assert read("a.csv", formula=formula, other_formulas=[shape]).predictors == predictors


def test_a_column_that_one_formula_takes_as_a_number_stays_one():
    TABLE.to_csv("a.csv", index=False)
    assert read("a.csv", formula="x", other_formulas=["C(x)"]).frame.x.dtype == float


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("5,4,0", ENDS, "'hi' is before 'lo' in row 3 (line 5)"),
        ("-1,4,0", ENDS, "'lo' is negative in row 3 (line 5)"),
        ("inf,inf,0", ENDS, "'lo' is infinite in row 3 (line 5)"),
        ("1,never,0", ENDS, "has 'never' in row 3 (line 5)"),
        ("1,4,2", [*ENDS, "--entry", "e"], "'lo' is before 'e' in row 3 (line 5)"),
        (",4,4", [*ENDS, "--entry", "e"], "'hi' is not after 'e' in row 3 (line 5)"),
        ("2,,2", [*ENDS, "--entry", "e"], "'lo' is not after 'e', with no event, in row 3 (line 5)"),
        ("1,4,-1", [*ENDS, "--weight", "e"], "is negative in row 3"),
        (",,0\n,,0", ENDS, "Both ends are missing in 3 of the rows"),
        ("1,4,0", ENDS, "Pass --model parametric"),
        ("1,4,0", [], "with --time and --event; or with --lower and --upper"),
        ("1,4,0", ["--lower", "lo"], "--lower and --upper go together"),
        ("1,4,0", ["--lower", "lo", "--upper", "LO"], "One column cannot play two parts"),
        ("1,4,0", [*ENDS, "--time", "e", "--event", "e"], "--time and --event cannot be combined"),
        ("1,4,0", [*ENDS, "--censored", "0"], "--censored cannot be combined"),
        ("1,4,0", [*ENDS, "--closing-date", "2020-01-01"], "--closing-date cannot be combined"),
        ("1,4,0", [*ENDS, "--cause", "1"], "no --cause"),
    ],
)
def test_refusals_name_the_row_or_the_option(row, options, message):
    Path("a.csv").write_text(f"lo,hi,e\n,,0\n1,2,0\n\n{row}\n")
    finished = riskset("fit", "a.csv", *options)
    assert finished.exit_code == 2
    assert message in finished.stderr


def test_a_predictor_that_only_the_events_have_is_refused():
    Path("a.csv").write_text("lo,hi,size\n" + "1,2,7\n" * 3 + "3,,\n" * 3)
    assert "3 of the 3 rows whose outcome is 'right censored'" in riskset("fit", "a.csv", *ENDS).stderr


def test_any_model_takes_two_ends_that_hold_no_interval(A):
    A.assign(lo=A.time, hi=A.time.where(A.event == 1)).to_csv("a.csv", index=False)
    usual = riskset("fit", "a.csv", "--time", "time", "--event", "event", "--formula", "x")
    assert riskset("fit", "a.csv", *ENDS, "--formula", "x").stdout == usual.stdout != ""


def test_validate_does_not_offer_the_two_ends():
    assert "No such option" in riskset("validate", "cox", *ENDS).stderr


def test_a_parametric_fit_is_printed_saved_reported_and_predicted_from():
    """With visits a day apart, the exponential's maximum has a closed form: the geometric distribution's."""
    days = np.array([0, 0, 1, 1, 2, 3, 5, 0, 1, 2, 4, 2])
    is_seen = np.arange(len(days)) < 10
    pd.DataFrame({"lo": days, "hi": np.where(is_seen, days + 1, NAN)}).to_csv("a.csv", index=False)
    options = ["--model", "parametric", "--set", "family=exponential", "--save", "a.model", "--report", "a.html"]
    facts = json.loads(riskset("fit", "a.csv", *ENDS, *options, "--json").stdout)
    assert (facts["rows"], facts["events"], facts["converged"]) == (12, 10, True)
    predicted = riskset("predict", "a.model", "a.csv", "--times", "1").stdout.splitlines()[1]
    assert float(predicted) == pytest.approx(days.sum() / (days.sum() + is_seen.sum()), abs=1e-8)
    page = Path("a.html").read_text("utf-8")
    assert [text for text in ("Turnbull", "log_likelihood", "Not available") if text in page] == [
        "Turnbull",
        "log_likelihood",
    ]


def test_fit_reads_the_columns_of_the_shape(A):
    A.to_csv("a.csv", index=False)
    options = ["--model", "parametric", "--formula", "x", "--set", "shape=g", "--json", "--save", "a.model"]
    assert json.loads(riskset("fit", "a.csv", "--time", "time", "--event", "event", *options).stdout)["predictors"] == [
        "x",
        "g",
    ]
    assert riskset("predict", "a.model", "a.csv", "--median").exit_code == 0


def test_plugins_lists_the_models_that_take_intervals():
    supports = {model["name"]: model["supports"] for model in json.loads(riskset("plugins", "--json").stdout)["models"]}
    assert "intervals" in set(supports["parametric"]) - set(supports["cox"])
