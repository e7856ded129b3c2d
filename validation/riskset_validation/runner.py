"""Planning the checks of each model, and running them in worker processes."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, as_completed
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import riskset as rs
from riskset.backend import listing, suggest
from riskset.display.terminal import progress
from riskset.plugin.registry import registry
from riskset_validation.checks.check import Check, CheckContext, on
from riskset_validation.datasets.dataset import Dataset
from riskset_validation.datasets.files import sha256_of
from riskset_validation.datasets.variants import load_variant
from riskset_validation.evidence import shared_parameters
from riskset_validation.extras import require, versions
from riskset_validation.model_errors import describe_error, raised_by_a_model
from riskset_validation.peers.data import Unsupported
from riskset_validation.plugin_files import load_plugin_file, packages_imported_by
from riskset_validation.reference.frozen import r_versions
from riskset_validation.report import Report
from riskset_validation.results import Finding, Result, Verdict
from riskset_validation.workers import describe_failure, worker_pool

TIMEOUT, FULL_TIMEOUT = 600.0, 1_800.0
LOST_WORKERS = 3
AT_ZERO = "It refuses data with events at time 0, so it was checked without those rows."
WARM_IMPORTS = ("lifelines", "sksurv.datasets", "sksurv.linear_model", "statsmodels.duration.hazard_regression")


@dataclass(frozen=True)
class PlannedCheck:
    """One check, ready to run on one model and dataset. `file` is the plugin file that defines the model, if any."""

    check: Check
    context: CheckContext
    file: str | None = None

    def run(self) -> list[Result]:
        """The check's results. An error inside it is a failure."""
        context, advice = replace(self.context, configurations=[]), self.check.advice
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                found = self.check.run(context)
                findings = [found] if isinstance(found, Finding) else list(found)
                if not all(isinstance(finding, Finding) for finding in findings):
                    raise rs.PluginError(f"The check {self.check.name!r} must return Findings.")
            except (Exception, SystemExit) as error:
                if isinstance(error, Unsupported) and not raised_by_a_model(error):
                    findings = [Finding.skipped(str(error))]
                elif isinstance(error, rs.DataError) and (rest := _without_events_at_zero(context)):
                    refusal = Finding(Verdict.SKIPPED, f"{AT_ZERO} {error}", quantity="time 0", caveat=AT_ZERO)
                    return [self.result(refusal), *replace(self, context=rest).run()]
                else:
                    findings, advice = [Finding(Verdict.FAILED, describe_error(error))], ""
        return [self.result(finding, shared_parameters(context.configurations), advice) for finding in findings]

    def result(self, finding: Finding, configuration: Mapping[str, str] | None = None, advice: str = "") -> Result:
        failed = finding.verdict is Verdict.FAILED
        return Result(
            model=self.context.spec.name,
            kind=self.check.kind,
            check=f"{self.check.name}/{finding.quantity}" if finding.quantity else self.check.name,
            dataset=self.context.dataset,
            peer=finding.peer,
            verdict=finding.verdict,
            difference=finding.difference,
            tolerance=finding.tolerance,
            detail=f"{self.check.procedure} {finding.detail} {advice}".strip() if failed else finding.detail,
            configuration=configuration,
            caveat=finding.caveat,
            reproduce=self.python() if failed else "",
            curves=finding.curves,
            side_by_side=finding.side_by_side,
        )

    def python(self) -> str:
        context = self.context
        arguments = [
            repr(context.spec.name),
            repr(self.check.name),
            "my_dataset" if context.is_own else repr(context.dataset),
        ]
        options = {"settings": context.settings, "seed": context.seed, "full": context.full}
        arguments += [f"{name}={value!r}" for name, value in options.items() if value]
        setup = [f"rv.load_plugin_file({self.file!r})"] if self.file else []
        if context.is_own:
            setup.append("my_dataset = rv.file_dataset(...)  # with the options given to --data")
        return "\n".join(
            ["import riskset_validation as rv", *setup, f"print(*rv.run_check({', '.join(arguments)}), sep='\\n')"]
        )


def _without_events_at_zero(context: CheckContext) -> CheckContext | None:
    """The context without its events at time 0, if it has any and the model may refuse them.

    A smooth model may, since its density there can be 0 or infinite. It still has to pass on the other rows.
    """
    try:
        sample = context.sample
    except Exception:  # The check simulates its own data, or loading them is what failed.
        return None
    at_zero = sample.y.event & (sample.y.time == 0)
    if not (at_zero.any() and context.spec.capabilities.smooth):
        return None
    return replace(context, load=lambda: sample.rows(~at_zero))


def validate(
    models: Iterable[str | rs.ModelSpec] | str | rs.ModelSpec = (),
    *,
    data: Dataset | None = None,
    settings: Mapping[str, Any] | None = None,
    full: bool = False,
    seed: int = 0,
    timeout: float | None = None,
    workers: int | None = None,
) -> Report:
    """Run every check that applies to each model.

    Args:
        models: Names, specs or Python files. By default every registered model but the peers' own.
        data: Your own data. Only the comparisons that they allow are run, and on them alone.
        settings: Parameters to set on the models that have them.
        full: Add the peers' own models, the large datasets and more seeds, and hold errors more closely.
        timeout: The seconds after which a check counts as failed. By default 600, or 1,800 if the run is full.
        workers: How many processes to use; by default one for each core.
    """
    require()
    named = [models] if isinstance(models, str | rs.ModelSpec) else list(models)
    files = {
        spec.name: name
        for name in named
        if isinstance(name, str) and name.endswith(".py")
        for spec in load_plugin_file(name)
    }
    specs = find_specs([*(name for name in named if name not in files.values()), *files], full)
    planned_checks = [
        replace(planned, file=files.get(planned.context.spec.name))
        for planned in plan(specs, settings or {}, full, seed, data)
    ]
    results = _run_in_workers(planned_checks, timeout or (FULL_TIMEOUT if full else TIMEOUT), workers)
    packages = [entry.origin.package for entry in registry().entries("models").values() if entry.item in specs]
    packages += [package for path in set(files.values()) for package in packages_imported_by(path)]
    uses_r = any(result.peer == "R" and result.verdict is not Verdict.SKIPPED for result in results)
    return Report(
        results,
        versions(*packages) | (r_versions() if uses_r else {}),
        data=data.record if data else None,
        plugin_files={Path(path).name: str(sha256_of(Path(path))) for path in files.values()},
    )


