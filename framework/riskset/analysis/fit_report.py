"""A fitted model as one HTML page: summary, curves, diagnostics and cross-validated scores."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from riskset.analysis.cross_validation import cross_validate
from riskset.curves.curves import Curves
from riskset.data.outcome import Outcome
from riskset.data.table import Table
from riskset.display.page import Page
from riskset.errors import DataError, EstimandError, RisksetWarning
from riskset.estimands import Quantity
from riskset.metrics.calibration import calibration
from riskset.models.base import Model, models_by_cause, summaries_of
from riskset.nonparametric.aalen_johansen import aalen_johansen
from riskset.nonparametric.survival import kaplan_meier, nelson_aalen
from riskset.nonparametric.turnbull import turnbull

MAX_RATIOS = 40
RESIDUAL_PLOTS = 2


def write_fit_report(
    path: str | os.PathLike[str], model: Model, X: Table, y: Outcome, title: str, notes: Sequence[str]
) -> None:
    page = Page(title)
    page.paragraph(f"Estimand: {model.estimand_}. {model.training_}.")
    for note in notes:
        page.paragraph(note, "notice")
    parts = {f" for cause {cause}": part for cause, part in models_by_cause(model).items()} or {"": model}
    with _section(page, "Summary"):
        _summary(page, model, parts)
    with _section(page, "Curves"):
        _curves(page, model, X, y)
    for suffix, part in parts.items():
        if part.capabilities.residuals:
            with _section(page, f"Diagnostics{suffix}"):
                _diagnostics(page, part, X, y)
    for cause in model.causes_:
        suffix = f" for cause {cause}" if len(model.causes_) > 1 else ""
        with _section(page, f"Cross-validated scores{suffix}"):
            _scores(page, model, X, y, cause)
    page.write(path)


@contextmanager
def _section(page: Page, heading: str) -> Iterator[None]:
    """Warnings go on the page, and so does the reason why a part cannot be made."""
    page.heading(heading)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RisksetWarning)
        try:
            yield
        except (DataError, EstimandError) as error:
            page.paragraph(f"Not available: {error}", "notice")
    for message in dict.fromkeys(str(each.message) for each in caught if issubclass(each.category, RisksetWarning)):
        page.paragraph(message, "notice")


def _summary(page: Page, model: Model, parts: dict[str, Any]) -> None:
    page.code(repr(model))
    for summary in summaries_of(model):
        if isinstance(summary, pd.DataFrame):
            page.frame(summary)
        else:
            page.code(repr(summary))
    for suffix, part in parts.items():
        can = part.capabilities
        if can.ratios and can.standard_errors and 0 < len(part.columns_) <= MAX_RATIOS:
            with page.figure(f"Ratios with 95% intervals{suffix}.", height=1.3 + 0.32 * len(part.columns_)) as ax:
                part.plot(ax)


def _curves(page: Page, model: Model, X: Table, y: Outcome) -> None:
    """For each cause: what happened, and what the model predicts across its range of risk."""
    quantities = model.capabilities.quantities
    for cause in model.causes_:
        detail = "with a 95% band"
        observed: Curves
        if y.has_intervals:
            observed, predict = turnbull(y), model.predict_survival
            detail = "by Turnbull's estimate. The data do not say where it falls within a shaded box"
        elif Quantity.INCIDENCE not in quantities:
            observed, predict = nelson_aalen(y), model.predict_cumulative_hazard
        elif Quantity.SURVIVAL in quantities and len(y.causes) == 1:
            observed, predict = kaplan_meier(y), model.predict_survival
        else:
            observed, predict = aalen_johansen(y, cause), model.predict_incidence
        with page.figure(f"Observed {observed.name}, without a model, {detail}.") as ax:
            observed.plot(ax)
        rows = np.argsort(model.predict(X, cause=cause))[(np.array([0.1, 0.5, 0.9]) * (len(y) - 1)).astype(int)]
        curves = predict(X[rows], cause=cause)
        with page.figure(f"Predicted {curves.name} for the rows at three percentiles of risk.") as ax:
            for row, label in enumerate(["10th", "50th", "90th"]):
                curves[row].plot(ax, label=f"{label} percentile")


def _diagnostics(page: Page, model: Any, X: Table, y: Outcome) -> None:
    terms = [term for term in model.encoder_.terms.values() if np.nan_to_num(model.coef_[term.columns]).any()]
    if terms and model.capabilities.standard_errors:
        test = model.test_ph(X, y)
        page.frame(test.summary())
        terms.sort(key=lambda term: test.p_value[test.names.index(term.name)])
    for term in terms[:RESIDUAL_PLOTS]:
        column = model.columns_[term.columns[int(np.abs(np.nan_to_num(model.coef_[term.columns])).argmax())]]
        with page.figure(f"Scaled Schoenfeld residuals of {column}. Proportional hazards give a flat line.") as ax:
            model.plot_schoenfeld(X, y, column, ax)
    measured = [
        name for name, levels in model.inputs_.items() if levels is None and len(np.unique(X.column(name).values)) > 5
    ]
    for name in measured[:RESIDUAL_PLOTS]:
        with page.figure(f"Martingale residuals against {name}. The right form gives a flat line.") as ax:
            model.plot_martingale(X, y, name, ax)


def _scores(page: Page, model: Model, X: Table, y: Outcome, cause: Any) -> None:
    validated = cross_validate(model, X, y, cause=cause)
    page.frame(validated.summary())
    if validated.curves is not None and validated.horizon is not None:
        used = validated.fold >= 0
        with page.figure("Calibration of the out-of-fold predictions, in five groups.", height=4.8) as ax:
            calibration(y[used], validated.curves[used], validated.horizon, groups=5).plot(ax)
