"""Which method predicts best, and is the difference real?"""

from riskset_validation.benchmark.leaderboard import print_leaderboard
from riskset_validation.benchmark.paper import write_paper
from riskset_validation.benchmark.plots import plot_against_reference, plot_differences, plot_gaps, plot_ranks
from riskset_validation.benchmark.report import write_report
from riskset_validation.benchmark.results import Results, open_results
from riskset_validation.benchmark.run import run_benchmark

__all__ = [
    "Results",
    "open_results",
    "plot_against_reference",
    "plot_differences",
    "plot_gaps",
    "plot_ranks",
    "print_leaderboard",
    "run_benchmark",
    "write_paper",
    "write_report",
]
