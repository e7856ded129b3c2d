"""How well a model predicts held-out rows, beside both peers' Cox models and the baseline without predictors."""

from collections.abc import Iterator, Sequence

import numpy as np

import riskset as rs
from riskset.analysis.scoring import allows_probabilities, predict_for_scoring
from riskset.data.table import as_table
from riskset.metrics.catalog import default_horizon
from riskset_plugins import KaplanMeier
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers.adapters import LifelinesCox, SksurvCox
from riskset_validation.results import Finding, Verdict

COMPARATORS = {"baseline": KaplanMeier, "lifelines": LifelinesCox, "scikit-survival": SksurvCox}
MAX_ROWS = 2_000
# A model that ranks at random falls this many standard errors below one half once in 30,000 runs.
BELOW_CHANCE = 4.0


def held_out_skill(context: CheckContext) -> Iterator[Finding]:
    """Low skill is only reported. Ranking worse than chance is a failure, since only a bug does that."""
    sample = context.sample
    if reason := context.lacks(sample.needs):
        yield Finding.skipped(reason)
        return
    if sample.y.has_intervals:
        yield Finding.skipped("Concordance and the Brier score need the time of each event.")
        return
    if not allows_probabilities(sample.y):
        yield Finding.skipped("Scoring needs subjects followed from time 0.")
        return
    sample = sample.rows(np.sort(context.random().permutation(len(sample))[:MAX_ROWS]))
    train, test = rs.folds(sample.y, 2, context.seed)[0]
    ranking, error = _scores(context.create(), sample, train, test)
    complaint = (
        f"Held-out concordance is {ranking.value:.3f} (standard error {ranking.se:.3f}), which is worse than chance."
    )
    if (below := 0.5 - ranking.value) > BELOW_CHANCE * ranking.se:
        yield Finding.within(below, BELOW_CHANCE * ranking.se, complaint, "above chance")
    for peer, comparator in COMPARATORS.items():
        try:
            theirs = _scores(comparator(), sample, train, test)
        except Exception as reason:
            yield Finding.skipped(f"{peer} cannot be fitted to these data: {reason}".splitlines()[0], peer=peer)
            continue
        gaps = [rs.metrics.difference(ours, other) for ours, other in zip((ranking, error), theirs, strict=True)]
        words = (
            _describe("Concordance", ranking.value, gaps[0], 1),
            _describe("Integrated Brier score", error.value, gaps[1], -1),
        )
        yield Finding(Verdict.INFO, " ".join(words), gaps[0].value, peer=peer)


def _scores(
    model: rs.Model, sample: Sample, train: np.ndarray, test: np.ndarray
) -> tuple[rs.metrics.Metric, rs.metrics.Metric]:
    model.set_params(**sample.roles)
    if isinstance(model, rs.HazardModel) and len(sample.y.causes) > 1:
        model = rs.CauseSpecific(model, intervals=False)
    table, y, cause = as_table(sample.X), sample.y[test], sample.y.causes[0]
    predicted = predict_for_scoring(
        model.fit(table.fold(train), sample.y[train]), table[test], cause, default_horizon(y)
    )
    assert predicted.curves is not None
    return rs.metrics.concordance(y, predicted.risk, cause=cause), rs.metrics.integrated_brier(y, predicted.curves)


def _describe(metric: str, value: float, gap: rs.Estimate, better: int) -> str:
    is_noise = gap.lower <= 0 <= gap.upper or abs(gap.value) < 1e-6
    judgement = "within noise" if is_noise else "better" if gap.value * better > 0 else "worse"
    return f"{metric} {value:.3f}, {judgement} ({gap.value:+.3f}, 95% interval {gap.lower:+.3f} to {gap.upper:+.3f})."


def _datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
    if spec.estimand is rs.Estimand.HAZARD:
        usual = ["gbsg2", "whas500", "rossi"] if full else ["gbsg2"]
    else:
        usual = ["two-causes", "gbsg2"] if full else ["two-causes"]
    return [*usual, *(dataset.name for dataset in known if dataset.own)]


CHECKS = [
    Check(
        "skill",
        held_out_skill,
        "skill",
        _datasets,
        "Fitted to half of the rows, and scored on the other half.",
        "Look at the sign of the effects, and of _risk.",
    )
]
