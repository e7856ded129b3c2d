"""The numerical building blocks that fitting backends share. The built-in models use these and nothing else."""

from riskset.arrays import Array, Bools, Floats, Ints, distinct, row_blocks, sort_values, sum_by
from riskset.baseline_hazard import BaselineHazard
from riskset.coefficients import Coefficients, cluster_scores, ratio_table
from riskset.errors import check_choice, listing, suggest, warn
from riskset.inference import normal_quantile, probability_interval
from riskset.kernels import kernel
from riskset.linear_algebra import independent_columns, invert, quadratic_form
from riskset.models.proportional import CentredRows, ProportionalCurves, ProportionalHazards
from riskset.newton import Optimum, maximise
from riskset.nonparametric.life_table import LifeTable
from riskset.nonparametric.survival import HazardSum, ProductLimit
from riskset.partial_likelihood import TIES, Evaluation, PartialLikelihood, gram
from riskset.plots.style import COLORS, GUIDE, axes, line_style, literal
from riskset.risk_sets import RiskSets
from riskset.steps import StepTimes, step_values
from riskset.terminal import progress
from riskset.threads import blas_for, count_threads, map_in_threads, one_blas_thread

__all__ = [
    "COLORS",
    "GUIDE",
    "TIES",
    "Array",
    "BaselineHazard",
    "Bools",
    "CentredRows",
    "Coefficients",
    "Evaluation",
    "Floats",
    "HazardSum",
    "Ints",
    "LifeTable",
    "Optimum",
    "PartialLikelihood",
    "ProductLimit",
    "ProportionalCurves",
    "ProportionalHazards",
    "RiskSets",
    "StepTimes",
    "axes",
    "blas_for",
    "check_choice",
    "cluster_scores",
    "count_threads",
    "distinct",
    "gram",
    "independent_columns",
    "invert",
    "kernel",
    "line_style",
    "listing",
    "literal",
    "map_in_threads",
    "maximise",
    "normal_quantile",
    "one_blas_thread",
    "probability_interval",
    "progress",
    "quadratic_form",
    "ratio_table",
    "row_blocks",
    "sort_values",
    "step_values",
    "suggest",
    "sum_by",
    "warn",
]
