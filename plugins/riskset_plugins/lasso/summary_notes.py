"""The sentences around the summary table."""

from typing import TYPE_CHECKING

import numpy as np

from riskset.backend import listing

if TYPE_CHECKING:
    from riskset_plugins.lasso.model import CoxLasso

NO_INFERENCE = (
    "CoxLasso gives no standard errors, intervals or p-values. The penalty pulls each estimate towards 0, and the "
    "same data chose the predictors, so the usual formulas would claim too much. Select on one part of the data, "
    "and fit Cox to the selected predictors (selected_) on the rest."
)
CODING = {
    "continuous": "Continuous columns are penalised per standard deviation, and two-valued ones per step.",
    "all": "Every column is penalised per standard deviation.",
    "none": "Every column is penalised in its own unit.",
}


def title(model: "CoxLasso") -> str:
    kind = {1.0: "Lasso", 0.0: "Ridge"}.get(model.l1_ratio_, "Elastic-net")
    return f"{kind} Cox model of the {model.estimand_}, {model.ties.title()} ties: {model.training_}"


def notes(model: "CoxLasso") -> list[str]:
    path, layout = model.path_, model.path_.layout
    found = [f"{len(model.selected_):,} of {len(layout.names):,} predictors are selected. {_choice(model)}"]
    found += [CODING[model.standardize], "Coefficients are on the original scale."]
    if grouped := [layout.names[k] for k in np.flatnonzero(np.diff(layout.bounds) > 1)]:
        found.append(f"Kept or dropped as a whole, and shown against the first level: {listing(grouped)}.")
    if not model.group_levels:
        found.append("Each level of a categorical predictor is penalised against the first level.")
    if free := [layout.names[k] for k in np.flatnonzero(layout.factor == 0)]:
        found.append(f"Not penalised: {listing(free)}.")
    if len(weighted := np.flatnonzero((layout.factor != 0) & (layout.factor != 1))):
        found.append(f"Penalty factors: {listing([f'{layout.names[k]} {layout.factor[k]:g}' for k in weighted])}.")
    if count := model.left_out_["screened"]:
        found.append(f"Screening left out {count:,} predictors.")
    if count := model.left_out_["constant"]:
        found.append(f"Constant, and so never selected: {count:,} of the predictors.")
    if path.stopped:
        found.append(f"The path stopped at λ = {path.penalties[-1]:.3g}: {path.stopped}.")
    elif model.cv_ is not None and model.cv_.position("min") == len(path) - 1:
        found.append("The smallest penalty tried was the best. Pass smaller ones as penalties=.")
    if not model.converged_:
        found.append(f"The fit did not converge: its optimality residual is {model.residual_:.2g}.")
    return [*found, "There are no standard errors or p-values: penalised estimates are biased and selected."]


def _choice(model: "CoxLasso") -> str:
    values = f"λ = {model.penalty_:.4g}" + (f", l1_ratio = {model.l1_ratio_:g}" if 0 < model.l1_ratio_ < 1 else "")
    if model.cv_ is None:
        return f"{values}, as given."
    return f"{values}, by {len(model.cv_.rows)}-fold cross-validation of the {model.cv_.loss} (rule {model.rule_})."
