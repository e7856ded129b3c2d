"""A simulation can be unlucky, so a failure counts only if it comes again."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from riskset_validation.checks.check import CheckContext
from riskset_validation.results import Finding, Verdict

SAMPLES = 3
NARROW_MISS = 1.4  # As a multiple of the tolerance.
OTHER_SEEDS = 1_000_003  # Further samples' seeds lie this far apart, beyond any that a user gives.

Run = Callable[[CheckContext], Finding | Iterable[Finding]]


def confirmed(run: Run) -> Run:
    """The check, failing only if it fails on `SAMPLES` independent samples in a row.

    A fault in a model shows in every sample, whereas a flexible model's chance miss does not. A narrow miss that would
    make the model `limited` is tried again too.
    """

    def run_until_passed(context: CheckContext) -> list[Finding]:
        attempts = []
        for attempt in range(SAMPLES):
            found = run(replace(context, seed=context.seed + attempt * OTHER_SEEDS))
            attempts.append([found] if isinstance(found, Finding) else list(found))
            if not any(map(_may_be_chance, attempts[-1])):
                return attempts[-1]
        return min(attempts, key=lambda findings: any(each.verdict is Verdict.FAILED for each in findings))

    return run_until_passed


def _may_be_chance(finding: Finding) -> bool:
    if finding.verdict is Verdict.LIMITED:
        return (finding.difference or 0) < NARROW_MISS * (finding.tolerance or 0)
    return finding.verdict is Verdict.FAILED
