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


def fit_kaplan_meier(data: PeerData) -> Any:
    from lifelines import KaplanMeierFitter

    return KaplanMeierFitter().fit(data.time, data.event, entry=data.entry, weights=data.weight)


def fit_nelson_aalen(data: PeerData) -> Any:
    from lifelines import NelsonAalenFitter

    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False)
    return fitter.fit(data.time, data.event, entry=data.entry, weights=data.weight)


def column_at(table: Any, times: np.ndarray, start: float, column: int = 0) -> np.ndarray:
    return step(table.index, table.iloc[:, column], times, start)
