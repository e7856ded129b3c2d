"""Naming the common mistake that would give a wrong curve, by making each mistake on purpose."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

import riskset as rs
from riskset.backend import Floats
from riskset_validation.datasets.dataset import Sample
from riskset_validation.simulation.experiment import Experiment
from riskset_validation.simulation.truths import FittedTruth

CLOSE = 0.03


def name_the_mistake(experiment: Experiment) -> str:
    """A sentence on the known mistake whose curves are the fit's, or "" if there is none."""
    got, truth = experiment.averages
    close = min(CLOSE, np.abs(got - truth).max() / 3)
    for mistake, curves in _mistaken_curves(experiment):
        if curves.shape == got.shape and np.abs(curves - got).max() < close:
            return mistake
    return ""


def _mistaken_curves(experiment: Experiment) -> Iterator[tuple[str, Floats]]:
    y, times = experiment.sample.y, experiment.times
    got, truth = experiment.averages
    right = {"time": y.time, "event": y.cause, "entry": y.entry if y.has_entry else None, "weight": y.weight}

    def estimate(**changes: object) -> Floats:
        columns: dict[str, Any] = right | changes
        wrong = rs.Outcome(**columns, censored=None if columns["event"].all() else 0)
        return np.vstack([rs.aalen_johansen(wrong, cause=cause, extend=True).at(times) for cause in wrong.causes])

    if y.has_entry:
        yield "It looks as if entry is ignored.", estimate(entry=None)
    if y.has_weights:
        yield "It matches ignoring the weights.", estimate(weight=None)
    yield "It looks as if censored rows were dropped.", estimate(weight=y.weight * y.event)
    yield "It looks as if events and censorings were swapped.", estimate(event=1 - y.event)
    yield "It looks as if censorings counted as events.", estimate(event=np.maximum(y.cause, 1))
    if len(truth) > 1:
        yield "It looks as if the causes were swapped.", truth[::-1]
        one_at_a_time = np.vstack([estimate(event=1 * (y.cause == cause)) for cause in y.causes])
        yield "It looks like 1 − Kaplan-Meier, which treats the other causes as censoring.", one_at_a_time
    factor = float(np.median(np.log1p(-np.minimum(got, 1 - 1e-12)) / np.log1p(-truth)))
    yield f"The cumulative hazard looks off by a constant factor of about {factor:.2g}.", 1 - (1 - truth) ** factor


def name_the_mistake_with_intervals(experiment: Experiment) -> str:
    """As `name_the_mistake`. A model that makes a mistake itself gives the same fit when it is made on its behalf."""
    got, truth = experiment.averages
    gaps = {"": min(CLOSE, np.abs(got - truth).max() / 3)}
    for mistake, sample in _mistaken_samples(experiment.sample):
        with suppress(Exception):  # This only adds a hint to a failure.
            fit = FittedTruth.of(experiment.context.fit(sample), experiment.new)
            gaps[mistake] = np.abs(fit.incidence(experiment.kinds, experiment.times).mean(axis=1) - got).max()
    return min(gaps, key=gaps.__getitem__)


def _mistaken_samples(sample: Sample) -> Iterator[tuple[str, Sample]]:
    y = sample.y
    # A lower end is moved a little way in, since few models take an event at time 0, and none at entry.
    for point, share in (("middle", 0.5), ("upper end", 1.0), ("lower end", 1e-3)):
        exact = sample.changed(time=y.lower + share * (y.time - y.lower), lower=None)
        yield f"It looks as if the {point} of each interval were taken as the time of the event.", exact
    yield "It looks as if left-censored rows were dropped.", sample.rows(y.lower > 0)
    if y.has_entry:
        yield "It looks as if entry is ignored.", sample.changed(entry=None)
