"""Registers the built-in models, through the same hook that any other package uses."""

import riskset as rs
from riskset_plugins import (
    AalenJohansen,
    Cox,
    DiscreteHazard,
    FineGray,
    KaplanMeier,
    TimeVaryingCox,
    additive,
    auto,
    boosting,
    lasso,
    parametric,
    trees,
)


@rs.hookimpl
def riskset_models() -> list[rs.ModelSpec]:
    return [
        rs.ModelSpec("cox", Cox, implements={"cox-efron": {"ties": "efron"}, "cox-breslow": {"ties": "breslow"}}),
        rs.ModelSpec("time-varying-cox", TimeVaryingCox, implements="cox-log-time"),
        rs.ModelSpec("kaplan-meier", KaplanMeier, implements="kaplan-meier"),
        rs.ModelSpec("aalen-johansen", AalenJohansen, implements="aalen-johansen"),
        rs.ModelSpec("fine-gray", FineGray, implements="fine-gray"),
        rs.ModelSpec("discrete-hazard", DiscreteHazard, search_space={"periods": [5, 10, 20]}),
        *parametric.SPECS,
        *additive.SPECS,
        *lasso.SPECS,
        *trees.SPECS,
        *auto.SPECS,
        *boosting.SPECS,
    ]
