"""Check every model against independent implementations, known truths and its own promises."""

from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.datasets.files import file_dataset
from riskset_validation.datasets.variants import load
from riskset_validation.plugin_files import load_plugin_file
from riskset_validation.pytest_checks import as_tests
from riskset_validation.report import Report
from riskset_validation.results import Finding, Result, Verdict
from riskset_validation.runner import run_check, validate

__all__ = [
    "Check",
    "CheckContext",
    "Dataset",
    "Finding",
    "Report",
    "Result",
    "Sample",
    "Verdict",
    "as_tests",
    "file_dataset",
    "load",
    "load_plugin_file",
    "run_check",
    "validate",
]
