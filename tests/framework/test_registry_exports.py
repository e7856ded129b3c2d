"""Look-alikes of registries' exports, and the guesses about an outcome that are refused. Fitted values are R's."""

import json
import warnings

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import riskset as rs
from riskset_validation import file_dataset
from riskset_validation.benchmark.config import read_config
from riskset_validation.benchmark.tasks import read_tasks
from support import close, riskset

COEFFICIENT = 0.962967
OUTCOME = ["--time", "time", "--event", "event"]
DATED = ["--start", "first", "--end", "last", "--event", "event"]


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(A):
    return A[["time", "event", "x"]]


def run(table, *options, **layout):
    if isinstance(table, pd.DataFrame):
        table.to_csv("data.txt", index=False, **layout)
        table = "data.txt"
    return riskset("fit", table, *options, "--json")


def is_fit(finished, coefficient=COEFFICIENT, rows=10, events=7):
    assert finished.exit_code == 0, finished.stderr
    found = json.loads(finished.stdout)
    close(list(found["coefficients"].values()), coefficient)
    return (found["rows"], found["events"]) == (rows, events)


def refusal(finished):
    assert (finished.exit_code, finished.stdout) == (2, "")
    return finished.stderr


@pytest.mark.parametrize("shown", ["Patient Identifier\tStatus\tMonths\tScore", "PATIENT_ID\tOS_STATUS\tOS_MONTHS\tX"])
@pytest.mark.parametrize("options", [[], ["--censored", "0:LIVING"], ["--censored", "living"], ["--censored", "0"]])
def test_a_cbioportal_table_is_read_as_downloaded(table, tmp_path, shown, options):
    lines = [f"#{shown}", f"#{shown}", "#STRING\tSTRING\tNUMBER\tNUMBER", "#1\t1\t1\t1"]
    lines += [
        "PATIENT_ID\tOS_STATUS\tOS_MONTHS\tX",
        "P-98\t[Not Available]\t4\t1",
        "P-99\t1:DECEASED\t4\t[Not Evaluated]",
    ]
    lines += [f"P-{i}\t{['0:LIVING', '1:DECEASED'][event]}\t{time}\t{x}" for i, time, event, x in table.itertuples()]
    (tmp_path / "patients.txt").write_text("\n".join(lines))
    assert is_fit(run("patients.txt", "--time", "OS_MONTHS", "--event", "OS_STATUS", "--save", "model", *options))
    assert len(riskset("predict", "model", "patients.txt", "--times", "3").stdout.splitlines()) == 13


def test_a_code_0_whose_label_is_an_event_is_not_taken_for_censoring(table):
    flipped = table.assign(event=table.event.map({1: "0:DECEASED", 0: "1:LIVING"}))
    assert "--censored" in refusal(run(flipped, *OUTCOME))
    assert is_fit(run(flipped, *OUTCOME, "--censored", "1:LIVING"))


@pytest.fixture
def gdc(table):
    """Each case has a row for each of two treatments. Some of the dead also have an earlier last follow-up."""
    dead = table.event == 1
    cases = pd.DataFrame(
        {
            "case_submitter_id": [f"TCGA-XX-{i:04}" for i in range(10)],
            "cause_of_death": "'--",
            "days_to_death": table.time.astype(str).where(dead, "'--"),
            "vital_status": np.where(dead, "Dead", "Alive"),
            "days_to_last_follow_up": table.time.astype(str).where(~dead, ["1.0", "'--"] * 5),
            "x": table.x,
        }
    )
    rows = cases.loc[cases.index.repeat(2)].assign(treatment_type=["Pharmaceutical Therapy, NOS", "Radiation"] * 10)
    rows.to_csv("clinical.tsv", sep="\t", index=False)
    return ["clinical.tsv", "--event", "vital_status", "--censored", "Alive"]


