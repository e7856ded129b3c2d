"""Comparing a model with the implementation that its author names as `reference`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import riskset as rs
from riskset_validation.agreement.side_by_side import labelled, used_rows
from riskset_validation.checks.check import Check, CheckContext, predict_all_curves, probe_rows, probe_times
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.results import Finding


def matches_reference(context: CheckContext) -> Iterator[Finding]:
    sample, reference = context.sample, context.spec.reference
    theirs = type(rs.create(reference)) if isinstance(reference, str) else reference
    assert theirs is not None
    name = theirs.__name__
    if theirs is context.spec.model:
        yield Finding.skipped("The model is its own reference, which shows nothing.", peer=name)
        return
    if reason := context.lacks(sample.needs):
        yield Finding.skipped(reason, peer=name)
        return
    if sample.needs & ~theirs().capabilities.supports:
        yield Finding.skipped(f"{name} cannot take these data.", peer=name)
        return
    X, times = sample.X.iloc[probe_rows(len(sample))], probe_times(sample.y)
    shared = {key: value for key, value in context.settings.items() if key in theirs.parameter_names()}
    expected = predict_all_curves(theirs(**shared, **sample.roles).fit(sample.X, sample.y), X, times)
    for quantity, values in predict_all_curves(context.fit(sample), X, times).items():
        # An optimum found from function values is known to the square root of their precision.
        finding = Finding.compare(values, expected[quantity], np.sqrt(context.spec.precision), quantity=quantity)
        if context.is_own:
            both = {context.spec.name: values.tolist(), name: expected[quantity].tolist()}
            finding = replace(finding, side_by_side=labelled(used_rows(sample), times.tolist(), both))
        yield replace(finding, peer=name).with_curves(times, values, expected[quantity])


def _datasets(spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
    if spec.reference is None:
        return []
    usual = ["rossi", "larynx", "veteran", "gbsg2", "lung+counts", "lung+entry", "lung+strata"]
    if spec.estimand is not rs.Estimand.HAZARD:
        usual = ["cgvhd", *(f"two-causes{variant}" for variant in ("", "+tied", "+counts", "+entry", "+strata"))]
    return [*usual, *(dataset.name for dataset in known if dataset.own)]


CHECKS = [
    Check(
        "reference",
        matches_reference,
        "agreement",
        _datasets,
        "Fitted the model and its reference to the same rows.",
        "Look for a default, such as a penalty or the handling of ties, in which the two differ.",
    )
]
