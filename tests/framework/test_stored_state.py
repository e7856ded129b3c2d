"""Model files outlive changes to the code."""

import importlib
import importlib.util
import json
import pkgutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import riskset as rs
import riskset_plugins
from riskset.io.model_files.format_1 import ENUMS, TAGS
from riskset.io.model_files.packing import declarations
from riskset.storage import DECLARED, storage_of
from riskset_plugins import Cox
from riskset_validation import load
from support import close

STORED = Path(__file__).parent / "stored"
RESULTS = STORED / "version-1/results"
ANSWERS_OF_THE_RELEASE = json.loads((RESULTS / "expected.json").read_text())


@pytest.fixture
def questions(clean_registry, monkeypatch):
    spec = importlib.util.spec_from_file_location("questions", RESULTS / "questions.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "questions", module)
    spec.loader.exec_module(module)
    module.register()
    return module


@pytest.mark.parametrize("name", ANSWERS_OF_THE_RELEASE)
def test_a_file_of_format_1_answers_as_it_did_and_again_once_saved_anew(name, questions, tmp_path):
    model = rs.load(RESULTS / f"{name}.model")
    rs.save(model, tmp_path / "again", intervals=True)
    for each in (model, rs.load(tmp_path / "again")):
        ask = questions.questions(each)
        for question, expected in ANSWERS_OF_THE_RELEASE[name].items():
            np.testing.assert_allclose(ask[question](), expected, rtol=1e-10, atol=1e-13, err_msg=question)


def declared_by_riskset():
    found = []
    for package in (rs, riskset_plugins):
        for listed in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "stored(" in Path(importlib.util.find_spec(listed.name).origin).read_text(encoding="utf-8"):
                classes = [
                    kind for kind in vars(importlib.import_module(listed.name)).values() if isinstance(kind, type)
                ]
                found += [storage_of(kind) for kind in classes if kind.__module__ == listed.name and storage_of(kind)]
    return found


def test_no_tag_changes_its_fields_without_a_new_version():
    """After adding an upgrade, add its version to fields.json. Never edit a version that was released."""
    pinned, declared = json.loads((STORED / "fields.json").read_text()), declared_by_riskset()
    assert sorted(each.tag for each in declared) == sorted(pinned)
    for each in declared:
        assert len(pinned[each.tag]) == each.version, each.tag
        assert sorted(pinned[each.tag][-1].split()) == sorted(each.attributes), each.tag
    assert {*TAGS.values(), *ENUMS.values()} <= set(pinned)


@pytest.mark.parametrize("name", [name for name, spec in rs.registered_models().items() if not spec.peer])
def test_built_in_models_declare_all_that_they_store(name):
    spec = rs.registered_models()[name]
    model = spec.model(**spec.check_params)
    sample = load("one-cause" if isinstance(model, rs.HazardModel) else "two-causes")
    model.fit(sample.X[:80], sample.y[:80])
    declared = {attribute for each in declarations(spec.model) for attribute in each.attributes.values()}
    assert set(vars(model)) - set(model.parameter_names()) == declared


def release(monkeypatch, model, *records):
    """Make these classes the installed version of a plugin."""
    for record in records:
        monkeypatch.setattr(sys.modules[__name__], record.__name__, record, raising=False)
    model.__qualname__ = "Rates"
    rs.register(rs.ModelSpec("rates", model))


def first_version(declare):
    @dataclass(frozen=True)
    class Counts:
        events: int
        exposure: float

    class Rates(rs.HazardModel):
        def _fit(self, X, y):
            self.counts_, self.unit_ = Counts(int(y.event.sum()), float(y.time.sum())), "days"

    if declare:
        return rs.stored("plugin.rates", ["counts_", "unit_"])(Rates), rs.stored("plugin.counts")(Counts)
    return Rates, Counts


def second_version(name_of_record):
    """It renames a field and an attribute, adds a field, and replaces an attribute."""

    @rs.stored("plugin.counts", renamed={"exposure": "person_time"}, upgrades=[lambda old: old | {"prior": 0.5}])
    @dataclass(frozen=True)
    class Totals:
        events: int
        person_time: float
        prior: float

    def unit_as_days(old):
        return {name: value for name, value in old.items() if name != "unit_"} | {"days_": {"days": 1}[old["unit_"]]}

    @rs.stored("plugin.rates", ["totals_", "days_"], renamed={"counts_": "totals_"}, upgrades=[unit_as_days])
    class Rates(rs.HazardModel):
        def _fit(self, X, y):
            self.totals_, self.days_ = Totals(0, 1.0, 2.0), 7

    Totals.__name__ = name_of_record
    return Rates, Totals


@pytest.mark.parametrize(("declared", "later_name"), [(True, "Totals"), (False, "Counts")])
def test_a_plugin_can_rename_and_add_fields(declared, later_name, A, y, tmp_path, clean_registry, monkeypatch):
    with monkeypatch.context() as earlier:
        release(earlier, *first_version(declared))
        rs.save(rs.create("rates").fit(A[["x"]], y), tmp_path / "old")
    Rates, Totals = second_version(later_name)
    release(monkeypatch, Rates, Totals)
    rs.save(rs.load(tmp_path / "old"), tmp_path / "new")
    for file in ("old", "new"):
        model = rs.load(tmp_path / file)
        assert (model.totals_, model.days_) == (Totals(y.event.sum(), y.time.sum(), 0.5), 1)
        assert not {"counts_", "unit_"} & set(vars(model))


def test_state_of_a_later_version_asks_for_an_upgrade(A, y, tmp_path, clean_registry, monkeypatch):
    with monkeypatch.context() as later:
        release(later, *second_version("Totals"))
        rs.save(rs.create("rates").fit(A[["x"]], y), tmp_path / "new")
    release(monkeypatch, *first_version(declare=True))
    with pytest.raises(rs.DataError, match=r"version 2 of plugin\.counts.*Upgrade"):
        rs.load(tmp_path / "new")


class Keeper(rs.HazardModel):
    def _fit(self, X, y):
        pass


def saved_and_loaded(value, A, y, path):
    rs.register(rs.ModelSpec("keeper", Keeper))
    model = Keeper().fit(A[["x"]], y)
    model.kept_ = value
    rs.save(model, path)
    return rs.load(path).kept_


def test_a_model_can_keep_step_curves(A, y, tmp_path, clean_registry):
    curves = saved_and_loaded(rs.kaplan_meier(y), A, y, tmp_path / "model")
    close(curves.at([6]), [[0.35]])
    assert curves.se is not None


def test_what_a_file_could_not_keep_is_refused(A, y, tmp_path, clean_registry):
    later = Cox().fit(A[["x"]], y).predict_survival(A[["x"]], given=2).remaining()
    with pytest.raises(rs.DataError, match="remaining"):
        saved_and_loaded(later, A, y, tmp_path / "model")
    with pytest.raises(rs.PluginError, match=r"kept_ holds a Capabilities"):
        saved_and_loaded(Cox().capabilities, A, y, tmp_path / "model")


@pytest.mark.parametrize("name", ["cox", "kaplan-meier", "forest"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_file_of_format_1_with_float32_times_keeps_its_steps(name, dtype):
    expected, model = json.loads((RESULTS / "float32.json").read_text()), rs.load(RESULTS / f"float32-{name}.model")
    x, time = np.array(expected["x"]), np.array(expected["time"], dtype=dtype)
    close(model.predict_survival(x[:2], np.unique(time), given=dtype(0.2)).values, expected[name], 1e-12)
    close(model.predict_survival(x[:2], given=dtype(0.2)).at(np.unique(time)), expected[name], 1e-12)
    if name == "cox":
        close(model.residuals(x, rs.Outcome(time, expected["event"])), expected["residuals"], 1e-12)


class Converts:
    def _risk(self, X):
        return self.score_(X)

    def _get_state(self):
        return 3.0

    def _set_state(self, state):
        self.score_ = lambda X: state * X[:, 0]


class Mixed(rs.HazardModel, Converts):
    def _fit(self, X, y):
        self._set_state(3.0)
        self.converged_ = False


def test_a_mixin_after_the_base_class_supplies_its_methods(A, y, tmp_path, clean_registry):
    rs.register(rs.ModelSpec("mixed", Mixed))
    rs.save(Mixed().fit(A[["x"]], y), tmp_path / "model")
    with pytest.warns(rs.FitWarning, match="converge"):
        close(rs.load(tmp_path / "model").predict({"x": [2]}), [6])


def test_a_file_that_would_not_open_is_not_written(A, y, tmp_path, clean_registry):
    @dataclass
    class Local:
        rate: float

    with pytest.raises(rs.PluginError, match="could not be loaded again.*Local"):
        saved_and_loaded(Local(1.0), A, y, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: rs.stored(Keeper), "takes a tag"),
        (lambda: rs.stored("plugin.a", "a_"), "list of fields"),
        (lambda: rs.stored("plugin.a")(Converts), "above @dataclass"),
        (lambda: rs.stored("plugin.a")(Keeper), "list its fitted attributes"),
        (lambda: rs.stored("riskset.model", ["a_"])(Keeper), "has the tag"),
    ],
)
def test_a_mistaken_declaration_is_named(declare, message):
    with pytest.raises(TypeError, match=message):
        declare()


def test_code_that_declares_nothing_refuses_a_later_version(A, y, tmp_path, clean_registry, monkeypatch):
    Rates, Totals = second_version("Totals")
    release(monkeypatch, Rates, Totals)
    rs.save(Rates().fit(A[["x"]], y), tmp_path / "new")
    release(monkeypatch, *first_version(declare=False))
    with pytest.raises(rs.DataError, match=r"version 2 of plugin\.rates"):
        rs.load(tmp_path / "new")


def test_loading_imports_every_module_of_the_framework_that_has_stored_records():
    code = (
        "import importlib; from riskset.io.model_files.unpacking import DECLARED, LATE_MODULES\n"
        "[importlib.import_module(module) for module in LATE_MODULES]\n"
        "print(*(kind.__storage__.tag for kind in DECLARED))"
    )
    known = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    declared_by_riskset()
    records = [kind for kind in DECLARED if kind.__module__.startswith("riskset.") and not issubclass(kind, rs.Model)]
    assert {storage_of(kind).tag for kind in records} <= set(known)
