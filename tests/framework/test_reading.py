import io
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.study import read_study
from support import close, riskset

OUTCOME = ["--time", "time", "--event", "event"]


@pytest.fixture
def table(A):
    return A[["time", "event", "x", "g"]]


@pytest.fixture
def fit(tmp_path):
    def fit(content, *options, outcome=OUTCOME, name="data.csv"):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return riskset("fit", path, *outcome, "--json", *options)

    return fit


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def is_clean_fit(finished, dropped=0):
    assert finished.exit_code == 0, finished.stderr
    found = json.loads(finished.stdout)
    close(list(found["coefficients"].values()), [0.829610, 0.431030])
    return (found["rows"], found["events"], found["dropped"]) == (10, 7, dropped)


UNTIDY = {
    "semicolons and decimal commas": lambda t: text(t, sep=";", decimal=","),
    "semicolons": lambda t: text(t, sep=";"),
    "tabs": lambda t: text(t, sep="\t"),
    "tabs and decimal commas": lambda t: text(t, sep="\t", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "bars": lambda t: text(t, sep="|"),
    "byte-order mark": lambda t: "\ufeff" + text(t),
    "CRLF": lambda t: text(t, lineterminator="\r\n"),
    "CR": lambda t: text(t, lineterminator="\r"),
    "quotes": lambda t: text(t, quoting=1),
    "spaces": lambda t: text(t).replace(",", " , ").replace("\n", " \n"),
    "upper-case names": lambda t: text(t.rename(columns=str.upper)),
    "empty rows": lambda t: "\n" + text(t).replace("\n", "\n\n,,,\n  \n"),
    "title": lambda t: "Trial A, time to event, final, v2\n\n" + text(t),
    "padded title": lambda t: "Trial A;;;\n;;;\n" + text(t, sep=";", decimal=","),
    "trailing columns": lambda t: text(t).replace("\n", ",,\n"),
    "trailing separator in rows": lambda t: text(t).replace("\n", ",\n").replace("g,\n", "g\n"),
    "write.csv": lambda t: text(t, index=True, quoting=2),
    "write.table": lambda t: text(t, index=True, index_label=False, sep=" ", quoting=2),
    "TRUE and FALSE": lambda t: text(t.assign(event=t.event.map({0: "FALSE", 1: "TRUE"}))),
    "yes and no": lambda t: text(t.assign(event=["Yes", "yes", "YES", "no", "y", "yes", "yes", "No", "yes", "NO"])),
    "typeset minus": lambda t: text(t).replace("-", "−"),
}


@pytest.mark.parametrize("untidy", UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_gives_the_clean_result(fit, table, untidy):
    assert is_clean_fit(fit(untidy(table)))


@pytest.mark.parametrize("spelling", ["", "NA", "na", "N/A", "NaN", "null", "#N/A", ".", " NA ", "None", "-", "?"])
def test_a_missing_value_costs_its_row_and_is_counted(fit, table, spelling):
    finished = fit(text(table) + f"4,1,{spelling},a\n{spelling},0,1,b\n")
    assert is_clean_fit(finished, dropped=2)
    assert "2 of 12 rows were left out: time is missing in 1, x is missing in 1" in finished.stderr


def test_none_is_a_category_not_a_missing_value(fit, table):
    assert is_clean_fit(fit(text(table.replace({"g": {"a": "None", "b": "some"}}))))


def test_event_labels_and_categories_match_in_any_case(fit, table):
    labels = table.event.map({0: "alive", 1: "dead"}).where(table.index < 5, lambda s: s.str.upper())
    arms = table.g.map({"a": "arm a", "b": "arm b"}).where(table.index > 0, "Arm B")
    finished = fit(text(table.assign(event=labels, g=arms)), "--censored", "Alive")
    assert is_clean_fit(finished)
    assert "read 'Arm B' as 'arm b'" in finished.stderr


def test_parquet_workbooks_and_standard_input(fit, table, tmp_path):
    table.astype({"g": "category"}).to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    assert is_clean_fit(fit(None, name="data.parquet"))
    assert is_clean_fit(fit(None, name="data.xlsx"))
    assert is_clean_fit(riskset("fit", "-", *OUTCOME, "--json", input=text(table)))


def with_dates(table, start, pattern):
    start = pd.Timestamp(start)
    ends = (start + pd.to_timedelta(table.time, "D")).dt.strftime(pattern)
    return text(table.drop(columns="time").assign(first=start.strftime(pattern), last=ends))


DATED = ["--start", "first", "--end", "last", "--event", "event"]


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%d", "%Y/%m/%d 08:30", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d"]
)
def test_dates_stand_in_for_a_duration(fit, table, pattern, tmp_path):
    assert is_clean_fit(fit(with_dates(table, "2020-02-25", pattern), outcome=DATED))
    study = read_study(tmp_path / "data.csv", Columns("last", "event", start="first"), FileOptions())
    assert study.y.time.tolist() == table.time.tolist()


