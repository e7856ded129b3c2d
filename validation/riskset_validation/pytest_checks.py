"""The harness's checks as tests in a plugin's own suite."""

from collections.abc import Callable
from typing import Any

import riskset as rs
from riskset_validation.results import Verdict
from riskset_validation.runner import PlannedCheck, find_specs, plan


def as_tests(*models: str | rs.ModelSpec, **settings: Any) -> Callable[[PlannedCheck], None]:
    """One pytest test for each check and dataset: `test_checks = as_tests("weibull")`. Keywords set parameters."""
    import pytest

    planned_checks = plan(find_specs(models), settings, full=False, seed=0)

    @pytest.mark.parametrize(
        "planned",
        planned_checks,
        ids=[f"{each.context.spec.name}-{each.check.name}-{each.context.dataset}" for each in planned_checks],
    )
    def test_check(planned: PlannedCheck) -> None:
        results = planned.run()
        if failures := [result for result in results if result.verdict is Verdict.FAILED]:
            pytest.fail("\n".join(map(str, failures)), pytrace=False)
        if results and all(result.verdict in (Verdict.SKIPPED, Verdict.INFO) for result in results):
            pytest.skip(results[0].detail)

    return test_check