@pytest.mark.parametrize(
    "time",
    [
        ["--time", "days_to_death,days_to_last_follow_up"],
        ["--time", "days_to_death", "--time", "days_to_last_follow_up"],
    ],
)
def test_a_gdc_table_is_read_as_downloaded(gdc, time):
    assert "--one-row-per case_submitter_id" in refusal(run(*gdc, *time, "--formula", "x"))
    assert "differ in treatment_type" in refusal(run(*gdc, *time, "--one-row-per", "case_submitter_id"))
    assert is_fit(run(*gdc, *time, "--formula", "x", "--one-row-per", "case_submitter_id"))
    assert is_fit(run(*gdc, *time, "--where", "treatment_type=radiation"))


def test_controls_that_share_a_case_id_are_no_repeats(table):
    assert is_fit(run(table.assign(case_id=[1, 1, 2, 2, 3, 3, 4, 4, 5, 5]), *OUTCOME))


def test_a_seer_case_listing_is_read_as_downloaded(table):
    months, status, size = "Survival months", "Vital status recode (study cutoff used)", "CS tumor size (2004-2015)"
    cases = pd.DataFrame(
        {
            "Patient ID": [f"{i:08}" for i in range(13)],
            months: [*(f"{time:04}" for time in table.time), "Unknown", "0004", "0005"],
            status: [*table.event.map({0: "Alive", 1: "Dead"}), "Dead", "Alive", "Dead"],
            size: [*(f"{int(2 * x + 4):03}" for x in table.x), "010", "Blank(s)", "999"],
        }
    )
    options = ["--time", months, "--event", status, "--censored", "Alive", "--na", f"{size}=999"]
    assert is_fit(run(cases, *options, quoting=1), COEFFICIENT / 2)


@pytest.fixture
def adtte(table):
    """Two endpoints for each subject. CNSR is 0 for an event, and otherwise the reason for censoring."""
    survival = pd.DataFrame(
        {"USUBJID": [f"01-701-{i}" for i in range(10)], "PARAMCD": "OS", "AVAL": table.time, "X": table.x}
    ).assign(CNSR=[0, 0, 0, 1, 0, 0, 0, 2, 0, 1])
    both = pd.concat([survival.assign(PARAMCD="PFS", AVAL=1, CNSR=0), survival], ignore_index=True)
    both.to_csv("adtte.csv", index=False)
    pyreadstat.write_xport(both, "adtte.xpt", file_format_version=5)


@pytest.mark.parametrize("name", ["adtte.csv", "adtte.xpt"])
def test_a_cdisc_adtte_table_is_read_as_submitted(adtte, name):
    options = [name, "--time", "AVAL", "--event", "CNSR"]
    assert "--where PARAMCD=" in refusal(run(*options))
    assert "whose values are 'PFS', 'OS'" in refusal(run(*options, "--where", "PARAMCD=DFS"))
    options += ["--where", "PARAMCD=OS"]
    assert "--censored 1 --censored 2 if 0 means the event" in refusal(run(*options))
    assert "Also pass --censored 2" in refusal(run(*options, "--censored", "1"))
    assert is_fit(run(*options, "--censored", "1", "--censored", "2"))


@pytest.mark.parametrize("name", ["CNSR", "censored", "isCensored", "os_cens", "Censor flag", "alive"])
@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("TRUE", "FALSE"), ("Y", "N")])
def test_a_flag_named_like_censored_is_never_guessed_at(table, name, yes, no):
    flagged = table.assign(event=table.event.map({0: yes, 1: no})).rename(columns={"event": name})
    assert "--censored 1" in refusal(run(flagged, "--time", "time", "--event", name))
    assert is_fit(run(flagged, "--time", "time", "--event", name, "--censored", yes))


@pytest.mark.parametrize("name", ["license_lost", "census_death", "recent_relapse"])
def test_a_name_that_only_shares_letters_with_censored_is_an_event(table, name):
    assert is_fit(run(table.rename(columns={"event": name}), "--time", "time", "--event", name))


@pytest.mark.parametrize("options", [[], ["--censored", "none"], ["--censored", "0"]])
def test_a_time_that_only_the_dead_have_is_refused(table, options):
    message = refusal(run(table.assign(time=table.time.where(table.event == 1)), *OUTCOME, *options))
    assert "time is missing in 3 of the 3 rows whose event is 0, and in 0 of the other 7" in message
    assert "--time FIRST --time SECOND" in message
    assert "--censored none" not in message


