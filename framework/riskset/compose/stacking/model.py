"""The stack as a model: its parameters, its mixed curves and its summary."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.compose.stacking.plan import StackInputs, StackPlan, StackTask
from riskset.compose.stacking.weighing import StackScores, Weighing
from riskset.curves.curves import Curves
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.display.tables import summary_table
from riskset.display.terminal import progress
from riskset.errors import DataError, EstimandError
from riskset.estimands import Estimand, Quantity, Supports
from riskset.models.base import Model
from riskset.models.capabilities import Capabilities
from riskset.models.composed import ComposedModel, Part, PartDesigns
from riskset.models.hazard import HazardInterface, HazardModel
from riskset.models.incidence import IncidenceInterface
from riskset.models.interface import Interface, interface_of
from riskset.models.prediction import curve_values
from riskset.numerics.arrays import Floats
from riskset.plugin.registry import create
from riskset.storage import stored

if TYPE_CHECKING:
    import pandas as pd


class MixtureInterface(Interface):
    """What a stack's two interfaces share. Each conditions the mixed curves on `given`, as a mixture requires."""

    def estimand_of(self, y: Outcome) -> Estimand:
        return Estimand.CUMULATIVE_INCIDENCE if len(y.causes) > 1 else super().estimand_of(y)

    def is_step(self, quantity: Quantity, cause: Any) -> bool:
        return all(interface_of(part).is_step(quantity, cause) for part in self.model.models_.values())

    def capabilities(self) -> Capabilities:
        return replace(super().capabilities(), by_cause=False)


class MixedHazard(MixtureInterface, HazardInterface):
    """A stack of one event or cause."""


class MixedIncidences(MixtureInterface, IncidenceInterface):
    """A stack of several causes."""

    def refusal(self, quantity: Quantity) -> EstimandError | None:
        if quantity.is_probability:
            return None
        name = type(self.model).__name__
        return EstimandError(
            f"With several causes, {name} mixes cumulative incidences, which is no model of the {quantity}. Use "
            f"predict_incidence, or fit rs.CauseSpecific({name}(...)) for hazards."
        )


def _interface(model: Model) -> Interface:
    has_several_causes = vars(model).get("estimand_") is Estimand.CUMULATIVE_INCIDENCE
    return MixedIncidences(model) if has_several_causes else MixedHazard(model)


