"""The comparison that every known estimator goes through, and the verdicts that it gives."""

import contextlib
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

import riskset as rs
from riskset_plugins import Cox
from riskset_validation.agreement.side_by_side import side_by_side
from riskset_validation.checks.check import Check, CheckContext, has_attribute, probe_times
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.datasets.variants import load
from riskset_validation.model_errors import raised_by_a_model
from riskset_validation.peers.data import PeerAnswer, Unsupported
from riskset_validation.reference.frozen import frozen_values
from riskset_validation.results import Finding, Verdict

WITNESS_ROWS = 500

Getters = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class KnownEstimator:
    """An estimator that several implementations have.

    Attributes:
        cases: The datasets and variants for which R's values are frozen.
        measure: Fits the model, and gives a getter for each quantity. A getter raises `Unsupported`
            or `EstimandError` for a quantity that the model does not offer.
        peers: Each peer's answers, by quantity.
        suits: Whether a dataset that a plugin added can be used too.
        claim: The name in `implements` that this check is for, if it is not its own.
        listed_with: For a metric or a test, which fits no model and so cannot be claimed: the built-in model among
            whose results it is listed.
        for_r: What R's script needs to know about a case beyond its data.
        mistakes: Known mistakes beyond ignoring part of the data, by name, as the answers that they give.
        tolerances: For quantities that are not held to `tolerance`.
        floors: The quantities in which the model may exceed the other's value, such as a likelihood at which an
            optimiser stopped.
        quick: If given, the only cases of a run that is not full, besides the user's own data.
        takes_intervals: Whether the estimator is defined for events that lie in intervals.
    """

    name: str
    cases: Sequence[str]
    measure: Callable[[CheckContext, Sample], Getters]
    peers: Mapping[str, Callable[[Sample], Mapping[str, PeerAnswer]]]
    tolerance: float
    suits: Callable[[Dataset], bool] = lambda dataset: False
    claim: str = ""
    listed_with: type[rs.Model] | None = None
    tolerances: Mapping[str, float] = field(default_factory=dict)
    mistakes: Mapping[str, Callable[[Sample], Mapping[str, PeerAnswer]]] = field(default_factory=dict)
    for_r: Callable[[Sample], dict[str, Any]] = lambda sample: {}
    floors: Collection[str] = ()
    quick: Sequence[str] = ()
    takes_intervals: bool = False

    def check(self) -> Check:
        procedure = f"Computed {self.name} as the other implementation does, on the same rows."
        advice = "Look at the conventions in the manual's page on other libraries, such as for ties."
        return Check(self.name, self.run, "agreement", self.datasets, procedure, advice)

    def datasets(self, spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
        applies = spec.model is self.listed_with if self.listed_with else (self.claim or self.name) in spec.estimators
        if not applies:
            return []
        large = {dataset.name for dataset in known if "large" in dataset.features and not (full or dataset.own)}
        others = [
            dataset
            for dataset in known
            if not (dataset.simulated or dataset.on_request)
            and (self.takes_intervals or "intervals" not in dataset.features)
            and self.suits(dataset)
        ]
        if self.quick and not full:
            names = [*self.quick, *(dataset.name for dataset in others if dataset.own)]
        else:
            names = [*self.cases, *(dataset.name for dataset in others)]
        return [name for name in dict.fromkeys(names) if name.partition("+")[0] not in large]

    def run(self, context: CheckContext) -> Iterator[Finding]:
        sample = context.sample
        if reason := self._set_aside(context) or context.lacks(sample.needs):
            yield Finding.skipped(reason)
            return
        getters, from_r = self._measure(context, sample), frozen_values(self.name, context.dataset, sample)
        answers = {"R": {quantity: PeerAnswer(value) for quantity, value in from_r.items()}}
        if not from_r:
            yield Finding.skipped("No values from R are frozen for these data.", peer="R")
        for peer, answer in self.peers.items():
            try:
                answers[peer] = dict(answer(sample))
            except Unsupported as reason:
                yield Finding.skipped(str(reason), peer=peer)
            except Exception as error:
                yield Finding.skipped(f"{peer} raised {type(error).__name__}: {error}".splitlines()[0], peer=peer)
        mistakes = cache(lambda: list(self._mistaken_answers(sample)))
        for quantity in dict.fromkeys(quantity for each in answers.values() for quantity in each):
            given = {peer: each[quantity] for peer, each in answers.items() if quantity in each}
            try:
                value = getters[quantity]()
            except (Unsupported, rs.EstimandError) as reason:
                if raised_by_a_model(reason):
                    raise
                yield from (Finding.skipped(str(reason), quantity, peer) for peer in given)
                continue
            findings = list(self._judge(context, quantity, value, given))
            if context.is_own:
                values = {context.spec.name: value} | {peer: answer.value for peer, answer in given.items()}
                findings[0] = replace(findings[0], side_by_side=side_by_side(sample, quantity, values))
            for finding in findings:
                if finding.verdict is Verdict.FAILED:
                    alike = (
                        name
                        for name, each in mistakes()
                        if quantity in each and self._agree(context, quantity, value, each[quantity].value)
                    )
                    finding = replace(
                        finding,
                        detail=" ".join([finding.detail, *(f"It matches {name}." for name in islice(alike, 1))]),
                    )
                yield finding.with_curves(probe_times(sample.y), value, given[str(finding.peer)].value)

    def _set_aside(self, context: CheckContext) -> str:
        """Why the claim says nothing about the model as the user has set it, or "" if it does."""
        for name, value in context.spec.estimators.get(self.claim or self.name, {}).items():
            if (chosen := context.settings.get(name, value)) != value:
                return f"The model claims {self.claim or self.name} for {name}={value!r}, and it was set to {chosen!r}."
        return ""

    def _measure(self, context: CheckContext, sample: Sample) -> Getters:
        selected = context.spec.estimators.get(self.claim or self.name, {})
        return self.measure(replace(context, settings={**selected, **context.settings}), sample)

    def _compare(self, context: CheckContext, quantity: str, got: Any, expected: Any) -> Finding:
        tolerance = self.tolerances.get(quantity, self.tolerance)
        if context.spec.precision > rs.ModelSpec.precision:
            tolerance = max(tolerance, context.spec.precision)
        if quantity in self.floors:
            return Finding.compare(np.minimum(got, expected), expected, tolerance, "It may not be lower.", quantity)
        return Finding.compare(got, expected, tolerance, quantity=quantity)

    def _agree(self, context: CheckContext, quantity: str, got: Any, expected: Any) -> bool:
        return self._compare(context, quantity, got, expected).verdict is Verdict.AGREES

    def _judge(
        self, context: CheckContext, quantity: str, value: Any, answers: Mapping[str, PeerAnswer]
    ) -> Iterator[Finding]:
        for peer, answer in answers.items():
            finding, evidence = replace(self._compare(context, quantity, value, answer.value), peer=peer), ""
            if finding.verdict is Verdict.AGREES:
                yield replace(finding, verdict=Verdict.MAPPED, detail=answer.mapping) if answer.mapping else finding
                continue
            if "R" in answers:
                matches_r = self._agree(context, quantity, value, answers["R"].value)
                evidence = "the model matches R here" if matches_r else ""
            elif answer.fault and (case := self._witness(context, peer, quantity, answer.fault)):
                evidence = f"these data can trigger it, and on {case} the model matches R and {peer} does not"
            detail = f"{answer.fault or f'{peer} differs from R.'} Evidence: {evidence}. {finding.detail}"
            yield replace(finding, verdict=Verdict.PEER_FAULT, detail=detail) if evidence else finding

    def _witness(self, context: CheckContext, peer: str, quantity: str, fault: str) -> str | None:
        """A frozen case on which this run reproduces the peer's fault."""
        for case in self.cases:
            sample = load(case)
            if len(sample) > WITNESS_ROWS or context.lacks(sample.needs):
                continue
            try:
                theirs, truth = self.peers[peer](sample)[quantity], frozen_values(self.name, case, sample)[quantity]
            except (Unsupported, KeyError):
                continue
            is_wrong = theirs.fault == fault and not self._agree(context, quantity, theirs.value, truth)
            if is_wrong and self._agree(context, quantity, self._measure(context, sample)[quantity](), truth):
                return case
        return None

    def _mistaken_answers(self, sample: Sample) -> Iterator[tuple[str, Mapping[str, PeerAnswer]]]:
        """What the peers answer when they are made to commit a known mistake."""
        careless = {
            "ignoring entry": sample.y.has_entry and sample.changed(entry=None, subject=None),
            "taking the upper ends of intervals as exact": sample.y.has_intervals and sample.changed(lower=None),
            "taking the middles of intervals as exact": sample.y.has_intervals
            and sample.changed(time=(sample.y.lower + sample.y.time) / 2, lower=None),
            "ignoring the weights": sample.y.has_weights and sample.changed(weight=None),
            "ignoring the strata": sample.strata
            and replace(sample, X=sample.X.drop(columns=sample.strata), strata=None),
            "ignoring the offset": sample.offset
            and replace(sample, X=sample.X.drop(columns=sample.offset), offset=None),
        }
        attempts = [
            (name, peer, other)
            for name, other in careless.items()
            if isinstance(other, Sample)
            for peer in self.peers.values()
        ]
        for name, peer, other in [*((name, peer, sample) for name, peer in self.mistakes.items()), *attempts]:
            with contextlib.suppress(Exception):  # This only adds a hint to a failure.
                yield name, peer(other)


def fit_if_finite(context: CheckContext, sample: Sample, **parameters: Any) -> rs.Model:
    """Fit the model, unless these are a user's data on which Cox's estimate does not exist."""
    if reason := context.lacks(sample.needs):
        raise Unsupported(reason)
    if context.is_own:
        if sample.predictors.shape[1] == 0:
            raise Unsupported("The data have no predictors.")
        # A level with no events, the usual reason, shows whichever end of an interval is taken.
        y = sample.changed(lower=None).y if sample.y.has_intervals else sample.y
        with warnings.catch_warnings():
            warnings.simplefilter("error", rs.FitWarning)
            try:
                for cause in sample.y.causes:
                    Cox(robust=False).set_params(**sample.roles).fit(sample.X, y.for_cause(cause))
            except rs.FitWarning as warning:
                raise Unsupported(f"There is no finite, unique estimate to compare. {warning}") from None
    return context.fit(sample, **parameters)


def offered(model: Any, name: str) -> Any:
    """An attribute or method that a model claiming an estimator may or may not have."""
    if not has_attribute(model, name):
        raise Unsupported(f"The model has no {name}.")
    return getattr(model, name)
