"""Log-rank trees and random survival forests.

A model claims "log-rank-tree" with the parameters that make it one exact tree. It claims "random-forest" with those
that make it the classical forest, if it has scikit-survival's `n_estimators`, `min_samples_leaf` and `max_features`.
A claim of "flexible" says that it finds interactions and curved effects by itself.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import riskset as rs
from riskset_validation.checks.check import Check, CheckContext
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers import sksurv_fits
from riskset_validation.peers.data import PeerData, step
from riskset_validation.results import Finding, Verdict

LEAF = 15
PEER = sksurv_fits.NAME


def _numeric(sample: Sample) -> PeerData:
    """Indicators for levels, and numbers that lose nothing in scikit-survival's float32."""
    data = PeerData.of(sample)
    return replace(data, X=data.X.astype(np.float32).astype(np.float64))


def same_tree(context: CheckContext) -> Iterator[Finding]:
    """Equal curves on the training rows show equal leaves. Rows between those show equal thresholds too."""
    from sksurv.tree import SurvivalTree

    data = _numeric(context.sample)
    theirs = SurvivalTree(min_samples_leaf=LEAF, random_state=0).fit(data.X, data.structured)
    settings = {**context.settings, **context.spec.estimators["log-rank-tree"], "min_samples_leaf": LEAF}
    ours = replace(context, settings=settings).create().fit(data.X, context.sample.y)
    rows = {"": data.X}
    if context.dataset.startswith("one-cause"):  # In real data, two predictors may part a node's rows the same way.
        rows[" of new rows"] = (data.X + context.random().normal(0, 0.3, data.X.shape)).astype(np.float32)
    times, tolerance = theirs.unique_times_, 1e-12
    for suffix, X in rows.items():
        pairs = {
            "survival": (ours.predict_survival(X, times).values, theirs.predict_survival_function(X, True, True)),
            "cumulative hazard": (
                ours.predict_cumulative_hazard(X, times).values,
                theirs.predict_cumulative_hazard_function(X, return_array=True),
            ),
            "risk": (ours.predict(X), theirs.predict(X)),
        }
        for name, (got, expected) in pairs.items():
            yield replace(Finding.compare(got, expected, tolerance, "The trees differ.", name + suffix), peer=PEER)


def as_good_a_forest(context: CheckContext) -> Iterator[Finding]:
    """On every third row, held out, the mean score may be worse by four standard errors over seeds."""
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.metrics import concordance_index_censored, integrated_brier_score

    data, y = _numeric(context.sample), context.sample.y
    seeds, trees = (10, 100) if context.full else (8, 40)
    test, outcome = np.arange(len(y)) % 3 == 0, data.structured
    times = np.unique(np.quantile(data.time[test & data.event], np.linspace(0.1, 0.8, 8)))
    shared = {"n_estimators": trees, "min_samples_leaf": LEAF, "max_features": math.isqrt(data.X.shape[1])}
    settings = {**context.settings, **context.spec.estimators["random-forest"], **shared}

    def scores(risk: np.ndarray, survival: np.ndarray) -> tuple[float, float]:
        concordance = concordance_index_censored(data.event[test], data.time[test], risk)[0]
        return concordance, -integrated_brier_score(outcome, outcome[test], survival, times)

    ours, theirs, X = [], [], data.X[test]
    for seed in range(seeds):
        model = replace(context, settings=settings).create(seed).fit(data.X[~test], y[~test])
        ours.append(scores(model.predict(X), model.predict_survival(X, times, extend=True).values))
        peer = RandomSurvivalForest(**shared, random_state=1_000 * context.seed + seed).fit(
            data.X[~test], outcome[~test]
        )
        survival = step(peer.unique_times_, peer.predict_survival_function(X, return_array=True), times, 1.0)
        theirs.append(scores(peer.predict(X), survival))
    error = np.sqrt((np.var(ours, axis=0, ddof=1) + np.var(theirs, axis=0, ddof=1)) / seeds)
    for name, got, expected, se in zip(
        ("concordance", "integrated Brier"), np.mean(ours, axis=0), np.mean(theirs, axis=0), error, strict=True
    ):
        detail = f"Over {seeds} seeds the {name} is {abs(got):.4f}, and {PEER}'s is {abs(expected):.4f}."
        verdict = Verdict.INFO if expected - got <= 4 * se else Verdict.FAILED
        yield Finding(verdict, detail, float(max(expected - got, 0)), float(4 * se), name, PEER)


def beats_cox_where_cox_is_wrong(context: CheckContext) -> Finding:
    """The log hazard is x₀² + x₁x₂, scaled. The model's squared error must be under half of a linear Cox model's.

    With a competing cause of constant hazard, Cox's incidence is given its true survival from that cause.
    """
    random, rows, times = context.random(), 2_000, np.linspace(0.1, 1, 10)
    X = random.uniform(-1, 1, (2 * rows, 5))
    rate, other = np.exp(2.5 * X[:, 0] ** 2 + 2 * X[:, 1] * X[:, 2] - 1), 0.5 * context.takes_causes
    time, censoring = random.exponential(1 / (rate + other)), random.uniform(0, 3, 2 * rows)
    cause = np.where(random.random(2 * rows) < rate / (rate + other), 1, 2) * (time <= censoring)
    y = rs.Outcome(np.minimum(time, censoring), cause)[:rows]

    def incidence(hazard: np.ndarray) -> np.ndarray:
        return -(hazard / (hazard + other))[:, None] * np.expm1(-np.outer(hazard + other, times))

    cox = sksurv_fits.fit_cox(PeerData.from_arrays(X[:rows], y.for_cause(1)), "breslow")
    linear = incidence(sksurv_fits.cumulative_hazard(cox, X[rows:], times).sum(axis=1) / times.sum())
    got = context.create().fit(X[:rows], y).predict_incidence(X[rows:], times, cause=1).values
    error, cox_error = (np.mean((each - incidence(rate[rows:])) ** 2) for each in (got, linear))
    detail = f"The mean squared error of the incidence is {error:.4f}, and a linear Cox model's is {cox_error:.4f}."
    return replace(Finding.within(error, cox_error / 2, detail), detail=detail, peer=PEER)


def _if_claimed(claim: str, usual: Sequence[str], more: Sequence[str] = ()) -> Callable[..., Any]:
    def datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
        return [*usual, *(more if full else ())] if claim in spec.estimators else []

    return datasets


CHECKS = [
    Check(
        "log-rank-tree",
        same_tree,
        "agreement",
        _if_claimed("log-rank-tree", ["one-cause", "one-cause+tied", "gbsg2", "veteran", "lung", "dd"]),
        "Grew one tree, and scikit-survival's on the same rows.",
        "Look at the split statistic, the thresholds and the smallest leaf.",
    ),
    Check(
        "random-forest",
        as_good_a_forest,
        "skill",
        _if_claimed("random-forest", ["gbsg2", "whas500", "veteran", "rossi"], ["lung", "aids", "dd", "breast-cancer"]),
        "Scored the forest and scikit-survival's on the same held-out rows.",
        "Look at the depth of the trees, and at how rows and predictors are sampled.",
    ),
    Check(
        "flexible",
        beats_cox_where_cox_is_wrong,
        "truth",
        _if_claimed("flexible", ["curved-interaction"]),
        "Fitted to a curved effect and an interaction.",
        "Look at whether the model can combine predictors, and bend with one.",
    ),
]
