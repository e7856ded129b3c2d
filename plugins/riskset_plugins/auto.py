"""A model that needs no choices: a stack whose parts follow from the shape of the data."""

from typing import Any

import riskset as rs
from riskset.backend import StackedModel, StackPlan, inputs_of

# With more predictors than this, and than there are events, the data are wide. Past the second number they always are.
WIDE, ALWAYS_WIDE = 50, 300
# From this many events on, one held-out fifth of the rows is enough to weigh the parts.
EVENTS_FOR_ONE_SPLIT = 2_500
FOLDS = 5


@rs.stored("riskset.auto", [])
class Auto(StackedModel):
    """A mixture of additive models, boosted trees and a forest, weighted by how well each predicts held-out rows.

    For wide data, ridge and lasso regression take the place of the additive models. `summary()` shows the weights, and
    each part's scores beside those of Cox regression. It takes missing values and new levels as they come.

    Args:
        random_state: Seeds the folds and the parts.
        n_jobs: How many fits to run at once, in threads. No result depends on it.
    """

    missing: str = "keep"
    unseen: str = "missing"

    supports = (
        rs.Supports.WEIGHTS
        | rs.Supports.ENTRY
        | rs.Supports.STRATA
        | rs.Supports.OFFSET
        | rs.Supports.MISSING
        | rs.Supports.CATEGORIES
    )

    def plan(self, X: Any, y: rs.Outcome) -> StackPlan:
        predictors, events = len(inputs_of(self).roles(X).predictors), int((y.event & (y.weight > 0)).sum())
        if events < 2:
            raise rs.DataError(f"Auto compares its parts on held-out events, so it needs at least 2, not {events}.")
        is_wide = predictors > ALWAYS_WIDE or predictors > max(WIDE, events)
        parts = self._wide_parts() if is_wide else self._narrow_parts()
        if self.strata is None and self.offset is None:  # A forest takes neither.
            parts["forest"] = self._part("forest", n_estimators=200)
        folds = 0.2 if events >= EVENTS_FOR_ONE_SPLIT else min(FOLDS, events)
        return StackPlan(parts, folds, {} if is_wide else {"cox": self._part("cox", robust=False)})

    def _narrow_parts(self) -> dict[str, rs.Model]:
        odds = self._part("additive", scale="odds")
        return {
            "additive hazards": self._part("additive"),
            "additive odds": odds,
            "additive, boosted": self._part("boosted-trees", start=odds, time_varying=True),
            "boosted trees": self._part("boosted-trees", time_varying=True),
        }

    def _wide_parts(self) -> dict[str, rs.Model]:
        quick = {"folds": 3, "penalties": 20}
        return {"ridge": self._part("lasso", l1_ratio=0.0, **quick), "lasso": self._part("lasso", **quick)}

    def _part(self, name: str, **parameters: Any) -> rs.Model:
        """A registered model with this one's options. If it cannot keep missing values, it imputes them."""
        part = rs.create(name, **parameters)
        options = {each: getattr(self, each) for each in ("formula", "strata", "offset", "missing", "unseen")}
        if self.missing == "keep" and rs.Supports.MISSING not in part.capabilities.supports:
            options["missing"] = "impute"
        options |= {each: getattr(self, each) for each in ("random_state", "n_jobs") if each in part.parameter_names()}
        return part.set_params(**options)


SPECS = [rs.ModelSpec("auto", Auto)]
