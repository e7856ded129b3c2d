"""The comparison that every known estimator goes through, and the verdicts that it gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import riskset as rs
from riskset_validation.checks.check import Check, Trial
from riskset_validation.datasets.dataset import Dataset, Sample
from riskset_validation.peers.plain import Answer, Unsupported
from riskset_validation.reference.frozen import frozen_values
from riskset_validation.results import Finding, Verdict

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
        for_r: What R's script needs to know about a case beyond its data.
        tolerances: For quantities that are not held to `tolerance`.
    """

    name: str
    cases: Sequence[str]
    measure: Callable[[Trial, Sample], Getters]
    peers: Mapping[str, Callable[[Sample], Mapping[str, Answer]]]
    tolerance: float
    suits: Callable[[Dataset], bool] = lambda dataset: False
    claim: str = ""
    tolerances: Mapping[str, float] = field(default_factory=dict)
    for_r: Callable[[Sample], dict[str, Any]] = lambda sample: {}

    def check(self) -> Check:
        return Check(self.name, self.run, "agreement", self.datasets)

    def datasets(self, spec: rs.ModelSpec, known: Sequence[Dataset], full: bool) -> list[str]:
        if (self.claim or self.name) not in spec.estimators:
            return []
        large = {dataset.name for dataset in known if "large" in dataset.features and not full}
        names = [*self.cases, *(dataset.name for dataset in known if not dataset.simulated and self.suits(dataset))]
        return [name for name in dict.fromkeys(names) if name.partition("+")[0] not in large]

    def run(self, trial: Trial) -> Iterator[Finding]:
        sample = trial.sample
        if reason := trial.lacks(sample.needs):
            yield Finding.skipped(reason)
            return
        selected = trial.spec.estimators[self.claim or self.name]
        getters = self.measure(replace(trial, settings={**selected, **trial.settings}), sample)
        from_r = frozen_values(self.name, trial.dataset, sample)
        answers = {"R": {quantity: Answer(value) for quantity, value in from_r.items()}}
        if not from_r:
            yield Finding.skipped("No values from R are frozen for these data.", peer="R")
        for peer, answer in self.peers.items():
            try:
                answers[peer] = dict(answer(sample))
            except Unsupported as reason:
                yield Finding.skipped(str(reason), peer=peer)
            except Exception as error:
                yield Finding.skipped(f"{peer} raised {type(error).__name__}: {error}".splitlines()[0], peer=peer)
        for quantity in dict.fromkeys(quantity for each in answers.values() for quantity in each):
            given = {peer: each[quantity] for peer, each in answers.items() if quantity in each}
            try:
                value = getters[quantity]()
            except (Unsupported, rs.EstimandError) as reason:
                yield from (Finding.skipped(str(reason), quantity, peer) for peer in given)
                continue
            yield from self._judge(trial, quantity, value, given)

    def _judge(self, trial: Trial, quantity: str, value: Any, answers: Mapping[str, Answer]) -> Iterator[Finding]:
        tolerance = self.tolerances.get(quantity, self.tolerance)
        if trial.spec.precision > rs.ModelSpec.precision:
            tolerance = max(tolerance, trial.spec.precision)
        findings = {
            peer: replace(Finding.compare(value, answer.value, tolerance, quantity=quantity), peer=peer)
            for peer, answer in answers.items()
        }
        matches_r = "R" in findings and findings["R"].verdict is Verdict.AGREES
        for peer, finding in findings.items():
            answer = answers[peer]
            if finding.verdict is Verdict.AGREES and answer.mapping:
                yield replace(finding, verdict=Verdict.MAPPED, detail=answer.mapping)
            elif finding.verdict is Verdict.FAILED and matches_r:
                detail = f"The model matches R, and {peer} does not. {answer.fault} {finding.detail}"
                yield replace(finding, verdict=Verdict.PEER_FAULT, detail=detail.replace("  ", " "))
            else:
                yield finding


def offered(model: Any, name: str) -> Any:
    """An attribute or method that a model claiming an estimator may or may not have."""
    if not hasattr(model, name):
        raise Unsupported(f"The model has no {name}.")
    return getattr(model, name)
