"""Fitted state as JSON and arrays.

A value that JSON lacks is an object with one key, which says what it is. A class that is declared with `stored` is
named by its tag. A plugin's undeclared dataclasses are named by their class names.
"""

import dataclasses
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

from riskset.compose.cause_specific import CauseSpecific, NoEvents
from riskset.compose.stacking import Stack
from riskset.curves.curves import Curves
from riskset.errors import PluginError
from riskset.io.model_files.estimators import estimator_to_bytes, is_estimator
from riskset.models.base import Model
from riskset.models.hook_methods import writes
from riskset.models.inputs import inputs_of
from riskset.models.risk_score import RiskScoreModel
from riskset.numerics.arrays import Array
from riskset.plugin.registry import registry
from riskset.storage import Storage, storage_of

OWN_MODELS: dict[str, type[Model]] = {
    "riskset:cause-specific": CauseSpecific,
    "riskset:no-events": NoEvents,
    "riskset:stack": Stack,
}
# These packages declare all that they store. Their other classes may change at any time, so no file may hold them.
OWN_PACKAGES = frozenset({"riskset", "riskset_plugins"})
USE_PICKLE = "Otherwise use pickle, for files that only you will load."


class UnsavableError(PluginError):
    """A model holds something other than arrays and plain values."""


class Packer:
    """Turns a model into JSON, and gathers its `arrays`, by their names in the file, and its `packages`."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._names: dict[int, str] = {}
        self.packages = {"riskset"}
        self._trusted: list[str] = []

    def pack(self, value: Any, where: str) -> Any:
        """`where` is the path of attributes that leads to the value, for messages."""
        if isinstance(value, Enum) and self._can_be_found(type(value)):
            storage = storage_of(type(value))
            return {"enum": [type(value).__name__ if storage is None else storage.tag, self.pack(value.value, where)]}
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            if id(value) not in self._names or isinstance(value, np.generic):
                self._names[id(value)] = f"arrays/{len(self.arrays)}.npy"
                self.arrays[self._names[id(value)]] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": self._names[id(value)]}
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if type(value) is float:
            return {"float": str(value)}
        if type(value) in (bytes, bytearray):
            return {type(value).__name__: self.pack(np.frombuffer(value, dtype=np.uint8), where)}
        if type(value) is range:
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, np.ndarray):
            return {"objects": [self.pack(value.ravel().tolist(), where), list(value.shape)]}
        if type(value) is list:
            return [self.pack(item, where) for item in value]
        if type(value) in (tuple, set, frozenset):
            return {type(value).__name__: [self.pack(item, where) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.pack(key, where), self.pack(item, where)] for key, item in value.items()]}
        if isinstance(value, Model):
            return {"model": self._model(value)}
        if type(value) is Curves or (dataclasses.is_dataclass(value) and self._can_be_found(type(value))):
            return self._record(value, where)
        if is_estimator(value):
            try:
                return {"estimator": self.pack(estimator_to_bytes(value, self._trusted), where)}
            except ValueError as reason:
                raise UnsavableError(f"{where} holds a {type(value).__name__}, but {reason}. {USE_PICKLE}") from None
        raise UnsavableError(
            f"{where} holds a {type(value).__name__}, and a model file takes only arrays, bytes, plain values and "
            "dataclasses of them. Give the model a _get_state() that returns those, such as the bytes of a booster, "
            f"and a _set_state(state) that rebuilds it. {USE_PICKLE}"
        )

    def _can_be_found(self, kind: type) -> bool:
        """Whether loading will know this class."""
        package = package_of(kind)
        return package in self.packages and (package not in OWN_PACKAGES or storage_of(kind) is not None)

    def _named(self, values: Mapping[str, Any], where: str) -> dict[str, Any]:
        return {name: self.pack(value, f"{where}.{name}") for name, value in values.items()}

    def _record(self, record: Any, where: str) -> dict[str, Any]:
        storage = storage_of(type(record))
        if storage is None:
            fields = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
            return {"dataclass": [type(record).__name__, self._named(fields, where)]}
        if hasattr(record, "_check_savable"):
            record._check_savable()
        fields = {name: getattr(record, attribute) for name, attribute in storage.attributes.items()}
        return {"record": {"tag": storage.tag, "version": storage.version, "fields": self._named(fields, where)}}

    def _model(self, model: Model) -> dict[str, Any]:
        kind, entries = type(model), registry().entries("models")
        known = OWN_MODELS | {name: entry.item.model for name, entry in entries.items()}
        name = next((name for name, other in known.items() if other is kind), None)
        if name is None:
            raise PluginError(
                f"{kind.__name__} is not registered, so it could not be loaded again. Call "
                f"rs.register(rs.ModelSpec(name, type(model))), or add it with a plugin."
            )
        self.packages |= packages_of(kind)
        self._trusted += kind.trusted_types
        parameters = model.get_params(deep=False)
        refuse_code_in_formulas(model)
        state = {key: value for key, value in vars(model).items() if key not in parameters}
        converted = None
        if state and writes(kind, "_get_state"):
            kept = (*_fitted_by_the_framework(kind), "converged_")
            state, converted = {key: state[key] for key in kept if key in state}, model._get_state()
        name_in_file = {attribute: key for each in declarations(kind) for key, attribute in each.attributes.items()}
        # The state comes first, since what cannot be saved in a parameter is in its fitted copy too, with more.
        fields = self._named({name_in_file.get(key, key): value for key, value in state.items()}, kind.__name__)
        return {
            "name": name,
            "package": str(entries[name].origin) if name in entries else "riskset",
            "parameters": self._named(parameters, kind.__name__),
            "versions": {each.tag: each.version for each in declarations(kind)},
            "state": fields,
            "converted": self.pack(converted, f"{kind.__name__}._get_state()"),
        }


def _fitted_by_the_framework(model: type[Model]) -> list[str]:
    """The attributes that no author sets, and that `_get_state` therefore need not return."""
    bases = declarations(RiskScoreModel if issubclass(model, RiskScoreModel) else Model)
    return [attribute for base in bases for attribute in base.attributes.values()]


def declarations(model: type[Model]) -> list[Storage]:
    """What a model's class and each of its bases declare, from `Model` down."""
    return [storage for kind in reversed(model.__mro__) if (storage := storage_of(kind)) is not None]


def refuse_code_in_formulas(model: Model) -> None:
    """A refit reads the parameters afresh, so they are held to the same list of functions as a fitted formula."""
    for formula in inputs_of(model).formulas:
        from riskset.data.formula.algebra import refuse_code

        refuse_code(formula)


def package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def packages_of(model: type) -> set[str]:
    return {package_of(kind) for kind in model.__mro__ if issubclass(kind, Model)}
