"""A model that was saved or pickled must come back with the same answers."""

import io
import pickle
import sys
import tempfile
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

import riskset as rs
from riskset.io.model_files.packing import UnsavableError
from riskset.plugin.registry import registered
from riskset_validation.checks.check import Check, CheckContext, predict_probabilities, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.results import Finding


def _all_answers(model: rs.Model, sample: Sample) -> np.ndarray:
    curves = predict_probabilities(model, sample.X, probe_times(sample.y))
    return np.append(curves, model.predict(sample.X, cause=model.causes_[0]))


def saving_changes_nothing(context: CheckContext) -> Finding:
    sample = context.sample
    model = context.fit(sample)
    with tempfile.TemporaryDirectory() as folder, registered(context.spec):
        try:
            rs.save(model, path := Path(folder, "model"))
        except UnsavableError as error:
            return Finding.info(str(error), caveat=f"It cannot be saved. {error}")
        before, after = _all_answers(model, sample), _all_answers(rs.load(path), sample)
    return Finding.compare(after, before, 0, "The answers change when the model is saved and loaded.")


def pickling_changes_nothing(context: CheckContext) -> Finding:
    sample = context.sample
    model = context.fit(sample)
    before, after = _all_answers(model, sample), _all_answers(_through_pickle(model), sample)
    return Finding.compare(after, before, 0, "The answers change when the model is pickled.")


def _through_pickle(model: rs.Model) -> rs.Model:
    """A copy made by the standard library's `pickle`, which stores classes and functions by name.

    A worker process cannot import those of the user's script, notebook or plugin file, although the user's own process
    can. So each of them that has a name at the top of its module is handed over beside the pickle.
    """
    by_name: list[Any] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type | FunctionType) or "<" in value.__qualname__:
                return None
            if value.__module__ != "__main__" and value.__module__ in sys.modules:
                return None
            by_name.append(value)
            return len(by_name) - 1

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: Any) -> Any:
            return by_name[position]

    stream = io.BytesIO()
    Pickler(stream).dump(model)
    stream.seek(0)
    return Unpickler(stream).load()


CHECKS = [
    Check(
        "saving",
        saving_changes_nothing,
        procedure="Saved a fit with rs.save, and loaded it.",
        advice="Keep all that the fit learns in names that end in _, or look at _get_state and _set_state.",
    ),
    Check(
        "pickle",
        pickling_changes_nothing,
        procedure="Copied a fit with pickle, which takes no lambda, and no class or function defined in a function.",
        advice="Look at what the fit keeps, and at any __getstate__.",
    ),
]
