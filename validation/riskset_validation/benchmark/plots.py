"""The plots of a benchmark. Each draws on the axes that it is given, or on new ones."""

from typing import Any

import numpy as np

from riskset.backend import COLORS, GUIDE, axes, literal
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Ranking
from riskset_validation.benchmark.results import Results

VERDICT_STYLES = {BETTER: (COLORS[0], "o"), NOISE: ("0.5", "s"), WORSE: (COLORS[1], "X")}


def height(lines: int) -> float:
    """In inches, for a plot with this many lines."""
    return 1.1 + 0.27 * lines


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
    ax.plot([1, min(1 + critical, count)], [bottom] * 2, color=COLORS[1], marker="|", clip_on=False)
    ax.annotate(f"critical difference {critical:.2f}", (1, bottom), (0, -14), textcoords="offset points")
    ax.set(xlim=(1, count), ylim=(bottom + 0.8, 0), xticks=range(1, count + 1), yticks=[])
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
        last = max(j for j in range(first, len(ranking.models)) if not ranking.differ(first, j))
        if last > first and (not runs or last > runs[-1][1]):
            runs.append((first, last))
    return runs


def plot_differences(results: Results, dataset: str, metric: str, ax: Any = None) -> Any:
    """Each model's paired difference from the baseline, with its interval, over the differences in single folds."""
    baseline, values = results.test_sets[dataset].baseline, results.values(metric, dataset)
    found = [
        c for model in results.best(metric, dataset) if (c := results.comparison(dataset, metric, model, baseline))
    ]
    ax = axes(ax, f"{metric}, less that of {baseline}", "", height(len(found)))
    for verdict, (color, marker) in VERDICT_STYLES.items():
        if own := [(j, each) for j, each in enumerate(found) if each.verdict == verdict]:
            lines, means = [j for j, _ in own], [each.difference for _, each in own]
            margins = [each.upper - each.difference for _, each in own]
            ax.errorbar(means, lines, xerr=margins, fmt=marker, color=color, markersize=5, label=verdict)
    gaps = np.array([values[each.model] - values[baseline] for each in found])
    ax.plot(gaps.ravel(), np.indices(gaps.shape)[0].ravel(), "|", color="0.78", zorder=1)
    ax.axvline(0, **GUIDE)
    ax.set_yticks(range(len(found)), [literal(each.model) for each in found])
    ax.set_ylim(len(found) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0, columnspacing=1)
    return ax


def plot_gaps(results: Results, ranking: Ranking, ax: Any = None) -> Any:
    """How far each model is behind the best one, with a point for each dataset. Ranks alone hide these sizes."""
    means = np.array([[results.means(ranking.metric, d)[model] for d in ranking.datasets] for model in ranking.models])
    gaps = np.abs(means - (np.max if results.metrics[ranking.metric].higher_is_better else np.min)(means, axis=0))
    ax = axes(ax, f"Gap in {ranking.metric} to each dataset's best", "", height(len(gaps)))
    ax.plot(gaps.ravel(), np.indices(gaps.shape)[0].ravel(), "o", color=COLORS[0], alpha=0.45, markersize=5)
    ax.plot(np.median(gaps, axis=1), range(len(gaps)), "|", color="black", markersize=13, markeredgewidth=2)
    ax.set_yticks(range(len(gaps)), [literal(model) for model in ranking.models])
    ax.set_ylim(len(gaps) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=6)
    return ax
