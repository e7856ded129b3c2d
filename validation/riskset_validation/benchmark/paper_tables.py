"""A benchmark's tables as a paper prints them: datasets by models with the spread, and the signed-rank tests."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from riskset.backend import listing
from riskset.display.spreadsheet import to_csv
from riskset_validation.benchmark import latex, leaderboard
from riskset_validation.benchmark.comparisons import Ranking, SignedRankTest
from riskset_validation.benchmark.held_out import BASELINES
from riskset_validation.benchmark.results import Results, Spread

MODELS_PER_TABLE = 5


class TableEntry(NamedTuple):
    """A model's result on a dataset, such as "0.706 ± 0.031"."""

    text: str = ""
    is_best: bool = False
    has_failures: bool = False


class ScoreTable:
    """One metric, with a line for each dataset and a column for each model.

    Attributes:
        rankings: The groups of datasets, each of which is followed by its mean ranks.
        entries: By dataset and model. The baseline, whichever it is, is under None.
    """

    def __init__(self, results: Results, metric: str) -> None:
        self.results, self.metric, self.rankings = results, metric, results.rankings(metric)
        self.datasets = [dataset for ranking in self.rankings for dataset in ranking.datasets]
        self.models = [model for model in results.models if any(model in each.models for each in self.rankings)]
        self.entries: dict[tuple[str, str | None], TableEntry] = {}
        for dataset in self.datasets:
            best = leaderboard.best_as_shown(results, metric, dataset)
            for spread in results.spreads(metric, dataset):
                column = None if spread.model == results.test_sets[dataset].baseline else spread.model
                self.entries[dataset, column] = TableEntry(self._text(spread), spread.model in best, spread.failed > 0)

    def to_csv(self) -> str:
        lines = [[dataset, *(entry.text for entry in self._line(dataset, self.models))] for dataset in self.datasets]
        return to_csv([["dataset", *self.models, "baseline"], *lines])

    def to_latex(self, label: str) -> str:
        """More models than fit across a page are shared evenly among several tables."""
        count = max(math.ceil(len(self.models) / MODELS_PER_TABLE), 1)
        width, tables = math.ceil(len(self.models) / count), []
        for j in range(count):
            models = self.models[j * width : (j + 1) * width]
            header = ["Dataset", *map(latex.escape, models), "Baseline"]
            sections = [lines for ranking in self.rankings for lines in self._sections(ranking, models)]
            caption = f"{latex.escape(self.metric)}, continued." if j else self._caption()
            tables.append(latex.table(header, sections, "l" + "c" * (len(models) + 1), caption, f"{label}-{j + 1}"))
        return "\n".join(tables)

    def _text(self, spread: Spread) -> str:
        margin = spread.se if len(self.results.test_sets[spread.dataset].splits) == 1 else spread.sd
        shown = (leaderboard.number(value, self.results.criteria.digits) for value in (spread.mean, margin))
        return " ± ".join(text for text in shown if text)

    def _line(self, dataset: str, models: Sequence[str]) -> list[TableEntry]:
        return [self.entries.get((dataset, column), TableEntry()) for column in (*models, None)]

    def _sections(self, ranking: Ranking, models: Sequence[str]) -> list[list[list[str]]]:
        scores = [[latex.escape(name), *map(_typeset, self._line(name, models))] for name in ranking.datasets]
        if len(ranking.datasets) < 2 or len(ranking.models) < 2:
            return [scores]
        ranks = {model: f"{rank:.2f}" for model, rank in zip(ranking.models, ranking.test.mean_ranks, strict=True)}
        return [scores, [[r"\emph{Mean rank}", *(ranks.get(model, "--") for model in models), ""]]]

    def _caption(self) -> str:
        test_sets = [self.results.test_sets[dataset] for dataset in self.datasets]
        direction = "higher" if self.results.metrics[self.metric].higher_is_better else "lower"
        sentences = [f"{self.metric} ({direction} is better)."]
        if resampled := dict.fromkeys(each.resampling for each in test_sets if len(each.splits) > 1):
            sentences.append(f"Mean ± standard deviation over {' or '.join(resampled)}.")
        if single := [each.label for each in test_sets if len(each.splits) == 1]:
            sentences.append(f"With a single test set ({listing(single)}), the score ± its jackknife standard error.")
        baselines = " or ".join(name.title() for name in BASELINES if any(each.baseline == name for each in test_sets))
        sentences.append("The best model is in bold, even where its lead is within noise.")
        sentences.append(f"The baseline ({baselines}) is not ranked.")
        caption = latex.escape(" ".join(sentences))
        if any(entry.has_failures for entry in self.entries.values()):
            caption += r" $^\dagger$Some fits failed, and were scored as the baseline."
        return caption


def _typeset(entry: TableEntry) -> str:
    if not entry.text:
        return "--"
    text = rf"\textbf{{{latex.number(entry.text)}}}" if entry.is_best else latex.number(entry.text)
    return text + r"\rlap{$^\dagger$}" if entry.has_failures else text


def signed_rank_latex(results: Results, tests: Sequence[SignedRankTest], label: str) -> str:
    header, lines = leaderboard.signed_rank_table(results, tests)
    header = [name if name == "p" else name[0].upper() + name[1:] for name in header]
    cells = [[latex.escape(model), *map(latex.number, numbers), verdict] for model, *numbers, verdict in lines]
    caption = f"{leaderboard.signed_rank_title(tests)}. {leaderboard.signed_rank_note(results, tests)}"
    return latex.table(header, [cells], f"l{'r' * (len(header) - 2)}l", latex.escape(caption), label)


def ranks_csv(results: Results, metrics: Sequence[str]) -> str:
    """`group` numbers the sets of datasets that are ranked together."""
    lines: list[Sequence[object]] = [
        ["metric", "group", "datasets", "model", "mean_rank", "friedman_p_value", "critical_difference"]
    ]
    for metric in metrics:
        for group, ranking in enumerate(results.rankings(metric), start=1):
            test, datasets = ranking.test, "; ".join(ranking.datasets)
            for model, rank in zip(ranking.models, test.mean_ranks.tolist(), strict=True):
                lines.append([metric, group, datasets, model, rank, test.p_value, test.critical_difference])
    return to_csv(lines)
