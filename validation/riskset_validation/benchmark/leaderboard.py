"""The tables and notes that the terminal and the report share."""

import math
from collections import Counter
from collections.abc import Sequence

from riskset.backend import listing
from riskset.display.terminal import print_table
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Comparison, Ranking
from riskset_validation.benchmark.results import Results
from riskset_validation.benchmark.scores import FAILED, NOT_APPLICABLE, UNDEFINED

Table = tuple[list[str], list[list[str]]]


def title(results: Results, ranking: Ranking) -> str:
    direction = "higher" if results.metrics[ranking.metric].higher_is_better else "lower"
    count = f"{len(ranking.datasets)} datasets: " if len(ranking.datasets) > 1 else ""
    return f"{ranking.metric} ({direction} is better) on {count}{listing(ranking.datasets, 30)}"


def standings(results: Results, ranking: Ranking, times: bool = True) -> Table:
    """A line for each model, best first: across datasets by mean rank, and on one by paired differences."""
    header, lines = (_across if len(ranking.datasets) > 1 else _within)(results, ranking)
    failures = Counter((line.dataset, line.model) for line in results.fit_lines() if line.status == FAILED)
    timed = times and "fit_time" in results.metrics
    for model, line in zip(ranking.models, lines, strict=True):
        line.append(str(sum(failures[dataset, model] for dataset in ranking.datasets)))
        if timed:
            seconds = [results.means("fit_time", dataset).get(model) for dataset in ranking.datasets]
            known = [each for each in seconds if each is not None]
            line.append(f"{1000 * sum(known) / len(known):,.0f}" if known else "")
    added = ["failed", "fit ms"] if timed else ["failed"]
    return [*header, *added], lines


def _across(results: Results, ranking: Ranking) -> Table:
    lines = []
    for j, model in enumerate(ranking.models):
        mean = sum(results.means(ranking.metric, name)[model] for name in ranking.datasets) / len(ranking.datasets)
        found = [results.comparison(d, ranking.metric, model, results.test_sets[d].baseline) for d in ranking.datasets]
        verdicts = Counter(each.verdict for each in found if each)
        record = f"{verdicts[BETTER]} better, {verdicts[WORSE]} worse" if verdicts else ""
        versus = "" if j == 0 else WORSE if ranking.differ(0, j) else NOISE
        lines.append([model, f"{ranking.test.mean_ranks[j]:.2f}", number(mean), versus, record])
    return ["model", "mean rank", "mean", "against the first", "against the baseline"], lines


def _within(results: Results, ranking: Ranking) -> Table:
    (dataset,), metric, lines = ranking.datasets, ranking.metric, []
    for model in ranking.models:
        first, baseline = (
            results.comparison(dataset, metric, model, other)
            for other in (ranking.models[0], results.test_sets[dataset].baseline)
        )
        lines.append([model, number(results.means(metric, dataset)[model]), describe(first), describe(baseline)])
    return ["model", "mean", "against the first", "against the baseline"], lines


def number(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.3f}"


def describe(comparison: Comparison | None) -> str:
    if comparison is None:
        return ""
    margin = "" if math.isnan(comparison.upper) else f" ± {comparison.upper - comparison.difference:.3f}"
    return f"{comparison.difference:+.3f}{margin} {comparison.verdict}"


def failure_notes(results: Results) -> list[str]:
    """For each model with failed fits: how many, where, and the commonest cause."""
    notes, lines = [], results.fit_lines()
    for model in dict.fromkeys(line.model for line in lines if line.status == FAILED):
        own = [line for line in lines if line.model == model]
        failed = [line for line in own if line.status == FAILED]
        cause = Counter(line.error for line in failed).most_common(1)[0][0]
        shown = f"{cause[:200]}..." if len(cause) > 200 else cause
        notes.append(
            f"{model}: {len(failed):,} of {len(own):,} fits failed and were scored as the baseline, on "
            f"{listing(dict.fromkeys(line.dataset for line in failed))}. {shown}"
        )
    return notes


def skip_notes(results: Results) -> list[str]:
    found: dict[tuple[str, str], list[str]] = {}
    for dataset, skip_reasons in results.skip_reasons.items():
        for model, skip_reason in skip_reasons.items():
            if skip_reason:
                found.setdefault((model, skip_reason), []).append(dataset)
    return [f"{model} does not answer {listing(names, 4)}. {why}" for (model, why), names in found.items()]


def metric_notes(results: Results, statuses: Sequence[str] = (NOT_APPLICABLE, UNDEFINED)) -> list[str]:
    """Where a metric does not apply, or has no value in some folds."""
    found: dict[tuple[str, str], list[tuple[str, str, str]]] = {}
    for line in results.score_lines():
        is_news = line.metric in results.metrics or line.status == UNDEFINED  # Single causes follow their mean.
        if line.status in statuses and is_news and not results.skip_reasons[line.dataset][line.model]:
            found.setdefault((line.metric, line.status), []).append((line.dataset, line.model, line.reason))
    notes = []
    for (metric, status), places in found.items():
        if status == UNDEFINED:
            where = listing(dict.fromkeys(place[0] for place in places))
            notes.append(f"{metric} has no value for {len(places):,} fits on {where}. {places[0][2]}")
            continue
        for reason in dict.fromkeys(place[2] for place in places):
            where = listing(dict.fromkeys(place[0] for place in places if place[2] == reason))
            notes.append(f"{metric} does not apply to {where}. {reason}")
    return notes


def print_leaderboard(results: Results) -> None:
    """Print the standings on each metric of `rank_by`, and whatever could not be done."""
    for metric in results.rank_by:
        rankings = results.rankings(metric)
        if not rankings:
            print(f"No dataset could be scored by {metric}.\n")
        for ranking in rankings:
            print(title(results, ranking))
            header, lines = standings(results, ranking, times=metric == results.rank_by[0])
            print_table(header, lines, right=[j for j, name in enumerate(header) if j and "against" not in name])
            print(f"{ranking.conclusion}\n" if len(ranking.datasets) > 1 else "")
    notes = [*failure_notes(results), *skip_notes(results), *metric_notes(results, [UNDEFINED])]
    if warned := sum(bool(line.warnings) for line in results.fit_lines()):
        notes.append(f"{warned:,} fits gave warnings, which fits.csv lists.")
    for note in notes:
        print(note)
