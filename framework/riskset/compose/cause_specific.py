"""Any hazard model, fitted once for each cause."""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from riskset.counting.state_sensitivity import state_sensitivity
from riskset.curves.curves import Curves
from riskset.data.columns import plain
from riskset.data.design import Design
from riskset.data.encoding import Encoder, Roles
from riskset.data.outcome import Outcome, as_outcome
from riskset.data.table import Table, as_table
from riskset.errors import DataError, EstimandError, check_choice, listing
from riskset.estimands import Quantity, Supports
from riskset.models.cause_specific import CauseSpecificModel
from riskset.models.hazard import HazardModel
from riskset.models.proportional import ProportionalHazards
from riskset.models.training import Training, incomplete_rows, usable_rows, warn_of_gaps
from riskset.numerics.arrays import Array, Bools, Floats, row_blocks, sum_by
from riskset.numerics.intervals import probability_interval
from riskset.regression.coefficients import side_by_side
from riskset.regression.hazard_influence import HazardInfluence, StepInfluence

if TYPE_CHECKING:
    import pandas as pd

SHARED_OPTIONS = ("formula", "strata", "offset", "missing")
MAX_INFLUENCE_CELLS = 10**10


class NoEvents(HazardModel):
    """Stands in for a cause that never occurs in the training rows."""

    supports = Supports.WEIGHTS | Supports.ENTRY
    ignores_predictors = True

    def _fit(self, X: Floats, y: Outcome) -> None:
        """A hazard of 0 has nothing to learn."""

    def _cumulative_hazard(self, X: Floats, times: Floats) -> Floats:
        return np.zeros((len(X), len(times)))

    def _hazard_variance(self, X: Floats, times: Floats, since: Floats | None, of_survival: bool) -> Floats:
        return np.zeros((len(X), len(times)))


@dataclass(frozen=True)
class Designs(Design):
    """The same rows as each cause's model encodes them."""

    parts: Mapping[Any, Design] = field(default_factory=dict)

    def __getitem__(self, rows: Array | slice) -> "Designs":
        return replace(
            self,
            matrix=self.matrix[rows],
            table=self.table[rows],
            parts={k: part[rows] for k, part in self.parts.items()},
        )