def test_the_deaths_alone_are_fitted_only_on_request(table):
    deaths = table.assign(time=table.time.where(table.event == 1))
    assert is_fit(run(deaths, *OUTCOME, "--drop-incomplete"), 0.512250, rows=7)


@pytest.mark.parametrize(
    ("of_the_living", "of_the_dead", "status"), [(0.3, 0, 2), (0, 0.3, 2), (0.3, 0.3, 0), (0.03, 0, 0)]
)
def test_gaps_in_the_time_are_refused_only_if_they_depend_on_the_status(of_the_living, of_the_dead, status):
    random = np.random.default_rng(0)
    event = random.integers(2, size=600)
    lacking = random.random(600) < np.where(event, of_the_dead, of_the_living)
    rows = pd.DataFrame({"time": np.where(lacking, np.nan, random.integers(1, 99, 600)), "event": event})
    assert run(rows.assign(x=random.normal(size=600)), *OUTCOME).exit_code == status


@pytest.mark.parametrize("blank", ["", "NA"])
@pytest.mark.parametrize("label", ["1", "dead"])
def test_a_status_that_only_the_dead_have_is_refused(table, blank, label):
    marked = table.assign(event=table.event.map({1: label, 0: blank}))
    assert '--censored ""' in refusal(run(marked, *OUTCOME))
    assert '--censored ""' in refusal(run(marked, *OUTCOME, "--censored", "none"))
    assert is_fit(run(marked, *OUTCOME, "--censored", blank))


def test_a_predictor_that_only_the_dead_have_is_refused(table):
    message = refusal(run(table.assign(cause=np.where(table.event, ["heart", "lung"] * 5, "")), *OUTCOME))
    assert "cause is missing in 3 of the 3 rows whose event is 0" in message


def test_a_column_with_a_comma_in_its_name_is_one_time(table):
    assert is_fit(run(table.rename(columns={"time": "time, days"}), "--time", "time, days", "--event", "event"))


def with_dates(table, open_end):
    last = (pd.Timestamp("2020-02-25") + pd.to_timedelta(table.time, "D")).dt.strftime("%Y-%m-%d")
    return table.drop(columns="time").assign(first="2020-02-25", last=last.where(table.event == 1, open_end))


@pytest.mark.parametrize("open_end", ["", "9999-12-31", "31DEC9999", "99991231"])
def test_a_closing_date_ends_the_rows_that_have_no_end(table, open_end):
    assert "--closing-date" in refusal(run(with_dates(table, open_end), *DATED))
    assert is_fit(run(with_dates(table, open_end), *DATED, "--closing-date", "2020-03-07"), 0.654179)


def test_an_event_after_the_closing_date_is_censored_at_it(table):
    dated = with_dates(table, "")
    dated.loc[3, "last"] = "2020-02-28"
    assert is_fit(run(dated, *DATED, "--closing-date", "2020-03-04"), 0.884909, events=6)


def test_an_event_with_no_date_is_not_put_at_the_closing_date(table):
    dated = with_dates(table, "")
    undated = pd.concat([dated, dated[:1].assign(last="")])
    assert is_fit(run(undated, *DATED, "--closing-date", "2020-03-07"), 0.654179)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([*DATED, "--closing-date", "07/03/2020"], "such as 2024-12-31"),
        ([*DATED, "--closing-date", "2019-01-01"], "closing date, is before 'first'"),
        (["--time", "x", "--event", "event", "--closing-date", "2020-03-07"], "needs --start"),
        ([*DATED, "--where", "first"], "COLUMN=VALUE"),
        ([*DATED, "--na", "y=999"], "no column 'y'"),
    ],
)
def test_a_bad_option_is_named(table, options, message):
    assert message in refusal(run(with_dates(table, ""), *options))


