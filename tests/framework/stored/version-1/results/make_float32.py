"""Made the float32 files and their answers with riskset 0.1.0, and must not be run with any later version."""

import json
from pathlib import Path

import numpy as np

import riskset as rs

folder, random = Path(__file__).parent, np.random.default_rng(0)
x, time = random.normal(size=(40, 1)).round(2), random.integers(1, 20, 40) / 10
event = random.random(40) < 0.8
y, asked = rs.Outcome(time.astype(np.float32), event), np.unique(time).astype(np.float32)
expected = {"x": x.tolist(), "time": time.tolist(), "event": event.tolist()}
for name in ("cox", "kaplan-meier", "forest"):
    model = rs.create(name, **{"n_estimators": 3} if name == "forest" else {}).fit(x, y)
    rs.save(model, folder / f"float32-{name}.model")
    expected[name] = model.predict_survival(x[:2], asked, given=np.float32(0.2)).values.tolist()
expected["residuals"] = rs.create("cox").fit(x, y).residuals(x, y).tolist()
(folder / "float32.json").write_text(json.dumps(expected) + "\n")
