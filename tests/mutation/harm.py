"""Whether a mutant is harmful: how far its answers on large data lie from those of the correct plugin.

None of these data is used by the harness's checks of truth.
"""

from functools import cache

import numpy as np
import pandas as pd

import riskset as rs
import riskset_validation as rv

PROBABILITY_MOVED = 0.05
ERROR_MOVED = 0.5


@cache
def samples(takes_causes, supports):
    """The real flchain data, and a simulated cohort with entry and weights if the plugin takes them."""
    from sksurv.datasets import load_flchain

    X, outcome = load_flchain()
    cause = outcome["death"] * (1 + (takes_causes & (X["chapter"] != "Circulatory").to_numpy()))
    real = rv.Sample(X[["age", "sex", "kappa", "lambda", "mgus"]], rs.Outcome(outcome["futime"], cause))
    return [real.rows(outcome["futime"] > 0), _cohort(takes_causes, supports)]


def _cohort(takes_causes, supports, rows=6_000):
    """Gompertz hazards, and times in whole months."""
    random = np.random.default_rng(0)
    age, dose, smoker = random.uniform(30, 80, rows), random.gamma(2, 15, rows), random.random(rows) < 0.3
    X = pd.DataFrame({"age": age, "dose": dose, "smoker": smoker, "pressure": 90 + age + random.normal(0, 12, rows)})
    rates = [0.006 * np.exp(0.04 * (age - 55) - 0.02 * (dose - 30) + 0.7 * smoker)]
    if takes_causes:
        rates.append(0.004 * np.exp(0.03 * (X.pressure.to_numpy() - 145)))
    latent = np.log1p(0.02 * random.exponential(1 / np.array(rates))) / 0.02
    ends = np.vstack([random.uniform(10, 120, rows), latent])
    time = np.ceil(ends.min(axis=0))
    entry = np.maximum(random.integers(-30, 40, rows), 0) if rs.Supports.ENTRY in supports else np.zeros(rows)
    weight = random.integers(1, 4, rows) if rs.Supports.WEIGHTS in supports else np.ones(rows)
    seen = entry < time
    y = rs.Outcome(time[seen], ends.argmin(axis=0)[seen], entry[seen] if entry.any() else None, weight[seen])
    return rv.Sample(X[seen], y)


def answers(spec):
    """For each sample, the incidences of every twentieth row at the events' deciles, and any standard errors."""
    found = []
    for sample in samples(spec.estimand is not rs.Estimand.HAZARD, spec.capabilities.supports):
        model, X, y = spec.model().fit(sample.X, sample.y), sample.X[::20], sample.y
        times = np.quantile(y.time[y.event], np.arange(1, 10) / 10)
        level = 0.95 if rs.Quantity.INCIDENCE in model.capabilities.intervals else None
        curves = [model.predict_incidence(X, times, cause=cause, level=level) for cause in model.causes_]
        errors = {"coefficients": model.se_} if model.capabilities.standard_errors else {}
        if level:
            errors["curves"] = np.array([each.se for each in curves])
        found.append((np.array([each.values for each in curves]), errors))
    return found


def describe_harm(got, correct):
    """What has moved too far, or "" if nothing has."""
    for (probabilities, errors), (right_probabilities, right_errors) in zip(got, correct, strict=True):
        if not (moved := np.abs(probabilities - right_probabilities).mean()) <= PROBABILITY_MOVED:
            return f"probabilities move by {moved:.3f}"
        for kind in errors.keys() & right_errors.keys():
            known = right_errors[kind] > 0
            if not (moved := np.abs(errors[kind][known] / right_errors[kind][known] - 1).mean()) <= ERROR_MOVED:
                return f"errors of {kind} move by {moved:.0%}"
    return ""
