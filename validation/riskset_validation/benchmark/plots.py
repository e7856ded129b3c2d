"""The plots of a benchmark. Each draws on the axes that it is given, or on new ones."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import COLORS, GUIDE, Floats, axes, check_choice, literal
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Ranking, paired_differences
from riskset_validation.benchmark.leaderboard import baselines
from riskset_validation.benchmark.results import Results

VERDICT_STYLES = {BETTER: (COLORS[0], "o"), NOISE: ("0.5", "s"), WORSE: (COLORS[1], "X")}


def height(lines: int) -> float:
    """In inches, for a plot with this many lines."""
    return 1.25 + 0.27 * lines


def plot_ranks(ranking: Ranking, ax: Any = None) -> Any:
    """The critical-difference diagram: mean ranks on one axis, with a bar across each run that is within noise."""
    ranks, count, runs = ranking.test.mean_ranks, len(ranking.models), level_runs(ranking)
    ax = axes(ax, "", "", height(count))
    half, first_label = (count + 1) // 2, 0.45 * len(runs) + 0.9
    for j, model in enumerate(ranking.models):
        left = j < half
        depth, edge = first_label + (j if left else count - 1 - j), 1 if left else count
        ax.plot([ranks[j], ranks[j], edge], [0, depth, depth], color="0.35", linewidth=0.9, clip_on=False)
        text, shift, side = literal(f"{model} ({ranks[j]:.2f})"), (-5 if left else 5, 0), "right" if left else "left"
        ax.annotate(text, (edge, depth), shift, textcoords="offset points", ha=side, va="center")
    for line, run in enumerate(runs, start=1):
        ax.plot(
            ranks[list(run)], [0.45 * line] * 2, color=COLORS[0], linewidth=4, solid_capstyle="round", clip_on=False
        )
    bottom, critical = first_label + half + 0.2, ranking.test.critical_difference
    if not np.isnan(critical):  # One dataset, or one model, has no test.
        ax.plot([1, min(1 + critical, count)], [bottom] * 2, color=COLORS[1], marker="|", clip_on=False)
        ax.annotate(f"critical difference {critical:.2f}", (1, bottom), (0, -14), textcoords="offset points")
    ax.set(xlim=(1, max(count, 2)), ylim=(bottom + 0.8, 0), xticks=range(1, count + 1), yticks=[])
    ax.set_xlabel(literal(f"Mean rank by {ranking.metric} on {len(ranking.datasets)} datasets"))
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    return ax


def level_runs(ranking: Ranking) -> list[tuple[int, int]]:
    """The first and last position of each longest run of models among which no two differ."""
    runs: list[tuple[int, int]] = []
    for first in range(len(ranking.models)):
        last = max(
            end
            for end in range(first, len(ranking.models))
            if not any(itertools.starmap(ranking.differ, itertools.combinations(range(first, end + 1), 2)))
        )
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs


def plot_differences(results: Results, dataset: str, metric: str, ax: Any = None, against: str | None = None) -> Any:
    """Each model's paired difference from another, with its interval, over the differences in single folds.

    Args:
        against: By default the baseline.
    """
    values = results.values(metric, dataset)
    if against is None:
        against = results.test_sets[dataset].baseline
    else:
        check_choice("against", against, values)
    models = [model for model in results.best(metric, dataset) if model != results.test_sets[dataset].baseline]
    found = [c for model in models if (c := results.comparison(dataset, metric, model, against))]
    ax = axes(ax, f"{metric} on {dataset},\nless that of {against}", "", height(len(found)))
    for verdict, (color, marker) in VERDICT_STYLES.items():
        if own := [(j, each) for j, each in enumerate(found) if each.verdict == verdict]:
            lines, means = [j for j, _ in own], [each.difference for _, each in own]
            margins = [each.upper - each.difference for _, each in own]
            ax.errorbar(means, lines, xerr=margins, fmt=marker, color=color, markersize=5, label=verdict)
    return _draw_differences(ax, {each.model: values[each.model] - values[against] for each in found})


def plot_against_reference(results: Results, metric: str, ax: Any = None, data: str = "real") -> Any:
    """Each model's median difference from the reference and its signed-rank verdict, with a tick for each dataset.

    Args:
        data: "real" or "simulated".
    """
    check_choice("metric", metric, results.metrics)
    check_choice("data", data, ("real", "simulated"))
    if not (tests := [test for test in results.signed_rank_tests(metric) if test.data == data]):
        raise rs.DataError(f"No model shares two or more {data} datasets with a reference model.")
    paired = paired_differences(list(results.test_sets.values()), results.all_means(metric), tests[0].against, data)
    ax = axes(ax, f"{metric} on each dataset,\nless that of {tests[0].against}", "", height(len(tests)))
    for verdict, (color, marker) in VERDICT_STYLES.items():
        if own := [j for j, test in enumerate(tests) if test.verdict == verdict]:
            ax.plot([tests[j].median_difference for j in own], own, marker, color=color, markersize=5, label=verdict)
    return _draw_differences(ax, {test.model: paired[test.model] for test in tests})


def _draw_differences(ax: Any, differences: Mapping[str, Floats]) -> Any:
    """A line of ticks for each model, behind its verdict."""
    for line, gaps in enumerate(differences.values()):
        ax.plot(gaps, np.full(len(gaps), line), "|", color="0.7", markersize=9, zorder=1)
    ax.axvline(0, **GUIDE)
    ax.set_yticks(range(len(differences)), [literal(model) for model in differences])
    ax.set_ylim(len(differences) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0, columnspacing=1)
    return ax


def plot_gaps(results: Results, ranking: Ranking, ax: Any = None) -> Any:
    """How far each model is behind the best one, with a point for each dataset. Ranks alone hide these sizes.

    The baseline follows in grey, and is below 0 where it beats every model.
    """
    means = {model: [results.means(ranking.metric, d)[model] for d in ranking.datasets] for model in ranking.models}
    means |= baselines(results, ranking)
    losses = np.array(list(means.values())) * (-1 if results.metrics[ranking.metric].higher_is_better else 1)
    gaps = losses - losses[: max(len(ranking.models), 1)].min(axis=0)
    ax = axes(ax, f"Gap in {ranking.metric}\nto each dataset's best model", "", height(len(gaps)))
    for line, own in enumerate(gaps):
        color = COLORS[0] if line < len(ranking.models) else "0.5"
        ax.plot(own, np.full(len(own), line), "o", color=color, alpha=0.45, markersize=5)
    ax.plot(np.median(gaps, axis=1), range(len(gaps)), "|", color="black", markersize=13, markeredgewidth=2)
    ax.set_yticks(range(len(gaps)), [literal(model) for model in means])
    ax.set_ylim(len(gaps) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    return ax
