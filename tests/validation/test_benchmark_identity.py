"""Which edits make a model another one, as far as stored results go."""

import sys
from importlib import import_module

import pytest

import riskset as rs
from riskset_validation.benchmark.config import read_config
from riskset_validation.benchmark.identity import model_identity
from riskset_validation.benchmark.learners import Learner

FILES = {
    "edited_package/__init__.py": "",
    "edited_package/model.py": (
        "import riskset as rs\n"
        "class Model(rs.HazardModel):\n"
        "    def _fit(self, X, y):\n"
        "        from .inner import solver\n"
        "class Estimator:\n"
        "    fit = predict_survival_function = None\n"
    ),
    "edited_package/inner/solver.py": "def solve():\n    import edited_tools\n",
    "edited_tools.py": "import numpy\nSTEP = 1\n",
    "edited_bystander.py": "",
}
NOTEBOOK = """
import riskset as rs
class Model(rs.HazardModel):
    def _fit(self, X, y):
        from edited_package.inner import solver
        self.rate_ = 1
"""


def from_notebook(source=NOTEBOOK):
    cells = {"__name__": "__main__"}
    exec(source, cells)
    return cells["Model"]()


def code_of(model):
    return model_identity(Learner("model", model), read_config(None, {}))["code"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("edited_")]:
        del sys.modules[name]


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(
    "make",
    [
        lambda: import_module("edited_package.model").Model(),
        lambda: rs.wrap(import_module("edited_package.model").Estimator())(),
        from_notebook,
    ],
)
def test_an_edit_counts_if_it_is_in_the_models_package_or_in_what_that_imports(project, make, file):
    model = make()
    before = code_of(model)
    (project / file).write_text(FILES[file] + "EDITED = True\n")
    assert (code_of(model) == before) == (file == "edited_bystander.py")


def test_a_class_without_a_file_is_known_by_its_compiled_code(project):
    assert code_of(from_notebook()) == code_of(from_notebook())
    assert code_of(from_notebook()) != code_of(from_notebook(NOTEBOOK.replace("= 1", "= 2")))


def test_a_parameter_within_a_wrapped_pipeline_counts():
    from lifelines import WeibullAFTFitter
    from sklearn.pipeline import make_pipeline

    first, same, other = (code_of(rs.wrap(make_pipeline(WeibullAFTFitter(penalizer=p)))) for p in (0.1, 0.1, 0.2))
    assert first == same != other