@pytest.mark.parametrize("marker", ["[Not Available]", "[Not Applicable]", "Blank(s)", "'--", "BLANK(S)"])
def test_the_registries_markers_are_missing_among_numbers_and_categories(A, marker):
    rows = pd.concat(
        [A[["time", "event", "x", "g"]], pd.DataFrame({"time": 4, "event": 1, "x": [marker, 1], "g": ["a", marker]})]
    )
    assert is_fit(run(rows, *OUTCOME), [0.829610, 0.431030])


def test_a_named_missing_value_applies_to_its_column_or_to_all(table):
    rows = pd.concat([table, pd.DataFrame({"time": 4, "event": [1, 0], "x": ["9", "n.d."]})])
    assert "pass --na 'n.d.'" in refusal(run(rows, *OUTCOME))
    assert is_fit(run(rows, *OUTCOME, "--na", "x=9", "--na", "n.d."))
    assert json.loads(run(rows, *OUTCOME, "--na", "9", "--na", "n.d.").stdout)["missing"] == {"time": 1, "x": 2}


def test_validate_and_the_benchmark_read_an_export_as_fit_does(gdc, table, tmp_path):
    (tmp_path / "benchmark.toml").write_text(
        """
        folds = 2
        [[datasets]]
        file = "clinical.tsv"
        time = ["days_to_death", "days_to_last_follow_up"]
        event = "vital_status"
        censored = "Alive"
        one_row_per = "case_submitter_id"
        predictors = "x"
        na = 999
        """
    )
    with pytest.warns(rs.DataWarning, match="Kept 10 of 20 rows|The time is that of"):
        (task,) = read_tasks(read_config(tmp_path / "benchmark.toml", {}))
    assert (task.y.time.tolist(), task.y.event.tolist()) == (table.time.tolist(), (table.event == 1).tolist())
    options = ["--time", "days_to_death", "--where", "treatment_type=Radiation"]
    assert "--time FIRST --time SECOND" in refusal(riskset("validate", "cox", "--data", *gdc, *options))


def test_a_dataset_whose_event_is_0_keeps_its_events(adtte, table):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rs.DataWarning)
        sample = file_dataset("adtte.csv", time="AVAL", event="CNSR", censored=[1, 2], where="PARAMCD=OS").load()
    close(rs.create("cox").fit(sample.X, sample.y).coef_, COEFFICIENT)


@pytest.mark.parametrize(
    ("wanted", "others"), [("Aa", ["AA", "aa"]), ("1.1", ["1.10", "01.1"]), (10**17 + 1, [10**17, 10**17 + 2])]
)
def test_where_and_na_keep_apart_the_labels_that_the_reader_does(table, wanted, others):
    pd.concat([table.assign(s=wanted), table[:2].assign(s=others)]).to_parquet("data.parquet", index=False)
    assert is_fit(run("data.parquet", *OUTCOME, "--formula", "x", "--where", f"s={wanted}"))
    markers = [f"--na=s={other}" for other in others]
    assert is_fit(run("data.parquet", *OUTCOME, "--strata", "s", *markers))


def test_where_takes_every_spelling_of_a_longer_label(table):
    rows = pd.concat([table.assign(sex=["Male", "male"] * 5), table.assign(sex="female")])
    assert is_fit(run(rows, *OUTCOME, "--formula", "x", "--where", "sex=male"))


def test_na_matches_by_value_among_numbers_that_are_read_as_text(table):
    assert is_fit(run(pd.concat([table, table[2:4].assign(x=["99.90", "?"])]), *OUTCOME, "--na", "x=99.9"))


def test_one_zero_does_not_hide_that_blanks_mean_censored(table):
    rows = pd.concat([table, table]).assign(event=[*table.event.replace(0, ""), *table.event[:9].replace(0, ""), 0])
    assert "only 1 of the others are censored" in refusal(run(rows, *OUTCOME))
    assert json.loads(run(rows, *OUTCOME, "--censored", "", "--censored", "0").stdout)["rows"] == 20


