"""`rs.wrap`: a model class for each estimator, with that estimator's parameters and what it supports."""

import copy
import inspect
import uuid
from dataclasses import field
from functools import partial
from typing import Any

from riskset.compose.wrapping.base import Wrapped
from riskset.compose.wrapping.fitters import WrappedFitter, is_lifelines_fitter, refuse_other_fitters
from riskset.compose.wrapping.pipelines import HazardPipeline, IncidencePipeline
from riskset.compose.wrapping.survival_estimators import ScoringEstimator, WrappedEstimator
from riskset.errors import PluginError
from riskset.estimands import Supports
from riskset.models.base import Model
from riskset.models.hazard import HazardModel

RESERVED = ("steps", *Wrapped.__annotations__)


def wrap(estimator: Any, *, encode: bool | None = None) -> Any:
    """Another library's estimator as a riskset model. Fit it, or register it with `ModelSpec`.

    Args:
        estimator: One of these, whose parameters become the model's:

            - An estimator in the style of scikit-survival. It needs `fit(X, y)` with a structured y, and
              `predict_survival_function(X)` or `predict(X)`.
            - One of lifelines' regression fitters.
            - A scikit-learn `Pipeline` that ends in either of those, or in a riskset model. Its parameters are named
              `step__parameter`.
        encode: Whether riskset turns categories into indicators first. By default it does, unless a pipeline has a
            `ColumnTransformer` or an encoder.
    """
    if isinstance(estimator, type):
        raise PluginError(f"rs.wrap takes an estimator, not its class: rs.wrap({estimator.__name__}()).")
    if isinstance(estimator, Model):
        raise PluginError(f"{type(estimator).__name__} is a riskset model already, so it needs no wrapping.")
    encode = not _takes_categories(estimator) if encode is None else encode
    return class_for(copy.deepcopy(estimator), encode, uuid.uuid4().hex)()


def class_for(estimator: Any, encode: bool, wrap_id: str) -> type[Wrapped]:
    is_pipeline = hasattr(estimator, "steps")
    base = _base_for(estimator.steps[-1][1] if is_pipeline else estimator)
    parameters = {"steps": dict(estimator.steps)} if is_pipeline else _parameters(estimator, base)
    members: dict[str, Any] = {"estimator": estimator, "encode": encode, "wrap_id": wrap_id}
    members |= {"forwarded": tuple(parameters), "__module__": __name__}

    takes = Supports.NOTHING if encode else Supports.CATEGORIES
    if any(type(step).__name__.endswith("Imputer") for step in _within(estimator)):
        takes, parameters = takes | Supports.MISSING, parameters | {"missing": "keep"}
    if base is WrappedFitter and not is_pipeline and getattr(estimator, "strata", None):
        parameters |= {"strata": estimator.strata}
    members |= {"input_supports": takes, "__annotations__": dict.fromkeys(parameters, Any)}
    for name, value in parameters.items():
        is_plain = value is None or isinstance(value, str | int | float)
        members[name] = value if is_plain else field(default_factory=partial(copy.deepcopy, value))
    return type(type(estimator).__name__, (base,), members)


def _base_for(last: Any) -> type[Wrapped]:
    if isinstance(last, Model):
        return HazardPipeline if isinstance(last, HazardModel) else IncidencePipeline
    if is_lifelines_fitter(last):
        refuse_other_fitters(last)
        return WrappedFitter
    if hasattr(last, "steps"):
        raise PluginError("The last step is itself a pipeline. Put its steps into the outer one.")
    if not hasattr(last, "fit") or not (hasattr(last, "predict_survival_function") or hasattr(last, "predict")):
        raise PluginError(
            f"{type(last).__name__} needs the methods fit and predict_survival_function, or fit and predict, to be "
            "wrapped."
        )
    if getattr(last, "predict_proba", None) is not None:
        raise PluginError(f"{type(last).__name__} is a classifier. Use riskset_plugins.DiscreteHazard(classifier=...).")
    return ScoringEstimator if hasattr(last, "predict") else WrappedEstimator


def _parameters(estimator: Any, base: type[Wrapped]) -> dict[str, Any]:
    """The estimator's parameters, but for any whose name a model uses itself. Those stay as they were given."""
    if hasattr(estimator, "get_params"):
        found = estimator.get_params(deep=False)
    elif base is WrappedFitter:
        names = inspect.signature(type(estimator)).parameters
        found = {name: value for name, value in vars(estimator).items() if name in names}
    else:
        found = {}
    return {name: value for name, value in found.items() if not hasattr(base, name) and name not in RESERVED}


def _within(estimator: Any) -> list[Any]:
    """Every parameter of a pipeline at any depth, and so every step."""
    return list(estimator.get_params().values()) if hasattr(estimator, "steps") else []


def _takes_categories(estimator: Any) -> bool:
    """Whether this is a pipeline that chooses or encodes columns itself, or is a riskset model alone."""
    steps = [step for _, step in getattr(estimator, "steps", ())]
    names = [type(step).__name__ for step in _within(estimator)]
    is_model_alone = len(steps) == 1 and isinstance(steps[0], Model)
    return is_model_alone or any(name == "ColumnTransformer" or name.endswith("Encoder") for name in names)
