import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import riskset as rs
from riskset.io.model_files import archive
from riskset_plugins import Cox
from riskset_validation import load
from support import close

STORED = Path(__file__).parent / "stored"
# stored/make.py saves these when the next format is released.
NOT_RELEASED = {"additive", "auto", "boosted-trees", "discrete-hazard", "parametric", "royston-parmar"}
FITTED_IN_FORMAT_1 = json.loads((STORED / "version-1/formulas/expected.json").read_text())
FORMULA = (
    "ns(a, df=3) * C(group, contr.treatment('mid')) + bs(b, df=4) + C(c) + np.log1p(scale(a) ** 2) + poly(`d e`, 2)"
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    sample, path = load("one-cause"), tmp_path_factory.mktemp("saved") / "cox.model"
    rs.save(Cox(formula="I(a + 1) + group", strata="c").fit(sample.X, sample.y), path)
    return path


def rewritten(saved, target, change=lambda document: None, arrays=None, sign=True):
    """A copy of a model file with other contents and, if `sign`, a checksum that matches them."""
    with zipfile.ZipFile(saved) as source:
        entries = {name: source.read(name) for name in source.namelist()}
    document, digest = json.loads(entries["model.json"]), entries.pop("sha256")
    entries |= {"model.json": json.dumps(change(document) or document).encode(), **(arrays or {})}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as copy:
        for name, content in (entries | {"sha256": archive._digest(entries) if sign else digest}).items():
            copy.writestr(name, content)
    return target


def replacing(old, new, raw=False):
    """Replace text inside the strings of a document or, if `raw`, in its JSON."""

    def change(document):
        text = json.dumps(document)
        assert old in text
        return json.loads(text.replace(old, new if raw else json.dumps(new)[1:-1]))

    return change


def test_predictions_are_identical_in_a_new_process(tmp_path):
    sample = load("two-causes")
    X = sample.X.assign(**{"d e": np.cos(np.arange(300))})
    model = rs.CauseSpecific(Cox(formula=FORMULA)).fit(X, sample.y)
    rs.save(model, tmp_path / "model")
    X.to_pickle(tmp_path / "X")
    code = (
        "import numpy, pandas, riskset\n"
        "numpy.save('values', riskset.load('model').predict_incidence(pandas.read_pickle('X'), [2, 9], cause=2).values)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "values.npy"), model.predict_incidence(X, [2, 9], cause=2).values)
    assert repr(rs.load(tmp_path / "model").summary()) == repr(model.summary())


def test_every_released_model_has_a_stored_file():
    names = {name for name, spec in rs.registered_models().items() if not spec.peer}
    assert names - {path.stem for path in STORED.glob("*/*.model")} == NOT_RELEASED


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_files_still_predict_what_they_did_when_saved(path):
    expected = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    close(rs.load(path).predict_incidence(load("one-cause").X[:3], [2, 9], cause=1).values, expected, 1e-12)


@pytest.mark.parametrize("make", [Cox, lambda: rs.CauseSpecific(Cox())])
def test_by_default_a_file_holds_nothing_by_patient_and_column(tmp_path, make):
    sample = load("one-cause")
    model, ask = make().fit(sample.X, sample.y), {"X": sample.X[:2], "times": [5], "level": 0.95}
    rs.save(model, tmp_path / "lean")
    rs.save(model, tmp_path / "whole", intervals=True)
    with zipfile.ZipFile(tmp_path / "lean") as file:
        shapes = {np.load(io.BytesIO(file.read(name))).shape for name in file.namelist() if name.endswith(".npy")}
    assert {shape for shape in shapes if len(shape) > 1} == {(5, 5)}
    assert (300,) not in shapes
    with pytest.raises(rs.EstimandError, match="intervals=True"):
        rs.load(tmp_path / "lean").predict_survival(**ask)
    assert np.array_equal(rs.load(tmp_path / "whole").predict_survival(**ask).se, model.predict_survival(**ask).se)


def test_other_state_is_named_or_converted(tmp_path, clean_registry, y):
    class Opaque(rs.HazardModel):
        def _fit(self, X, y):
            self.line_ = np.poly1d([0.1, 0])

        def _cumulative_hazard(self, X, times):
            return np.tile(self.line_(times), (len(X), 1))

    class Converting(Opaque):
        def _get_state(self):
            return self.line_.coefficients

        def _set_state(self, state):
            self.line_ = np.poly1d(state)

    (path := tmp_path / "model").write_text("old")
    with pytest.raises(rs.PluginError, match="Opaque is not registered"):
        rs.save(Opaque().fit(None, y), path)
    for kind in (Opaque, Converting):
        rs.register(rs.ModelSpec(kind.__name__, kind))
    with pytest.raises(rs.PluginError, match="Opaque.line_ holds a poly1d"):
        rs.save(Opaque().fit(None, y), path)
    assert path.read_text() == "old"
    rs.save(Converting().fit(None, y), path)
    close(rs.load(path).predict_cumulative_hazard(None, [3]).values, 0.3)


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, saved, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        rs.save(rs.load(saved), path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model", "old")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": lambda document: document.update(version=archive.VERSION + 1)}, "newer"),
        ({"change": replacing("efron", "breslow"), "sign": False}, "altered"),
        ({"change": replacing("cox", "gone")}, "'gone' from riskset .*not registered"),
        ({"change": replacing("riskset.step-times", "Popen")}, "no record Popen"),
        ({"change": replacing("estimand_", "fit")}, "would replace Cox.fit"),
        ({"arrays": {"arrays/0.npy": b"\x93NUMPY\x01\x00\x00\x00"}}, "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(saved, tmp_path, options, message):
    with pytest.raises(rs.DataError, match=message):
        rs.load(rewritten(saved, tmp_path / "bad", **options))


@pytest.mark.parametrize(
    "code",
    [
        "open('MARK', 'w')",
        "I(np.save('MARK', a))",
        "I(a.to_csv('MARK'))",
        "I([open('MARK', 'w') for _ in a])",
        "I('`' + open('MARK', 'w').name + '`')",
        "I(__import__('os').mkdir('MARK') or a)",
        "C(group, levels=[open('MARK', 'w')])",
    ],
)
@pytest.mark.parametrize("where", ["parameter", "fitted", "format 1"])
def test_a_formula_in_a_file_cannot_run_code(saved, tmp_path, monkeypatch, code, where):
    monkeypatch.chdir(tmp_path)
    source, change = {
        "parameter": (saved, replacing("I(a + 1)", code)),
        "fitted": (saved, replacing("I(_0 + 1)", code)),
        "format 1": (
            STORED / "version-1/cause-specific.model",
            replacing('["ns(a, df=3)", "python', f'["{code}", "python', raw=True),
        ),
    }[where]
    with pytest.raises(rs.DataError):
        rs.load(rewritten(source, tmp_path / "bad", change))
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_the_key_of_a_category_is_never_evaluated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    change = replacing('["group", ["low", "mid", "top"]]', """["open('MARK', 'w')", ["x", "mid", "top"]]""", raw=True)
    with pytest.raises(rs.DataError):
        rs.load(rewritten(STORED / "version-1/cause-specific.model", "bad", change)).predict(load("one-cause").X, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_state_cannot_slip_in_another_formula(saved, tmp_path):
    def change(document):
        document["model"]["model"]["state"]["formula"] = "I(open(a))"

    with pytest.raises(rs.DataError, match="would replace Cox.formula"):
        rs.load(rewritten(saved, tmp_path / "bad", change))


@pytest.mark.parametrize("source", ["I('x') * 300000000", "I([_0] * 300000000)", "ns(_0, df=1000000000)"])
def test_a_formula_that_would_fill_the_memory_is_refused_first(saved, tmp_path, source):
    path = rewritten(saved, tmp_path / "bad", replacing("I(_0 + 1)", source))
    assert peak_memory_of_refusal(path) < 20e6


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("declared", [10, 20_000_000])
def test_a_small_file_that_holds_a_huge_entry_is_not_unpacked(tmp_path, method, declared):
    with zipfile.ZipFile(path := tmp_path / "bad", "w", method) as file:
        file.writestr("model.json", bytes(20_000_000))
        file.getinfo("model.json").file_size = declared
    assert peak_memory_of_refusal(path) < 2e6


def peak_memory_of_refusal(path):
    tracemalloc.start()
    try:
        with pytest.raises(rs.DataError):
            rs.load(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("options", [{}, {"formula": "x + g"}, {"formula": "x:C(g)"}, {"strata": "g"}])
@pytest.mark.parametrize(
    "make",
    [
        lambda g: pd.cut(g, [-1, 0.5, 2]),
        lambda g: pd.qcut(g, 2),
        lambda g: g.map({0: pd.Period("2020Q1"), 1: pd.Period("2021Q1")}),
        lambda g: g.map({0: pd.Timestamp("2020-01-01"), 1: pd.Timestamp("2021-01-01")}).astype("category"),
    ],
    ids=["cut", "qcut", "period", "date"],
)
def test_intervals_periods_and_dates_as_levels_are_saved(A, y, tmp_path, make, options):
    X = A[["x"]].assign(g=make((A.g == "b").astype(int)))
    rs.save(Cox(**options).fit(X, y), tmp_path / "model")
    with_text = Cox(**options).fit(A[["x", "g"]], y).predict_survival(A, [6]).values
    close(rs.load(tmp_path / "model").predict_survival(X, [6]).values, with_text, 1e-12)


def test_a_loaded_formula_predicts_without_formulaic(saved):
    code = (
        "import sys, riskset\n"
        "sys.modules['formulaic'] = None\n"
        "row = {'a': [1], 'b': [0], 'c': [0], 'group': ['low']}\n"
        "for path in sys.argv[1:]: riskset.load(path).predict(row, cause=1)"
    )
    subprocess.run([sys.executable, "-c", code, saved, STORED / "version-1/cause-specific.model"], check=True)


@pytest.mark.parametrize("name", FITTED_IN_FORMAT_1)
def test_a_stored_formula_keeps_the_meaning_that_it_was_fitted_with(name, tmp_path):
    expected, X = FITTED_IN_FORMAT_1[name], pd.read_csv(STORED / "version-1/formulas/data.csv")
    model = rs.load(STORED / f"version-1/formulas/{name}.model")
    rs.save(model, tmp_path / "again")
    for each in (model, rs.load(tmp_path / "again")):
        assert list(each.columns_) == expected["columns"]
        close(each.predict(X), expected["risk"], 1e-9)
        close(each.predict(X[:2]), expected["risk"][:2], 1e-9)


def test_a_formula_that_could_not_be_loaded_is_refused_at_saving(tmp_path, A, y):
    with pytest.raises(rs.DataError, match="x.clip.* could run code"):
        rs.save(Cox(formula="I(x.clip(0, 1))").fit(A, y), tmp_path / "model")


def test_a_file_past_the_size_limit_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED", 1000)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(rs.DataError, match="limits are 1,000"):
        rs.load(saved)


@settings(max_examples=150)
@given(st.data())
def test_any_damage_gives_the_same_model_or_a_data_error(saved, data):
    content = bytearray(saved.read_bytes())
    position = data.draw(st.integers(0, len(content) - 1))
    content[position : data.draw(st.sampled_from([position + 1, None]))] = data.draw(st.binary(max_size=1))
    (path := saved.with_name("damaged")).write_bytes(content)
    try:
        model = rs.load(path)
    except rs.DataError:
        return
    assert np.array_equal(model.coef_, rs.load(saved).coef_)


@pytest.mark.parametrize("name", ["cox", "forest", "incidence-forest", "tree", "fine-gray", "lasso"])
def test_arrays_of_the_wrong_shape_or_range_never_reach_compiled_code(tmp_path, name):
    source, X, refused = STORED / f"version-1/{name}.model", load("one-cause").X, 0
    with zipfile.ZipFile(source) as file:
        arrays = {entry: np.load(io.BytesIO(file.read(entry))) for entry in file.namelist() if entry.endswith(".npy")}
    for entry, array in arrays.items():
        for damaged in (
            [array[:-1], *([np.full_like(array, 120), array - 5] if array.dtype.kind == "i" else [])]
            if array.ndim
            else []
        ):
            np.save(buffer := io.BytesIO(), damaged)
            try:
                model = rs.load(rewritten(source, tmp_path / "bad", arrays={entry: buffer.getvalue()}))
            except rs.DataError:
                refused += 1
                continue
            assert model.predict_incidence(X, [2], cause=1, extend=True).values.shape == (300, 1)
    assert refused > 0
