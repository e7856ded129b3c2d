"""What is particular to each kind of file. Fitted values are R's."""

import datetime
import io
import json
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet

from riskset.io.data_files.cells import FileOptions
from riskset.io.data_files.columns import Columns
from riskset.io.data_files.study import read_study
from support import close, riskset

OUTCOME = ["--time", "time", "--event", "event"]
DATED = ["--start", "first", "--end", "last", "--event", "event"]
X_ALONE = {"x": 0.962967}
X_AND_G = {"x": 0.829610, "g[T.b]": 0.431030}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(A):
    return A[["time", "event", "x", "g"]]


def coefficients(*arguments):
    finished = riskset("fit", *arguments, "--json")
    assert finished.exit_code == 0, finished.stderr
    return pytest.approx(json.loads(finished.stdout)["coefficients"], abs=1e-6)


def refusal(*arguments):
    finished = riskset("fit", *arguments)
    assert (finished.exit_code, finished.stdout) == (2, "")
    return finished.stderr


# Text


def test_a_header_of_many_gene_names_is_read(table):
    genes = pd.DataFrame(0, table.index, [f"ENSG{j:011}.12" for j in range(9_000)])
    pd.concat([table, genes], axis=1).to_csv("data.csv", index=False)
    assert coefficients("data.csv", *OUTCOME, "--formula", "x") == X_ALONE


def test_more_columns_than_the_limit_are_refused(tmp_path):
    (tmp_path / "data.csv").write_text("time,event," + ",".join(f"g{j}" for j in range(100_000)) + "\n")
    assert "the limit is 100,000" in refusal("data.csv", *OUTCOME)


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("position", [0, 2, 4])
@pytest.mark.parametrize(("opens", "closes"), [(2, 6), (2, 3), (2, None), (9, None)])
def test_a_cell_that_starts_with_a_quote_swallows_no_rows(table, separator, position, opens, closes):
    notes = [{opens: '"large', closes: 'about 2"'}.get(row, "fine") for row in range(10)]
    table.insert(position, "note", notes)
    table.to_csv("data.txt", sep=separator, index=False, quoting=3)
    assert f"line {opens + 2}" in refusal("data.txt", *OUTCOME, "--formula", "x")
    assert coefficients("data.txt", *OUTCOME, "--formula", "x", "--no-quotes") == X_ALONE


def test_a_quoted_note_of_several_lines_is_one_cell(table):
    table.assign(note=["tired, pale\nseen again, better"] + ["fine"] * 9).to_csv("data.csv", index=False)
    assert coefficients("data.csv", *OUTCOME, "--formula", "x") == X_ALONE


def test_a_year_of_two_digits_lies_in_the_past(tmp_path):
    (tmp_path / "data.csv").write_text("first,last,event\n15-Mar-55,15-Mar-20,1\n15-Mar-60,15-Mar-68,0\n")
    study = read_study("data.csv", Columns("last", "event", start="first"), FileOptions())
    assert study.y.time.tolist() == [65 * 365 + 17, 8 * 365 + 2]
    (tmp_path / "data.csv").write_text("first,last,event\n15-Mar-19,15-Mar-99,1\n")
    assert "Years of two digits" in refusal("data.csv", *DATED)


@pytest.mark.parametrize("date", ["0001-01-01", "3020-05-01", "2250-01-01"])
def test_a_date_in_a_far_year_is_named(tmp_path, date):
    (tmp_path / "data.csv").write_text(f"first,last,event\n2020-01-01,2020-03-01,1\n2020-01-01,{date},0\n")
    assert f"in the years 1700 to 2200, but has '{date}' in row 2" in refusal("data.csv", *DATED)


# Parquet


def test_parquet_from_arrow_backed_pandas_is_read(table):
    backed = table.convert_dtypes(dtype_backend="pyarrow").assign(
        g=pd.Series(pa.array(table.g).dictionary_encode(), dtype=pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))),
        visits=pd.Series([[1, 2]] * 10, dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
    )
    backed.to_parquet("data.parquet")
    assert coefficients("data.parquet", *OUTCOME) == {"x": X_AND_G["x"], "g[T.a]": -X_AND_G["g[T.b]"]}