class CauseSpecific(CauseSpecificModel):
    """A competing-risks model made of hazard models: `CauseSpecific(Cox())` or `CauseSpecific({1: Cox(), 2: ...})`.

    `formula`, `strata`, `offset` and `missing` may be set here for all causes, or on the models themselves.

    Args:
        steps: How hazard steps at one time become chances. By default, "separate", cause k has 1 − Sₖ(t) / Sₖ(t−),
            which over Kaplan-Meier gives Aalen-Johansen. "exponential" is R's matrix exponential. They differ only
            where causes share an event time.
        intervals: Keep each training row's influence on the hazards, which `level=` needs.

    Attributes:
        models_: The fitted hazard model of each cause.
    """

    model: HazardModel | Mapping[Any, HazardModel] = field(kw_only=False)
    steps: str = "separate"
    intervals: bool = True

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        models = self.model.values() if isinstance(self.model, Mapping) else [self.model]
        return Supports(np.bitwise_and.reduce([model.supports.value for model in models]).item())

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return all(model.smooth for model in self.models_.values() if not isinstance(model, NoEvents))

    @property
    def converged_(self) -> bool:
        """False if the model of any cause did not converge."""
        return all(getattr(model, "converged_", True) for model in self.models_.values())

    def fit(self, X: Any, y: Any) -> Self:
        self._forget_fit()
        check_choice("steps", self.steps, ("separate", "exponential"))
        y = as_outcome(y)
        table, estimand, models = as_table(X, y), self._estimand_of(y), self._unfitted(y)
        used, gaps = self._usable_rows(table, y)
        warn_of_gaps(gaps, "were left out of the fit")
        if not used.all():
            table, y = table[used], y[used]
        influences: dict[Any, HazardInfluence | None] = {}
        for cause in y.causes:
            own = y.for_cause(cause)
            # With no events of any cause, it is for the model itself to say whether it can be fitted.
            if y.event.any() and not own.event.any():
                models[cause] = NoEvents().fit(table, own)
                continue
            try:
                model = models[cause].fit(table, own)
            except DataError as error:
                raise DataError(f"For cause {cause!r}: {error}") from None
            influences[cause] = model._hazard_influence(table, own) if self.intervals else None

        self.models_, self.estimand_ = models, estimand
        self.influences_ = influences if all(influences.values()) else None
        self.clusters_ = y.cluster_codes if self.influences_ and y.cluster is not None else None
        self.encoder_ = Encoder.learn(table, Roles((), None, (), (), "raise"), level_codes=False)
        imputed = any(model.training_.imputed for model in models.values())
        self.training_ = replace(Training.describe(self.encoder_.encode(table), y, gaps), imputed=imputed)
        return self

    def summary(self, level: float = 0.95) -> "pd.DataFrame":
        """All causes' ratios side by side. Each model's own summary has more."""
        fitted: dict[Any, Any] = {
            cause: model for cause, model in self.models_.items() if not isinstance(model, NoEvents)
        }
        if lacking := [
            type(model).__name__
            for model in fitted.values()
            if not hasattr(model, "coef_") or not hasattr(model, "summary")
        ]:
            raise DataError(f"{lacking[0]} has no coefficients to summarise.")
        tables = {
            cause: model.summary(level) if model.has_standard_errors() else model.summary()
            for cause, model in fitted.items()
        }
        return side_by_side(tables, self.estimand_, f"Cause-specific hazards: {self.training_}")

    def summaries(self) -> list[Any]:
        if any(hasattr(model, "coef_") for model in self.models_.values()):
            with contextlib.suppress(DataError):
                return [self.summary()]
        return [summary for model in self.models_.values() for summary in model.summaries()]

    def _unfitted(self, y: Outcome) -> dict[Any, HazardModel]:
        given = (
            {plain(k): m for k, m in self.model.items()}
            if isinstance(self.model, Mapping)
            else dict.fromkeys(y.causes, self.model)
        )
        if set(given) != set(y.causes):
            raise DataError(f"Give one model for each of the causes {listing(y.causes)}, not for {listing(given)}.")
        shared = {
            name: getattr(self, name) for name in SHARED_OPTIONS if getattr(self, name) != getattr(HazardModel, name)
        }
        for model in given.values():
            if not isinstance(model, HazardModel):
                raise EstimandError(f"CauseSpecific takes a hazard model, such as Cox(), but got {model!r}.")
            if clash := [
                name
                for name, value in shared.items()
                if getattr(model, name) not in (value, getattr(HazardModel, name))
            ]:
                raise DataError(f"{clash[0]}= is set both on CauseSpecific and on {model!r}. Set it in one place.")
        return {cause: given[cause].clone(**shared) for cause in y.causes}

    def _usable_rows(self, table: Table, y: Outcome) -> tuple[Bools, dict[str, Bools]]:
        """All causes are fitted on the same rows: those that every model can use."""
        found = [usable_rows(table, y, model._roles_of_columns(table)) for model in self._unfitted(y).values()]
        return np.all([used for used, _ in found], axis=0), {k: v for _, gaps in found for k, v in gaps.items()}

    def _encode_complete_rows(self, X: Any) -> tuple[Design, Bools]:
        table = as_table(X)
        for model in self.models_.values():
            table = model.encoder_.match(table)
        gaps = {k: v for model in self.models_.values() for k, v in model.encoder_.roles.gaps(table).items()}
        warn_of_gaps(gaps, "get NaN")
        complete = ~incomplete_rows(gaps, len(table))
        table = table[complete] if gaps else table
        parts = {cause: model.encoder_.encode(table) for cause, model in self.models_.items()}
        return Designs(np.empty((len(table), 0)), None, None, self.encoder_, table, parts), complete

    def _check_state(self) -> None:
        rows = self.training_.rows
        if any(
            isinstance(each, StepInfluence) and len(each.jump) != rows for each in (self.influences_ or {}).values()
        ):
            raise ValueError("the influences do not match the training rows")
        if self.clusters_ is not None and not (self.clusters_.shape == (rows,) and self.clusters_.max() < rows):
            raise ValueError("the clusters do not match the training rows")

    def _drop_patients(self) -> None:
        self.influences_ = self.clusters_ = None
        self.models_ = {cause: copy.copy(model) for cause, model in self.models_.items()}
        for model in self.models_.values():
            model._drop_patients()

    def _strata_of_rows(self, design: Any) -> Any:
        strata = [part.strata for part in design.parts.values() if part.strata is not None]
        return np.column_stack(strata) if strata else None

    def _strata_columns(self, table: Table, y: Outcome) -> list[tuple[str, ...]]:
        return [names for model in self._unfitted(y).values() for names in model._strata_columns(table, y)]

    def _encoders(self) -> list[Encoder]:
        return [model.encoder_ for model in self.models_.values()]

    def _follow_up(self, design: Any) -> Floats:
        return np.min([model._follow_up(design.parts[cause]) for cause, model in self.models_.items()], axis=0)

    def _is_exponential(self) -> bool:
        return self.smooth or self.steps == "exponential"

    def _hazard_after(self, design: Any, times: Floats, given: Floats | None, cause: Any, of_survival: bool) -> Floats:
        return self.models_[cause]._hazard_after(design.parts[cause], times, given, of_survival)

    def _proportional_factors(self, design: Any, grid: Floats) -> tuple[Floats, Floats] | None:
        risks, steps = np.ones((len(self.models_), len(design))), np.zeros((len(grid), len(self.models_), 1))
        for k, (cause, model) in enumerate(self.models_.items()):
            part = design.parts[cause]
            if model.ignores_predictors and not self.smooth:
                with np.errstate(invalid="ignore"):
                    steps[:, k, 0] = np.fmax(np.diff(model._checked_hazard(part[:1], grid, True)[0], prepend=0), 0)
                continue
            if not isinstance(model, ProportionalHazards) or model._has_own_curves():
                return None
            baseline = model.curves_.baseline
            risks[k] = baseline.relative_risk(model.curves_.centred_predictor(part))
            stratum = 0 if part.strata is None else part.strata[0]
            position = np.searchsorted(grid, baseline.steps.times[baseline.steps.of(stratum)])
            steps[:, k, 0] = sum_by(position, baseline.hazard_jumps(stratum), len(grid) + 1)[:-1]
        return steps, risks

    def _rows_by_baseline(self, design: Any) -> list[Array]:
        if (strata := self._strata_of_rows(design)) is None or len(design) == 0:
            return super()._rows_by_baseline(design)
        order = np.lexsort(strata.T)
        return np.split(order, np.flatnonzero(np.diff(strata[order], axis=0).any(axis=1)) + 1)

    def _with_intervals(self, curves: Curves, design: Any, level: float) -> Curves:
        if curves.quantity is Quantity.CUMULATIVE_HAZARD:
            cause = self.causes_[0] if curves.cause is None else curves.cause
            return self.models_[cause]._with_intervals(curves, design.parts[cause], level)
        if self.influences_ is None or self.smooth:
            raise EstimandError(
                "level= needs each training row's influence on the hazards, and this fit has none: one of its models "
                "gives none (Cox and Kaplan-Meier do), or it was fitted or saved without intervals=True."
            )
        if curves.values.size * self.training_.rows > MAX_INFLUENCE_CELLS:
            raise DataError(
                f"Intervals for {len(design):,} rows at {len(curves.times):,} times each need a pass over the "
                f"{self.training_.rows:,} training rows, and the limit is {MAX_INFLUENCE_CELLS:.0e} for the product. "
                "Ask for fewer rows, or for the times that you need with times=."
            )
        se = np.array([self._standard_errors(curves, design[i : i + 1], i) for i in range(len(design))])
        se = se.reshape(curves.values.shape)
        lower, upper = probability_interval(curves.values, se, level, "log-log")
        return replace(curves, se=se, lower=lower, upper=upper)

    def _standard_errors(self, curves: Curves, row: Any, i: int) -> Floats:
        """The infinitesimal jackknife for one new row."""
        from riskset.counting.product_integral import step_through

        assert self.influences_ is not None
        grid, given = self._step_times(curves.times[-1]), None if curves.given is None else curves.given[[i]]
        steps, exponential = self._steps_by_cause(self._hazards_by_cause(row, grid, given)), self._is_exponential()
        states = step_through(steps, np.ones((len(self.causes_), 1)), exponential, np.arange(len(grid) + 1))[..., 0]
        state = self._number_of_state(curves.quantity, curves.cause)
        passed, variance = np.searchsorted(grid, curves.times, side="right"), np.empty(len(curves.times))
        for times in row_blocks(len(passed), self.training_.rows, 2**19):
            sensitivity = state_sensitivity(steps[..., 0], states, state, passed[times], exponential)
            if given is not None:
                sensitivity[:, grid <= given[0]] = 0
            influence = np.zeros((self.training_.rows, len(passed[times])))
            for cause, source in self.influences_.items():
                influence += source.on(row.parts[cause], grid, sensitivity[self.causes_.index(cause)])  # type: ignore[union-attr]
            if self.clusters_ is not None:
                influence = sum_by(self.clusters_, influence, int(self.clusters_.max()) + 1)
            variance[times] = np.einsum("ij,ij->j", influence, influence)
        return np.sqrt(variance)
