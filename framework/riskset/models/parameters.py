"""Models as keyword-only dataclasses that follow scikit-learn's conventions without importing it."""

import copy
import dataclasses
from collections.abc import Mapping
from functools import cache, partial
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Self, dataclass_transform, get_args

import numpy as np

from riskset.errors import DataError, listing, suggest

SIMPLE_TYPES: dict[type, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: ((bool, np.bool_, Integral), "true or false"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
}


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class Parameterised:
    """A class whose annotated attributes are its parameters."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in vars(cls).get("__annotations__", {}):
            if _is_estimator(default := vars(cls).get(name)) and "ClassVar" not in str(cls.__annotations__[name]):
                # Each model needs its own copy, or setting `name__parameter` on one would change them all.
                setattr(cls, name, dataclasses.field(default_factory=partial(_clone, default)))
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False, init="__init__" not in vars(cls))

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [field.name for field in _parameter_fields(cls)]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. With `deep`, those of a model within it appear too, as `part__parameter`."""
        parameters = {name: getattr(self, name) for name in self.parameter_names()}
        for outer, value in inner_estimators(self).items() if deep else ():
            parameters |= {f"{outer}__{name}": inner for name, inner in value.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        for name in sorted(parameters, key=lambda name: "__" in name):
            if name not in (known := self.get_params(deep="__" in name)):
                raise DataError(
                    f"{type(self).__name__} has no parameter {name!r}.{suggest(name, known)} "
                    f"Its parameters are: {listing(known, limit=30)}."
                )
            if name in self.parameter_names():
                setattr(self, name, parameters[name])
                continue
            for outer, estimator in inner_estimators(self).items():
                if name.startswith(f"{outer}__"):
                    estimator.set_params(**{name.removeprefix(f"{outer}__"): parameters[name]})
        return self

    def clone(self, **changes: Any) -> Self:
        """An unfitted copy, with some parameters changed."""
        parameters = {name: _clone(value) for name, value in self.get_params(deep=False).items()}
        return type(self)(**parameters).set_params(**changes)

    def __repr__(self) -> str:
        values = ((field, repr(getattr(self, field.name))) for field in _parameter_fields(type(self)))
        changed = [f"{field.name}={value}" for field, value in values if value != repr(field.default)]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(categorical=True, string=True, allow_nan=getattr(self, "missing", "") != "raise")
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's metadata routing that a model asks for nothing, since weights are part of the outcome."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        # `Pipeline.score` always routes a sample_weight. This lets None through, and refuses any other.
        request.score.add_request(param="sample_weight", alias=None)
        return request


def inner_estimators(model: Parameterised) -> dict[str, Any]:
    """The parameters that have parameters of their own: by their name or, within a mapping, by their label."""
    found = {}
    for name in model.parameter_names():
        value = getattr(model, name)
        for label, item in value.items() if isinstance(value, Mapping) else [(name, value)]:
            if _is_estimator(item):
                found[str(label)] = item
    return found


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)  # scikit-learn's convention.


def check_parameter_types(model: Parameterised) -> None:
    """Hold each parameter that is annotated as a number, flag or text to that."""
    for name, (kinds, wording) in _simple_types(type(model)).items():  # type: ignore[arg-type]
        if not isinstance(value := getattr(model, name), kinds):
            raise DataError(f"{name} must be {wording}, not {value!r}.")


def _parameter_fields(kind: type[Parameterised]) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(kind) if field.init]  # type: ignore[arg-type]


@cache
def _simple_types(model: type[Parameterised]) -> dict[str, tuple[tuple[Any, ...], str]]:
    found = {}
    for field in _parameter_fields(model):
        parts = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
        if all(isinstance(part, type) and part in SIMPLE_TYPES for part in parts):
            # `depth: int = None` is a common way to write an optional parameter.
            kinds, words = zip(*(SIMPLE_TYPES[part] for part in parts), strict=True)
            found[field.name] = (*kinds, type(field.default)), " or ".join(words)
    return found


def _clone(value: Any) -> Any:
    if isinstance(value, Parameterised):
        return value.clone()
    if isinstance(value, Mapping):
        return {key: _clone(inner) for key, inner in value.items()}
    return copy.deepcopy(value)
