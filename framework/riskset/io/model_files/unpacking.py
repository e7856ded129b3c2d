"""Fitted state, built again from the JSON and arrays that `packing` made."""

import dataclasses
import sys
from collections.abc import Mapping
from dataclasses import MISSING
from enum import Enum
from importlib import import_module
from typing import Any

import numpy as np

from riskset.curves.curves import Curves
from riskset.errors import DataError, PluginError
from riskset.io.model_files.estimators import estimator_from_bytes
from riskset.io.model_files.packing import (
    OWN_MODELS,
    OWN_PACKAGES,
    declarations,
    package_of,
    packages_of,
    refuse_code_in_formulas,
)
from riskset.models.base import Model
from riskset.numerics.arrays import Array
from riskset.plugin.registry import registry
from riskset.storage import DECLARED, Fields, Storage, storage_of

# The modules with stored records that `import riskset` leaves for later.
LATE_MODULES = (
    "riskset.analysis.inspection",
    "riskset.analysis.scoring",
    "riskset.data.formula",
    "riskset.models.distribution_curves",
    "riskset.nonparametric.group_tests",
    "riskset.regression.residuals",
)


class Unpacker:
    """Builds registered models, and the records of their own packages. Nothing is imported on a file's word."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = arrays
        self._packages: set[str] = set()
        self._trusted: list[str] = []
        self._declared: dict[str, dict[tuple[str, str], type]] = {}
        self._undeclared: dict[str, list[type]] = {}

    def unpack(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.unpack(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "array":
                return self._arrays[content]
            case "scalar":
                return self._arrays[content][()]
            case "float":
                return float(content)
            case "bytes" | "bytearray":
                return {"bytes": bytes, "bytearray": bytearray}[kind](self.unpack(content).tobytes())
            case "estimator":
                return estimator_from_bytes(self.unpack(content), self._trusted)
            case "range":
                return range(*content)
            case "objects":
                return np.fromiter(self.unpack(content[0]), dtype=object).reshape(content[1])
            case "tuple" | "set" | "frozenset":
                return {"tuple": tuple, "set": set, "frozenset": frozenset}[kind](self.unpack(content))
            case "dict":
                return dict(self.unpack(content))
            case "enum":
                return self._enum(*content)
            case "formula of format 1":
                from riskset.io.model_files.format_1_formulas import lift_formula

                return lift_formula(self.unpack(content))
            case "record":
                return self._record(**content)
            case "dataclass":
                return self._dataclass(*content)
            case "model":
                return self._model(**content)
        raise ValueError(f"it holds an unknown kind of value, {kind!r}")

    def _named(self, nodes: Mapping[str, Any]) -> Fields:
        return {name: self.unpack(node) for name, node in nodes.items()}

    def _enum(self, name: str, value: Any) -> Enum:
        for kind in (*self._declared.get(name, {}).values(), *self._undeclared.get(name, ())):
            if issubclass(kind, Enum):
                return kind(self.unpack(value))
        raise ValueError(f"no enum {name} is known")

    def _record(self, tag: str, version: int, fields: Mapping[str, Any]) -> Any:
        if tag not in self._declared:
            for module in LATE_MODULES:
                import_module(module)
            self._index({"riskset"})
        if tag not in self._declared:
            raise ValueError(f"no record {tag} is known; a newer riskset or plugin may have saved it")
        kind, *others = self._declared[tag].values()
        if others:
            raise PluginError(f"{kind.__name__} and {others[0].__name__} share the tag {tag!r}. Give each its own.")
        return self._declared_record(kind, version, self._named(fields))

    def _declared_record(self, kind: type, version: int, fields: Fields) -> Any:
        storage = storage_of(kind)
        assert storage is not None
        upgraded = _upgraded(storage, version, fields)
        if unknown := set(upgraded) - set(storage.attributes):
            raise ValueError(f"{storage.tag} has no field {min(unknown)}, and no upgrade removes it")
        attributes = {storage.attributes[name]: value for name, value in upgraded.items()}
        return Curves(**attributes) if kind is Curves else _build(kind, attributes)

    def _dataclass(self, name: str, fields: Mapping[str, Any]) -> Any:
        """A dataclass that was saved undeclared. If it has been declared since, the file holds its version 1."""
        for kind in self._undeclared.get(name, ()):
            if storage_of(kind) is not None:
                return self._declared_record(kind, 1, self._named(fields))
            if dataclasses.is_dataclass(kind) and _has_fields(kind, set(fields)):
                return _build(kind, self._named(fields))
        raise ValueError(f"no record {name} with the fields {', '.join(fields)} is known")

    def _model(self, name: str, package: str, parameters: Any, versions: Any, state: Any, converted: Any) -> Model:
        entries = registry().entries("models")
        if name not in OWN_MODELS and name not in entries:
            raise DataError(
                f"The file holds the model {name!r} from {package}, which is not registered. Install that plugin."
            )
        kind = OWN_MODELS.get(name) or entries[name].item.model
        self._index(packages_of(kind) - self._packages)
        self._trusted += kind.trusted_types
        if unknown := set(parameters) - set(kind.parameter_names()):
            raise DataError(f"The file sets the parameter {min(unknown)!r}, which the installed {kind.__name__} lacks.")
        model = kind(**self._named(parameters))
        refuse_code_in_formulas(model)
        if not state:  # An unfitted model, given as a parameter.
            return model

        attributes = _fitted_attributes(declarations(kind), versions, self._named(state))
        if shadowing := [key for key in attributes if _is_taken(kind, key)]:
            raise ValueError(f"its state would replace {kind.__name__}.{shadowing[0]}")
        vars(model).update(attributes)
        if converted is not None:
            model._set_state(self.unpack(converted))
        model.training_.check_against(model.encoder_)
        model._check_state()
        return model

    def _index(self, packages: set[str]) -> None:
        """Note the classes that these packages have already imported."""
        self._packages |= packages
        for kind in list(DECLARED):
            if package_of(kind) in packages & OWN_PACKAGES:
                self._note(kind)
        if outside := packages - OWN_PACKAGES:
            for name, module in list(sys.modules.items()):
                members = vars(module).values() if name.partition(".")[0] in outside else ()
                for kind in members:
                    if isinstance(kind, type) and kind.__module__ == name:
                        self._note(kind)

    def _note(self, kind: type) -> None:
        if issubclass(kind, Model):
            return
        if (storage := storage_of(kind)) is not None:
            self._declared.setdefault(storage.tag, {})[kind.__module__, kind.__qualname__] = kind
        if package_of(kind) not in OWN_PACKAGES:
            self._undeclared.setdefault(kind.__name__, []).append(kind)


def _fitted_attributes(declared: list[Storage], versions: Mapping[str, int], fields: Fields) -> Fields:
    """A model's fields, upgraded by each of its classes in turn, under today's names. Undeclared ones keep theirs."""
    for tag in set(versions) - {storage.tag for storage in declared}:
        _check_version(tag, versions[tag], newest=1)  # Code that declares nothing knows only version 1.
    attribute_of = {name: attribute for storage in declared for name, attribute in storage.attributes.items()}
    for storage in declared:
        own = {name: value for name, value in fields.items() if name in storage.attributes or name not in attribute_of}
        others = {name: value for name, value in fields.items() if name not in own}
        fields = others | _upgraded(storage, versions.get(storage.tag, 1), own)
    return {attribute_of.get(name, name): value for name, value in fields.items()}


def _upgraded(storage: Storage, version: int, fields: Fields) -> Fields:
    _check_version(storage.tag, version, storage.version)
    return storage.upgrade(fields, version)


def _check_version(tag: str, version: int, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"{tag} has no version {version!r}")
    if version > newest:
        raise DataError(
            f"The file holds version {version} of {tag}, and the installed code reads up to version {newest}. "
            "Upgrade the package that it comes from."
        )


def _build(kind: Any, attributes: Fields) -> Any:
    """A dataclass with these attributes. Its constructor, which could do anything, is not called."""
    if not _has_fields(kind, set(attributes)):
        raise ValueError(f"{kind.__name__} does not have the fields {', '.join(attributes)}")
    record = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name in attributes:
            value = attributes[field.name]
        else:
            value = field.default if field.default_factory is MISSING else field.default_factory()
        object.__setattr__(record, field.name, value)
    if hasattr(record, "_check_state"):
        record._check_state()
    return record


def _has_fields(kind: Any, names: set[str]) -> bool:
    """A field with a default may be absent, as in a file from before the field was added."""
    fields = dataclasses.fields(kind)
    required = {field.name for field in fields if field.default is MISSING and field.default_factory is MISSING}
    return required <= names <= {field.name for field in fields}


def _is_taken(kind: type[Model], name: str) -> bool:
    """Whether an attribute of this name would hide a method or a parameter."""
    return callable(getattr(kind, name, None)) or name.startswith("__") or name in kind.parameter_names()
