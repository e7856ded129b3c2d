"""The numerical building blocks that fitting backends share. The built-in models use these and nothing else."""

from typing import TYPE_CHECKING

from riskset.compose.stacking import StackedModel, StackPlan
from riskset.counting.influence import cluster_scores
from riskset.counting.life_table import LifeTable
from riskset.counting.risk_sets import RiskSets
from riskset.counting.subdistribution import SubdistributionRiskSets
from riskset.curves.evaluator import Evaluator
from riskset.curves.limits import check_size
from riskset.data.design import Term
from riskset.data.folds import read_folds
from riskset.data.outcome import as_outcome, find_cause
from riskset.data.refusals import require_events
from riskset.data.roles import Roles
from riskset.data.sparse import SparseMatrix, as_dense, centred_product, is_sparse
from riskset.data.table import Table
from riskset.data.timeline import read_times
from riskset.display.plot_style import COLORS, GUIDE, axes, line_style, literal
from riskset.display.tables import summary_table
from riskset.display.terminal import progress
from riskset.errors import check_choice, listing, suggest, warn
from riskset.models.base import start_fit
from riskset.models.composed import Part, PartDesigns
from riskset.models.full_likelihood_model import FullLikelihoodModel
from riskset.models.inputs import Inputs, inputs_of
from riskset.models.interface import interface_of
from riskset.models.partial_likelihood_model import PartialLikelihoodModel
from riskset.models.proportional import ProportionalHazards
from riskset.models.regression import terms_with_interactions
from riskset.nonparametric.aalen_johansen import Incidence
from riskset.nonparametric.survival import HazardSum, ProductLimit
from riskset.numerics.arrays import Array, Bools, Floats, Ints, distinct, row_blocks, sort_values, sum_by
from riskset.numerics.intervals import normal_quantile, probability_interval
from riskset.numerics.jets import Jet, chain_rule, has_derivatives, value_of
from riskset.numerics.kernels import kernel, summing_kernel
from riskset.numerics.lazy import lazy, names_on_first_use
from riskset.numerics.linear_algebra import gram, independent_columns, invert, quadratic_form
from riskset.numerics.newton import Maximum, Objective, newton
from riskset.numerics.special import exp_remainder, exp_remainder_derivatives, log_one_minus_exp
from riskset.numerics.steps import StepTimes, step_values, take_steps
from riskset.numerics.threads import blas_for, count_threads, map_in_threads, one_blas_thread
from riskset.regression.baseline_hazard import BaselineHazard
from riskset.regression.centred_rows import CentredRows
from riskset.regression.coefficients import (
    NOT_CONVERGED,
    WEIGHTS_ARE_COUNTS,
    Coefficients,
    sandwich,
    side_by_side,
)
from riskset.regression.full_likelihood.distributions import Distributions
from riskset.regression.full_likelihood.family import Family, check_family
from riskset.regression.full_likelihood.layout import ColumnsByParameter, ParameterLayout
from riskset.regression.full_likelihood.likelihood import FullLikelihood, RowBlock, Total, observed_blocks
from riskset.regression.full_likelihood.problem import LikelihoodProblem, rows_by_stratum
from riskset.regression.hazard_influence import HazardInfluence, StepInfluence
from riskset.regression.maximum import Optimum, PartialLikelihoodObjective, maximise
from riskset.regression.partial_likelihood import TIES, Evaluation, PartialLikelihood
from riskset.regression.plots import plot_profile, plot_ratios
from riskset.regression.proportional_curves import ProportionalCurves
from riskset.regression.residuals import ProportionalHazardsTest
from riskset.regression.score_loss import ScoreLoss
from riskset.regression.time_interaction import TimeInteraction
from riskset.trees.binning import BinnedColumns, Histogram, bin_columns, empty_histogram, level_counts
from riskset.trees.checks import check_splits, require_intact, require_tree_array
from riskset.trees.level_risks import FEW_LEVELS, LEVEL_FOLDS, LevelResiduals, estimate_risks, of_well_filled_levels
from riskset.trees.nodes import COLUMN, LEAF, LEFT, MISSING_RIGHT, NO_SUBSET, SUBSET, Splits, walkable
from riskset.trees.row_sizes import counts_rows, row_sizes, subject_shares

