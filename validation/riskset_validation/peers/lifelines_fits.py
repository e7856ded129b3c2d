"""lifelines' estimators."""

from typing import Any

import numpy as np

from riskset_validation.peers.data import PeerData, step

# Its default rule stops up to 2e-5 from the optimum, and its default steps diverge on flchain.
TIGHT = {"precision": 1e-20, "r_precision": 0, "step_size": 0.5}


def frame(X: np.ndarray, **columns: Any) -> Any:
    import pandas as pd

    table = pd.DataFrame(X).add_prefix("x")
    return table.assign(**{name: values for name, values in columns.items() if values is not None})


def fit_cox(data: PeerData, robust: bool = False, tight: bool = True, **options: Any) -> Any:
    from lifelines import CoxPHFitter

    data.refuse("lifelines", "offset")
    optional = {"entry_col": data.entry, "weights_col": data.weight, "strata": data.strata}
    optional["cluster_col"] = data.cluster if robust else None
    given = {name: values for name, values in optional.items() if values is not None}
    table = frame(data.X, time=data.time, event=data.event, **given)
    names = {name: name for name in given}
    fitted = CoxPHFitter(**options).fit(
        table, "time", "event", robust=robust, fit_options=TIGHT if tight else None, **names
    )
    fitted.training_table = table
    return fitted


def cox_cumulative_hazard(fitted: Any, X: np.ndarray, strata: np.ndarray | None, times: np.ndarray) -> np.ndarray:
    """Stepped from lifelines' own times, since it interpolates any others."""
    curves = fitted.predict_cumulative_hazard(frame(X, strata=strata)).sort_index(axis=1)
    return step(curves.index, curves.to_numpy().T, times, 0.0)


def fit_aft(fitter: str, data: PeerData, for_shape: np.ndarray) -> Any:
    """A model such as "WeibullAFTFitter". The columns x0, x1, ... act on its location, and z0, ... on its shape."""
    import lifelines

    data.refuse("lifelines", "offset")
    given = {name: v for name, v in (("entry_col", data.entry), ("weights_col", data.weight)) if v is not None}
    shapes = {f"z{j}": column for j, column in enumerate(for_shape.T)}
    table, model = frame(data.X, **shapes, **given), getattr(lifelines, fitter)()
    options = {name: name for name in given} | {
        "formula": " + ".join(["1", *frame(data.X)]),
        "ancillary": " + ".join(["1", *shapes]),
    }
    model._scipy_fit_method = _root_of_the_gradient
    if data.lower is None:
        return model.fit(table.assign(time=data.time, event=data.event), "time", "event", **options)
    # At a lower end of exactly 0 the log-normal's gradient is not finite.
    lower, upper = np.maximum(data.lower, 1e-100), np.where(data.event, data.time, np.inf)
    return model.fit_interval_censoring(table.assign(lower=lower, upper=upper), "lower", "upper", **options)


def _root_of_the_gradient(fun: Any, x0: np.ndarray, args: Any, jac: Any, **_: Any) -> Any:
    """A method for SciPy's `minimize`. lifelines' own judges by function values, and so stops short of the optimum."""
    from scipy.optimize import OptimizeResult, minimize, root

    near = minimize(fun, x0, args, "SLSQP", jac, options={"ftol": 1e-10, "maxiter": 500})
    x = root(jac, near.x, args, tol=1e-12).x
    return OptimizeResult(x=x, fun=fun(x, *args), success=np.abs(jac(x, *args)).max() < 1e-10)


def fit_kaplan_meier(data: PeerData) -> Any:
    from lifelines import KaplanMeierFitter

    return KaplanMeierFitter().fit(data.time, data.event, entry=data.entry, weights=data.weight)


def fit_nelson_aalen(data: PeerData) -> Any:
    from lifelines import NelsonAalenFitter

    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False)
    return fitter.fit(data.time, data.event, entry=data.entry, weights=data.weight)


def column_at(table: Any, times: np.ndarray, start: float, column: int = 0) -> np.ndarray:
    return step(table.index, table.iloc[:, column], times, start)
