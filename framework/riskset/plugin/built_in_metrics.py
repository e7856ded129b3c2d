"""Registers riskset's own metrics, through the same hook that any other package uses."""

from riskset.metrics.auc import auc
from riskset.metrics.brier import brier, integrated_brier
from riskset.metrics.calibration import calibration
from riskset.metrics.catalog import MetricSpec
from riskset.metrics.concordance import concordance, concordance_at_risk_if_needed
from riskset.metrics.likelihood import mean_log_likelihood
from riskset.plugin.hooks import hookimpl


@hookimpl
def riskset_metrics() -> list[MetricSpec]:
    return [
        MetricSpec(
            "concordance", lambda y, p: concordance_at_risk_if_needed(y, p.risk, p.cause, p.fold), needs_curves=False
        ),
        MetricSpec(
            "uno",
            lambda y, p: concordance(
                y, p.risk, True, p.horizon, p.cause, p.fold, censoring=None if p.fold is None else y
            ),
        ),
        MetricSpec("auc", lambda y, p: auc(y, p.curves, p.horizon, strata=p.fold)),
        MetricSpec("brier", lambda y, p: brier(y, p.curves.select([p.horizon])), higher_is_better=False),
        MetricSpec("integrated_brier", lambda y, p: integrated_brier(y, p.curves), higher_is_better=False),
        MetricSpec("calibration", lambda y, p: calibration(y, p.curves, p.horizon, groups=5), higher_is_better=False),
        MetricSpec(
            "log_likelihood",
            lambda y, p: mean_log_likelihood(y, p.log_likelihood),
            needs_curves=False,
            needs_likelihood=True,
        ),
    ]
