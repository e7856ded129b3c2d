"""Save one file for each model in the current format. Run this once when the format's version is raised.

The files of a released version are never made again: every later version has to open them as they are.
"""

import json
from pathlib import Path

import riskset as rs
from riskset.io.model_files.archive import VERSION
from riskset_plugins import Cox
from riskset_validation import load

folder = Path(__file__).parent / f"version-{VERSION}"
folder.mkdir()
models = {name: spec.model(**spec.check_params) for name, spec in rs.registered_models().items() if not spec.peer}
models["cause-specific"] = rs.CauseSpecific(Cox(formula="ns(a, df=3) + bs(b, df=4) + group", strata="c"))
predictions = {}
for name, model in models.items():
    sample = load("one-cause" if isinstance(model, rs.HazardModel) else "two-causes")
    model.set_params(**{"n_estimators": 3} if "n_estimators" in model.parameter_names() else {})
    rs.save(model.fit(sample.X[:120], sample.y[:120]), folder / f"{name}.model")
    predictions[name] = model.predict_incidence(load("one-cause").X[:3], [2, 9], cause=1).values.tolist()
(folder / "predictions.json").write_text(json.dumps(predictions) + "\n")