def test_ambiguous_dates_are_never_guessed_at(fit, table):
    content = with_dates(table, "2020-02-01", "%d/%m/%Y")
    assert "Day and month are ambiguous" in fit(content, outcome=DATED).stderr
    assert is_clean_fit(fit(content, "--dates", "dmy", outcome=DATED))
    assert "--start" in fit(content, outcome=["--time", "last", "--event", "event"]).stderr


@pytest.mark.parametrize("stray", ['"12,5"', "<0.1", "n.d.", "1.2.3", "5%"])
def test_a_stray_value_is_an_error_that_names_its_row(fit, table, stray):
    finished = fit("A title\n" + text(table) + f"4,1,{stray},a\n")
    assert finished.exit_code == 2
    assert f"'x' should hold numbers, but has '{stray.strip(chr(34))}' in row 11 (line 13)" in finished.stderr


def test_codes_can_be_declared_categories(fit, table):
    content = text(table.assign(g=table.g.map({"a": "1", "b": "2+"})))
    assert "--categorical g" in fit(content).stderr
    assert is_clean_fit(fit(content, "--categorical", "g"))


def test_identifiers_and_dates_are_left_out_and_named(fit, table):
    finished = fit(text(table.assign(patient_id=np.arange(10) * 7, seen="2020-01-31", blank=np.nan)))
    assert is_clean_fit(finished)
    assert list(json.loads(finished.stdout)["unused"]) == ["patient_id", "seen", "blank"]
    assert "'patient_id' looks like an identifier" in finished.stderr


def test_dates_that_a_spreadsheet_left_as_day_counts_are_left_out(fit, table):
    twice = pd.concat([table, table]).assign(
        seen=[43_500, 43_900, 44_210, 43_777] * 5, age_in_days=[20_000, 25_000] * 10
    )
    assert json.loads(fit(text(twice.drop(columns="g"))).stdout)["unused"] == {"seen": "looks like a date"}


def test_labels_that_become_causes_are_named(fit, table):
    labelled = table.assign(event=[*table.event.map({0: "alive", 1: "dead"})[:9], "lost"])
    assert "each of 'dead', 'lost' is a cause" in fit(text(labelled), "--censored", "alive").stderr


def test_another_encoding_is_named_as_the_cause(fit, table):
    content = text(table.replace({"g": {"b": "bé"}}))
    for encoding in ("cp1252", "utf-16"):
        assert "--encoding" in fit(content.encode(encoding)).stderr
        assert is_clean_fit(fit(content.encode(encoding), "--encoding", encoding))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("time,event\n", "no rows"),
        ("tme,event\n1,1\n", "Did you mean 'tme'"),
        ("time,event,x,x\n1,1,2,3\n", "several columns named 'x'"),
        ("time,event,x\n1,1,2\n2,1,3,4\n", "line 3 has 4 cells"),
        ("time,event,x\n1,1,2\n2,1\n3,0,1\n", "line 3 has 2 cells"),
        ("time;event;x\n1.200;1;2\n800;0;3\n", "--decimal"),
        ("time,event,x\n1,1,\n2,0,NA\n-3,1,1\n4,1,2\n", "negative in row 3 "),
        ("time,event\n1,1\n2,lost\n3,0\n", "'lost' in row 2"),
        ("time,event\n1,1\n2,2\n", "--censored 1"),
        ("time,event\n1,\n2,NA\n", "'event' is missing in every row"),
    ],
)
def test_a_bad_file_gets_one_message(fit, content, message):
    finished = fit(content)
    assert (finished.exit_code, finished.stdout) == (2, "")
    assert message in finished.stderr


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.xls"])
def test_a_file_that_is_not_what_its_name_says_gets_a_message(fit, table, name):
    assert fit(text(table), name=name).exit_code == 2


