import json
import subprocess
import sys

import pytest

import riskset as rs
from riskset_plugins import Cox, KaplanMeier
from support import riskset

HEADER = "import riskset as rs\nfrom riskset_plugins import Cox\n"
HOOK = HEADER + "@rs.hookimpl\ndef riskset_models():\n    "


@pytest.fixture
def install(tmp_path, monkeypatch, clean_registry):
    """Put a package with an entry point on the path."""

    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[riskset]\n{name} = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    return install


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import no_such_module", "no_such_module"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (HOOK + "raise ValueError('boom')", "boom"),
        (HOOK + "return [Cox]", "rs.ModelSpec"),
        (HOOK + "pass", "must return a list"),
        (HOOK + "return [rs.ModelSpec('mine', Cox())]", "not an instance"),
        (HOOK + "return [rs.ModelSpec('cox', Cox)]", "from a_broken 1.0 is already taken by riskset"),
        (HOOK.replace("riskset_models", "riskset_model") + "return []", "Did you mean 'riskset_models'"),
        (HEADER + "def riskset_models(): return []", "needs the decorator"),
    ],
)
def test_a_broken_plugin_is_listed_with_its_error_and_stops_nothing(install, source, error):
    install("a_broken", source)
    install("b_sound", HOOK + "return [rs.ModelSpec('sound', Cox)]")
    listed = json.loads(riskset("plugins", "--json").stdout)
    assert {"cox": "riskset", "sound": "b_sound"}.items() <= {m["name"]: m["package"] for m in listed["models"]}.items()
    (broken,) = listed["broken"]
    assert broken["package"] == "a_broken"
    assert error in broken["error"]
    assert error in riskset("plugins").stdout


def test_create_builds_a_model_by_name():
    assert repr(rs.create("cox", ties="breslow")) == "Cox(ties='breslow')"
    with pytest.raises(rs.DataError, match="Did you mean 'kaplan-meier'"):
        rs.create("kaplan_meyer")


def test_a_notebook_may_register_a_class_again_but_not_take_a_name(clean_registry):
    rs.register(rs.ModelSpec("mine", Cox))
    rs.register(rs.ModelSpec("mine", Cox, implements="cox-efron"))
    assert rs.registered_models()["mine"].implements == "cox-efron"
    for name in ("mine", "cox"):
        with pytest.raises(rs.PluginError, match="already taken"):
            rs.register(rs.ModelSpec(name, KaplanMeier))


@pytest.mark.parametrize(
    "code",
    [
        "import riskset",
        "import riskset; riskset.registered_models()",
        "from riskset.cli import main; main(['--help'], standalone_mode=False)",
    ],
)
def test_starting_up_loads_nothing_heavy(code):
    heavy = ["pandas", "numba", "matplotlib", "sklearn", "scipy", "formulaic", "lifelines", "sksurv", "statsmodels"]
    check = f"{code}\nimport sys\nsys.exit(' '.join(set({heavy}) & set(sys.modules)) or None)"
    finished = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert (finished.returncode, finished.stderr) == (0, "")