def run_check(
    model: str | rs.ModelSpec,
    check: str,
    dataset: str | Dataset,
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    full: bool = False,
) -> list[Result]:
    """Run one check on one dataset in this process, where a debugger can follow it."""
    (spec,) = find_specs(model)
    found = registry().find("checks", check.partition("/")[0]).item
    own = None if isinstance(dataset, str) else replace(dataset, own=True)
    name = dataset if isinstance(dataset, str) else dataset.name
    return PlannedCheck(found, _context(spec, name, own, settings or {}, seed, full)).run()


def find_specs(models: Iterable[str | rs.ModelSpec] | str | rs.ModelSpec, full: bool = False) -> list[rs.ModelSpec]:
    named = [models] if isinstance(models, str | rs.ModelSpec) else list(models)
    if not named:
        return [spec for spec in rs.registered_models().values() if full or not spec.peer]
    found = [registry().find("models", model).item if isinstance(model, str) else model for model in named]
    return list({spec.name: spec for spec in found}.values())


def plan(
    specs: Sequence[rs.ModelSpec], settings: Mapping[str, Any], full: bool, seed: int, data: Dataset | None = None
) -> list[PlannedCheck]:
    own = None if data is None else replace(data, own=True, name=f"{data.name} (yours)")
    datasets = [entry.item for entry in registry().entries("datasets").values()] if own is None else [own]
    checks = [entry.item for entry in registry().entries("checks").values()]
    chosen = [
        {name: value for name, value in settings.items() if name in spec.model.parameter_names()} for spec in specs
    ]
    for name in set(settings).difference(*chosen):
        specs[0].model().set_params(**{name: settings[name]})
    return [
        PlannedCheck(check, _context(_resolved(spec), name, own, parameters, seed + extra, full))
        for spec, parameters in zip(specs, chosen, strict=True)
        for check in [*checks, *_unheld_claims(spec, checks)]
        for name in check.datasets(spec, datasets, full)
        if own is None or name == own.name
        for extra in range(check.full_seeds if full else 1)
    ]


def _resolved(spec: rs.ModelSpec) -> rs.ModelSpec:
    """The spec with its reference looked up, since a worker may not know that name."""
    if isinstance(spec.reference, str):
        return replace(spec, reference=registry().find("models", spec.reference).item.model)
    return spec


def _unheld_claims(spec: rs.ModelSpec, checks: Sequence[Check]) -> list[Check]:
    """A failing check for each name in `implements` that adds no check, since it must be a slip."""

    def count(*claims: str) -> int:
        claiming = replace(spec, implements={claim: {} for claim in claims})
        return sum(len(list(check.datasets(claiming, [], False))) for check in checks)

    known = {claim for other in rs.registered_models().values() for claim in other.estimators if count(claim) > count()}
    details = [
        f"No check knows the estimator {claim!r}.{suggest(claim, known)} Known ones are: {listing(sorted(known), 30)}."
        for claim in spec.estimators
        if count(claim) == count()
    ]
    if not details:
        return []
    return [Check("implements", lambda _: Finding(Verdict.FAILED, details[0]), "agreement", on("none"))]


def _context(
    spec: rs.ModelSpec, name: str, own: Dataset | None, settings: Mapping[str, Any], seed: int, full: bool
) -> CheckContext:
    if own is not None:
        return CheckContext(spec, name, own.load, settings, seed, full, is_own=True)
    entry = registry().entries("datasets").get(name.partition("+")[0])
    return CheckContext(spec, name, partial(load_variant, entry.item if entry else None, name), settings, seed, full)


def _run_in_workers(planned_checks: Sequence[PlannedCheck], timeout: float, workers: int | None) -> list[Result]:
    results: dict[Future[Any], list[Result]] = {}
    lost: Counter[str] = Counter()
    with worker_pool(workers, timeout, _warm_up) as submit, progress("Validating", len(planned_checks)) as advance:
        futures = {submit(planned.run): planned for planned in planned_checks}
        for future in as_completed(futures):
            planned, model = futures[future], futures[future].context.spec.name
            if future.cancelled():
                results[future] = [
                    planned.result(Finding.skipped(f"The model hung or crashed in {LOST_WORKERS} checks."))
                ]
            elif error := future.exception():
                results[future] = [planned.result(Finding(Verdict.FAILED, _describe_loss(error, timeout)))]
                lost[model] += 1
                if lost[model] == LOST_WORKERS:
                    for other in (f for f, t in futures.items() if t.context.spec.name == model and not f.running()):
                        other.cancel()
            else:
                results[future] = future.result()
            advance()
    return [result for future in futures for result in results[future]]


def _describe_loss(error: BaseException, timeout: float) -> str:
    if not isinstance(error, TimeoutError):
        return describe_failure(error, timeout)
    return f"{describe_failure(error, timeout)} If it is only slow, give it cheaper check_params or a longer timeout."


def _warm_up() -> None:
    for module in WARM_IMPORTS:
        import_module(module)
