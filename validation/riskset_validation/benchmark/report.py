"""A benchmark as one HTML page."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

from riskset.backend import listing
from riskset.display.page import Page
from riskset_validation.benchmark import leaderboard, plots
from riskset_validation.benchmark.comparisons import BETTER, NOISE, WORSE, Ranking
from riskset_validation.benchmark.held_out import TestSet
from riskset_validation.benchmark.results import Results
from riskset_validation.benchmark.scores import FAILED, TIMES
from riskset_validation.measures import log_likelihood

TONES = {BETTER: "good", WORSE: "bad", NOISE: "quiet"}
# Short enough for every usual metric to fit across the page.
HEADERS = {"concordance": "Harrell C", "uno": "Uno C", "antolini": "Antolini C", "auc": "AUC"}
HEADERS |= {"integrated_brier": "IBS", "brier_gain": "IBS gain", "calibration": "calib.", "d_calibration": "D‑calib."}
HEADERS |= {log_likelihood.NAME: "log‑lik."}


def write_report(results: Results, path: str | os.PathLike[str]) -> None:
    page, settings, fits = Page("riskset benchmark"), results.settings, results.fit_lines()
    resampling = listing(dict.fromkeys(test_set.resampling for test_set in results.test_sets.values()))
    failed = sum(line.status == FAILED for line in fits)
    page.paragraph(
        f"Models: {len({line.model for line in fits})}. Datasets: {len(results.test_sets)}. "
        f"Fits: {len(fits):,}, of which "
        f"{failed:,} failed. Resampling: {resampling}. Intervals and tests "
        f"are at the {100 * settings['level']:g}% level. The baseline is shown, but not ranked."
    )
    for note in leaderboard.failure_notes(results):
        page.paragraph(note, "notice")
    for metric in results.rank_by:
        page.heading(f"Standings by {metric}")
        for ranking in results.rankings(metric):
            _standings(page, results, ranking)
        _against_reference(page, results, metric)
    page.heading("Datasets")
    page.paragraph(
        "Values are means over all splits, and times are medians in seconds. IBS is the integrated Brier score. The "
        "best model is shaded, even where its lead is within noise. "
        "A ± is the interval of that one paired difference, "
        "corrected for overlapping training sets. A verdict also allows for the number of pairs, by Holm's method, so "
        "a difference can lie outside its interval and still be within noise. So is one that rounds to zero.",
        "quiet",
    )
    for test_set in results.test_sets.values():
        _dataset(page, results, test_set)
    _gaps(page, results)
    _configuration(page, results)
    page.write(path)


def _standings(page: Page, results: Results, ranking: Ranking) -> None:
    page.heading(leaderboard.title(results, ranking), 4)
    header, lines = leaderboard.standings(results, ranking)
    page.table(header, ([line[0], *map(_toned, line[1:])] for line in lines))
    if len(ranking.datasets) > 1:
        page.paragraph(ranking.conclusion)
    if len(ranking.datasets) > 1 and len(ranking.models) > 1:
        height = plots.height(len(ranking.models))
        with page.figure("Models that a bar joins are within noise of each other.", 7.4, height + 0.3) as ax:
            plots.plot_ranks(ranking, ax)
        with page.figure("A point for each dataset, and a line at their median.", 5.2, height + 0.3) as ax:
            plots.plot_gaps(results, ranking, ax)


def _against_reference(page: Page, results: Results, metric: str) -> None:
    for tests in leaderboard.signed_rank_groups(results, metric):
        page.heading(leaderboard.signed_rank_title(tests), 4)
        header, lines = leaderboard.signed_rank_table(results, tests)
        page.table(header, ([line[0], *map(_toned, line[1:])] for line in lines))
        page.paragraph(leaderboard.signed_rank_note(results, tests))
        with page.figure("The median difference, and a tick for each dataset.", 6.2, plots.height(len(tests))) as ax:
            plots.plot_against_reference(results, metric, ax, tests[0].data)


def _toned(text: str) -> tuple[str, str]:
    is_record = "," in text
    return text, next((tone for verdict, tone in TONES.items() if text.endswith(verdict) and not is_record), "")


def _dataset(page: Page, results: Results, test_set: TestSet) -> None:
    page.heading(test_set.label, 3)
    scored = listing([test_set.causes[k - 1] for k in test_set.scored])
    causes = f" Scored causes: {scored}." if len(test_set.causes) > 1 else ""
    rows = "external test rows" if test_set.external else "rows"
    horizon = "" if test_set.horizon is None else f" Horizon: {test_set.horizon:g}."
    page.paragraph(
        f"{test_set.source}. {len(test_set.y):,} {rows}, {test_set.y.event.sum():,} events, "
        f"{test_set.predictors:,} predictors, {test_set.resampling}. "
        f"Estimand: {test_set.estimand}.{causes}{horizon}",
        "quiet",
    )
    means = {name: found for name in results.metrics if (found := results.means(name, test_set.label))}
    ranked = [name for name in results.rank_by if name in means and name not in TIMES]
    models = dict.fromkeys(
        [*(m for name in ranked for m in results.best(name, test_set.label)), *_answering(results, test_set)]
    )
    best = {name: leaderboard.best_as_shown(results, name, test_set.label) for name in means}
    lines: list[list[Any]] = []
    for model in sorted(models, key=lambda model: model == test_set.baseline):
        shown = {name: leaderboard.number(found.get(model), results.criteria.digits) for name, found in means.items()}
        lines.append([model, *((text, "good" if model in best[name] else "") for name, text in shown.items())])
    page.table(["model", *(HEADERS.get(name, name.replace("_", " ")) for name in means)], lines)
    compared = [name for name in ranked if len(means[name]) > 1 and test_set.baseline in means[name]]
    # A plot takes longer than most fits, so with many datasets each gets one.
    for metric in compared[: 1 if len(results.test_sets) > 6 else None]:
        caption = f"Paired differences in {metric}, with their intervals. Grey ticks are single folds."
        with page.figure(caption, 6.2, plots.height(len(means[metric]))) as ax:
            plots.plot_differences(results, test_set.label, metric, ax)
    with page.folded("Paired differences"):
        for metric in compared:
            order = [model for model in results.best(metric, test_set.label) if model != test_set.baseline]
            header, pairs = leaderboard.within(results, metric, test_set.label, order)
            page.table([metric, *header[1:]], ([row[0], *map(_toned, row[1:])] for row in pairs))


def _answering(results: Results, test_set: TestSet) -> list[str]:
    return [model for model, skip_reason in results.skip_reasons[test_set.label].items() if not skip_reason]


def _gaps(page: Page, results: Results) -> None:
    page.heading("What could not be done")
    fits = results.fit_lines()
    notes = [*leaderboard.skip_notes(results), *leaderboard.metric_notes(results)]
    errors = Counter((line.dataset, line.model, line.error) for line in fits if line.error)
    page.paragraph(f"{errors.total():,} fits failed. A failed fit is scored as the baseline.")
    _counts(page, errors, "error")
    for note in notes:
        page.paragraph(note, "quiet")
    if warned := Counter((line.dataset, line.model, line.warnings[:300]) for line in fits if line.warnings):
        with page.folded(f"{warned.total():,} fits gave warnings"):
            _counts(page, warned, "warnings")


def _counts(page: Page, counts: Counter[tuple[str, str, str]], what: str) -> None:
    """A line for each dataset and model, with its commonest message. fits.csv has all of them."""
    lines: dict[tuple[str, str], list[Any]] = {}
    for (dataset, model, text), count in counts.most_common():
        lines.setdefault((dataset, model), [dataset, model, 0, text])[2] += count
    if lines:
        page.table(["dataset", "model", "fits", f"commonest {what}"], lines.values())


def _configuration(page: Page, results: Results) -> None:
    page.heading("Configuration, seeds and versions")
    if results.file:
        page.code(results.file)
    settings = results.settings | {"reference": results.reference or "none"}
    page.table(["setting", "value"], ([name, _text(value)] for name, value in settings.items()))
    if seeds := next((test_set.seeds for test_set in results.test_sets.values() if test_set.seeds), None):
        page.paragraph(f"The repeats split rows by rs.folds, with random_state {listing(seeds, len(seeds))}.")
    page.paragraph("A model's random_state, unless it was set, is the seed of its line in fits.csv.")
    if chosen := Counter((line.dataset, line.model, line.chosen) for line in results.fit_lines() if line.chosen):
        with page.folded("What tuning chose"):
            page.table(["dataset", "model", "parameters", "fits"], ([*key, n] for key, n in sorted(chosen.items())))
    for kind, labels in (("model", results.models), ("dataset", results.test_sets)):
        with page.folded(f"Each {kind} in full"):
            page.table([kind, ""], ([label, _text(results.identities[f"the {kind} {label!r}"])] for label in labels))
    page.table(["package", "version"], ([name, _text(used)] for name, used in results.versions.items()))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name.removeprefix('parameter ')}: {_text(inner)}" for name, inner in value.items() if inner)
    return ", ".join(map(str, value)) if isinstance(value, Sequence) and not isinstance(value, str) else str(value)