@stored("riskset.stacked-model", ["weights_", "scores_"])
class StackedModel(ComposedModel, HazardModel):
    """The base of `rs.Stack`, for a stack that chooses its own parts. Write `plan`, and set `supports`.

    Attributes:
        weights_: Each part's weight, by label. They are not negative, and sum to 1.
        models_: The parts with a weight above 0, fitted to all rows.
        scores_: The scores on held-out rows, which `summary()` shows.
    """

    random_state: int | None = 0
    n_jobs: int | None = None

    joint = True
    __inputs__ = StackInputs
    __interface__ = staticmethod(_interface)  # type: ignore[assignment]

    def plan(self, X: Table, y: Outcome) -> StackPlan:
        """The parts, folds and references for these data, of which no row has been left out yet.

        A fit calls it once, and cross-validation once more. `with_shared_options` passes `formula` and the like on.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method plan(X, y) that returns a StackPlan.")

    def with_shared_options(self, part: Model) -> Model:
        """An unfitted copy of a part, with the options that were set here, and this seed unless it has its own."""
        copy = super().with_shared_options(part)
        if "random_state" in copy.parameter_names():
            seed = copy.get_params(deep=False)["random_state"]
            if seed is None or seed == getattr(type(copy), "random_state", None):
                copy.set_params(random_state=self.random_state)
        return copy

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        return super().supports & ~Supports.INTERVALS

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return bool(self.current_parts) and super().smooth

    def summary(self) -> "pd.DataFrame":
        """Each part's weight, and its concordance and Brier score on held-out rows; and then the stack's."""
        scores = self.scores_
        columns = {
            "weight": [*(self.weights_.get(label, np.nan) for label in scores.labels), 1.0],
            "concordance": scores.concordance,
            "brier": scores.brier,
        }
        index = [label if label in self.weights_ else f"{label} (reference)" for label in scores.labels]
        where = f"out of {scores.folds} folds" if scores.folds > 1 else "on one held-out split"
        caution = "The weights were chosen on these same rows, so the stack's own scores are slightly optimistic."
        title = f"{type(self).__name__}, scored {where}: {self.training_}"
        return summary_table(columns, [*index, "(stack)"], title, [caution, *scores.notes])

    def predict_history(
        self, X: Any, starts: Any, times: Any = None, *, level: float | None = None, extend: bool = False
    ) -> Curves:
        """As for any hazard model. A stack of several causes is none."""
        if (refusal := interface_of(self).refusal(Quantity.CUMULATIVE_HAZARD)) is not None:
            raise refusal
        return super().predict_history(X, starts, times, level=level, extend=extend)

    def _fit(self, X: StackTask, y: Outcome) -> None:  # type: ignore[override]
        fits = (len(X.parts) + len(X.references)) * len(X.splits) + len(X.parts)
        with progress("Fitting the stack", fits) as advance:
            weighing = Weighing(X, y, self.n_jobs, advance)
            self.models_, self.weights_ = weighing.refit()
        self.scores_: StackScores = weighing.scores()

    def _incidence(self, X: PartDesigns, times: Floats, cause: Any) -> Floats:
        return np.minimum(_mix(self.weights_, X, Quantity.INCIDENCE, times, cause), 1)

    def _survival(self, X: PartDesigns, times: Floats) -> Floats:
        """S = Σ w S."""
        if self.training_.recurrent:
            return np.exp(-self._cumulative_hazard(X, times))
        return 1 - self._incidence(X, times, self.causes_[0])

    def _cumulative_hazard(self, X: PartDesigns, times: Floats) -> Floats:
        """H = −log Σ w exp(−H). For recurrent events H is the expected number of them, which mixes as Σ w H."""
        if self.training_.recurrent:
            return _mix(self.weights_, X, Quantity.CUMULATIVE_HAZARD, times, self.causes_[0])
        hazards = {label: _hazard_of(part, times) for label, part in X.parts.items()}
        # Taking out the least hazard keeps both the very small and the very large ones exact.
        least = np.min(list(hazards.values()), axis=0)
        shift = np.where(np.isinf(least), 0, least)
        lost = np.sum([self.weights_[label] * np.expm1(shift - each) for label, each in hazards.items()], axis=0)
        with np.errstate(divide="ignore"):
            return least - np.log1p(np.maximum(lost, -1))

    def _check_state(self) -> None:
        super()._check_state()
        weights = np.array(list(self.weights_.values()), dtype=np.float64)
        weighted = {label for label, weight in self.weights_.items() if weight > 0}
        if weighted != set(self.models_) or (weights < 0).any() or not np.isclose(weights.sum(), 1):
            raise ValueError("its weights are no mixture of its parts")


@stored("riskset.stack", [])
class Stack(StackedModel):
    """A mixture of models: `Stack({"cox": Cox(), "forest": "forest"})`.

    The weights minimise the Brier score of out-of-fold predictions, with a penalty of 4 / events towards equal weights.
    The risk score is the mixed incidence, averaged over time. With several causes, a part that is a hazard model is
    fitted for each. `formula`, `strata`, `offset`, `missing` and `unseen` may be set here for all parts.

    Args:
        models: By label, a model or the name of a registered one.
        folds: A number of folds; a share of the rows to hold out once, such as 0.2; or pairs of (training rows, test
            rows). Subjects and clusters stay whole.
        random_state: Seeds the folds, and each part whose own seed is None or its default.
        n_jobs: How many fits to run at once, in threads. By default one for each core, unless the data are small.
    """

    models: Mapping[str, Model | str] = field(default_factory=dict, kw_only=False)
    folds: Any = 5

    def __setattr__(self, name: str, value: Any) -> None:
        """A name becomes its model at once, so that `label__parameter` can tune it."""
        if name == "models" and isinstance(value, Mapping) and any(isinstance(each, str) for each in value.values()):
            value = {label: create(each) if isinstance(each, str) else each for label, each in value.items()}
        super().__setattr__(name, value)

    def plan(self, X: Table, y: Outcome) -> StackPlan:
        if not isinstance(self.models, Mapping) or not self.models:
            raise DataError(f'Stack takes models by label, as in {{"cox": Cox(), ...}}, not {self.models!r}.')
        for label, model in self.models.items():
            if not isinstance(label, str) or not isinstance(model, Model):
                raise DataError(
                    f"Each part of a stack needs a label that is text, and a model such as Cox() or a registered name. "
                    f"It got {label!r}: {model!r}. rs.wrap makes a model of another library's estimator."
                )
        return StackPlan(self.unfitted_parts(y), self.folds)


def _mix(weights: Mapping[str, float], X: PartDesigns, quantity: Quantity, times: Floats, cause: Any) -> Floats:
    total = np.zeros((len(X), len(times)))
    for label, part in X.parts.items():
        total += weights[label] * curve_values(part.interface, quantity, part.design, times, cause)
    return total


def _hazard_of(part: Part, times: Floats) -> Floats:
    """A part's cumulative hazard of the only event; for a model of incidence, −log(1 − F)."""
    cause = part.model.causes_[0]
    if part.interface.refusal(Quantity.CUMULATIVE_HAZARD) is None:
        return curve_values(part.interface, Quantity.CUMULATIVE_HAZARD, part.design, times, cause)
    with np.errstate(divide="ignore"):
        return -np.log1p(-curve_values(part.interface, Quantity.INCIDENCE, part.design, times, cause))
