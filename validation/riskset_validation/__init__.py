"""Check every model against independent implementations, known truths and its own promises."""

from riskset_validation.checks.check import Check, Trial
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.datasets.variants import load
from riskset_validation.results import Finding, Report, Result, Verdict
from riskset_validation.runner import run_check, validate

__all__ = [
    "Check",
    "Dataset",
    "Finding",
    "Report",
    "Result",
    "Sample",
    "Trial",
    "Verdict",
    "load",
    "run_check",
    "validate",
]
