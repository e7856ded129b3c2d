"""What every model shares: checking input, encoding it, and turning a backend's arrays into `Curves`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from riskset.curves.curves import Curves
from riskset.data.design import Design
from riskset.data.encoding import Encoder, Roles
from riskset.data.leakage import refuse_outcome_as_predictor
from riskset.data.outcome import Outcome, as_outcome, find_cause
from riskset.data.refusals import recurrent_events_have_no_survival
from riskset.data.table import Table, as_table
from riskset.errors import DataError, EstimandError, NotFittedError, PluginError
from riskset.estimands import Estimand, Quantity, Supports
from riskset.models.answers import checked_array, checked_curves
from riskset.models.convergence import warn_if_not_converged
from riskset.models.parameters import Parameterised
from riskset.models.prediction import predict_curves, restore_rows
from riskset.models.training import Training, incomplete_rows, usable_rows, warn_of_gaps
from riskset.numerics.arrays import Bools, Floats, row_blocks
from riskset.numerics.intervals import normal_quantile

BLOCK_CELLS = 2**21
BASE_MODULES = [f"riskset.models.{name}" for name in ("base", "hazard", "cause_specific", "incidence", "proportional")]


class Model(Parameterised):
    """The base of `HazardModel`, `CauseSpecificModel` and `IncidenceModel`. Subclass one of those.

    Args:
        formula: The predictors, such as "age + C(stage) + ns(size, df=3)". By default all other columns.
        strata: The column, or columns, of X within whose values the baseline differs.
        offset: The column of X that enters the linear predictor with a coefficient of 1.
        missing: What to do with missing predictors: "raise"; "drop" the rows; "impute" the mean or the
            commonest level; or "keep" them, for a model that takes NaN.

    Attributes:
        supports: The kinds of data that the backend handles.
        smooth: Whether its curves are continuous. By default they jump at the training event times.
        uses_design: Whether it receives a `Design` in place of the bare matrix. Support for strata,
            offsets or categories implies this.
        ignores_predictors: Whether it looks at no column of X but the strata.
    """

    formula: str | None = None
    strata: str | Sequence[str] | None = None
    offset: str | None = None
    missing: str = "raise"

    supports: ClassVar[Supports] = Supports.NOTHING
    smooth: ClassVar[bool] = False
    uses_design: ClassVar[bool] = False
    ignores_predictors: ClassVar[bool] = False

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a table X (pandas, polars, NumPy or a dict of columns) and an `Outcome`."""
        design, y = self._read_training(X, y)
        try:
            self._fit(self._input_for_backend(design), y)
        except BaseException:
            self._forget_fit()
            raise
        return self

    def _read_training(self, X: Any, y: Any) -> tuple[Design, Outcome]:
        """Check and encode the rows to fit on, and remember their outline."""
        self._forget_fit()
        self._check_parameter_types()
        y = as_outcome(y)
        table = as_table(X, y)
        estimand = self._estimand_of(y)
        roles = self._roles_of_columns(table)
        self._refuse_unsupported(roles, y)
        used, gaps = usable_rows(table, y, roles)
        if not used.all():
            table, y = table[used], y[used]
        refuse_outcome_as_predictor(table, roles.used, y, roles.strata)
        encoder = Encoder.learn(table, roles, level_codes=Supports.CATEGORIES in self.supports)
        design = encoder.encode(table)
        warn_of_gaps(gaps, "were left out of the fit")
        self.estimand_, self.encoder_, self.training_ = estimand, encoder, Training.describe(design, y, gaps)
        return design, y

    def predict(self, X: Any, cause: Any = None) -> Floats:
        """A risk score for each row: higher means an earlier event."""
        cause = find_cause(cause, self.causes_)
        return self._for_each_row(X, lambda design: self._risk_scores(design, cause))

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
            X: The rows to predict for. Columns are matched by name.
            times: The times wanted, in any order. By default whole curves, on the training event times.
            cause: Which cause, where the fit has several. Survival takes none.
            level: Adds standard errors and pointwise intervals at this level, such as 0.95.
            given: The time already survived, as one number or one for each row. `times` still count from 0.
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

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance, averaged over the causes. A stratified fit compares rows within strata."""
        from riskset.metrics.concordance import concordance_at_risk_if_needed

        y = self.outcome_to_score(y)
        design, complete = self._encode_complete_rows(as_table(X, y))
        y = y if complete.all() else y[complete]
        strata = self._strata_of_rows(design)
        scores = (
            concordance_at_risk_if_needed(
                y, self._risk_scores(design, cause), cause if len(y.causes) > 1 else None, strata
            )
            for cause in (y.causes if y.competing else self.causes_)
            if len(self.causes_) == 1 or y.for_cause(cause).event.any()
        )
        return float(np.mean([score.value for score in scores]))

    def outcome_to_score(self, y: Any) -> Outcome:
        """The outcome with the same causes set aside as in the fit."""
        y = as_outcome(y)
        if y.competing and (
            y.causes[0] not in self.causes_ or len(self.training_.causes) + len(self.training_.competing) == 1
        ):
            raise EstimandError(f"This fit does not describe cause {y.causes[0]!r}, so it cannot be held against it.")
        return y.for_cause(self.causes_[0]) if self.training_.competing else y

    def usable(self, X: Any, y: Outcome) -> Bools:
        """Mark the rows that `fit` would use, and warn of those with missing values."""
        used, gaps = self._usable_rows(as_table(X, y), y)
        warn_of_gaps(gaps, "were left out")
        return used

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
        return {name: levels for encoder in self._encoders() for name, levels in encoder.inputs.items()}

    def gaps(self, X: Any) -> dict[str, Bools]:
        """The rows of X that can have no prediction, by the column that they lack."""
        table = as_table(X)
        roles = (e.roles if e.roles.missing != "raise" else replace(e.roles, missing="drop") for e in self._encoders())
        return {name: gap for each in roles for name, gap in each.gaps(table).items()}

    def complete_rows(self, X: Any) -> Bools:
        """Mark the rows of X that get a prediction, and warn of the others."""
        return self._encode_complete_rows(X)[1]

    def has_standard_errors(self) -> bool:
        """Whether `se_` can be asked for."""
        try:
            return hasattr(self, "se_")
        except EstimandError:
            return False

    def summaries(self) -> list[Any]:
        """What there is to print about the fit: its `summary()`, if the model has one."""
        return [self.summary()] if hasattr(self, "summary") else []

    def __sklearn_is_fitted__(self) -> bool:
        return "training_" in vars(self)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.endswith("_") and not name.endswith("__") and "training_" not in vars(self):
                raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
            return object.__getattribute__(self, name)

    # What a backend writes.

    def _fit(self, X: Any, y: Outcome) -> None:
        """Learn from X, a finite float64 matrix or a `Design`. Keep the results in names that end in "_"."""
        raise self._not_written("_fit(X, y)")

    def _drop_patients(self) -> None:
        """Forget whatever only intervals need and describes single patients. `rs.save` calls this on a shallow copy."""

    def _check_state(self) -> None:
        """Raise `ValueError` if the fitted state is unsafe to use. `rs.load` calls this."""

    # What each of the three interfaces writes. From here on names are long, to keep clear of a plugin's own helpers.

    def _estimand_of(self, y: Outcome) -> Estimand:
        raise PluginError(
            f"{type(self).__name__} must subclass rs.HazardModel, rs.CauseSpecificModel or rs.IncidenceModel."
        )

    def _refuse_question(self, quantity: Quantity) -> None:
        """Raise `EstimandError` if the estimand does not give this quantity."""
        if self.training_.recurrent and quantity is not Quantity.CUMULATIVE_HAZARD:
            raise recurrent_events_have_no_survival("predict_cumulative_hazard")

    def _values_of_quantity(
        self, quantity: Quantity, design: Design, times: Floats, cause: Any, given: Floats | None
    ) -> Floats:
        """Rows × sorted times."""
        raise NotImplementedError

    def _with_intervals(self, curves: Curves, design: Design, level: float) -> Curves:
        raise self._has_no_intervals()

    def _has_ended(self, design: Design) -> Bools:
        """Mark the rows that are certain to have had an event by the end of follow-up."""
        return self._values_of_quantity(Quantity.SURVIVAL, design, self.training_.times[-1:], None, None)[:, 0] <= 0

    # The shared machinery.

    def _forget_fit(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)

    def _roles_of_columns(self, table: Table) -> Roles:
        roles = Roles.assign(table, self.formula, self.strata, self.offset, self.missing)
        if self.ignores_predictors and roles.formula is not None:
            raise DataError(f"{type(self).__name__} ignores predictors, so it takes no formula. Use strata=.")
        return replace(roles, predictors=()) if self.ignores_predictors else roles

    def _refuse_unsupported(self, roles: Roles, y: Outcome) -> None:
        needs = {
            Supports.ENTRY: ("entry times", y.has_entry and bool(y.entry.any())),
            Supports.WEIGHTS: ("weights", y.has_weights),
            Supports.STRATA: ("strata", bool(roles.strata)),
            Supports.OFFSET: ("an offset", bool(roles.offset)),
            Supports.MISSING: ('missing="keep"', roles.missing == "keep"),
        }
        for support, (what, needed) in needs.items():
            if needed and support not in self.supports:
                raise DataError(
                    f"{type(self).__name__} does not support {what}, and ignoring that would give wrong "
                    f"answers. `riskset plugins` lists the models that support {str(support.name).lower()}."
                )

    def _input_for_backend(self, design: Design) -> Any:
        needs_more = self.supports & (Supports.STRATA | Supports.OFFSET | Supports.CATEGORIES)
        return design if self.uses_design or needs_more else design.matrix

    def _encode_complete_rows(self, X: Any) -> tuple[Design, Bools]:
        """The design of the complete rows of X, and which rows those are."""
        encoder = self.encoder_
        table = encoder.match(as_table(X))
        gaps = encoder.roles.gaps(table)
        warn_of_gaps(gaps, "get NaN")
        complete = ~incomplete_rows(gaps, len(table))
        return encoder.encode(table[complete] if gaps else table), complete

    def _for_each_row(self, X: Any, compute: Callable[[Design], Floats]) -> Floats:
        design, complete = self._encode_complete_rows(X)
        warn_if_not_converged(self)
        return restore_rows(compute(design), complete)

    def _strata_of_rows(self, design: Design) -> Any:
        return design.strata

    def _strata_columns(self, table: Table, y: Outcome) -> list[tuple[str, ...]]:
        """The columns that would define the strata of a fit, for each stratified baseline that it would have."""
        strata = self._roles_of_columns(table).strata
        return [strata] if strata else []

    def _encoders(self) -> list[Encoder]:
        return [self.encoder_]

    def _follow_up(self, design: Design) -> Floats:
        """The time up to which each row's curve is known."""
        return self.training_.follow_up[
            np.zeros(len(design), dtype=np.intp) if design.strata is None else design.strata
        ]

    def _usable_rows(self, table: Table, y: Outcome) -> tuple[Bools, dict[str, Bools]]:
        return usable_rows(table, y, self._roles_of_columns(table))

    def _training_rows(self, X: Any, y: Any) -> tuple[Design, Outcome, Bools]:
        """The rows of the fit again, from the user's X and y, since a model does not keep them."""
        y = self.outcome_to_score(y)
        table = self.encoder_.match(as_table(X, y))
        used, _ = usable_rows(table, y, self.encoder_.roles)
        if not used.all():
            table, y = table[used], y[used]
        if y.fingerprint != self.training_.fingerprint:
            raise DataError("This needs the very rows that the model was fitted on, in the same order. These differ.")
        design = self.encoder_.encode(table)
        if design.fingerprint() != self.training_.design_fingerprint:
            raise DataError("This needs the predictors of the fit, in the same order. These have other values.")
        return design, y, used

    def writes(self, method: str) -> bool:
        """Whether the backend has its own version of an optional method, such as "_survival"."""
        return any(method in vars(kind) for kind in type(self).__mro__ if kind.__module__ not in BASE_MODULES)

    def _ask_backend(self, method: str, start: float, design: Design, times: Floats, *cause: Any) -> Floats:
        """Call a backend's curve method, and check its answer."""
        if len(design) == 0:
            return np.empty((0, len(times)))
        answer = getattr(self, method)(self._input_for_backend(design), times.copy(), *cause)
        return checked_curves(answer, len(design), times, start, self.smooth, f"{type(self).__name__}.{method}")

    def _not_written(self, method: str) -> PluginError:
        return PluginError(f"{type(self).__name__} has no method {method}, which its interface needs.")

    def _has_no_intervals(self) -> EstimandError:
        return EstimandError(
            f"{type(self).__name__} gives no standard errors for its curves, so level= cannot be used. "
            "Refit on bootstrap samples to get intervals."
        )

    def _refuse_errors_after_imputing(self) -> None:
        if self.training_.imputed:
            raise EstimandError(
                'After missing="impute" there are no standard errors or tests, since they would treat the '
                'imputed values as known. Use missing="drop", or multiple imputation.'
            )

    def _risk_scores(self, design: Design, cause: Any) -> Floats:
        """The backend's own `_risk`, or else the incidence averaged over the training event times."""
        if len(design) and self._has_own_risk():
            return self._own_risk(design)
        times, scores = self.training_.summary_times, np.empty(len(design))
        for rows in row_blocks(len(design), len(times), BLOCK_CELLS):
            scores[rows] = self._values_of_quantity(Quantity.INCIDENCE, design[rows], times, cause, None).mean(axis=1)
        return scores

    def _own_risk(self, design: Design) -> Floats:
        answer = self._risk(self._input_for_backend(design))  # type: ignore[attr-defined]
        return checked_array(answer, (len(design),), f"{type(self).__name__}._risk")

    def _has_own_risk(self) -> bool:
        # One score cannot rank rows across strata, nor serve several causes.
        return hasattr(self, "_risk") and len(self.causes_) == 1 and not self.encoder_.strata_levels

    def _check_question(self, quantity: Quantity, cause: Any, level: float | None) -> Any:
        self._refuse_question(quantity)
        if level is not None:
            normal_quantile(level)
            self._refuse_errors_after_imputing()
        if quantity is not Quantity.SURVIVAL or len(self.causes_) == 1:
            return find_cause(cause, self.causes_)
        if cause is not None:
            raise EstimandError(
                "Survival means being free of every cause, so one cause has none of its own. Use "
                f"predict_survival(X) for event-free survival, or predict_incidence(X, cause={cause!r})."
            )
        return None
