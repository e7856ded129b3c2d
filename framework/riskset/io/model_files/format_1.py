"""Model files of format 1, rewritten as format 2. This works on the JSON and the arrays, and on no class.

Format 1 knew a record by its class name and its fields. Each becomes version 1 of a tag, and that class's own upgrades
take it from there. A model's attributes already have the names that version 1 declares.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from riskset.data.timeline import as_written
from riskset.numerics.arrays import Array

# For each record of riskset 0.1.0: its class name, its fields, and its tag. A plugin may have used the name as well.
RECORDS = (
    ("BaselineHazard", "steps origin cumulative variance slope", "baseline-hazard"),
    ("CauseFit", "curves covariance loglik converged", "fine-gray.cause"),
    ("ChiSquareTest", "name statistic df", "chi-square-test"),
    ("Coefficients", "names terms estimate covariance estimand", "coefficients"),
    ("CrossValidation", "l1_ratio loss penalties values residual selected rows events size", "lasso.validation-curve"),
    ("Curves", "quantity estimand times values labels cause se lower upper level end given estimator", "curves"),
    ("Dependence", "column values times mean quantity deciles", "dependence"),
    ("Encoder", "roles source_names named levels strata_levels level_codes fill", "encoder"),
    ("Estimate", "name value se level labels", "estimate"),
    (
        "Estimates",
        "coef model_covariance robust_covariance loglik null_loglik score_statistic robust_score_statistic converged "
        "iterations",
        "cox.estimates",
    ),
    ("GroupTest", "name statistic df labels observed expected", "group-test"),
    ("Importance", "names values baseline metric", "importance"),
    ("Layout", "names bounds factor", "lasso.layout"),
    ("Path", "penalties coef residual loglik tolerance l1_ratio stopped columns spread layout estimand", "lasso.path"),
    ("Predictions", "risk curves cause horizon fold", "predictions"),
    ("Profile", "name ratio_name estimate values loglik maximum level lower upper", "cox.profile"),
    ("ProportionalCurves", "coef centre offset_centre baseline", "proportional-curves"),
    ("ProportionalHazardsTest", "names statistic df transform", "proportional-hazards-test"),
    ("RiskSetMeans", "at_risk gap", "risk-set-means"),
    ("Roles", "predictors formula strata offset missing", "roles"),
    ("Scorer", "metric cause horizon", "scorer"),
    ("Solution", "penalty loglik residual converged curves", "lasso.solution"),
    ("StepInfluence", "steps first stop jump scale drift curves dfbeta", "step-influence"),
    ("StepTimes", "times bounds", "step-times"),
    ("Term", "name columns variables levels", "term"),
    (
        "Training",
        "rows events dropped missing imputed competing recurrent event_times follow_up fingerprint design_fingerprint",
        "training",
    ),
    ("Trees", "nodes thresholds step_keys step_hazards subsets starts levels times causes", "trees.nodes"),
)
TAGS = {(name, frozenset(fields.split())): f"riskset.{tag}" for name, fields, tag in RECORDS}
ENUMS = {"Estimand": "riskset.estimand", "Quantity": "riskset.quantity", "Supports": "riskset.supports"}
RATIO_NAMES = {
    "hazard": "hazard ratio",
    "cause-specific hazard": "cause-specific hazard ratio",
    "cumulative incidence": "subdistribution hazard ratio",
}


def lift(node: Any, arrays: dict[str, Array]) -> Any:
    """Any value of format 1, as format 2 holds it. Arrays that format 2 needs are added to `arrays`."""
    match node:
        case list():
            return [lift(item, arrays) for item in node]
        case {"enum": [name, value]}:
            return {"enum": [ENUMS.get(name, name), value]}
        case {"formula": state}:
            return {"formula of format 1": lift(state, arrays)}
        case {"model": dict(model)}:
            named = {part: _lift_named(model[part], arrays) for part in ("parameters", "state")}
            return {"model": model | named | {"versions": {}, "converted": lift(model["converted"], arrays)}}
        case {"record": [name, dict(fields)]}:
            return _lift_record(name, _lift_named(fields, arrays), arrays)
        case dict():
            return _lift_named(node, arrays)
    return node


def _lift_named(nodes: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    return {name: lift(node, arrays) for name, node in nodes.items()}


def _lift_record(name: str, fields: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    tag = TAGS.get((name, frozenset(fields)))
    if tag is None:
        return {"dataclass": [name, fields]}
    if name == "Encoder":
        roles = fields["roles"]["record"]["fields"]
        fields["formula"], roles["formula"] = roles["formula"], None
    elif name == "Training":
        times = np.concatenate([arrays[fields[each]["array"]] for each in ("event_times", "follow_up")])
        fields |= {"weighted": False, "widened": _came_as_float32(times)}
    elif name == "Curves":
        del fields["estimator"]
    elif name == "Coefficients":
        fields["ratio_name"] = RATIO_NAMES[fields.pop("estimand")["enum"][1]]
    elif name == "BaselineHazard":
        bounds = arrays[fields["steps"]["record"]["fields"]["bounds"]["array"]]
        for sums, jumps in [("cumulative", "jumps"), ("variance", "variance_jumps"), ("slope", "slope_jumps")]:
            fields[jumps] = _jumps(fields.pop(sums), bounds, arrays)
    return {"record": {"tag": tag, "version": 1, "fields": fields}}


def _came_as_float32(times: Array) -> bool:
    """Whether these are the exact values of float32, such as 0.20000000298, which today would be read as 0.2."""
    with np.errstate(all="ignore"):
        single = times.astype(np.float32)
        return bool((single == times).all() and (as_written(single) != times).any())


def _jumps(node: Any, bounds: Array, arrays: dict[str, Array]) -> Any:
    """The steps of a running sum that starts again in each stratum."""
    if node is None:
        return None
    sums, name = arrays[node["array"]], f"jumps of {node['array']}"
    if bounds[0] != 0 or bounds[-1] != len(sums) or (np.diff(bounds) < 0).any():
        raise ValueError("the baseline hazard does not match its event times")
    with np.errstate(all="ignore"):
        by_stratum = [np.diff(sums[start:stop], axis=0, prepend=0) for start, stop in pairwise(bounds)]
    arrays[name] = np.concatenate(by_stratum)
    return {"array": name}