def test_numbers_that_pandas_declared_categories_are_categories(table):
    table[["time", "event"]].assign(h=pd.Categorical([1, 2, 3] * 3 + [1])).to_parquet("data.parquet")
    assert coefficients("data.parquet", *OUTCOME) == {"h[T.2]": 0.464652, "h[T.3]": 0.466989}


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 25, 2, name="id"), pd.Index(list("abcdefghij"), name="id")])
def test_the_index_of_a_pandas_frame_can_be_kept(table, index):
    table.set_axis(index).to_parquet("data.parquet")
    assert coefficients("data.parquet", *OUTCOME, "--save", "model") == X_AND_G
    printed = riskset("predict", "model", "data.parquet", "--times", "3", "--keep", "id").stdout
    assert pd.read_csv(io.StringIO(printed)).id.tolist() == index.tolist()


@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx"])
def test_durations_are_read_in_days(table, name):
    durations = table.assign(time=pd.to_timedelta(table.time * 12, "h"))
    if name.endswith("parquet"):
        durations.to_parquet(name)
    else:
        workbook(durations).save(name)
    study = read_study(name, Columns("time", "event"), FileOptions())
    assert study.y.time.tolist() == (table.time / 2).tolist()
    assert "Column 'time' holds durations, which were read in days." in study.notes


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("us")])
def test_the_year_9999_in_a_parquet_file_is_an_open_end(kind):
    def column(*dates):
        return pa.array([datetime.date(*date) for date in dates]).cast(kind)

    rows = {"first": column((2020, 1, 1), (2020, 1, 1)), "last": column((2020, 1, 5), (9999, 12, 31)), "event": [1, 0]}
    parquet.write_table(pa.table(rows), "data.parquet")
    columns = Columns("last", "event", start="first", closing_date="2020-01-31")
    assert read_study("data.parquet", columns, FileOptions()).y.time.tolist() == [4, 30]


def test_times_in_single_precision_are_the_times_that_were_typed():
    pd.DataFrame({"time": np.float32([0.1, 0.2, 0.3]), "event": 1}).to_parquet("data.parquet")
    pd.read_parquet("data.parquet").to_stata("data.dta", write_index=False)
    for name in ("data.parquet", "data.dta"):
        assert read_study(name, Columns("time", "event"), FileOptions()).y.time.tolist() == [0.1, 0.2, 0.3]


# Workbooks


