"""The tables and notes that the terminal and the report share."""

import math
from collections import Counter
from collections.abc import Sequence

from riskset.backend import listing
from riskset.display.terminal import print_table
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Comparison, Ranking, SignedRankTest
from riskset_validation.benchmark.held_out import BASELINES
from riskset_validation.benchmark.results import Results
from riskset_validation.benchmark.scores import FAILED, NOT_APPLICABLE, UNDEFINED

Table = tuple[list[str], list[list[str]]]


def title(results: Results, ranking: Ranking) -> str:
    direction = "higher" if results.metrics[ranking.metric].higher_is_better else "lower"
    count = f"{len(ranking.datasets)} datasets: " if len(ranking.datasets) > 1 else ""
    return f"{ranking.metric} ({direction} is better) on {count}{listing(ranking.datasets, 30)}"


def baselines(results: Results, ranking: Ranking) -> dict[str, list[float]]:
    """The baseline's mean on each of the datasets, under a label that names it. Empty if it lacks a score on any."""
    names = [results.test_sets[dataset].baseline for dataset in ranking.datasets]
    means = [results.means(ranking.metric, d).get(name) for d, name in zip(ranking.datasets, names, strict=True)]
    known = [mean for mean in means if mean is not None]
    label = f"{names[0]} (baseline)" if len(set(names)) == 1 else "(baseline)"
    return {label: known} if len(known) == len(means) else {}


def standings(results: Results, ranking: Ranking, times: bool = True) -> Table:
    """A line for each model, best first: across datasets by mean rank, and on one by paired differences.

    The baseline follows them, with its mean alone.
    """
    if len(ranking.datasets) > 1:
        header, lines = _across(results, ranking)
    else:
        header, lines = within(results, ranking.metric, ranking.datasets[0], ranking.models)
    timed = times and "fit_time" in results.metrics
    header += ["failed", "fit ms"] if timed else ["failed"]
    for model, line in zip(ranking.models, lines, strict=True):
        line.append(str(sum(results.failures(dataset, model) for dataset in ranking.datasets)))
        if timed:
            seconds = [results.means("fit_time", dataset).get(model) for dataset in ranking.datasets]
            known = [each for each in seconds if each is not None]
            line.append(f"{1000 * sum(known) / len(known):,.0f}" if known else "")
    for label, means in baselines(results, ranking).items():
        cells = {"model": label, "mean": number(sum(means) / len(means), results.criteria.digits)}
        lines.append([cells.get(name, "") for name in header])
    return header, lines


def _across(results: Results, ranking: Ranking) -> Table:
    lines, digits = [], results.criteria.digits
    for j, model in enumerate(ranking.models):
        mean = sum(results.means(ranking.metric, name)[model] for name in ranking.datasets) / len(ranking.datasets)
        found = [results.comparison(d, ranking.metric, model, results.test_sets[d].baseline) for d in ranking.datasets]
        verdicts = Counter(each.verdict for each in found if each)
        record = f"{verdicts[BETTER]} better, {verdicts[WORSE]} worse" if verdicts else ""
        versus = "" if j == 0 else WORSE if ranking.differ(0, j) else NOISE
        lines.append([model, f"{ranking.test.mean_ranks[j]:.2f}", number(mean, digits), versus, record])
    return ["model", "mean rank", "mean", "against the first", "against the baseline"], lines


def within(results: Results, metric: str, dataset: str, models: Sequence[str]) -> Table:
    """Each model against the reference, or the first where that has no score, and against the baseline."""
    lines, digits, has_reference = [], results.criteria.digits, results.reference in models
    for model in models:
        others = (str(results.reference) if has_reference else models[0], results.test_sets[dataset].baseline)
        differences = [describe(results.comparison(dataset, metric, model, other), digits) for other in others]
        lines.append([model, number(results.means(metric, dataset)[model], digits), *differences])
    against = results.reference if has_reference else "the first"
    return ["model", "mean", f"against {against}", "against the baseline"], lines


def signed_rank_groups(results: Results, metric: str) -> list[list[SignedRankTest]]:
    """The tests on real data, and those on simulated data."""
    groups: dict[str, list[SignedRankTest]] = {}
    for test in results.signed_rank_tests(metric):
        groups.setdefault(test.data, []).append(test)
    return list(groups.values())


def signed_rank_title(tests: Sequence[SignedRankTest]) -> str:
    return f"{tests[0].metric} against {tests[0].against}: Wilcoxon's signed-rank test across {tests[0].data} datasets"


def signed_rank_table(results: Results, tests: Sequence[SignedRankTest]) -> Table:
    lines = [
        [
            test.model,
            *map(str, (test.wins, test.ties, test.losses)),
            f"{test.median_difference:+z.{results.criteria.digits}f}",
            *("< 0.001" if p < 0.001 else f"{p:.3f}" for p in (test.p_value, test.p_adjusted)),
            test.verdict,
        ]
        for test in tests
    ]
    return ["model", "wins", "ties", "losses", "median difference", "p", "Holm's p", "verdict"], lines


def signed_rank_note(results: Results, tests: Sequence[SignedRankTest]) -> str:
    """On n datasets the smallest p is 2 / 2ⁿ, which Holm's method multiplies by the number of tests."""
    note = "A tie is a difference that rounds to zero. A median that does so is within noise, whatever its p."
    datasets = max(test.datasets for test in tests)
    if len(tests) * 2.0 ** (1 - datasets) < 1 - results.criteria.level:
        return note
    return f"{note} With only {datasets} datasets, not even a win on each would be significant."


def number(value: float | None, digits: int) -> str:
    return "" if value is None or math.isnan(value) else f"{value:z.{digits}f}"


def best_as_shown(results: Results, metric: str, dataset: str) -> list[str]:
    """The best model and any that a table cannot tell from it. The baseline does not compete."""
    means, digits = results.means(metric, dataset), results.criteria.digits
    models = [model for model in results.best(metric, dataset) if model not in BASELINES]
    return [model for model in models if number(means[model], digits) == number(means[models[0]], digits)]


def describe(comparison: Comparison | None, digits: int) -> str:
    if comparison is None:
        return ""
    margin = "" if math.isnan(comparison.upper) else f" ± {comparison.upper - comparison.difference:.{digits}f}"
    return f"{comparison.difference:+z.{digits}f}{margin} {comparison.verdict}"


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
        for tests in signed_rank_groups(results, metric):
            print(signed_rank_title(tests))
            header, lines = signed_rank_table(results, tests)
            print_table(header, lines, right=range(1, len(header) - 1))
            print(f"{signed_rank_note(results, tests)}\n")
    notes = [*failure_notes(results), *skip_notes(results), *metric_notes(results, [UNDEFINED])]
    if warned := sum(bool(line.warnings) for line in results.fit_lines()):
        notes.append(f"{warned:,} fits gave warnings, which fits.csv lists.")
    for note in notes:
        print(note)