def test_even_one_censored_row_that_ends_in_9999_needs_a_closing_date(table):
    dated = with_dates(table, "2020-03-07")
    dated.loc[3, "last"] = "9999-12-31"
    assert "--closing-date" in refusal(run(dated, *DATED))
    assert is_fit(run(dated, *DATED, "--closing-date", "2020-03-07"), 0.654179)


def test_a_patient_enrolled_after_the_closing_date_is_left_out(table):
    dated = with_dates(table, "")
    rows = pd.concat([dated, dated[:1].assign(first="2020-04-01", last="2020-05-01")])
    finished = run(rows, *DATED, "--closing-date", "2020-03-07")
    assert is_fit(finished, 0.654179)
    assert "Kept 10 of 11 rows" in finished.stderr


@pytest.mark.parametrize("name", ["event_free", "no_event", "NoEvent", "CENSURE", "zensiert", "censurado", "survived"])
def test_a_flag_named_for_the_absence_of_an_event_is_never_guessed_at(table, name):
    flagged = table.assign(event=1 - table.event).rename(columns={"event": name})
    assert "--censored 1" in refusal(run(flagged, "--time", "time", "--event", name))
    assert is_fit(run(flagged, "--time", "time", "--event", name, "--censored", "1"))


def test_clustering_does_not_allow_endpoints_to_be_pooled(table):
    rows = pd.concat([table.assign(PARAMCD=code, id=range(10)) for code in ("OS", "PFS")])
    options = [*OUTCOME, "--cluster", "id", "--formula"]
    assert "several endpoints" in refusal(run(rows, *options, "x"))
    assert is_fit(run(rows, *options, "x", "--strata", "PARAMCD"), rows=20, events=14)
    assert run(rows, *options, "x + PARAMCD").exit_code == 0


def test_matched_sets_named_case_id_are_no_repeated_patients(table):
    rows = table.assign(case_id=[1, 1, 1, 3, 2, 2, 2, 3, 2, 3])  # The members of each set ended alike.
    expected = json.loads(run(rows.rename(columns={"case_id": "set"}), *OUTCOME, "--strata", "set").stdout)
    assert is_fit(run(rows, *OUTCOME, "--strata", "case_id"), expected["coefficients"]["x"])


def test_a_trailing_minus_does_not_make_categories_of_numbers(table):
    assert "minus sign in front" in refusal(run(table.assign(x=[f"0.{i}3-" for i in range(10)]), *OUTCOME))


def test_a_kept_column_loses_the_spaces_on_both_sides(table):
    assert is_fit(run(table, *OUTCOME, "--save", "cox.model"))
    table.assign(code=" 007 ").to_csv("new.csv", index=False)
    predicted = riskset("predict", "cox.model", "new.csv", "--times", "5", "--keep", "code")
    assert predicted.stdout.splitlines()[1].startswith("007,")


@pytest.mark.parametrize("name", ["data.parquet", "data.dta"])
@pytest.mark.parametrize("formula", ["I(dose <= 0.2)", "C(dose, contr.treatment(0.2))"])
def test_single_precision_in_a_file_gives_the_fit_of_the_csv(table, name, formula):
    rows = table.assign(dose=[0.1, 0.2, 0.3] * 3 + [0.2])
    expected = json.loads(run(rows, *OUTCOME, "--formula", formula).stdout)["coefficients"]
    single = rows.astype({"dose": "float32"})
    single.to_parquet("data.parquet")
    single.to_stata("data.dta", write_index=False)
    assert is_fit(run(name, *OUTCOME, "--formula", formula), list(expected.values()))


def test_a_condition_names_value_labels_that_the_file_declares_and_not_their_codes(A):
    rows = A[["time", "event", "x"]].assign(k=A.g.map({"a": 1, "b": 2}))
    pyreadstat.write_dta(rows, "data.dta", variable_value_labels={"k": {1: "low", 2: "mid", 3: "high"}})
    assert "2 is not among the levels 'low', 'mid'" in refusal(run("data.dta", *OUTCOME, "--formula", "I(k == 2)"))
    assert is_fit(run("data.dta", *OUTCOME, "--formula", "x + I(k in ['mid', 'high'])"), [0.829610, 0.431030])