def workbook(table):
    book = openpyxl.Workbook()
    for row in [list(table), *table.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    return book


def rewritten(book, change, compression=zipfile.ZIP_DEFLATED):
    """Save the workbook with `change(name, content)` applied to each part."""
    book.save(original := io.BytesIO())
    with zipfile.ZipFile(original) as source, zipfile.ZipFile("data.xlsx", "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return "data.xlsx"


def test_merged_cells_are_named_if_their_column_is_used(table):
    book = workbook(table)
    book.active.merge_cells("D2:D4")
    book.save("data.xlsx")
    assert "Column 'g' has merged cells, D2:D4" in refusal("data.xlsx", *OUTCOME)
    assert coefficients("data.xlsx", *OUTCOME, "--formula", "x") == X_ALONE


def test_a_merged_title_or_footnote_is_no_fault(table):
    book = workbook(table.assign(id=range(10))[["id", *table]])
    book.active.insert_rows(1)
    book.active["A1"], book.active["A14"] = "Trial A", "Exported in May"
    book.active.merge_cells("A1:E1")
    book.active.merge_cells("A14:E14")
    book.save("data.xlsx")
    assert coefficients("data.xlsx", *OUTCOME) == X_AND_G


@pytest.mark.parametrize(("stored", "is_read"), [(b"<v />", False), (b"<v>0</v>", False), (b"<v>1.5</v>", True)])
def test_a_formula_is_read_only_if_its_value_was_calculated(table, stored, is_read):
    book = workbook(table)
    book.active["C2"] = "=3/2"

    def store(name, content):
        return content.replace(b"<v></v>", stored).replace(b"<v/>", stored).replace(b"<v />", stored)

    if is_read:
        assert coefficients(rewritten(book, store), *OUTCOME) == X_AND_G
    else:
        assert "Column 'x' has formulas with no stored values, such as C2" in refusal(rewritten(book, store), *OUTCOME)


def padded(name, content):
    return content + b" " * 40_000_000 if name == "[Content_Types].xml" else content


def declare_less(path, name, size):
    """Make an entry declare only its first bytes, with a checksum that fits them."""
    with zipfile.ZipFile(path) as archive, archive.open(name) as entry:
        checksum = zlib.crc32(entry.read(size))
    with open(path, "r+b") as file:
        directory_entry = file.read().rindex(name.encode()) - 46
        file.seek(directory_entry + 16)
        file.write(struct.pack("<I", checksum))
        file.seek(directory_entry + 24)
        file.write(struct.pack("<I", size))


@pytest.mark.parametrize(
    ("compression", "declared", "message"),
    [
        (zipfile.ZIP_DEFLATED, None, "the limit for a workbook of its size"),
        (zipfile.ZIP_DEFLATED, 10, "not a readable xlsx file"),
        (zipfile.ZIP_BZIP2, 10, "compressed by a method"),
    ],
)
def test_a_workbook_that_unpacks_to_too_much_is_refused_before_it_does(table, compression, declared, message):
    rewritten(workbook(table), padded, compression)
    if declared:
        declare_less("data.xlsx", "[Content_Types].xml", declared)
    tracemalloc.start()
    try:
        assert message in refusal("data.xlsx", *OUTCOME)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_a_cell_far_from_the_table_is_refused_before_the_gap_is_filled(table):
    book = workbook(table)
    book.active["XFD1048576"] = 1
    book.save("data.xlsx")
    assert "far from the table" in refusal("data.xlsx", *OUTCOME)


# Stata, SPSS and SAS

WRITERS = {"data.dta": pyreadstat.write_dta, "data.sav": pyreadstat.write_sav}


@pytest.mark.parametrize("name", WRITERS)
def test_value_labels_make_categories_in_the_order_of_their_codes(table, name):
    labels = {"g": {1: "placebo", 2: "drug"}, "event": {0: "Alive", 1: "Dead"}}
    WRITERS[name](table.assign(g=table.g.map({"a": 1, "b": 2})), name, variable_value_labels=labels)
    expected = {"x": X_AND_G["x"], "g[T.drug]": X_AND_G["g[T.b]"]}
    for options in ([], ["--censored", "alive"], ["--censored", "0"]):
        assert coefficients(name, *OUTCOME, *options, "--save", "model") == expected
    table.assign(g=table.g.map({"a": "Placebo", "b": "drug"})).to_csv("data.csv", index=False)
    from_codes, from_text = (riskset("predict", "model", each, "--times", "3") for each in (name, "data.csv"))
    assert (from_codes.exit_code, from_codes.stdout) == (0, from_text.stdout)


@pytest.mark.parametrize("name", WRITERS)
def test_a_status_whose_code_0_is_labelled_dead_is_never_guessed_at(table, name):
    WRITERS[name](table.assign(event=1 - table.event), name, variable_value_labels={"event": {0: "dead", 1: "alive"}})
    assert "--censored" in refusal(name, *OUTCOME)
    assert coefficients(name, *OUTCOME, "--censored", "alive") == X_AND_G


def test_codes_that_spss_declares_or_labels_missing_are_missing(table):
    rows = pd.concat([table, table[:2].assign(x=[98, 99])])
    options = {"missing_ranges": {"x": [98]}, "variable_value_labels": {"x": {98: "refused", 99: "Unknown"}}}
    pyreadstat.write_sav(rows, "data.sav", **options)
    assert coefficients("data.sav", *OUTCOME) == X_AND_G


def test_a_model_fitted_to_bare_codes_predicts_from_a_labelled_file(table):
    coded = table.assign(g=table.g.map({"a": 1, "b": 2}))
    coded.to_csv("data.csv", index=False)
    pyreadstat.write_dta(coded.assign(x=0), "new.dta", variable_value_labels={"g": {1: "placebo", 2: "drug"}})
    riskset("fit", "data.csv", *OUTCOME, "--strata", "g", "--save", "model")
    printed = riskset("predict", "model", "new.dta", "--times", "6").stdout
    close(pd.read_csv(io.StringIO(printed))[:2], [0.431638, 0.556418])


def test_the_dates_of_a_sas_transport_file_give_the_time(table):
    first = datetime.date(2020, 2, 25)
    last = [first + datetime.timedelta(days) for days in table.time]
    pyreadstat.write_xport(table.drop(columns="time").assign(first=first, last=last), "data.xpt")
    assert coefficients("data.xpt", *DATED) == X_AND_G


@pytest.mark.parametrize("name", ["data.dta", "data.sav", "data.sas7bdat", "data.xpt"])
def test_a_file_that_is_not_of_its_program_gets_a_message(table, name):
    table.to_csv(name)
    assert "is not a readable" in refusal(name, *OUTCOME)
