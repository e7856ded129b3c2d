"""The numerical building blocks that fitting backends share. The built-in models use these and nothing else."""

from riskset.arrays import Array, Bools, Floats, Ints, distinct, row_blocks, sort_values, sum_by
from riskset.baseline_hazard import BaselineHazard
from riskset.coefficients import (
    NOT_CONVERGED,
    WEIGHTS_ARE_COUNTS,
    Coefficients,
    cluster_scores,
    ratio_table,
    sandwich,
    side_by_side,
    summary_table,
)
from riskset.competing.sensitivity import HazardInfluence, StepInfluence
from riskset.competing.subdistribution import SubdistributionRiskSets
from riskset.curves import check_size
from riskset.data.design import Term
from riskset.data.outcome import as_outcome, find_cause
from riskset.data.timeline import read_times
from riskset.errors import check_choice, listing, suggest, warn
from riskset.fold_planning import read_folds
from riskset.inference import normal_quantile, probability_interval
from riskset.kernels import kernel, summing_kernel
from riskset.lazy import lazy
from riskset.linear_algebra import independent_columns, invert, quadratic_form
from riskset.models.hazard import hazard_intervals
from riskset.models.proportional import CentredRows, ProportionalHazards
from riskset.models.proportional_curves import ProportionalCurves
from riskset.newton import Optimum, maximise
from riskset.nonparametric.aalen_johansen import Incidence
from riskset.nonparametric.life_table import LifeTable
from riskset.nonparametric.survival import HazardSum, ProductLimit
from riskset.output.terminal import progress
from riskset.partial_likelihood import TIES, Evaluation, PartialLikelihood, gram
from riskset.plots.regression import plot_profile, plot_ratios
from riskset.plots.style import COLORS, GUIDE, axes, line_style, literal
from riskset.refusals import require_events
from riskset.residuals import ProportionalHazardsTest
from riskset.risk_sets import RiskSets
from riskset.steps import StepTimes, step_values, take_steps
from riskset.threads import blas_for, count_threads, map_in_threads, one_blas_thread
from riskset.time_interaction import TimeInteraction

__all__ = [
    "COLORS",
    "GUIDE",
    "NOT_CONVERGED",
    "TIES",
    "WEIGHTS_ARE_COUNTS",
    "Array",
    "BaselineHazard",
    "Bools",
    "CentredRows",
    "Coefficients",
    "Evaluation",
    "Floats",
    "HazardInfluence",
    "HazardSum",
    "Incidence",
    "Ints",
    "LifeTable",
    "Optimum",
    "PartialLikelihood",
    "ProductLimit",
    "ProportionalCurves",
    "ProportionalHazards",
    "ProportionalHazardsTest",
    "RiskSets",
    "StepInfluence",
    "StepTimes",
    "SubdistributionRiskSets",
    "Term",
    "TimeInteraction",
    "as_outcome",
    "axes",
    "blas_for",
    "check_choice",
    "check_size",
    "cluster_scores",
    "count_threads",
    "distinct",
    "find_cause",
    "gram",
    "hazard_intervals",
    "independent_columns",
    "invert",
    "kernel",
    "lazy",
    "line_style",
    "listing",
    "literal",
    "map_in_threads",
    "maximise",
    "normal_quantile",
    "one_blas_thread",
    "plot_profile",
    "plot_ratios",
    "probability_interval",
    "progress",
    "quadratic_form",
    "ratio_table",
    "read_folds",
    "read_times",
    "require_events",
    "row_blocks",
    "sandwich",
    "side_by_side",
    "sort_values",
    "step_values",
    "suggest",
    "sum_by",
    "summary_table",
    "summing_kernel",
    "take_steps",
    "warn",
]
