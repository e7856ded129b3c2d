"""The calls that every model offers its users, and the methods that every author may write."""

from collections.abc import Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.encoding import Encoder
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.table import as_table
from riskset.errors import DataError, NotFittedError
from riskset.estimands import Estimand, Quantity, Supports
from riskset.metrics.concordance import concordance_at_risk_if_needed
from riskset.models.capabilities import Capabilities
from riskset.models.hook_methods import adopt_from_mixins, not_written, placeholder
from riskset.models.inputs import Inputs, inputs_of
from riskset.models.interface import Interface, interface_of
from riskset.models.parameters import Parameterised, check_parameter_types
from riskset.models.prediction import predict_curves
from riskset.models.training import Training
from riskset.numerics.arrays import Floats
from riskset.storage import stored

if TYPE_CHECKING:
    from riskset.models.contributions.result import Contributions


@stored("riskset.model", ["estimand_", "encoder_", "training_"])
class Model(Parameterised):
    """The base of `HazardModel`, `CauseSpecificModel` and `IncidenceModel`. Subclass one of those.

    Its only private methods are those that an author may write. The work behind the public calls is done by two other
    objects, `Inputs` and `Interface`, so a plugin's own helpers can have any other name.

    Args:
        formula: The predictors, such as "age + C(stage) + ns(size, df=3)". By default all other columns.
        strata: The column, or columns, of X within whose values the baseline differs.
        offset: The column of X that enters the linear predictor with a coefficient of 1.
        missing: What to do with missing predictors: "raise"; "drop" the rows; "impute" the mean or the
            commonest level; or "keep" them, for a model that takes NaN.
        unseen: What a level that the fit did not have means at prediction: "raise" an error, or count it as
            "missing", so that it follows `missing`. A new stratum is always an error.

    Attributes:
        supports: The kinds of data that the backend handles.
        smooth: Whether its curves are continuous. By default they jump at the training event times.
        uses_design: Whether it receives a `Design` in place of the bare matrix. Support for strata,
            offsets or categories implies this.
        ignores_predictors: Whether it looks at no column of X but the strata.
        joint: Whether its causes are modelled together, so that their incidences sum to at most 1.
        why_no_errors: What to tell a user who asks for standard errors or intervals, if there is a reason for none.
        trusted_types: Types that skops does not trust, but that may be in a scikit-learn estimator in its files.
        estimand_, encoder_, training_: What a fit estimates, how it encodes X, and its training data in outline.
        converged_: False if an iterative fit stopped short. Such a model warns whenever it predicts.
    """

    formula: str | None = None
    strata: str | Sequence[str] | None = None
    offset: str | None = None
    missing: str = "raise"
    unseen: str = "raise"

    supports: ClassVar[Supports] = Supports.NOTHING
    smooth: ClassVar[bool] = False
    uses_design: ClassVar[bool] = False
    ignores_predictors: ClassVar[bool] = False
    joint: ClassVar[bool] = True
    why_no_errors: ClassVar[str | None] = None
    trusted_types: ClassVar[Sequence[str]] = ()

    __inputs__: ClassVar[type[Inputs]] = Inputs
    __interface__: ClassVar[type[Interface]] = Interface

    if TYPE_CHECKING:  # These are results. Annotated in the class itself, they would become parameters.
        estimand_: Estimand = field(init=False)
        encoder_: Encoder = field(init=False)
        training_: Training = field(init=False)
    converged_ = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        adopt_from_mixins(cls)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a table X (pandas, polars, Arrow, NumPy, SciPy sparse or a dict of columns) and an `Outcome`."""
        try:
            X, y = start_fit(self, X, y)
            self._fit(X, y)
            interface_of(self).finish_fit(X, y)
        except BaseException:
            _forget_fit(self)
            raise
        return self

    def predict(self, X: Any, cause: Any = None) -> Floats:
        """A risk score for each row: higher means an earlier event."""
        cause = find_cause(cause, self.causes_)
        return inputs_of(self).for_each_row(X, lambda design: interface_of(self).risk(design, cause))

    def predict_survival(
        self,
        X: Any,
        times: Any = None,
        *,
        cause: Any = None,
        level: float | None = None,
        given: Any = None,
        extend: bool = False,
    ) -> Curves:
        """The probability of being free of every event: one curve for each row of X.

        Args:
            X: The rows to predict for, as for `fit`; or one row, as a dict or a pandas series; or a list of dicts.
                Columns are matched by name.
            times: The times wanted, in any order. By default whole curves, which can be asked about any time.
            cause: Which cause, where the fit has several. Survival takes none.
            level: Adds standard errors and pointwise intervals at this level, such as 0.95.
            given: The time already survived, as one number or one for each row. `times` still count from 0;
                `remaining()` on the curves counts from `given`.
            extend: Past the end of follow-up hold a step curve's last value, or extrapolate a smooth one.
                Without it the values there are NaN.
        """
        return predict_curves(self, Quantity.SURVIVAL, X, times, cause, level, given, extend)

    def predict_cumulative_hazard(
        self,
        X: Any,
        times: Any = None,
        *,
        cause: Any = None,
        level: float | None = None,
        given: Any = None,
        extend: bool = False,
    ) -> Curves:
        """The cumulative hazard of the event, or of one cause. The arguments are as for `predict_survival`."""
        return predict_curves(self, Quantity.CUMULATIVE_HAZARD, X, times, cause, level, given, extend)

    def predict_incidence(
        self,
        X: Any,
        times: Any = None,
        *,
        cause: Any = None,
        level: float | None = None,
        given: Any = None,
        extend: bool = False,
    ) -> Curves:
        """The probability of having had the event, or one cause. The arguments are as for `predict_survival`."""
        return predict_curves(self, Quantity.INCIDENCE, X, times, cause, level, given, extend)

    def predict_event_free(
        self, X: Any, times: Any = None, *, level: float | None = None, given: Any = None, extend: bool = False
    ) -> Curves:
        """The probability of no event of any cause. It is `predict_survival`, under its name for competing risks."""
        return self.predict_survival(X, times, level=level, given=given, extend=extend)

    def predict_hazard(
        self, X: Any, times: Any = None, *, cause: Any = None, level: float | None = None, extend: bool = False
    ) -> Curves:
        """The hazard rate of the event, or of one cause, for a model with smooth curves."""
        return predict_curves(self, Quantity.HAZARD, X, times, cause, level, None, extend)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance, averaged over the causes. A stratified fit compares rows within strata."""
        inputs, interface = inputs_of(self), interface_of(self)
        y = inputs.outcome_to_score(y)
        y.require_exact_times('Harrell\'s concordance, unlike scoring=rs.scorer("log_likelihood"),')
        design, complete = inputs.encode(as_table(X, y))
        y = y if complete.all() else y[complete]
        scores = []
        for cause in y.causes if y.competing else self.causes_:
            if len(self.causes_) == 1 or y.for_cause(cause).event.any():
                risk, named = interface.risk(design, cause), cause if len(y.causes) > 1 else None
                scores.append(concordance_at_risk_if_needed(y, risk, named, inputs.strata(design)).value)
        return float(np.mean(scores))

    def contributions(
        self, X: Any, *, cause: Any = None, background: Any = None, samples: int = 64, random_state: int | None = 0
    ) -> "Contributions":
        """Each predictor's share of each row's score from `predict`. With a base value, the shares sum to the score.

        They are exact if the score is linear, or the model has a formula of its own. Otherwise they are sampled
        Shapley values, which cost 2 × `samples` predictions for each row and predictor, up to 10 million in all.

        Args:
            cause: Whose score, where the fit has several causes.
            background: The rows to compare with. By default exact shares count from the model's own centre, such as
                the training means, and sampled ones from X itself.
            samples: How many orders of the predictors to draw, each of which is also taken in reverse; and the most
                background rows to draw.
            random_state: Seeds those draws.
        """
        from riskset.models.contributions.explain import contributions_of

        return contributions_of(self, X, cause, background, samples, random_state)

    @property
    def capabilities(self) -> Capabilities:
        """What this model takes and, once it is fitted, what it answers."""
        return interface_of(self).capabilities()

    @property
    def causes_(self) -> tuple[Any, ...]:
        """The causes that the fit describes."""
        return self.training_.causes

    @property
    def columns_(self) -> tuple[str, ...]:
        """The names of the encoded columns, in the order of the matrix."""
        return self.encoder_.columns

    @property
    def inputs_(self) -> dict[str, tuple[Any, ...] | None]:
        """Each column that new rows need, with its levels if it is categorical or a stratum."""
        return {name: levels for encoder in inputs_of(self).encoders for name, levels in encoder.inputs.items()}

    def __sklearn_is_fitted__(self) -> bool:
        return "training_" in vars(self)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.endswith("_") and not name.endswith("__") and "training_" not in vars(self):
                raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
            return object.__getattribute__(self, name)

    # What an author writes. Only `_fit` is needed, with a curve method of one of the three kinds of model.

    @placeholder
    def _fit(self, X: Any, y: Outcome) -> None:
        """Learn from X, a finite float64 matrix or a `Design`. Keep the results in names that end in "_".

        For a model that supports `SPARSE`, the matrix is a `scipy.sparse.csr_array` whenever the user's is sparse.
        """
        raise not_written(self, "_fit(X, y)")

    @placeholder
    def _risk(self, X: Any) -> Floats:
        """A risk score for each row, of which higher means earlier. Without it, the mean incidence over time serves."""
        raise not_written(self, "_risk(X)")

    @placeholder
    def _prepare_rows(self, X: Any) -> Floats:
        """Rows × k of all that predictions need to know about each row, such as a learner's outputs.

        It is called once for a prediction. The other methods then get this matrix in place of the predictors and
        any offset, however often whole curves ask them.
        """
        raise not_written(self, "_prepare_rows(X)")

    @placeholder
    def _contributions(self, X: Any) -> Floats | None:
        """Rows × encoded columns, whose row sums are `_risk` less a constant; or None if this fit has no exact form.

        X has the encoded predictors, also in a model with `_prepare_rows`. Leave out any offset, which gets its own
        share. Without this method, `contributions` are sampled unless the score is linear.
        """
        raise not_written(self, "_contributions(X)")

    @placeholder
    def summary(self) -> Any:
        """What to print about the fit. `riskset fit` and its report show it."""
        raise DataError(f"{type(self).__name__} has no summary.")

    @placeholder
    def _get_state(self) -> Any:
        """The fit as arrays, plain values and dataclasses of them, if its attributes are something else."""

    @placeholder
    def _set_state(self, state: Any) -> None:
        """Rebuild the fit from what `_get_state` returned. `rs.load` calls this."""

    @placeholder
    def _check_state(self) -> None:
        """Raise `ValueError` if the fitted state is unsafe to use. `rs.load` calls this."""

    @placeholder
    def _drop_patients(self) -> None:
        """Forget whatever only intervals need and describes single patients. `rs.save` calls this on a shallow copy."""


def start_fit(model: Model, X: Any, y: Any) -> tuple[Any, Outcome]:
    """Do all of `fit` that comes before the model's own `_fit`, and return the X and y that it would be given."""
    _forget_fit(model)
    check_parameter_types(model)
    y = as_outcome(y, intervals=True)
    table = as_table(X, y)
    model.estimand_ = interface_of(model).estimand_of(y)
    return inputs_of(model).learn(table, y)


def summaries_of(model: Model) -> list[Any]:
    """What there is to print about a fit: its summary or else, for a model of each cause, the summaries of those."""
    can = model.capabilities
    if can.summary:
        return [model.summary()]
    return [summary for part in models_by_cause(model).values() for summary in summaries_of(part)]


def models_by_cause(model: Model) -> dict[Any, Model]:
    """The fitted model of each cause, for a fit that has several; otherwise nothing."""
    return dict(model.models_) if model.capabilities.by_cause else {}  # type: ignore[attr-defined]


def _forget_fit(model: Model) -> None:
    for name in [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]:
        delattr(model, name)
