import json
import subprocess
import sys
from pathlib import Path

import pytest

import riskset as rs
from riskset_plugins import Cox
from riskset_validation import load

HERE = Path(__file__).parent
# Auto's file is that of a stack, whose parts are each tried on their own.
MODELS = {name: spec for name, spec in rs.registered_models().items() if not spec.peer and name != "auto"}
SMALL = {"n_estimators": 3, "penalties": 4, "folds": 2}
FORMULA = "ns(a, df=2) + C(group, contr.sum) + poly(b, 2) + cr(a * b, df=2, constraints='center') + scale(b > 0)"


def make(name):
    if name == "formula":
        return Cox(formula=FORMULA, strata="c", missing="impute")
    if name == "cause-specific":
        return rs.CauseSpecific(Cox(formula="a + group"))
    if name == "stack":
        return rs.Stack({"a": Cox(formula="a"), "b": Cox(formula="b")}, folds=2)
    model = MODELS[name].model(**MODELS[name].check_params)
    return model.set_params(**{key: value for key, value in SMALL.items() if key in model.parameter_names()})


@pytest.mark.skipif(sys.platform != "linux", reason="The memory limit needs Linux.")
@pytest.mark.parametrize("name", [*MODELS, "formula", "cause-specific", "stack", "format 1"])
def test_no_changed_value_runs_text_crashes_or_fills_the_memory(name, tmp_path):
    sample, path = load("two-causes"), tmp_path / "model"
    X, y = sample.X[:60], sample.y[:60]
    if name == "format 1":
        path = HERE / "stored/version-1/cause-specific.model"
    else:
        model, one_event = make(name), rs.Outcome(y.time, y.event)
        rs.save(model.fit(X, one_event if isinstance(model, rs.HazardModel) else y), path, intervals=True)
    data = {"X": X.to_dict("list"), "time": y.time.tolist(), "cause": y.cause.tolist()}
    (tmp_path / "data").write_text(json.dumps(data))

    command = [sys.executable, HERE / "fuzzing.py", "data", path]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
    last_line = finished.stdout.rstrip().rpartition("\n")[2]
    assert finished.returncode == 0, f"{last_line}\n{finished.stderr[-1500:]}"
    assert not (tmp_path / "MARK").exists()
    counts = json.loads(last_line)
    assert min(counts["refused"], counts["used"]) > 10
