"""How well predictions match what happened. Every metric takes weights and gives a standard error."""

from riskset.metrics.auc import Roc, auc, roc
from riskset.metrics.brier import brier, integrated_brier
from riskset.metrics.calibration import Calibration, calibration
from riskset.metrics.concordance import concordance
from riskset.metrics.result import Metric, difference

__all__ = [
    "Calibration",
    "Metric",
    "Roc",
    "auc",
    "brier",
    "calibration",
    "concordance",
    "difference",
    "integrated_brier",
    "roc",
]