CELLS = st.sampled_from(
    [
        "0",
        "1",
        "2",
        "1.5",
        "2,5",
        "-1",
        "",
        " ",
        "NA",
        "yes",
        "a",
        '"',
        '"a,b"',
        "1e999",
        "2020-01-31",
        "\0",
        "é",
        "TRUE",
        "9" * 30,
    ]
)


@settings(max_examples=300)
@given(
    st.lists(st.lists(CELLS, min_size=3, max_size=4) | st.lists(CELLS, max_size=5), max_size=5),
    st.sampled_from(",;\t"),
    st.binary(max_size=2),
    st.booleans(),
)
@pytest.mark.filterwarnings("ignore::riskset.RisksetWarning")
def test_any_file_gives_a_result_or_a_message(rows, separator, tail, dated):
    content = io.BytesIO("\n".join(map(separator.join, [["time", "event", "x"], *rows])).encode() + tail)
    assert riskset("fit", "-", *OUTCOME, *["--start", "x"] * dated, input=content).exit_code in (0, 2)


VALUES = st.one_of(
    st.integers(-1, 3),
    st.floats(),
    st.none(),
    st.booleans(),
    st.text(max_size=1),
    st.just([1]),
    st.just(10**400),
    st.just(1j),
)
COLUMNS = st.one_of(
    st.lists(st.integers(0, 3), min_size=3, max_size=3),
    st.lists(VALUES, min_size=3, max_size=3),
    st.lists(VALUES),
    VALUES,
)


@settings(max_examples=300)
@given(
    COLUMNS,
    COLUMNS,
    st.dictionaries(st.sampled_from(["entry", "weight", "subject", "cluster", "censored"]), COLUMNS, max_size=2),
)
def test_any_input_gives_an_outcome_or_a_data_error(time, event, more):
    try:
        y = rs.Outcome(time, event, **more)
    except rs.DataError:
        return
    assert np.isfinite([y.time, y.weight]).all()
    assert ((y.entry < y.time) | (not y.has_entry)).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.assign(x=["n.d."] * 7 + [0.5, 1.2, 3.4]), [], "'n.d.' in row 1"),
        (lambda t: t.assign(event=[*(t.event[:9] + 1), "n.d."]), ["--censored", "1"], "'n.d' in row 10"),
        (lambda t: t.assign(time=["765"] * 9 + ["2.295"], x=range(10)), [], "--decimal '.'"),
        (lambda t: t.assign(g=["a\n2,1,0,b", *t.g[1:]]), [], "quote opens in line 2"),
        (lambda t: t.assign(g=["a\nb", *t.g[1:]]), [], "line break in row 1"),
        (lambda t: t.assign(begin=0), ["--start", "begin"], "use --entry begin"),
        (lambda t: t, ["--formula", ". - gg"], "Did you mean 'g'"),
    ],
)
def test_what_would_be_misread_is_refused(fit, table, change, options, message):
    assert message in fit(text(change(table)), *options).stderr


def test_an_unknown_event_is_missing_and_no_cause(fit, table):
    labelled = table.assign(event=table.event.map({0: "alive", 1: "dead"}))
    assert is_clean_fit(fit(text(labelled) + "4,?,1,a\n", "--censored", "alive"), dropped=1)


def test_a_column_that_the_formula_removes_costs_no_row(fit, table):
    assert is_clean_fit(fit(text(table.assign(Z=[np.nan, 1] * 5)), "--formula", ". - z"))


def test_yes_and_no_are_two_levels_in_any_case(fit, table):
    assert is_clean_fit(fit(text(table.assign(g=["Yes", "No", "yes", "no", "YES", "NO", "yes", "no", "yes", "no"]))))


def test_compact_dates_are_dates_despite_a_gap(fit, table):
    assert is_clean_fit(fit(with_dates(table, "2020-02-25", "%Y%m%d") + "1,1,a,?,?\n", outcome=DATED), dropped=1)


def test_parquet_decimals_are_numbers_and_lists_are_left_out(fit, table, tmp_path):
    richer = table.assign(x=[Decimal(str(x)) for x in table.x], visits=[[1, 2]] * 10).set_index("time", drop=False)
    richer.to_parquet(tmp_path / "data.parquet")
    assert is_clean_fit(fit(None, name="data.parquet"))
