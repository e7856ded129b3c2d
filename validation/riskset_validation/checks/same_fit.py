"""Whether two fits are the same, as nearly as the kind of model allows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskset.backend import Floats
from riskset_validation.checks.check import CheckContext, predict_probabilities, probe_rows, probe_times
from riskset_validation.datasets.dataset import Sample
from riskset_validation.datasets.variants import load
from riskset_validation.results import Finding, Verdict

# With 24 seeds a side, the gap between two seeds is 4.9 standard errors of the gap between the means.
SEEDS = (3, 24)
SUBSAMPLES = 5


def same_fit(context: CheckContext, first: Sample, second: Sample, complaint: str, unit: float = 1.0) -> Finding:
    """Compare fits to two samples, the second of which has its times multiplied by `unit`."""
    X, times = first.X.iloc[probe_rows(len(first), 30)], probe_times(first.y)
    return same_answers(
        context,
        first,
        lambda sample, seed: predict_probabilities(context.fit(sample, seed), X, times),
        lambda seed: predict_probabilities(context.fit(second, seed), X, times * unit),
        complaint,
    )


def same_answers(
    context: CheckContext,
    sample: Sample,
    first: Callable[[Sample, int], Floats],
    second: Callable[[int], Floats],
    complaint: str,
) -> Finding:
    """Compare two ways from a seed to probabilities. The first fits `sample`, or a part of it.

    A random model is held to the gap between two of its own seeds. Trees are held to the change that leaving out a
    tenth of the rows makes, since rounding, or the order of equally good splits, can send a tree another way.
    """
    left: list[Floats] = []
    right: list[Floats] = []

    def draw(seeds: int) -> None:
        for seed in range(len(left), seeds):
            left.append(first(sample, seed))
            right.append(second(seed))

    draw(1)
    # An optimum found from function values is known to the square root of their precision.
    finding = Finding.compare(right[0], left[0], np.sqrt(context.spec.precision), complaint)
    if finding.verdict is Verdict.AGREES:
        return finding
    detail = f"{finding.detail} That is [question, row, time]."
    if (finding.difference or 1) < 0.01:
        detail += " So small a gap may be an optimiser that stops early: tighten it, or set ModelSpec(precision=)."
    finding = replace(finding, detail=detail)

    for seeds in SEEDS if context.is_random else ():
        draw(seeds)
        gap = _root_mean_square(np.mean(left, axis=0) - np.mean(right, axis=0))
        spread = np.sqrt(np.mean(np.var(left, axis=0, ddof=1) + np.var(right, axis=0, ddof=1)))
        if spread <= context.spec.precision and _is_made_of_trees(context):  # They sample nothing at these settings.
            break
        detail = f"{complaint} Over {seeds} seeds the curves differ by {gap:.3g}, and two seeds by {spread:.3g}."
        if (finding := Finding.within(gap, spread, detail)).verdict is Verdict.AGREES:
            return finding

    if not _is_made_of_trees(context):
        return finding
    parts = (sample.rows(np.arange(len(sample)) % 10 != k) for k in range(SUBSAMPLES))
    changes = [first(part, 0) - left[0] for part in parts]
    gap, change = _root_mean_square(np.mean(left, axis=0) - np.mean(right, axis=0)), _root_mean_square(changes)
    detail = (
        f"{complaint} The curves differ by {gap:.3g}, and leaving out a tenth of the rows moves them by {change:.3g}."
    )
    return Finding.within(gap, change, detail)


def _is_made_of_trees(context: CheckContext) -> bool:
    """Whether the curves differ between rows, yet mostly stay exactly as they are when the predictors move a little."""
    sample = load("one-cause")
    X, times = sample.X[["a", "b"]], probe_times(sample.y)
    model = context.fit(Sample(X, sample.y))
    before, after = (predict_probabilities(model, rows, times) for rows in (X, X + 1e-4))
    return bool(np.ptp(before, axis=1).any() and (before == after).all(axis=(0, 2)).mean() > 0.8)


def _root_mean_square(values: Floats | list[Floats]) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
