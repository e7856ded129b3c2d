"""Estimators in the style of scikit-survival, as riskset models."""

import copy
import uuid
from collections.abc import Hashable
from dataclasses import field
from functools import partial
from typing import Any, ClassVar, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np

from riskset.data.outcome import Outcome
from riskset.errors import PluginError
from riskset.models.hazard import HazardModel
from riskset.numerics.arrays import Floats
from riskset.numerics.steps import step_values


class Wrapped(HazardModel):
    """The base of the classes that `wrap` makes."""

    estimator: ClassVar[Any]
    forwarded: ClassVar[tuple[str, ...]]
    wrap_id: ClassVar[str]

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A class that `wrap` made has no name to be pickled by, so the pickle says how to make it again."""
        if "wrap_id" not in vars(type(self)):
            return super().__reduce_ex__(protocol)
        _CLASSES[self.wrap_id] = type(self)
        return _blank_model, (self.wrap_id, self.estimator), vars(self)

    def _fit(self, X: Floats, y: Outcome) -> None:
        self.estimator_ = copy.deepcopy(self.estimator)
        for name in self.forwarded:
            setattr(self.estimator_, name, copy.deepcopy(getattr(self, name)))
        self.estimator_.fit(X.copy(), y.to_structured())

    def _survival(self, X: Floats, times: Floats) -> tuple[Floats, Floats]:
        """On the estimator's own times, since its step functions may be wrong before the first of them."""
        functions = self.estimator_.predict_survival_function(X.copy())
        if not hasattr(functions[0], "x"):
            return self.estimator_.unique_times_, functions
        grid = np.unique(np.concatenate([function.x for function in functions]))
        return grid, np.array([step_values(f.x, np.asarray(f(f.x), dtype=float), grid, 1.0) for f in functions])


_CLASSES: WeakValueDictionary[str, type[HazardModel]] = WeakValueDictionary()


def _blank_model(wrap_id: str, estimator: Any) -> HazardModel:
    """An instance with no attributes yet, and of the very class that was pickled if this process has it."""
    return object.__new__(_CLASSES.get(wrap_id) or wrap(estimator))


def wrap(estimator: Any) -> type[HazardModel]:
    """A model class, ready for `ModelSpec`, from an unfitted estimator in the style of scikit-survival.

    The estimator needs `fit(X, y)` with a structured y, and `predict_survival_function(X)`. That returns step
    functions with their times as `.x`, or rows × `unique_times_`. Its `predict`, if any, is the risk score, and the
    parameters that its `get_params` lists become the model's.
    """
    name = type(estimator).__name__
    if isinstance(estimator, type):
        raise PluginError(f"rs.wrap takes an estimator, not its class: rs.wrap({estimator.__name__}()).")
    for method in ("fit", "predict_survival_function"):
        if not hasattr(estimator, method):
            raise PluginError(f"{name} has no method {method}, so it cannot be wrapped.")
    parameters = estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    parameters = {key: value for key, value in parameters.items() if not hasattr(Wrapped, key) and key != "estimator"}
    members: dict[str, Any] = {
        key: field(default_factory=partial(copy.copy, value)) for key, value in parameters.items()
    }
    members |= {key: value for key, value in parameters.items() if isinstance(value, Hashable)}
    members |= {"__annotations__": dict.fromkeys(parameters, Any), "__module__": __name__}
    members |= {"estimator": estimator, "forwarded": tuple(parameters), "wrap_id": uuid.uuid4().hex}
    if hasattr(estimator, "predict"):
        members["_risk"] = lambda self, X: self.estimator_.predict(X.copy())
    return type(name, (Wrapped,), members)
