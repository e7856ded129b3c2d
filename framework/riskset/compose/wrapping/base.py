"""What all wrapped estimators share: their parameters, their input, any steps of a pipeline, and pickling."""

import copy
from typing import TYPE_CHECKING, Any, ClassVar, Self, SupportsIndex
from weakref import WeakValueDictionary

import numpy as np

from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.estimands import Supports
from riskset.models.base import Model

if TYPE_CHECKING:
    import pandas as pd

_CLASSES: WeakValueDictionary[str, type["Wrapped"]] = WeakValueDictionary()


class Wrapped(Model):
    """The base of the classes that `wrap` makes, one for each estimator.

    Attributes:
        estimator, encode: The arguments of `wrap`.
        forwarded: The estimator's parameters, which are the model's too. A pipeline has the one parameter `steps`.
        input_supports: Whether the estimator takes categories and missing values.
        wrap_id: Tells this class from the others, in any process.
        transformers_: The fitted steps of a pipeline before its last, or None.
        estimator_: The fitted estimator, or the last step of a pipeline.
        dtypes_: The pandas type of each of the training columns.
    """

    estimator: ClassVar[Any]
    encode: ClassVar[bool]
    forwarded: ClassVar[tuple[str, ...]]
    input_supports: ClassVar[Supports]
    wrap_id: ClassVar[str]

    uses_design = True

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        return self.input_supports

    @property
    def last_step(self) -> Any:
        """The estimator as it was given, or the last step of a pipeline."""
        return list(vars(self)["steps"].values())[-1] if "steps" in self.forwarded else self.estimator

    def set_params(self, **parameters: Any) -> Self:
        """In a pipeline, a step's name replaces that step, as it does in scikit-learn."""
        for name in [name for name in parameters if "steps" in self.forwarded and name in vars(self)["steps"]]:
            vars(self)["steps"] = vars(self)["steps"] | {name: parameters.pop(name)}
        return super().set_params(**parameters)

    def __call__(self, **changes: Any) -> Self:
        """An unfitted copy, with some parameters changed. So a wrapped estimator can also stand for its class."""
        return self.clone(**changes)

    @property
    def __name__(self) -> str:
        return type(self).__qualname__.rpartition(".")[2]

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (type(self),)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A class that `wrap` made has no name to be pickled by, so the pickle says how to make it again."""
        if "wrap_id" not in vars(type(self)):
            return super().__reduce_ex__(protocol)
        _CLASSES[self.wrap_id] = type(self)
        return _blank_model, (self.wrap_id, self.estimator, self.encode), vars(self)

    def fit_transformers(self, X: Design, y: Outcome) -> Any:
        """Set `transformers_`, and `estimator_` to an unfitted copy. Returns the table to fit that on."""
        self.dtypes_ = {} if self.encode else {name: X.table.pandas_type(name) for name in X.encoder.roles.predictors}
        self.transformers_: Any = None
        if "steps" not in self.forwarded:
            self.estimator_ = copy.deepcopy(self.estimator)
            for name in self.forwarded:
                setattr(self.estimator_, name, copy.deepcopy(getattr(self, name)))
            return self.transformed(X)
        *before, (_, self.estimator_) = copy.deepcopy(list(vars(self)["steps"].items()))
        if not before:
            return self.transformed(X)
        table, self.transformers_ = self.transformed(X), type(self.estimator)(before)
        return self.transformers_.fit_transform(table, y if isinstance(self.estimator_, Model) else y.to_structured())

    def transformed(self, X: Design) -> Any:
        """The rows as `estimator_` takes them: a frame if the user's table has names, and through any transformers."""
        table = self._frame(X) if X.encoder.named or not self.encode else X.matrix.copy()
        return table if self.transformers_ is None else self.transformers_.transform(table)

    def _frame(self, X: Design) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(X.matrix.copy(), index=X.table.index, columns=list(X.columns))
        for term in () if self.encode else X.terms.values():
            if term.levels is not None and len(term.columns) == 1 and term.name in frame:
                codes = np.nan_to_num(X.matrix[:, term.columns.start], nan=-1).astype(np.intp)
                frame[term.name] = pd.Categorical.from_codes(codes, term.levels)
        if self.encode:
            return frame
        # Imputed or new values need not fit the type of a training column.
        fitting = {name: kind for name, kind in self.dtypes_.items() if name in frame and _fits(frame[name], kind)}
        return frame.astype(fitting)


def _fits(values: "pd.Series", dtype: str) -> bool:
    """Whether a column loses nothing in the user's own type, by which a pipeline may choose it."""
    if values.dtype == "category" or dtype.lower().startswith("float"):
        return True
    if dtype.lower().startswith("bool"):
        return bool(values.isin([0, 1]).all())
    return "int" in dtype.lower() and bool((values % 1 == 0).all() and (values.astype(dtype) == values).all())


def _blank_model(wrap_id: str, estimator: Any, encode: bool) -> Wrapped:
    """An instance with no attributes yet, and of the very class that was pickled if this process has it."""
    from riskset.compose.wrapping.classes import class_for

    if (kind := _CLASSES.get(wrap_id)) is None:
        kind = _CLASSES[wrap_id] = class_for(estimator, encode, wrap_id)
    return object.__new__(kind)
