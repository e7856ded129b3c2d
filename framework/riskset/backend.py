"""The numerical building blocks that fitting backends share. The built-in models use these and nothing else."""

from riskset.counting.influence import cluster_scores
from riskset.counting.life_table import LifeTable
from riskset.counting.risk_sets import RiskSets
from riskset.counting.subdistribution import SubdistributionRiskSets
from riskset.curves.curves import check_size
from riskset.data.design import Term
from riskset.data.folds import read_folds
from riskset.data.outcome import as_outcome, find_cause
from riskset.data.refusals import require_events
from riskset.data.timeline import read_times
from riskset.display.plot_style import COLORS, GUIDE, axes, line_style, literal
from riskset.display.tables import summary_table
from riskset.display.terminal import progress
from riskset.errors import check_choice, listing, suggest, warn
from riskset.models.hazard import hazard_intervals
from riskset.models.proportional import ProportionalHazards
from riskset.nonparametric.aalen_johansen import Incidence
from riskset.nonparametric.survival import HazardSum, ProductLimit
from riskset.numerics.arrays import Array, Bools, Floats, Ints, distinct, row_blocks, sort_values, sum_by
from riskset.numerics.intervals import normal_quantile, probability_interval
from riskset.numerics.kernels import kernel, summing_kernel
from riskset.numerics.lazy import lazy
from riskset.numerics.linear_algebra import gram, independent_columns, invert, quadratic_form
from riskset.numerics.steps import StepTimes, step_values, take_steps
from riskset.numerics.threads import blas_for, count_threads, map_in_threads, one_blas_thread
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.centred_rows import CentredRows
from riskset.regression.coefficients import (
    NOT_CONVERGED,
    WEIGHTS_ARE_COUNTS,
    Coefficients,
    ratio_table,
    sandwich,
    side_by_side,
)
from riskset.regression.hazard_influence import HazardInfluence, StepInfluence
from riskset.regression.maximum import Optimum, maximise
from riskset.regression.partial_likelihood import TIES, Evaluation, PartialLikelihood
from riskset.regression.plots import plot_profile, plot_ratios
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.regression.residuals import ProportionalHazardsTest
from riskset.regression.time_interaction import TimeInteraction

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