# Compiled code imports numba, so these names are loaded when they are first asked for.
_COMPILED = {
    "riskset.trees.descent": ("descend", "find_leaves"),
    "riskset.trees.histograms": ("clear_histogram", "fill_histogram", "order_levels"),
    "riskset.trees.partitioning": (
        "partition_rows",
        "send_by_bin",
        "send_by_subset",
        "threshold_between",
        "write_subset",
    ),
}

if TYPE_CHECKING:
    from riskset.trees.descent import descend, find_leaves
    from riskset.trees.histograms import clear_histogram, fill_histogram, order_levels
    from riskset.trees.partitioning import partition_rows, send_by_bin, send_by_subset, threshold_between, write_subset
else:
    __getattr__, __dir__ = names_on_first_use(globals(), _COMPILED)


__all__ = [
    "COLORS",
    "COLUMN",
    "FEW_LEVELS",
    "GUIDE",
    "LEAF",
    "LEFT",
    "LEVEL_FOLDS",
    "MISSING_RIGHT",
    "NOT_CONVERGED",
    "NO_SUBSET",
    "SUBSET",
    "TIES",
    "WEIGHTS_ARE_COUNTS",
    "Array",
    "BaselineHazard",
    "BinnedColumns",
    "Bools",
    "CentredRows",
    "Coefficients",
    "ColumnsByParameter",
    "Distributions",
    "Evaluation",
    "Evaluator",
    "Family",
    "Floats",
    "FullLikelihood",
    "FullLikelihoodModel",
    "HazardInfluence",
    "HazardSum",
    "Histogram",
    "Incidence",
    "Inputs",
    "Ints",
    "Jet",
    "LevelResiduals",
    "LifeTable",
    "LikelihoodProblem",
    "Maximum",
    "Objective",
    "Optimum",
    "ParameterLayout",
    "Part",
    "PartDesigns",
    "PartialLikelihood",
    "PartialLikelihoodModel",
    "PartialLikelihoodObjective",
    "ProductLimit",
    "ProportionalCurves",
    "ProportionalHazards",
    "ProportionalHazardsTest",
    "RiskSets",
    "Roles",
    "RowBlock",
    "ScoreLoss",
    "SparseMatrix",
    "Splits",
    "StackPlan",
    "StackedModel",
    "StepInfluence",
    "StepTimes",
    "SubdistributionRiskSets",
    "Table",
    "Term",
    "TimeInteraction",
    "Total",
    "as_dense",
    "as_outcome",
    "axes",
    "bin_columns",
    "blas_for",
    "centred_product",
    "chain_rule",
    "check_choice",
    "check_family",
    "check_size",
    "check_splits",
    "clear_histogram",
    "cluster_scores",
    "count_threads",
    "counts_rows",
    "descend",
    "distinct",
    "empty_histogram",
    "estimate_risks",
    "exp_remainder",
    "exp_remainder_derivatives",
    "fill_histogram",
    "find_cause",
    "find_leaves",
    "gram",
    "has_derivatives",
    "independent_columns",
    "inputs_of",
    "interface_of",
    "invert",
    "is_sparse",
    "kernel",
    "lazy",
    "level_counts",
    "line_style",
    "listing",
    "literal",
    "log_one_minus_exp",
    "map_in_threads",
    "maximise",
    "newton",
    "normal_quantile",
    "observed_blocks",
    "of_well_filled_levels",
    "one_blas_thread",
    "order_levels",
    "partition_rows",
    "plot_profile",
    "plot_ratios",
    "probability_interval",
    "progress",
    "quadratic_form",
    "read_folds",
    "read_times",
    "require_events",
    "require_intact",
    "require_tree_array",
    "row_blocks",
    "row_sizes",
    "rows_by_stratum",
    "sandwich",
    "send_by_bin",
    "send_by_subset",
    "side_by_side",
    "sort_values",
    "start_fit",
    "step_values",
    "subject_shares",
    "suggest",
    "sum_by",
    "summary_table",
    "summing_kernel",
    "take_steps",
    "terms_with_interactions",
    "threshold_between",
    "value_of",
    "walkable",
    "warn",
    "write_subset",
]
