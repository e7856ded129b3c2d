"""From the folds' predictions to the weights, the refitted parts and their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskset.compose.stacking.brier import ScoreByPeriod, ScoreFromStart
from riskset.compose.stacking.held_out import describe_error, describe_trouble, fit_folds, pooled_concordance
from riskset.compose.stacking.plan import StackTask, describe_unscored
from riskset.data.outcome import Outcome
from riskset.errors import DataError, FitWarning, HeldWarnings, holding_warnings, listing, warn
from riskset.models.base import Model
from riskset.numerics.arrays import Floats
from riskset.storage import stored


@stored("riskset.stack-scores")
@dataclass(frozen=True)
class StackScores:
    """Scores on held-out rows.

    Attributes:
        labels: The parts, and then the references.
        concordance, brier: For each label, and last for the stack. A model that failed has NaN.
        folds: How many splits there were.
        notes: How the scores were made, and what went wrong.
    """

    labels: tuple[str, ...]
    concordance: Floats
    brier: Floats
    folds: int
    notes: tuple[str, ...]


class Weighing:
    """One fit of a stack. Making it fits the folds; `refit` then settles the weights.

    Attributes:
        scored: The labels of the models with a prediction for every held-out row. `gram` and `risks` follow them.
        excluded: The parts that get no weight whatever their scores.
        trouble: What went wrong with each model, or "".
    """

    def __init__(self, task: StackTask, y: Outcome, n_jobs: int | None, advance: Callable[[], Any]) -> None:
        self.task, self.y, self.advance = task, y, advance
        self.score = ScoreFromStart(y) if task.from_start else ScoreByPeriod(y)
        self.rows = np.concatenate([test for _, test in task.splits])
        fits = fit_folds(task, y, self.score.times, n_jobs, advance)
        self.trouble = {label: describe_trouble(each) for label, each in fits.items()}
        self.errors = {label: fit.error for label, each in fits.items() for fit in each if fit.error is not None}
        self.scored = [label for label in fits if label not in self.errors]
        sound = {label for label in task.parts if label in self.scored and all(fit.converged for fit in fits[label])}
        # If no part converged in every fold, those that stopped short are all there is.
        self.excluded = set(task.parts) - (sound or set(self.scored))
        self._require_a_part()

        self.risks, chances = [], []
        for label in self.scored:
            incidence = np.concatenate([fit.incidence for fit in fits.pop(label) if fit.incidence is not None])
            self.risks.append(incidence.mean(axis=2))
            chances.append(self.score.chances(incidence))
        self.gram = self.score.gram(chances, self.rows)
        self.weights = self._best_weights()

    def refit(self) -> tuple[dict[str, Model], dict[str, float]]:
        """The parts with a weight, fitted to all rows; and every part's weight. One that fails now is excluded too."""
        fitted: dict[str, Model] = {}
        held: dict[str, HeldWarnings] = {}
        while pending := [label for label in self._weighted if label not in fitted]:
            label = pending[0]
            try:
                with holding_warnings() as held[label]:
                    fitted[label] = self.task.parts[label].clone().fit(self.task.table, self.y)
            except MemoryError:
                raise
            except Exception as error:
                self.errors[label] = error
                self._exclude(label, f"failed on all rows: {describe_error(error)}")
            else:
                if not fitted[label].converged_ and not self.trouble[label] and len(self._candidates) > 1:
                    self._exclude(label, " ".join(["did not converge on all rows.", *(w for w, _ in held[label][:1])]))
            self.advance()
        self._warn(held)
        weighted = self._weighted
        return {label: fitted[label] for label in weighted}, dict.fromkeys(self.task.parts, 0.0) | weighted

    def scores(self) -> StackScores:
        task, y = self.task, self.y[self.rows]
        fold = np.repeat(np.arange(len(task.splits)), [len(test) for _, test in task.splits])
        groups = task.strata[self.rows] * len(task.splits) + fold
        labels = (*task.parts, *task.references)
        concordance, brier = np.full((2, len(labels) + 1), np.nan)
        places = [*map(labels.index, self.scored), -1]
        for place, weights in zip(places, [*np.eye(len(self.scored)), self.weights], strict=True):
            risk = np.sum([weight * each for weight, each in zip(weights, self.risks, strict=True) if weight], axis=0)
            concordance[place], brier[place] = pooled_concordance(y, risk, groups), self.gram.score(weights)
        notes = [self.score.description, *(self._sentence(label) for label in labels if self.trouble[label])]
        if task.unscored:
            notes.append(describe_unscored(task.unscored))
        return StackScores(labels, concordance, brier, len(task.splits), tuple(notes))

    @property
    def _candidates(self) -> list[str]:
        return [label for label in self.task.parts if label not in self.excluded]

    @property
    def _weighted(self) -> dict[str, float]:
        return {label: float(weight) for label, weight in zip(self.scored, self.weights, strict=True) if weight > 0}

    def _best_weights(self) -> Floats:
        among = np.array([self.scored.index(label) for label in self._candidates])
        return self.gram.best_weights(among, self.score.penalty(self.rows))

    def _exclude(self, label: str, trouble: str) -> None:
        self.excluded.add(label)
        self.trouble[label] = trouble
        self._require_a_part()
        self.weights = self._best_weights()

    def _require_a_part(self) -> None:
        if not self._candidates:
            labels_by_trouble: dict[str, list[str]] = {}
            for label in self.task.parts:
                labels_by_trouble.setdefault(self.trouble[label], []).append(repr(label))
            reasons = " ".join(f"{listing(labels)} {trouble}" for trouble, labels in labels_by_trouble.items())
            raise DataError(f"No part of the stack could be fitted. {reasons}") from next(iter(self.errors.values()))

    def _sentence(self, label: str) -> str:
        if label in self.excluded:
            return f"The part {label!r} has weight 0, because it {self.trouble[label]}"
        return f"The {'part' if label in self.task.parts else 'reference'} {label!r} {self.trouble[label]}"

    def _warn(self, held: dict[str, HeldWarnings]) -> None:
        """Warn of each excluded part. For one with a weight, pass on its last fit's warnings, or else its folds'."""
        for label in self.task.parts:
            if label in self._weighted and held[label]:
                for message, category in held[label]:
                    warn(f"For the part {label!r}: {message}", category)
            elif label in self.excluded or (label in self._weighted and self.trouble[label]):
                warn(self._sentence(label), FitWarning)
