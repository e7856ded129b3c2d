"""Hazard ratios of a fitted distribution, whose coefficients may be on another scale."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from riskset.curves.delta_method import standard_error
from riskset.data.design import Design
from riskset.data.timeline import read_times
from riskset.errors import DataError, EstimandError
from riskset.models.convergence import warn_if_not_converged
from riskset.models.interface import interface_of
from riskset.models.regression import rows_and_reference
from riskset.numerics.arrays import Floats
from riskset.numerics.jets import Jet
from riskset.regression.coefficients import Coefficients, meaning_of_ratios

if TYPE_CHECKING:
    import pandas as pd

    from riskset.models.full_likelihood_model import FullLikelihoodModel


def hazard_coefficients(model: "FullLikelihoodModel") -> Coefficients | None:
    """The log hazard ratio of each column, with its covariance by the delta method; None if there is no one ratio."""
    fitted, own = model.distributions_, model.coefficients_
    layout, family = fitted.layout, fitted.families[0]
    at = layout.slopes(0)
    shapes_differ = at.stop < len(layout) or (layout.strata > 1 and layout.intercepts > 1)
    if shapes_differ or not family.is_proportional:
        return None
    ratios = family.log_hazard_ratio(*Jet.variables([fitted.estimates[at], *fitted.estimates[1 : layout.intercepts]]))
    slopes = np.zeros((len(own.names), len(layout)))
    for k, derivative in ratios.first.items():
        if k == 0:
            np.fill_diagonal(slopes[:, at], derivative)
        else:
            slopes[:, k] = derivative
    covariance = (
        None if own.covariance is None else slopes @ model.estimates_.covariance @ slopes.T + 0 * own.covariance
    )
    estimate = ratios.value + 0 * own.estimate  # An aliased column stays NaN.
    return replace(own, estimate=estimate, covariance=covariance, ratio_name=model.estimand_.ratio_name)


def hazard_ratios(model: "FullLikelihoodModel", X: Any, reference: Any, times: Any, level: float) -> "pd.DataFrame":
    """A row for each row of X or, with `times`, for each row and time."""
    import pandas as pd

    design, base = rows_and_reference(model, X, reference)
    warn_if_not_converged(model)
    labels: Any = range(len(design)) if design.table.index is None else design.table.index
    if times is None:
        _require_proportional(model, design, base)
        times = np.median(model.training_.summary_times[model.training_.summary_times > 0], keepdims=True)
    else:
        if ((times := read_times(times)) == 0).any():
            raise DataError("At time 0 the hazards may be 0 or infinite, so ask for their ratio at later times.")
        labels = pd.MultiIndex.from_product([labels, times], names=[None, "time"])

    interface = interface_of(model)

    def log_ratios(distances: Floats) -> Floats:
        moved = [
            interface.moved(each, distances @ interface.directions) if len(distances) else each
            for each in (design, base)
        ]
        rows, first = (model.distributions_.log_hazard(each, model.columns_of(each), times) for each in moved)
        with np.errstate(invalid="ignore"):
            return (rows - first).ravel()

    se = standard_error(log_ratios, len(interface.directions)) if len(interface.directions) else None
    meaning = meaning_of_ratios(model.estimand_, model.training_.recurrent)
    ratios = replace(model.coefficients_, ratio_name=model.estimand_.ratio_name, meaning=meaning)
    unknown = np.where((design.matrix != base.matrix)[:, np.isnan(model.coef_)].any(axis=1), np.nan, 0)
    return ratios.table(labels, log_ratios(np.empty(0)) + unknown.repeat(len(times)), se, level, "", ())


def _require_proportional(model: "FullLikelihoodModel", design: Design, base: Design) -> None:
    family = model.distributions_.families[0]
    shapes = zip(model.columns_of(design)[1:], model.columns_of(base)[1:], strict=True)
    differ = any((ours != theirs).any() for ours, theirs in shapes)
    if differ or not family.is_proportional or (design.strata is not None and (design.strata != base.strata).any()):
        own = "" if family.is_proportional else f", or use ratio() for the {family.ratio_name}"
        raise EstimandError(f"In this {family.name} model the hazard ratio changes with time. Give times={own}.")
