"""Made these files and their answers with riskset 0.1.0, and must not be run with any later version."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import questions

import riskset as rs

folder, expected = Path(__file__).parent, {}
questions.register()
for name, model in questions.models().items():
    rs.save(model.fit(*questions.rows_for(model)), folder / f"{name}.model", intervals=True)
    expected[name] = {}
    for question, ask in questions.questions(rs.load(folder / f"{name}.model")).items():
        with suppress(AttributeError, KeyError, rs.EstimandError):
            expected[name][question] = np.asarray(ask()).tolist()
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
