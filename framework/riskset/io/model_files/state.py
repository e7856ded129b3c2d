"""Fitted state as JSON and arrays, and back.

A value that JSON lacks is an object with one key, which says what it is. Records are named by class name alone, so
that files outlive a class's move to another module.
"""

import dataclasses
import math
import sys
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

import numpy as np

from riskset.compose.cause_specific import CauseSpecific, NoEvents
from riskset.errors import DataError, PluginError
from riskset.models.base import Model
from riskset.models.hook_methods import writes
from riskset.numerics.arrays import Array
from riskset.plugin.registry import registry

OWN_MODELS: dict[str, type[Model]] = {"riskset:cause-specific": CauseSpecific, "riskset:no-events": NoEvents}
FRAMEWORK_STATE = ("estimand_", "encoder_", "training_")


class UnsavableError(PluginError):
    """A model holds something other than arrays and plain values."""


class Packer:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._names: dict[int, str] = {}
        self._packages = {"riskset"}

    def pack(self, value: Any, where: str) -> Any:
        if isinstance(value, Enum) and _package(type(value)) in self._packages:
            return {"enum": [type(value).__name__, value.value]}
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            if id(value) not in self._names or isinstance(value, np.generic):
                self._names[id(value)] = f"arrays/{len(self.arrays)}.npy"
                self.arrays[self._names[id(value)]] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": self._names[id(value)]}
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if type(value) is float:
            return {"float": str(value)}
        if type(value) is range:
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, np.ndarray):
            return {"objects": [self.pack(value.ravel().tolist(), where), list(value.shape)]}
        if type(value) in (list, tuple, set, frozenset):
            items = [self.pack(item, where) for item in value]
            return items if type(value) is list else {type(value).__name__: items}
        if type(value) is dict:
            return {"dict": [[self.pack(key, where), self.pack(item, where)] for key, item in value.items()]}
        if isinstance(value, Model):
            return {"model": self._model(value)}
        if dataclasses.is_dataclass(value) and _package(type(value)) in self._packages:
            getattr(value, "_check_savable", lambda: None)()
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"record": [type(value).__name__, self._named(fields, where)]}
        raise UnsavableError(
            f"{where} holds a {type(value).__name__}, and a model file takes only arrays, plain values and dataclasses "
            "of them. The model can convert its state with _get_state and _set_state."
        )

    def _named(self, values: Mapping[str, Any], where: str) -> dict[str, Any]:
        return {name: self.pack(value, f"{where}.{name}") for name, value in values.items()}

    def _model(self, model: Model) -> dict[str, Any]:
        kind, entries = type(model), registry().entries("models")
        known = OWN_MODELS | {name: entry.item.model for name, entry in entries.items()}
        name = next((name for name, other in known.items() if other is kind), None)
        if name is None:
            raise PluginError(
                f"{kind.__name__} is not registered, so it could not be loaded again. Call "
                f"rs.register(rs.ModelSpec(name, {kind.__name__})), or add it with a plugin."
            )
        self._packages |= _packages_of(kind)
        parameters = model.get_params(deep=False)
        _refuse_code_in_formula(parameters["formula"])
        state = {key: value for key, value in vars(model).items() if key not in parameters}
        converted = None
        if state and writes(kind, "_get_state"):
            state, converted = {key: state[key] for key in FRAMEWORK_STATE}, model._get_state()
        return {
            "name": name,
            "package": str(entries[name].origin) if name in entries else "riskset",
            "parameters": self._named(parameters, kind.__name__),
            "state": self._named(state, kind.__name__),
            "converted": self.pack(converted, f"{kind.__name__}._get_state()"),
        }


class Unpacker:
    """Builds registered models, and the dataclasses of their own packages without calling their constructors."""

    def __init__(self, read_array: Callable[[str], Array]) -> None:
        self._read_array = read_array
        self._arrays: dict[str, Array] = {}
        self._packages: set[str] = set()
        self._classes: dict[str, list[type]] = {}

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "array" | "scalar":
                if content not in self._arrays:
                    self._arrays[content] = self._read_array(content)
                return self._arrays[content] if kind == "array" else self._arrays[content][()]
            case "float":
                return float(content)
            case "range":
                return range(*content)
            case "objects":
                return np.fromiter(self.unpack(content[0]), dtype=object).reshape(content[1])
            case "tuple" | "set" | "frozenset":
                return {"tuple": tuple, "set": set, "frozenset": frozenset}[kind](self.unpack(content))
            case "dict":
                return dict(self.unpack(content))
            case "enum":
                return next(each for each in self._classes[content[0]] if issubclass(each, Enum))(content[1])
            case "formula":
                from riskset.io.model_files.format_1_formulas import lift_formula

                return lift_formula(self.unpack(content))
            case "record":
                return self._record(*content)
            case "model":
                return self._model(**content)
        raise ValueError(f"it holds an unknown kind of value, {kind!r}")

    def _record(self, name: str, fields: Mapping[str, Any]) -> Any:
        for kind in self._classes.get(name, ()):
            if dataclasses.is_dataclass(kind) and _has_fields(kind, set(fields)):
                record = object.__new__(kind)
                for key, value in fields.items():
                    object.__setattr__(record, key, self.unpack(value))
                getattr(record, "_check_state", lambda: None)()
                return record
        raise ValueError(f"no record {name} with the fields {', '.join(fields)} is known")

    def _model(self, name: str, package: str, parameters: Any, state: Any, converted: Any) -> Model:
        entries = registry().entries("models")
        if name not in OWN_MODELS and name not in entries:
            raise DataError(
                f"The file holds the model {name!r} from {package}, which is not registered. Install that plugin."
            )
        kind = OWN_MODELS.get(name) or entries[name].item.model
        self._allow(_packages_of(kind))
        model = kind(**{key: self.unpack(value) for key, value in parameters.items()})
        _refuse_code_in_formula(model.formula)
        if shadowing := [key for key in state if _is_taken(kind, key)]:
            raise ValueError(f"its state would replace {kind.__name__}.{shadowing[0]}")
        vars(model).update({key: self.unpack(value) for key, value in state.items()})
        if converted is not None:
            model._set_state(self.unpack(converted))
        if state:
            model.training_.check_against(model.encoder_)
            model._check_state()
        return model

    def _allow(self, packages: set[str]) -> None:
        """Index the classes that these packages have already imported. Nothing is imported on a file's word."""
        import riskset.data.formula  # noqa: F401

        new = packages - self._packages
        self._packages |= new
        for module in [module for name, module in sys.modules.items() if name.partition(".")[0] in new]:
            for kind in vars(module).values():
                if isinstance(kind, type) and kind.__module__ == module.__name__ and not issubclass(kind, Model):
                    self._classes.setdefault(kind.__name__, []).append(kind)


def _refuse_code_in_formula(formula: Any) -> None:
    """A refit reads the parameter afresh, so it is held to the same list of functions as the fitted formula."""
    if formula is not None:
        from riskset.data.formula.algebra import refuse_code

        refuse_code(formula)


def _is_taken(kind: type[Model], name: str) -> bool:
    """Whether an attribute of this name would hide a method or a parameter."""
    return callable(getattr(kind, name, None)) or name.startswith("__") or name in kind.parameter_names()


def _has_fields(kind: Any, names: set[str]) -> bool:
    """A field with a default may be absent, as in a file from before the field was added."""
    fields = dataclasses.fields(kind)
    required = {field.name for field in fields if field.default is dataclasses.MISSING}
    return required <= names <= {field.name for field in fields}


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _packages_of(model: type) -> set[str]:
    return {_package(kind) for kind in model.__mro__ if issubclass(kind, Model)}
