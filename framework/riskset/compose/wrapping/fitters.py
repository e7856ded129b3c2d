"""lifelines' regression fitters."""

import inspect
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from riskset.compose.wrapping.base import Wrapped
from riskset.data.design import Design
from riskset.data.outcome import Outcome
from riskset.errors import PluginError
from riskset.estimands import Supports
from riskset.models.hazard import HazardModel
from riskset.numerics.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd

# Names for the columns that are added to the predictors.
TIME, EVENT, WEIGHT, ENTRY, STRATUM = (f"riskset_{role}" for role in ("time", "event", "weight", "entry", "stratum"))


def is_lifelines_fitter(estimator: Any) -> bool:
    return _is_a(estimator, "BaseFitter")


def refuse_other_fitters(fitter: Any) -> None:
    if not _is_a(fitter, "RegressionFitter") or _is_a(fitter, "CoxTimeVaryingFitter"):
        raise PluginError(
            f"{type(fitter).__name__} predicts no curves from predictors, so it cannot be wrapped. Use one of "
            "lifelines' regression fitters, such as CoxPHFitter or WeibullAFTFitter."
        )


def _is_a(estimator: Any, name: str) -> bool:
    return any(kind.__name__ == name and kind.__module__.startswith("lifelines.") for kind in type(estimator).__mro__)


class WrappedFitter(Wrapped, HazardModel):
    """Supports what the fitter gets right. The baselines of lifelines' step models ignore entry, so they take none."""

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        fitter = self.last_step
        if _is_a(fitter, "CoxPHFitter"):
            return bool(getattr(self, "baseline_estimation_method", fitter.baseline_estimation_method) != "breslow")
        return not _is_a(fitter, "AalenAdditiveFitter")

    @property
    def supports(self) -> Supports:  # type: ignore[override]
        supports = self.input_supports | Supports.WEIGHTS
        if self.smooth:
            return supports | Supports.ENTRY
        return supports | Supports.STRATA if _is_a(self.last_step, "CoxPHFitter") else supports

    def set_params(self, **parameters: Any) -> Self:
        """A fitter has no `set_params` of its own, so in a pipeline its attributes are set here."""
        for name, fitter in vars(self).get("steps", {}).items():
            for key in inspect.signature(type(fitter)).parameters if is_lifelines_fitter(fitter) else ():
                if f"{name}__{key}" in parameters:
                    setattr(fitter, key, parameters.pop(f"{name}__{key}"))
        return super().set_params(**parameters)

    def _fit(self, X: Design, y: Outcome) -> None:
        table = self._with_strata(self.fit_transformers(X, y), X).assign(**{TIME: y.time, EVENT: y.event})
        options = {}
        if y.has_weights:
            table[WEIGHT], options["weights_col"] = y.weight, WEIGHT
        if y.entry.any():
            table[ENTRY], options["entry_col"] = y.entry, ENTRY
        if X.strata is not None:
            self.estimator_.strata = [STRATUM]
        self.estimator_.fit(table, TIME, EVENT, **options)

    def _cumulative_hazard(self, X: Design, times: Floats) -> Any:
        table = self._with_strata(self.transformed(X), X)
        if not self.smooth:
            # On the fitter's own times, since it would interpolate between its steps. Strata reorder the rows.
            curves = self.estimator_.predict_cumulative_hazard(table)[table.index]
            return curves.index.to_numpy(), curves.to_numpy().T
        hazard = np.zeros((len(table), len(times)))
        if (later := times > 0).any():
            hazard[:, later] = self.estimator_.predict_cumulative_hazard(table, times=times[later]).to_numpy().T
        return hazard

    def _with_strata(self, table: Any, X: Design) -> "pd.DataFrame":
        import pandas as pd

        frame = table.reset_index(drop=True) if isinstance(table, pd.DataFrame) else pd.DataFrame(table).add_prefix("x")
        return frame if X.strata is None else frame.assign(**{STRATUM: X.strata})
